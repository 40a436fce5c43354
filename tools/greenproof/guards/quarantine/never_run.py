"""Tests that no recorded run executed."""

import fnmatch
import posixpath
from collections import defaultdict
from collections.abc import Iterator
from shlex import quote

from greenproof.core.evidence import RUN_AGAIN
from greenproof.core.finding import Finding, Place, Problem
from greenproof.core.outcomes import Session
from greenproof.formats.pytest_config import folders_of
from greenproof.formats.register import without_parameters
from greenproof.formats.suite.outline import Outline, Test
from greenproof.guards.quarantine.runs import Runs, some_of
from greenproof.guards.quarantine.skips import effect, marks_by_file
from greenproof.guards.reading import read_suite


def _with_scopes(tests: set[str]) -> set[str]:
    """The ids, and those of the functions and classes that they belong to."""
    parts = [scope.split("::") for scope in set(map(without_parameters, tests))]
    return tests | {"::".join(p[:end]) for p in parts for end in range(2, len(p) + 1)}


def _run_under_other_ids(sessions: list[Session], left_out: set[str]) -> Iterator[str]:
    """Parameters that are named by the clock or by chance differ between shards, so they are counted."""
    functions = {without_parameters(test) for test in left_out if test.endswith("]")}
    collected: dict[str, dict[int, set[str]]] = defaultdict(lambda: defaultdict(set))
    for number, session in enumerate(sessions if functions else ()):
        for test in (*session.outcomes, *session.left_out):
            if (function := without_parameters(test)) in functions:
                collected[function][number].add(test)
    for cases in (list(by_session.values()) for by_session in collected.values()):
        steady = set.intersection(*cases)
        changing = set.union(*cases) - steady
        if len(set(map(len, cases))) == 1 and len(changing - left_out) >= len(cases[0] - steady):
            yield from changing


def _left_out_by_file(runs: Runs, seen: set[str]) -> dict[str, set[str]]:
    tests = {test for session in runs.sessions for test in session.left_out} - seen
    by_file = defaultdict(set)
    for test in tests.difference(_run_under_other_ids(runs.sessions, tests)):
        by_file[test.partition("::")[0]].add(test)
    return by_file


def _is_ignored_on_condition(runs: Runs, path: str) -> bool:
    return any(
        fnmatch.fnmatch(name, posixpath.normpath(posixpath.join(folder, pattern)))
        for folder in [*folders_of(path), ""]
        if (conftest := read_suite(runs.project).outlines.get(posixpath.join(folder, "conftest.py")))
        for pattern, is_conditional in conftest.ignores.items()
        if is_conditional
        for name in [path, *folders_of(path)]
    )


def _not_executed(runs: Runs) -> Iterator[tuple[str, list[str]]]:
    """Each file with such tests, and their ids."""
    skipped = tuple(f"{path}/" for session in runs.sessions for path in session.skipped_paths)
    seen = _with_scopes(runs.reported)
    left_out = _left_out_by_file(runs, seen)
    bases = {base for outline in read_suite(runs.project).outlines.values() for base in outline.bases}

    def is_expected(path: str, outline: Outline, test: Test) -> bool:
        owner = test.name.partition("::")[0]
        is_switched_off = owner in outline.opted_out and owner not in bases
        return not test.live and (test.certain or is_switched_off or path not in runs.collected)

    for path, outline in runs.expected.items():
        if f"{path}/".startswith(skipped) or (
            path not in runs.collected and _is_ignored_on_condition(runs, path)
        ):
            continue
        absent = left_out[path] - {f"{path}::{test.name}" for test in outline.tests if test.live}
        known = _with_scopes(absent)
        written = (f"{path}::{test.name}" for test in outline.tests if is_expected(path, outline, test))
        absent |= {t for t in written if not (t in seen or t in known or t.rpartition("::")[0] in absent)}
        if absent:
            yield path, sorted(absent, key=lambda test: (runs.place(test).line, test))


def unreadable(runs: Runs) -> Iterator[Problem]:
    return (problem for path, problem in runs.unreadable.items() if not _is_ignored_on_condition(runs, path))


def left_out(runs: Runs) -> Iterator[Finding | Problem]:
    for path, tests in _not_executed(runs):
        if any(session.stopped_early for session in runs.sessions):
            yield Problem("a run stopped early, so it cannot show that each test runs", fix=RUN_AGAIN)
            return
        message, key = f"no recorded run collected {path}", path
        if path in runs.collected:
            message = f"no recorded run executed {some_of([test.partition('::')[2] for test in tests])}"
            key = " ".join(sorted(set(map(without_parameters, tests))))
        fix = (
            "remove what leaves it out (--ignore, -k, -m, collect_ignore), or record it too: "
            f"greenproof run -- pytest {quote(path)}"
        )
        yield Finding("quarantine/never-run", message, runs.place(tests[0]), fix, key)


def replaced(runs: Runs) -> Iterator[Finding]:
    for path, outline in runs.expected.items():
        for test in outline.replaced:
            message = f"this {test.name} never runs, as a later definition has the same name"
            place, key = Place(path, test.line), f"{test.name} replaced"
            yield Finding("quarantine/never-run", message, place, "rename one of them, or delete it", key)


def marked_off_by_hooks(runs: Runs) -> Iterator[Finding]:
    """A hook's skips are known only from a run, and only its source shows that it has no condition."""
    files = marks_by_file(runs.project)
    hooks = {
        (h.place.path, effect(runs.project, h)): h for facts in files.values() for h in facts.hooks[::-1]
    }
    own = {f"{path}::{test}" for path, facts in files.items() for mark in facts.marks for test in mark.tests}
    marked = {test for session in runs.sessions for test in session.marked_off} - runs.with_outcome("passed")
    for (_, kind), hook in hooks.items():
        wanted = ("skipped",) if kind == "skip" else ("xfailed", "xpassed") if kind == "xfail" else ()
        tests = sorted(marked & runs.with_outcome(*wanted))
        if tests := [
            test for test in tests if not runs.is_listed(test) and without_parameters(test) not in own
        ]:
            message = f"`{hook.subject}` {kind}s {some_of(tests)} on no condition, with no owner and no end"
            fix = "remove it, and list each flaky test with `greenproof quarantine add`"
            yield Finding("quarantine/never-run", message, hook.place, fix, f"{hook.subject} {kind}")
