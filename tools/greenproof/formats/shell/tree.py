"""The checkout as a script sees it, and a record of the files that were looked at."""

import contextlib
import fnmatch
import functools
import hashlib
import os
import posixpath

from greenproof.core.files import decode, read_bytes
from greenproof.core.finding import Unjudged
from greenproof.core.listing import GENERATED_FOLDERS, is_environment
from greenproof.core.project import Project, once
from greenproof.formats.shell.text import File, check_size, file_text, is_known

WORKSPACE = "/github/workspace"  # stands for the top of the checkout
MAX_SCRIPT_BYTES = 1 << 20
KINDS = ("", "file", "folder")
_LISTED = "/."  # ends the key of a folder whose names were read


@functools.lru_cache(maxsize=4096)
def absolute(cwd: str, path: str) -> str:
    return posixpath.normpath(posixpath.join(cwd, path.replace("\\", "/")))


@functools.lru_cache(maxsize=4096)
def from_workspace(path: str) -> str | None:
    inside = is_known(path) and "\0" not in path and f"{path}/".startswith(f"{WORKSPACE}/")
    return path[len(WORKSPACE) + 1 :] if inside else None


@once
def _ignored(project: Project) -> set[str]:
    from greenproof.core.git import git_paths

    options = ("-z", "--others", "--ignored", "--exclude-standard", "--directory")
    return (
        {path.rstrip("/") for path in git_paths(project.top, "ls-files", *options)}
        if project.in_git
        else set()
    )


def _kind_on_disk(project: Project, path: str) -> str:
    full = os.path.join(project.top, path)
    return "file" if os.path.isfile(full) else "folder" if os.path.isdir(full) else ""


@once
def _kind(project: Project, path: str) -> str:
    """An environment, a cache or an ignored file such as `.env` is on this machine only."""
    kind, names = _kind_on_disk(project, path), path.split("/")
    if not kind or not path or path.startswith(".github/"):
        return kind
    above = ["/".join(names[: end + 1]) for end in range(len(names))]
    if GENERATED_FOLDERS.intersection(names) or any(is_environment(project.top / each) for each in above):
        return ""
    return kind if _ignored(project).isdisjoint(above) else ""


@once
def _content(project: Project, path: str) -> tuple[str | None, str]:
    with contextlib.suppress(Unjudged):
        data = read_bytes(project.top, path, MAX_SCRIPT_BYTES)
        file = File(project.relative(project.top / path), decode(path, data))
        return file_text(file), hashlib.sha256(data).hexdigest()[:32]
    return None, "unreadable"


@once
def _names(project: Project, folder: str) -> list[str]:
    with contextlib.suppress(OSError):
        names = os.listdir(os.path.join(project.top, folder))
        return sorted(name for name in names if _kind(project, posixpath.join(folder, name)))
    return []


def _stamp(project: Project, path: str, old: str) -> str:
    if path.endswith(_LISTED):
        return "/".join(_names(project, path.removesuffix(_LISTED)))
    if old not in KINDS:
        return _content(project, path)[1]
    return _kind_on_disk(project, path) if old else _kind(project, path)  # which seldom has to ask git


def unchanged(project: Project, reads: dict[str, str]) -> bool:
    return all(_stamp(project, path, stamp) == stamp for path, stamp in reads.items())


class Tree:
    def __init__(self, project: Project) -> None:
        self.project = project
        self.reads: dict[str, str] = {}

    def add_reads(self, reads: dict[str, str]) -> None:
        """The stamp of a file's text says more than that it is a file."""
        self.reads |= {
            path: stamp for path, stamp in reads.items() if stamp != "file" or path not in self.reads
        }

    def kind(self, path: str) -> str:
        """`file`, `folder`, or nothing."""
        if (inside := from_workspace(path)) is None:
            return ""
        self.reads.setdefault(inside, kind := _kind(self.project, inside))
        return kind

    def text(self, path: str) -> str | None:
        if self.kind(path) != "file" or (inside := from_workspace(path)) is None:
            return None
        text, self.reads[inside] = _content(self.project, inside)
        return text

    def glob(self, pattern: str) -> list[str]:
        """The paths that an absolute pattern matches."""
        folder, _, name = pattern.rpartition("/")
        if not any(sign in pattern for sign in "*?["):
            return [pattern] if self.kind(pattern) else []
        found = []
        for parent in self.glob(folder):
            inside = from_workspace(parent) or ""
            self.reads[inside + _LISTED] = "/".join(names := _names(self.project, inside))
            visible = (each for each in names if name.startswith(".") or not each.startswith("."))
            found += [f"{parent}/{each}" for each in visible if fnmatch.fnmatchcase(each, name)]
            check_size(200 * len(found))
        return found
