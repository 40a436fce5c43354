"""Records what unittest's text runner ran, as under `python -m unittest` and Django's `manage.py test`."""

import contextlib
import os
import sys
from collections.abc import Iterator
from typing import Any

from greenproof.core.run_context import BELOW_PYTEST, FOLDER_VARIABLE, ROOT_VARIABLE
from greenproof.sandbox import layer
from greenproof.sandbox.credentials.assignments import drop_refilled_variables
from greenproof.sandbox.ledger import Entry, record
from greenproof.sandbox.runners import save_session
from greenproof.sandbox.skips.causes import SkipCauses
from greenproof.sandbox.skips.reads import RemovedReads
from greenproof.sandbox.writes.programs import NO_TEST, Periods
from greenproof.sandbox.writes.watch import WriteWatch

# The lists of a result, in the order in which they overrule each other.
_LISTS = {
    "skipped": "skipped",
    "expectedFailures": "xfailed",
    **dict.fromkeys(("unexpectedSuccesses", "failures", "errors"), "failed"),
}


def _cases(suite: Any) -> Iterator[Any]:
    if hasattr(suite, "__iter__"):
        for member in suite:
            yield from _cases(member)
    elif hasattr(suite, "id"):
        yield suite


def _module_files(name: str) -> Iterator[str]:
    stems = (os.path.join(folder, *name.split(".")) for folder in sys.path)
    return (path for stem in stems for path in (f"{stem}.py", stem) if os.path.exists(path))


class _Run:
    """It names the tests beforehand, as a suite lets go of each test that has run."""

    def __init__(self, suite: Any, root: str) -> None:
        self.root, self.ended = root, set[str]()
        self.ids: dict[str, str] = {}  # as pytest would name each, by unittest's name
        self.skipped_paths: dict[str, str] = {}
        for case in _cases(suite):
            kind, method = type(case), getattr(case, "_testMethodName", "")
            file = getattr(sys.modules.get(kind.__module__), "__file__", None)
            if kind.__name__ == "ModuleSkipped":
                self.skipped_paths[case.id()] = self._relative(next(_module_files(method), method))
            elif file and not (path := self._relative(file)).startswith(".."):
                self.ids[case.id()] = f"{path}::{kind.__name__}::{method}"

    def _relative(self, file: str) -> str:
        return os.path.relpath(os.path.realpath(file), os.path.realpath(self.root)).replace(os.sep, "/")

    def meant_by(self, case: Any) -> list[str]:
        name = getattr(case, "test_case", case).id()  # of a subtest
        if name.startswith(("setUpClass (", "setUpModule (")):
            scope = f"{name.partition('(')[2][:-1]}."
            return [test for other, test in self.ids.items() if other.startswith(scope)] or [name]
        return [self.ids.get(name) or self.skipped_paths.get(name, name)]

    def session(self, result: Any) -> dict[str, object]:
        outcomes = {test: "passed" for name, test in self.ids.items() if name in self.ended}
        partly = []
        for attribute, outcome in _LISTS.items():
            for entry in getattr(result, attribute):
                case = entry[0] if isinstance(entry, tuple) else entry
                if outcome == "skipped" and hasattr(case, "test_case"):
                    partly += self.meant_by(case)
                elif case.id() not in self.skipped_paths:
                    outcomes.update(dict.fromkeys(self.meant_by(case), outcome))
        return {
            "outcomes": outcomes,
            "stopped_early": bool(result.shouldStop),
            "modules": sorted({test.partition("::")[0] for test in self.ids.values()}),
            "skipped_paths": list(self.skipped_paths.values()),
            "left_out": sorted(set(self.ids.values()) - outcomes.keys()),
            "partly_skipped": partly,
        }


class _Guarded:
    """What the plugin does for the guard under pytest."""

    def __init__(self, current: layer.Layer) -> None:
        self._layer, self._plan = current, current.plan
        drop_refilled_variables(current.plan)
        self._reads = RemovedReads(current.plan, contextlib.ExitStack())
        self._loading = Periods(current.plan)
        current.on_program_start = self._loading.note_program

    @contextlib.contextmanager
    def testing(self) -> Iterator[None]:
        self._loading.check()
        self.watch = WriteWatch(self._layer, "unittest")
        try:
            yield
        finally:
            self._loading.end()
            self.watch.finish()
            self._layer.on_program_start = self._loading.note_program

    def refuse_skips(self, run: _Run, result: Any) -> None:
        causes = SkipCauses(self._plan, self._reads)
        for case, reason in result.skipped if self._reads.removed else ():
            test = run.meant_by(case)[0]
            path = os.path.join(run.root, test.partition("::")[0])
            if names := ", ".join(sorted(causes.find("", path, str(reason), []))):
                text = f"{test} was skipped for want of {names}, which the guard removed"
                record(self._plan, Entry("variable", names, text))


class Recorder:
    def __init__(self) -> None:
        self._guard = _Guarded(current) if (current := layer.current()) else None
        self._run: _Run | None = None

    def install(self) -> None:
        from unittest.result import TestResult
        from unittest.runner import TextTestRunner

        run, stop = TextTestRunner.run, TestResult.stopTest

        def stop_test(result: Any, test: Any) -> None:
            stop(result, test)
            if self._run:
                self._run.ended.add(test.id())
                if self._guard:
                    self._guard.watch.programs.check(NO_TEST)

        def run_tests(runner: Any, test: Any) -> Any:
            if FOLDER_VARIABLE not in os.environ or not os.environ.keys().isdisjoint(BELOW_PYTEST):
                return run(runner, test)
            with self._recording(test) as results:
                results.append(run(runner, test))
            return results[0]

        setattr(TextTestRunner, "run", run_tests)  # noqa: B010
        setattr(TestResult, "stopTest", stop_test)  # noqa: B010

    @contextlib.contextmanager
    def _recording(self, suite: Any) -> Iterator[list[Any]]:
        folder = os.environ.pop(FOLDER_VARIABLE)  # a runner that a test starts is that test's business
        run = self._run = _Run(suite, os.environ[ROOT_VARIABLE])
        results: list[Any] = []
        try:
            with self._guard.testing() if self._guard else contextlib.nullcontext():
                yield results
        finally:
            os.environ[FOLDER_VARIABLE], self._run = folder, None
        if self._guard:
            self._guard.refuse_skips(run, results[0])
        save_session(folder, **run.session(results[0]))
