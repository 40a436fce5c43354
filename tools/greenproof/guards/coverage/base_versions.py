"""The source files that changed, as they were in the base."""

import functools
import io
import os
from collections.abc import Iterator

from greenproof.core.git import git, git_paths
from greenproof.core.project import Project, once
from greenproof.formats.layout import source_files

_PYTHON = ("--", "*.py", "*.pyw")


def _blobs(project: Project, names: list[str]) -> Iterator[bytes]:
    stream = io.BytesIO(
        git(project.top, "cat-file", "--batch", stdin="".join(f"{n}\n" for n in names).encode())
    )
    for _ in names:
        size = stream.readline().split()[-1]
        yield stream.read(int(size) + 1)[:-1] if size.isdigit() else b""


def _tracked_changes(project: Project, commit: str) -> Iterator[tuple[str | None, str]]:
    """Each changed file's present path in the checkout, or None if it is gone, and its blob in the base."""
    options = ("--raw", "-z", "--no-abbrev", "--no-relative", "--no-ext-diff", "--find-renames", "-l5000")
    fields = iter(git_paths(project.top, "diff", *options, commit, *_PYTHON))
    for record in fields:
        _, _, blob, _, status = record.split()
        path = [next(fields) for _ in range(2 if status[0] in "RC" else 1)][-1]
        yield None if status == "D" else path, blob


def _take_likeliest(data: bytes, removed: dict[bytes, set[bytes]]) -> bytes:
    """The removed file that an untracked one was, if half their lines agree, as git would say."""
    lines = set(data.splitlines())
    likeness = {old: len(lines & had) / max(len(lines), len(had), 1) for old, had in removed.items()}
    best = max(likeness, key=likeness.__getitem__, default=b"")
    if likeness.get(best, 0) < 0.5:
        return b""
    del removed[best]
    return best


def _names_in_git(project: Project) -> dict[str, list[str]]:
    """The source files by their real paths from the top of the checkout, as git does not follow links."""
    top = os.path.realpath(project.top) + os.sep
    names: dict[str, list[str]] = {}
    real_folder = functools.cache(os.path.realpath)
    for path in source_files(project, project.settings.coverage.source):
        folder, name = os.path.split(f"{project.root}/{path}")
        real = os.path.join(real_folder(folder), name)
        for known in {real, os.path.realpath(real) if os.path.islink(real) else real}:
            names.setdefault(known.removeprefix(top).replace(os.sep, "/"), []).append(path)
    return names


def _untracked(project: Project, names: dict[str, list[str]]) -> list[str]:
    """The index alone often shows that there is none, which spares a walk through the checkout."""
    if names.keys() <= set(git_paths(project.top, "ls-files", "-z", *_PYTHON)):
        return []
    listed = git_paths(project.top, "ls-files", "-z", "--others", "--exclude-standard", *_PYTHON)
    return [name for name in listed if name in names]


@once
def base_versions(project: Project) -> dict[str, bytes]:
    """Each source file that differs from the base, as it was there, under its present name."""
    if project.base is None:
        return {}
    names = _names_in_git(project)
    untracked = _untracked(project, names)
    changes = [
        (name, blob)
        for name, blob in _tracked_changes(project, project.base.commit)
        if name in names or (untracked and not name)
    ]
    blobs = list(
        zip((name for name, _ in changes), _blobs(project, [blob for _, blob in changes]), strict=True)
    )
    removed = {data: set(data.splitlines()) for name, data in blobs if not name}
    found = {name: data for name, data in blobs if name}
    found |= {name: _take_likeliest(project.data(names[name][0]), removed) for name in untracked}
    return {path: data for name, data in found.items() for path in names[name]}
