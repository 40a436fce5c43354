"""Comparing the working tree before and after a run, for the writes that could not be refused."""

import contextlib
import os
import re
from typing import NamedTuple

from greenproof.core.globs import path_matches
from greenproof.sandbox import processes
from greenproof.sandbox.ledger import Entry, subjects
from greenproof.sandbox.plan import Plan
from greenproof.sandbox.writes.allowed import is_writable, leads_to_writable
from greenproof.sandbox.writes.programs import Span, read_spans

MAX_FILES = 200_000
Snapshot = dict[str, tuple[int, ...]]  # an empty folder has an empty signature
_SKIPPED_FOLDERS = {".git", "node_modules", ".idea", ".vscode"}
# What editors, build tools and SQLite's readers leave, and reports that a runner without our plugin writes.
_NOISE = re.compile(
    r"(?:\.sw[a-p]|~|-wal|-shm|-journal|\.egg-info/.*)$"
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
        if prefix and any(entry.name in ("pyvenv.cfg", "conda-meta") for entry in entries):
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
    found = {"", *(path.rpartition("/")[0] if signature else path for path, signature in snapshot.items())}
    for folder in list(found):
        while (folder := folder.rpartition("/")[0]) not in found:
            found.add(folder)
    return [f"{tree}/{folder}" for folder in found]


def _changed_at(path: str) -> int:
    """For a deleted file, that of the nearest folder, which is the same or later."""
    while not os.path.lexists(path):
        path = os.path.dirname(path)
    return os.lstat(path).st_ctime_ns


def _is_our_output(path: str) -> bool:
    with contextlib.suppress(OSError):
        return any(os.path.samestat(os.stat(path), os.fstat(stream)) for stream in (1, 2))
    return False


def _differences(plan: Plan, before: Snapshot, reports: list[str]) -> dict[str, str]:
    after = take_snapshot(plan.tree, plan.writable)
    allowed, verbs = [*plan.writable, *reports], {}
    for path in sorted({path for path, _ in before.items() ^ after.items()}):
        full, signature = os.path.join(plan.tree, path), after.get(path, before.get(path))
        if is_writable(path, allowed) or _NOISE.search(path) or _is_our_output(full):
            continue
        if not signature and (leads_to_writable(path, allowed) or (path in before and os.path.isdir(full))):
            continue
        verbs[path] = "created" if path not in before else "changed" if path in after else "deleted"
    return verbs


def _suspect(spans: list[Span], when: int, verb: str) -> str | None:
    tests = [span.test for span in spans if span.begin <= when and (when <= span.end or verb == "deleted")]
    return f"a program started by {' or '.join(tests[:3])}" if tests else None


def find_changes(plan: Plan, before: Snapshot, entries: list[Entry]) -> list[Change]:
    verbs = _differences(plan, before, sorted(subjects(entries, "report")))
    if not verbs:
        return []
    full = {path: os.path.join(plan.tree, path) for path in verbs}
    foreign, spans = processes.written_by_others(set(full.values())), read_spans(plan)
    databases, has_tests = sorted(subjects(entries, "database")), bool(subjects(entries, "session"))
    touched = subjects(entries, "touched")

    def suspect(path: str) -> str | None:
        if full[path] in foreign:
            return None
        if not has_tests:
            return "the command"
        if by_program := _suspect(spans, _changed_at(full[path]), verbs[path]):
            return by_program
        if path_matches(path, databases):
            return "a test's SQLite connection"
        parts = path.split("/")  # a file can come or go with its folder
        is_ours = touched.intersection(parts[-1:] if verbs[path] == "changed" else parts)
        return "C code in the test process" if is_ours else None

    return [Change(path, verb, suspect(path)) for path, verb in verbs.items()]
