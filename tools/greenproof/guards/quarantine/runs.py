"""What the recorded runs show: tests that none executed, and tests that needed a second try."""

import fnmatch
import posixpath
from collections.abc import Iterator
from shlex import quote

from greenproof.core.evidence import RUN_AGAIN, Receipt
from greenproof.core.finding import Finding, Place, Problem, counted
from greenproof.core.outcomes import PASSES, Session
from greenproof.core.project import Project
from greenproof.formats.pytest_config import folders_of, pytest_config
from greenproof.formats.register import covers, load_register, without_parameters
from greenproof.formats.suite.files import expected_modules
from greenproof.formats.suite.outline import Outline, Test
from greenproof.guards.quarantine.retries.options import RETRY_FIX
from greenproof.guards.quarantine.skips import effect, marks_by_file
from greenproof.guards.reading import outlines, read_suite


def _listing(names: list[str]) -> str:
    return ", ".join(names[:3]) + (f" and {len(names) - 3:,} more" if names[3:] else "")


def _with_scopes(tests: set[str]) -> set[str]:
    """The ids, and those of the functions and classes that they belong to."""
    scopes = {without_parameters(test) for test in tests}
    parts = [scope.split("::") for scope in scopes]
    return tests | {"::".join(p[:end]) for p in parts for end in range(2, len(p) + 1)}


class RunRules:
    def __init__(self, project: Project, runs: list[Receipt]) -> None:
        self.project, self.runs = project, runs
        self.sessions = [session for run in runs for session in run.sessions]
        self.reported = {test for session in self.sessions for test in session.outcomes}
        self.masked = self._with_outcome("masked")
        self.listed = {row.id for row in load_register(project).rows}
        self.expected = outlines(project, expected_modules(project), "left-out")
        self.xfailed = set(map(without_parameters, self._with_outcome("xfailed", "xpassed")))
        self._marks, self._outlines = marks_by_file(project), read_suite(project).outlines
        self._bases = {base for outline in self._outlines.values() for base in outline.bases}

    def _with_outcome(self, *wanted: str) -> set[str]:
        return {
            test
            for session in self.sessions
            for test, outcome in session.outcomes.items()
            if outcome in wanted
        }

    def _place(self, test: str) -> Place:
        path, _, name = without_parameters(test).partition("::")
        outline = self.expected.get(path)
        tests = outline.tests if isinstance(outline, Outline) else []
        return Place(path, next((t.line for t in tests if f"{t.name}::".startswith(f"{name}::")), 0))

    def _is_listed(self, test: str) -> bool:
        return test in self.listed or without_parameters(test) in self.listed

    def _is_ignored_on_condition(self, path: str) -> bool:
        return any(
            fnmatch.fnmatch(name, posixpath.normpath(posixpath.join(folder, pattern)))
            for folder in [*folders_of(path), ""]
            if (conftest := self._outlines.get(posixpath.join(folder, "conftest.py")))
            for pattern, is_conditional in conftest.ignores.items()
            if is_conditional
            for name in [path, *folders_of(path)]
        )

    def _is_switched_off(self, test: Test, outline: Outline) -> bool:
        """By `__test__ = False`, in a class that no other inherits from."""
        owner = test.name.partition("::")[0]
        return owner in outline.opted_out and owner not in self._bases

    def _not_executed(self) -> Iterator[tuple[str, list[str], bool] | Problem]:
        """Each file with such tests, their ids, and whether any run collected the file."""
        collected = {path for session in self.sessions for path in session.modules}
        skipped = tuple(f"{path}/" for session in self.sessions for path in session.skipped_paths)
        seen, left_out = _with_scopes(self.reported), dict[str, set[str]]()
        for test in {test for session in self.sessions for test in session.left_out} - seen:
            left_out.setdefault(test.partition("::")[0], set()).add(test)
        for path, outline in self.expected.items():
            if f"{path}/".startswith(skipped) or (
                path not in collected and self._is_ignored_on_condition(path)
            ):
                continue
            if isinstance(outline, Problem):
                yield outline
                continue
            absent = left_out.get(path, set())
            absent -= {f"{path}::{test.name}" for test in outline.tests if test.live}
            known = _with_scopes(absent)
            for written in outline.tests:
                full = f"{path}::{written.name}"
                is_covered = full in seen or full in known or full.rpartition("::")[0] in absent
                is_expected = (
                    written.certain or path not in collected or self._is_switched_off(written, outline)
                )
                if is_expected and not (is_covered or written.live):
                    absent.add(full)
            if absent:
                yield path, sorted(absent, key=lambda test: (self._place(test).line, test)), path in collected

    def _replaced(self) -> Iterator[Finding]:
        for path, outline in self.expected.items():
            for test in outline.replaced if isinstance(outline, Outline) else ():
                message = f"this {test.name} never runs, as a later definition has the same name"
                place, key = Place(path, test.line), f"{test.name} replaced"
                yield Finding("quarantine/never-run", message, place, "rename one of them, or delete it", key)

    def never_run(self) -> Iterator[Finding | Problem]:
        yield from self._replaced()
        for found in self._not_executed():
            if isinstance(found, Problem):
                yield found
                continue
            if any(session.stopped_early for session in self.sessions):
                yield Problem("a run stopped early, so it cannot show that each test runs", fix=RUN_AGAIN)
                return
            path, tests, was_collected = found
            names = _listing([test.partition("::")[2] for test in tests])
            message = (
                f"no recorded run executed {names}" if was_collected else f"no recorded run collected {path}"
            )
            fix = (
                "remove what leaves it out (--ignore, -k, -m, collect_ignore), or record it too: "
                f"greenproof run -- pytest {quote(path)}"
            )
            key = " ".join(sorted({without_parameters(test) for test in tests})) if was_collected else path
            yield Finding("quarantine/never-run", message, self._place(tests[0]), fix, key)

    def marked_off_by_hooks(self) -> Iterator[Finding]:
        """A hook's skips are known only from a run, and only its source shows that it has no condition."""
        marked = {test for session in self.sessions for test in session.marked_off} - self._with_outcome(
            "passed"
        )
        hooks = [hook for facts in self._marks.values() for hook in facts.hooks if hook.kind != "retry"]
        for hook in {
            (hook.place.path, effect(self.project, hook)): hook for hook in reversed(hooks)
        }.values():
            kind = effect(self.project, hook)
            wanted = ("skipped",) if kind == "skip" else ("xfailed", "xpassed") if kind else ()
            candidates = marked & self._with_outcome(*wanted)
            if tests := sorted(t for t in candidates if not self._is_listed(t) and not self._has_own_mark(t)):
                verb = "skips" if kind == "skip" else "xfails"
                message = (
                    f"`{hook.subject}` {verb} {_listing(tests)} on no condition, with no owner and no end"
                )
                fix = "remove it, and list each flaky test with `greenproof quarantine add`"
                yield Finding("quarantine/never-run", message, hook.place, fix, f"{hook.subject} {kind}")

    def _has_own_mark(self, test: str) -> bool:
        path, _, name = without_parameters(test).partition("::")
        return path in self._marks and any(name in mark.tests for mark in self._marks[path].marks)

    def _passed_later(self) -> Iterator[str]:
        alike: dict[tuple[str, str, str | None], list[Session]] = {}
        for run in self.runs:
            for session in run.sessions:
                alike.setdefault((run.mode, session.python, run.ci_job), []).append(session)
        for sessions in alike.values():
            failed: set[str] = set()
            for session in sorted(sessions, key=lambda session: session.id):
                yield from (test for test in failed if session.outcomes.get(test) in PASSES)
                blocking = {test for test, outcome in session.outcomes.items() if outcome == "failed"}
                yield from (t for t in blocking if t in session.failures and session.failures[t].passed_later)
                failed |= blocking

    def passed_on_retry(self) -> Iterator[Finding]:
        for test in sorted(set(self._passed_later())):
            if not self._is_listed(test):
                message = f"{test} failed, and passed on a later try of the same code"
                fix = f"greenproof quarantine diagnose {quote(test)}"
                yield Finding("quarantine/passed-on-retry", message, self._place(test), fix)

    def retry_options(self) -> Iterator[Finding]:
        """For those that no file shows, as from a plugin or the command line."""
        for option in sorted({option for session in self.sessions for option in session.retry_options}):
            message = f"a recorded run had `{option}` on, which runs failed tests again and hides a race"
            place = Place(pytest_config(self.project).path or self.project.settings_file.path)
            yield Finding("quarantine/retry", message, place, RETRY_FIX)

    def masked_without_entry(self) -> Iterator[Problem]:
        if tests := sorted(test for test in self.masked if not self._is_listed(test)):
            yield Problem(
                f"{_listing(tests)} failed under an entry that has since been removed", fix=RUN_AGAIN
            )

    def has_run(self, test: str) -> bool:
        return any(covers(test, other) for other in self.reported)

    def absent_from_runs(self, tests: list[str]) -> dict[str, list[str]]:
        """The ids that name nothing in a file that was collected whole, each with the ids in that file."""
        left_out = {test for session in self.sessions for test in session.left_out}
        found = {name for test in self.reported | left_out for name in (test, without_parameters(test))}
        absent = {}
        for test in tests:
            path = test.partition("::")[0]
            there = sorted(other for other in self.reported | left_out if other.startswith(f"{path}::"))
            is_collected = any(path in session.modules for session in self.sessions)
            if (
                is_collected
                and there
                and test not in found
                and not test.startswith(tuple(f"{t}::" for t in left_out))
            ):
                absent[test] = there
        return absent

    def summary(self) -> str:
        tests = f"{counted(len(self.reported), 'test')} in {counted(len(self.runs), 'run')}"
        return tests + (f", {counted(len(self.masked), 'failure')} masked" if self.masked else "")
