"""Finding a project's root. Every pytest start runs this, so it imports next to nothing."""

import os

SETTINGS_FILE = "greenproof.toml"
PYPROJECT = "pyproject.toml"
PROJECT_MARKERS = (PYPROJECT, "setup.py", "setup.cfg")


def _is_top(folder: str) -> bool:
    return os.path.exists(os.path.join(folder, ".git"))


def folders_upward(start: str) -> list[str]:
    """`start` and its parents, as far as the top of its checkout."""
    folders = [os.path.abspath(start)]
    while not _is_top(folders[-1]) and (parent := os.path.dirname(folders[-1])) != folders[-1]:
        folders.append(parent)
    return folders


def checkout_top(start: str) -> str | None:
    top = folders_upward(start)[-1]
    return top if _is_top(top) else None


def declares_settings(pyproject: bytes) -> bool:
    if b"greenproof" not in pyproject:
        return False
    import tomli

    try:
        tool = tomli.loads(pyproject.decode("utf-8-sig")).get("tool")
    except (ValueError, RecursionError):
        return b"tool.greenproof" in pyproject  # the loader says what is wrong with it
    return isinstance(tool, dict) and "greenproof" in tool


def settings_files(folder: str) -> list[str]:
    """The names of the files in `folder` that hold settings."""
    names = [SETTINGS_FILE] if os.path.lexists(os.path.join(folder, SETTINGS_FILE)) else []
    try:
        with open(os.path.join(folder, PYPROJECT), "rb") as file:
            return [*names, PYPROJECT] if declares_settings(file.read()) else names
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
        return names
    except OSError:
        return names or [PYPROJECT]  # it may hold settings, and the loader says why it is unreadable


def settings_root(start: str) -> str | None:
    return next((folder for folder in folders_upward(start) if settings_files(folder)), None)


def project_root(start: str) -> str:
    """The nearest folder with settings, else with a Python project, else the top of the checkout."""
    if root := settings_root(start):
        return root
    folders = folders_upward(start)
    for folder in folders:
        if any(os.path.exists(os.path.join(folder, name)) for name in (*PROJECT_MARKERS, ".git")):
            return folder
    return folders[0]
