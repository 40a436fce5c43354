"""The project's own `.coverage` files: read without being touched, and doubted as far as they allow."""

import contextlib
import glob
import json
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from greenproof.core.arcs import Arcs, merge, read_coverage_file
from greenproof.core.cache import cached_map
from greenproof.core.files import read_bytes
from greenproof.core.finding import Place, Problem, Unjudged
from greenproof.core.git import git_answer, git_paths
from greenproof.core.measuring.collector import import_names, installed_name
from greenproof.core.project import Project
from greenproof.core.tree import input_files, is_python
from greenproof.formats.layout import watched_folders
from greenproof.guards.coverage.their_settings import their_settings

MEASURE_AGAIN = "measure again, best with `greenproof run -- pytest`"
_NOT_DATA = (
    "-journal",
    "-wal",
    "-shm",
    ".xml",
    ".json",
    ".lcov",
    ".info",
    ".txt",
    ".md",
    ".toml",
    ".ini",
    ".rc",
)
_LOCK_SECONDS = 1


def data_files(project: Project) -> list[str]:
    base = project.root / their_settings(project).data_file
    found = [str(base), *sorted(glob.glob(f"{glob.escape(str(base))}.*"))]
    return [project.relative(path) for path in found if os.path.isfile(path) and not path.endswith(_NOT_DATA)]


def _refuse_locked(project: Project, path: str) -> None:
    import sqlite3

    uri = f"{(project.root / path).absolute().as_uri()}?mode=ro"
    try:
        with contextlib.closing(sqlite3.connect(uri, timeout=_LOCK_SECONDS, uri=True)) as database:
            database.execute("select count(*) from sqlite_master")
    except sqlite3.Error as error:
        if "locked" in str(error):
            raise Unjudged("is locked by another process", Place(path), "let the tests end first") from None


def _read(path: str, data: bytes) -> Arcs:
    with tempfile.TemporaryDirectory() as folder:
        (copy := Path(folder, "data")).write_bytes(data)
        try:
            arcs = read_coverage_file(str(copy))
        except Unjudged as error:
            raise Unjudged(f"is not usable coverage data: {error}", Place(path), MEASURE_AGAIN) from None
    if arcs is None:
        raise Unjudged("has lines but no branches", Place(path), f"{MEASURE_AGAIN}, or with `--branch`")
    return arcs


def _suffixes(name: str) -> Iterator[str]:
    parts = name.split("/")
    return ("/".join(parts[i:]) for i in range(len(parts)))


def _local_names(project: Project, recorded: list[str], source: list[str]) -> dict[str, str]:
    """The project's path for each recorded name that is, or was, one of its files."""
    roots = tuple({f"{root}/".replace("\\", "/") for root in (project.root, os.path.realpath(project.root))})
    known, originals = {*project.all_files, *source}, import_names(source)
    names, foreign = {}, {}
    for name in recorded:
        path = name.replace("\\", "/")
        if installed := installed_name(path):
            names[name] = originals.get(installed, "")
        elif root := next(filter(path.startswith, roots), None):
            names[name] = path.removeprefix(root)
        elif not path.startswith("/") and path[1:3] != ":/":
            names[name] = path
        elif (near := project.relative(name)) in known:
            names[name] = near
        elif suffix := next(filter(known.__contains__, _suffixes(path)), None):
            foreign[name] = (path.removesuffix(suffix), suffix)
    # A copy below another machine's root, such as a vendored one, is not the file that it resembles.
    prefixes = {prefix for prefix, _ in foreign.values()}
    tops = [p for p in prefixes if not any(p != other and p.startswith(other) for other in prefixes)]
    for name in recorded:
        path = name.replace("\\", "/")
        if name not in names and (top := next(filter(path.startswith, tops), None)):
            names[name] = path.removeprefix(top)
    return {name: path for name, path in names.items() if path}


def _refuse_other_files(project: Project, data_file: str, names: dict[str, str]) -> None:
    inside = tuple(f"{folder}/" for folder in watched_folders(project))
    for name, path in names.items():
        if not is_python(path) or not path.startswith(inside):
            continue
        if not project.is_file(path):
            raise Unjudged(f"is stale: it measured {path}, which is gone", Place(data_file), MEASURE_AGAIN)
        is_copy = os.path.isabs(name) and not name.startswith(f"{project.root}{os.sep}{path}")
        if is_copy and os.path.isfile(name) and read_bytes(project.root, name) != project.data(path):
            raise Unjudged(f"measured {name}, which differs from {path}", Place(data_file), MEASURE_AGAIN)


def _modified(project: Project, path: str) -> float:
    return os.stat(f"{project.root}/{path}").st_mtime


def _edited_since(project: Project, moment: float, inputs: list[str]) -> list[str]:
    """For a checkout that was made or copied after the data, whose files' times say nothing."""
    edited = git_paths(project.root, "diff", "-z", "--name-only", "--relative", "HEAD")
    edited += git_paths(project.root, "ls-files", "-z", "--others", "--exclude-standard")
    log = git_answer(
        project.root, "log", f"--since=@{int(moment) + 1}", "--format=", "--name-only", "--relative"
    )
    return sorted({*edited, *(log or "").splitlines()}.intersection(inputs))


def _removed_since(project: Project, moment: float) -> list[str]:
    """A removal leaves no time but its folder's."""
    gone = git_paths(project.root, "diff", "-z", "--name-only", "--relative", "--diff-filter=D", "HEAD")
    folders = {path: next(f for f in (project.root / path).parents if f.is_dir()) for path in gone}
    return [path for path in filter(is_python, gone) if folders[path].stat().st_mtime > moment]


def _refuse_stale(project: Project, files: list[str], source: list[str], has_moved: bool) -> None:
    oldest, newest = (pick(files, key=lambda path: _modified(project, path)) for pick in (min, max))
    first, last = _modified(project, oldest), _modified(project, newest)
    times = {
        path: _modified(project, path) for path in {*input_files(project, watched_folders(project)), *source}
    }
    newer = sorted(path for path, time in times.items() if time > (first if is_python(path) else last))
    has_history = project.in_git and git_answer(project.root, "rev-parse", "--verify", "-q", "HEAD")
    if has_history and newer and (has_moved or len(newer) == len(times)):
        newer = _edited_since(project, first, newer)
    elif has_history and not newer:
        newer = _removed_since(project, first)
    if newer:
        fix = MEASURE_AGAIN if len(files) == 1 else f"remove the old data files, and {MEASURE_AGAIN}"
        raise Unjudged(f"is stale: {newer[0]} changed after it was written", Place(oldest), fix)
    _refuse_failed(project, oldest, max(times.values(), default=0))


def _refuse_failed(project: Project, data_file: str, last_edit: float) -> None:
    path = ".pytest_cache/v/cache/lastfailed"
    with contextlib.suppress(OSError, ValueError):
        if _modified(project, path) > last_edit and (
            failed := json.loads((project.root / path).read_bytes())
        ):
            cause = f"is from failing tests: pytest's cache says that {min(failed)} failed on this tree"
            raise Unjudged(cause, Place(data_file), f"mend the test, and {MEASURE_AGAIN}")


def own_arcs(project: Project, files: list[str], source: list[str]) -> Arcs:
    for path in files:
        _refuse_locked(project, path)
    jobs = ((path, read_bytes(project.root, path, limit=1 << 30)) for path in files)
    parts, wanted, has_moved = [], set(source), False
    for path, found in zip(files, cached_map(project.root, "coverage-data", _read, jobs, Arcs), strict=True):
        if isinstance(found, Problem):
            raise Unjudged(found.cause, found.place, found.fix)
        names = _local_names(project, list(found), source)
        _refuse_other_files(project, path, names)
        parts += [(local, found[name]) for name, local in names.items() if local in wanted]
        has_moved |= any(
            os.path.isabs(name) and not name.startswith(str(project.root) + os.sep) for name in names
        )
    if not parts:
        raise Unjudged("has no data on any file of the source", Place(files[0]), MEASURE_AGAIN)
    _refuse_stale(project, files, source, has_moved)
    return merge(parts)
