"""Rows of `must-pass`: each test that a row names has run and passed on this tree."""

from collections import defaultdict
from collections.abc import Iterator

from greenproof.core.evidence import Receipt
from greenproof.core.finding import Finding, Judgement, counted
from greenproof.core.globs import name_matches
from greenproof.core.outcomes import Outcome
from greenproof.core.project import Project
from greenproof.core.settings.hygiene import MustPass
from greenproof.formats.register import load_register, without_parameters
from greenproof.formats.suite.files import Suite
from greenproof.guards.reading import read_suite

# Over several runs, the first of these that a test had stands for it. None means that it counts.
_VERDICTS: dict[Outcome, str | None] = {
    "failed": "failed",
    "masked": "is quarantined",
    "xfailed": "is marked xfail",
    "passed": None,
    "xpassed": "is marked xfail",
    "skipped": "was skipped",
    "live": "is live, and no live run is recorded",
}
_SHOWN = 3


def _selects(pattern: str, test: str) -> bool:
    """As on pytest's command line, a folder, file, class or function covers all that is in it."""
    pattern = pattern.removeprefix("./").rstrip("/")
    if not test.startswith(pattern.partition("*")[0]):
        return False
    function = without_parameters(test)
    return (
        name_matches(test, pattern)
        or name_matches(function, pattern)
        or name_matches(function, f"{pattern}::*")
        or name_matches(function.partition("::")[0], f"{pattern}/*")
    )


def _not_run(runs: list[Receipt], suite: Suite, ran: set[str]) -> Iterator[str]:
    """Tests that were deselected, or are in a file that no run collected."""
    sessions = [session for run in runs for session in run.sessions]
    left_out = {test for session in sessions for test in session.left_out} - ran
    # A function or class can be listed beside what is in it.
    containers = {without_parameters(test) for test in (*ran, *left_out) if test.endswith("]")}
    containers.update(without_parameters(test).rpartition("::")[0] for test in ran)
    for test in left_out - containers:
        path, _, title = test.partition("::")
        titles = [each.name for each in suite.outlines[path].tests] if path in suite.outlines else []
        yield from [f"{path}::{each}" for each in titles if each.startswith(f"{title}::")] or [test]
    files = {test.partition("::")[0] for test in ran}
    for path in suite.modules:
        # In a file that ran, pytest knows better than we do what is a test.
        if path not in files:
            yield from (f"{path}::{test.name}" for test in suite.outlines[path].tests)


def _faults(project: Project, runs: list[Receipt]) -> dict[str, str | None]:
    """Why each known test does not count, or None."""
    outcomes: dict[str, set[Outcome]] = defaultdict(set)
    for session in (session for run in runs for session in run.sessions):
        partly_skipped = set(session.partly_skipped)
        for test, outcome in session.outcomes.items():
            outcomes[test].add("skipped" if outcome == "passed" and test in partly_skipped else outcome)
    listed = {row.id for row in load_register(project).rows}
    faults: dict[str, str | None] = dict.fromkeys(
        _not_run(runs, read_suite(project), set(outcomes)), "did not run"
    )
    for test, seen in outcomes.items():
        verdict = next(verdict for outcome, verdict in _VERDICTS.items() if outcome in seen)
        faults[test] = "is quarantined" if {test, without_parameters(test)} & listed else verdict
    return faults


def _judge_row(row: MustPass, faults: dict[str, str | None]) -> tuple[int, list[str]]:
    """How many of the row's tests passed, and what keeps it from holding."""
    selected: set[str] = set()
    causes = []
    for pattern in row.patterns:
        tests = [test for test in faults if _selects(pattern, test)]
        selected.update(tests)
        if not tests:
            causes.append(f"no test that ran matches `{pattern}`")
    causes += [f"{test} {faults[test]}" for test in sorted(selected) if faults[test]]
    return sum(faults[test] is None for test in selected), causes


def judge_rows(project: Project, runs: list[Receipt], judgement: Judgement) -> str:
    faults, facts = _faults(project, runs), []
    for index, row in enumerate(project.settings.hygiene.must_pass):
        passed, causes = _judge_row(row, faults)
        facts.append({"name": row.name, "holds": not causes, "passed": passed})
        if causes:
            more = f"; and {len(causes) - _SHOWN:,} more" if causes[_SHOWN:] else ""
            judgement.findings.append(
                Finding(
                    "hygiene/unproven-row",
                    f"`{row.name}` is not proven: {'; '.join(causes[:_SHOWN])}{more}",
                    project.setting_place("hygiene", "must-pass", index, "tests"),
                    "make its tests run and pass under `greenproof run`, or correct `tests`",
                    row.name,
                )
            )
    judgement.facts["must-pass"] = facts
    return f"{sum(bool(fact['holds']) for fact in facts):,} of {counted(len(facts), 'must-pass row')} proven"
