"""Which files a project has."""

import os
import posixpath
import re
from pathlib import Path

from greenproof.core.git import git_paths

# Made by tools, and left out even where nothing tells git to ignore them.
GENERATED_FOLDERS = frozenset(
    {".git", ".greenproof", ".hypothesis", ".mypy_cache", ".nox", ".pytest_cache", ".ruff_cache", ".tox"}
    | {"__pycache__", "node_modules"}
)


def is_environment(folder: str | Path) -> bool:
    return any(os.path.exists(os.path.join(folder, mark)) for mark in ("pyvenv.cfg", "conda-meta"))


def walk_files(root: Path) -> list[str]:
    """Every file below `root` outside generated folders and environments, whatever git ignores."""
    found = []
    for folder, folders, names in os.walk(root):
        folders[:] = [
            f for f in folders if f not in GENERATED_FOLDERS and not is_environment(f"{folder}/{f}")
        ]
        prefix = Path(folder).relative_to(root).as_posix() + "/"
        found += [(prefix + name).removeprefix("./") for name in names if name != ".git"]
    return sorted(path for path in found if os.path.isfile(f"{root}/{path}"))


def checkout_files(root: Path, top: Path) -> list[str]:
    """Tracked files that exist, and untracked ones that git does not ignore. Submodules are left out."""
    # git reads these as lines of the top's .gitignore, and so spares itself a walk through an environment.
    environments = [path.relative_to(top).as_posix() for path in root.iterdir() if is_environment(path)]
    patterns = [*GENERATED_FOLDERS, *("/" + re.sub(r"[][*?\\]", r"\\\g<0>", path) for path in environments)]
    excludes = [f"--exclude={pattern}" for pattern in patterns]
    listed = git_paths(root, "ls-files", "-z", "-t", "--cached", "--others", "--exclude-standard", *excludes)
    untracked = {entry[2:] for entry in listed if entry[0] == "?"}
    deeper = tuple(posixpath.dirname(path) + "/" for path in untracked if path.endswith("/pyvenv.cfg"))
    paths = {entry[2:] for entry in listed} - {path for path in untracked if path.startswith(deeper)}
    return sorted(path for path in paths if os.path.isfile(f"{root}/{path}"))
