"""Finding the `.env*` files that are the developer's own."""

import contextlib
import os
import re
from collections.abc import Iterable, Iterator
from io import FileIO
from pathlib import Path

from greenproof.core.finding import Unjudged
from greenproof.core.git import git_paths

_ASSIGNMENT = re.compile(r"^[ \t]*(?:export[ \t]+)?([A-Za-z_]\w*)[ \t]*=[ \t]*(.*)", re.MULTILINE)


def _above(tree: str) -> Iterator[str]:
    """python-dotenv searches upward, past the top of the checkout."""
    for folder in {*Path(tree).parents, Path(os.path.expanduser("~"))} - {Path(tree)}:
        yield from (str(folder / name) for name in (".env", ".env.local") if os.path.exists(folder / name))


def _tracked(tree: str, paths: list[str]) -> set[str]:
    """Nothing is tracked outside git, or where git is missing or refuses another user's checkout."""
    if paths and os.path.exists(os.path.join(tree, ".git")):
        with contextlib.suppress(Unjudged):
            options = ("--literal-pathspecs", "ls-files", "-z", "--recurse-submodules", "--")
            return set(git_paths(Path(tree), *options, *paths))
    return set()


def untracked_env_files(tree: str, files: Iterable[str]) -> list[str]:
    """Real paths. `files` are relative to `tree`."""
    found = [path for path in files if ".env" in path and path.rpartition("/")[2].startswith(".env")]
    tracked = _tracked(tree, found)
    paths = [*(os.path.join(tree, path) for path in found if path not in tracked), *_above(tree)]
    shared = {os.path.join(tree, path) for path in tracked}  # an untracked link may lead to one
    return sorted({os.path.realpath(path) for path in paths if not os.path.isdir(path)} - shared)


def assignments(paths: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Each name that has a value, with the rest of its line."""
    for path in filter(os.path.isfile, paths):  # a password manager may serve it through a pipe
        try:
            with FileIO(path) as file:  # `open` may be the Python layer's, which hides the file
                text = file.read(1 << 20).decode("utf-8-sig", errors="replace").replace("\r", "\n")
        except OSError:
            continue
        yield from ((name, rest) for name, rest in _ASSIGNMENT.findall(text) if rest.strip("\"' \t"))
