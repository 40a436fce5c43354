"""Which paths of the working tree a run may change."""

import posixpath
import re

from greenproof.core.globs import path_matches
from greenproof.sandbox.unmocked import os

_CACHES = re.compile(
    r"(?:^|/)(?:__pycache__|\.pytest_cache|pytest-cache-files-[^/]*|\.greenproof|\.hypothesis|\.benchmarks"
    r"|\.(?:mypy|ruff|import_linter)_cache|\.coverage(?:[.-][^/]*)?|\.testmondata[^/]*|\.tox|\.nox)(?:/|$)"
)


def within(tree: str, path: str) -> str | None:
    """The tree's name for an absolute path below it."""
    prefix = tree.rstrip(os.sep) + os.sep
    return path[len(prefix) :].replace(os.sep, "/") if path.startswith(prefix) else None


def is_writable(path: str, patterns: list[str], *, folder: bool = False) -> bool:
    """A folder is also writable when `folder/**` is."""
    return bool(_CACHES.search(path)) or path_matches(f"{path}/" if folder else path, patterns)


def leads_to_writable(folder: str, patterns: list[str]) -> bool:
    """Whether the folder must exist before an allowed path can be written."""
    for pattern in patterns:
        while pattern := posixpath.dirname(pattern):
            if ("**" in pattern or pattern.count("/") == folder.count("/")) and path_matches(folder, pattern):
                return True
    return False
