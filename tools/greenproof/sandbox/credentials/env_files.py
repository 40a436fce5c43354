"""Finding the `.env*` files that are the developer's own."""

import contextlib
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from greenproof.core.finding import Unjudged
from greenproof.core.git import git_paths
from greenproof.core.listing import GENERATED_FOLDERS, is_environment
from greenproof.sandbox.writes.allowed import within

_LEVELS = 3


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


def near_the_top(tree: str, root: str) -> Iterator[str]:
    """The files of the tree's top folder and of the project's first few levels, relative to the tree."""
    yield from os.listdir(tree)
    for folder, folders, names in os.walk(root):
        is_last = folder.count(os.sep) - root.count(os.sep) == _LEVELS or is_environment(folder)
        folders[:] = [] if is_last else [name for name in folders if name not in GENERATED_FOLDERS]
        prefix = within(tree, os.path.join(folder, "")) or ""
        yield from (prefix + name for name in names)


def untracked_env_files(tree: str, files: Iterable[str]) -> list[str]:
    """Real paths. `files` are relative to `tree`."""
    found = [path for path in files if ".env" in path and path.rpartition("/")[2].startswith(".env")]
    tracked = _tracked(tree, found)
    paths = [*(os.path.join(tree, path) for path in found if path not in tracked), *_above(tree)]
    shared = {os.path.join(tree, path) for path in tracked}  # an untracked link may lead to one
    return sorted({os.path.realpath(path) for path in paths if not os.path.isdir(path)} - shared)
