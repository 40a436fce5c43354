"""What the recorded runs show, and the failures that were hidden in them."""

from collections.abc import Iterator
from shlex import quote

from greenproof.core.evidence import RUN_AGAIN, Receipt
from greenproof.core.finding import Finding, Place, Problem, counted
from greenproof.core.outcomes import PASSES, Session
from greenproof.core.project import Project
from greenproof.formats.pytest_config import pytest_config
from greenproof.formats.register import covers, load_register, without_parameters
from greenproof.formats.suite.files import expected_modules
from greenproof.formats.suite.outline import Outline
from greenproof.guards.quarantine.retries.options import RETRY_FIX
from greenproof.guards.reading import outlines


def some_of(names: list[str]) -> str:
    return ", ".join(names[:3]) + (f" and {len(names) - 3:,} more" if names[3:] else "")


class Runs:
    def __init__(self, project: Project, receipts: list[Receipt]) -> None:
        self.project, self.receipts = project, receipts
        self.sessions = [session for receipt in receipts for session in receipt.sessions]
        self.reported = {test for session in self.sessions for test in session.outcomes}
        self.collected = {path for session in self.sessions for path in session.modules}
        found = outlines(project, expected_modules(project), "left-out").items()
        self.expected = {path: outline for path, outline in found if isinstance(outline, Outline)}
        self.unreadable = {path: problem for path, problem in found if isinstance(problem, Problem)}
        self._listed = {row.id for row in load_register(project).rows}
        self._lines: dict[str, dict[str, int]] = {}

    def with_outcome(self, *wanted: str) -> set[str]:
        return {test for s in self.sessions for test, outcome in s.outcomes.items() if outcome in wanted}

    def place(self, test: str) -> Place:
        """A class is where its first test is."""
        path, _, name = without_parameters(test).partition("::")
        if path not in self._lines:
            tests = self.expected[path].tests if path in self.expected else []
            self._lines[path] = {n: t.line for t in tests[::-1] for n in (t.name, t.name.rpartition("::")[0])}
        return Place(path, self._lines[path].get(name, 0))

    def is_listed(self, test: str) -> bool:
        return test in self._listed or without_parameters(test) in self._listed

    def has_run(self, test: str) -> bool:
        return any(covers(test, other) for other in self.reported)

    def ids_beside_absent(self, test: str) -> list[str]:
        """For an id that names nothing in a file that was collected whole, the ids in that file."""
        path = test.partition("::")[0]
        found = (*self.reported, *(other for session in self.sessions for other in session.left_out))
        there = sorted({other for other in found if other.startswith(f"{path}::")})
        is_found = any(covers(test, other) or test.startswith(f"{other}::") for other in there)
        return there if path in self.collected and not is_found else []

    def summary(self) -> str:
        tests = f"{counted(len(self.reported), 'test')} in {counted(len(self.receipts), 'run')}"
        masked = self.with_outcome("masked")
        return tests + (f", {counted(len(masked), 'failure')} masked" if masked else "")


def _passed_later(runs: Runs) -> Iterator[str]:
    alike: dict[tuple[str, str, str | None], list[Session]] = {}
    for receipt in runs.receipts:
        for session in receipt.sessions:
            alike.setdefault((receipt.mode, session.python, receipt.ci_job), []).append(session)
    for sessions in alike.values():
        failed: set[str] = set()
        for session in sorted(sessions, key=lambda session: session.id):
            yield from (test for test in failed if session.outcomes.get(test) in PASSES)
            blocking = {test for test, outcome in session.outcomes.items() if outcome == "failed"}
            yield from (t for t in blocking if t in session.failures and session.failures[t].passed_later)
            failed |= blocking


def passed_on_retry(runs: Runs) -> Iterator[Finding]:
    for test in sorted(set(_passed_later(runs))):
        if not runs.is_listed(test):
            message = f"{test} failed, and passed on a later try of the same code"
            fix = f"greenproof quarantine diagnose {quote(test)}"
            yield Finding("quarantine/passed-on-retry", message, runs.place(test), fix)


def forgiven(runs: Runs) -> Iterator[Finding]:
    green = (session for receipt in runs.receipts if not receipt.exit_code for session in receipt.sessions)
    ignored = {test for session in green for test, outcome in session.outcomes.items() if outcome == "failed"}
    causes = dict.fromkeys(ignored.difference(_passed_later(runs)), "the command that ran it still exited 0")
    for session in runs.sessions:
        causes |= dict.fromkeys(session.forgiven, "a hook or a plugin reported it as passed or skipped")
    by_function = {without_parameters(test): causes[test] for test in causes if not runs.is_listed(test)}
    for test, cause in sorted(by_function.items()):
        message = f"{test} failed, and {cause}"
        fix = f"remove what hides the failure, and run: greenproof quarantine add {quote(test)} --reason ..."
        yield Finding("quarantine/unlisted-xfail", message, runs.place(test), fix, f"{test} forgiven")


def retry_options(runs: Runs) -> Iterator[Finding]:
    """For those that no file shows, as from a plugin or the command line."""
    for option in sorted({option for session in runs.sessions for option in session.retry_options}):
        message = f"a recorded run had `{option}` on, which runs failed tests again and hides a race"
        place = Place(pytest_config(runs.project).path or runs.project.settings_file.path)
        yield Finding("quarantine/retry", message, place, RETRY_FIX)


def masked_without_entry(runs: Runs) -> Iterator[Problem]:
    if tests := sorted(test for test in runs.with_outcome("masked") if not runs.is_listed(test)):
        yield Problem(f"{some_of(tests)} failed under an entry that has since been removed", fix=RUN_AGAIN)
