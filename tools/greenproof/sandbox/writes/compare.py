"""Comparing the working tree before and after a run, for the writes that could not be refused."""

import contextlib
import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from greenproof.sandbox import processes
from greenproof.sandbox.ledger import Entry, subjects
from greenproof.sandbox.plan import Plan
from greenproof.sandbox.writes.allowed import is_writable, leads_to_writable
from greenproof.sandbox.writes.programs import Period, read_periods

MAX_FILES = 200_000
Snapshot = dict[str, tuple[int, ...]]  # an empty folder has an empty signature
_SKIPPED_FOLDERS = {".git", "node_modules", ".idea", ".vscode"}
_MARKS_OF_SKIPPED = {"pyvenv.cfg", "conda-meta", "CACHEDIR.TAG"}  # environments and caches
# What editors, build tools and SQLite's readers leave, and reports that a runner without our plugin writes.
_NOISE = (
    r"(?:\.sw[a-p]|~|-shm|-journal|\.egg-info/.*)$"
    r"|(?:^|/)(?:\.DS_Store|\.#[^/]*|htmlcov/.*|coverage\.(?:xml|json|lcov)|junit[^/]*\.xml)$"
)


class TooManyFiles(Exception):
    pass


class Change(NamedTuple):
    path: str
    verb: str
    suspect: str | None  # who in the run can have made it


def _scan(folder: str) -> list[os.DirEntry[str]]:
    try:
        return list(os.scandir(folder))
    except OSError:
        return []


def take_snapshot(tree: str, writable: list[str]) -> Snapshot:
    files: Snapshot = {}
    pending = [""]
    while pending:
        prefix = pending.pop()
        entries = _scan(os.path.join(tree, prefix))
        if prefix and not entries:
            files[prefix[:-1]] = ()
        if prefix and not _MARKS_OF_SKIPPED.isdisjoint([entry.name for entry in entries]):
            continue
        for entry in entries:
            path = prefix + entry.name
            try:
                if not entry.is_dir(follow_symlinks=False):
                    status = entry.stat(follow_symlinks=False)
                    files[path] = status.st_mtime_ns, status.st_size, status.st_ino, status.st_mode
                elif entry.name not in _SKIPPED_FOLDERS and not is_writable(path, writable, folder=True):
                    pending.append(f"{path}/")
            except OSError:  # it has gone since the listing
                continue
        if len(files) > MAX_FILES:
            raise TooManyFiles
    return files


def folders(tree: str, snapshot: Snapshot) -> list[str]:
    nearest = {path.rpartition("/")[0] if signature else path for path, signature in snapshot.items()}
    return [tree, *{f"{tree}/{folder}" for path in nearest for folder in _with_parents(path)}]


def _with_parents(path: str) -> Iterator[str]:
    while path:
        yield path
        path = path.rpartition("/")[0]


def _changed_at(path: str) -> int:
    """For a deleted file, that of the nearest folder, which is the same or later."""
    while not os.path.lexists(path):
        path = os.path.dirname(path)
    return os.lstat(path).st_ctime_ns


def _is_our_output(path: str) -> bool:
    with contextlib.suppress(OSError):
        return any(os.path.samestat(os.stat(path), os.fstat(stream)) for stream in (1, 2))
    return False


def _differences(plan: Plan, before: Snapshot, reports: set[str]) -> dict[str, str]:
    after = take_snapshot(plan.tree, plan.writable)
    if after == before:
        return {}
    verbs = {}
    report_folders = {folder for path in reports for folder in _with_parents(path)}
    for path in sorted({path for path, _ in before.items() ^ after.items()}):
        full, signature = os.path.join(plan.tree, path), after.get(path, before.get(path))
        if is_writable(path, plan.writable) or not reports.isdisjoint(_with_parents(path)):
            continue
        if re.search(_NOISE, path) or _is_our_output(full):
            continue
        if path.endswith("-wal") and not (os.path.isfile(full) and os.path.getsize(full)):  # a reader's
            continue
        if not signature:
            is_needed = path in report_folders or leads_to_writable(path, plan.writable)
            if is_needed or (path in before and os.path.isdir(full)):
                continue
        verbs[path] = "created" if path not in before else "changed" if path in after else "deleted"
    return verbs


def _during(periods: list[Period], when: int, verb: str) -> list[str]:
    """The time of a deletion is not known exactly, and can be later than the truth."""
    return [p.test for p in periods if p.begin <= when and (when <= p.end or verb == "deleted")]


def find_changes(plan: Plan, before: Snapshot, entries: list[Entry]) -> list[Change]:
    verbs = _differences(plan, before, subjects(entries, "report"))
    if not verbs:
        return []
    full = {path: os.path.join(plan.tree, path) for path in verbs}
    foreign, periods = processes.written_by_others(set(full.values())), read_periods(plan)
    databases, has_tests = subjects(entries, "database"), bool(subjects(entries, "session"))
    touched = subjects(entries, "touched")

    def suspect(path: str) -> str | None:
        if full[path] in foreign:
            return None
        if not has_tests:
            return "the command"
        during = _during(periods, _changed_at(full[path]), verbs[path])
        if tests := list(filter(None, during)):
            return f"a program started by {' or '.join(tests[:3])}"
        if path in databases:
            return "a test's SQLite connection"
        parts = path.split("/")  # a file can come or go with its folder
        is_ours = touched.intersection(parts[-1:] if verbs[path] == "changed" else parts)
        return "C code in the test process" if is_ours or during else None

    return [Change(path, verb, suspect(path)) for path, verb in verbs.items()]
