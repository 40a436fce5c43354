"""Finding Python files on disk."""

import os
from collections.abc import Iterator

from greenproof.core.finding import Place, Unjudged
from greenproof.core.listing import GENERATED_FOLDERS

PYTHON_SUFFIXES = (".py", ".pyw")
BUILD_FOLDERS = frozenset({"build", "dist", "site-packages", "venv"})


def python_files_below(root: str, entry: str) -> Iterator[str]:
    """With what git does not list: ignored files, submodules and linked folders."""
    pending, linked = [entry], {os.path.realpath(f"{root}/{entry}") + os.sep}
    for folder in pending:
        try:
            items = {item.name: item for item in os.scandir(f"{root}/{folder}")}
        except (FileNotFoundError, NotADirectoryError):
            continue
        except OSError as error:
            raise Unjudged(f"cannot be read: {error.strerror}", Place(folder)) from None
        if "pyvenv.cfg" in items or "conda-meta" in items:
            continue
        for name, item in items.items():
            if name.endswith(PYTHON_SUFFIXES) and os.path.isfile(item):
                yield f"{folder}/{name}"
            elif _is_skipped(name, in_package="__init__.py" in items):
                continue
            elif item.is_dir(follow_symlinks=False) or (item.is_symlink() and _leads_away(item, linked)):
                pending.append(f"{folder}/{name}")


def _leads_away(link: os.DirEntry[str], visited: set[str]) -> bool:
    """Whether it is to a folder that is neither in nor above one that was visited."""
    target = os.path.realpath(link) + os.sep
    if not os.path.isdir(link) or any(target.startswith(v) or v.startswith(target) for v in visited):
        return False
    visited.add(target)
    return True


def _is_skipped(name: str, in_package: bool) -> bool:
    return name.startswith(".") or name in GENERATED_FOLDERS or (name in BUILD_FOLDERS and not in_package)
