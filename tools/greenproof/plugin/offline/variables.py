"""Tells a test that fails or skips for want of a removed variable."""

import contextlib
import functools
import os
import re
import traceback
from collections.abc import Generator, Iterable, Iterator

import pytest

from greenproof.plugin.offline.reports import LIVE_MARK, fail
from greenproof.sandbox.plan import Plan
from greenproof.sandbox.skips.causes import SkipCauses
from greenproof.sandbox.skips.reads import RemovedReads

Report = pytest.TestReport | pytest.CollectReport
Error = pytest.ExceptionInfo[BaseException] | None


def _skip_reason(report: Report) -> str:
    if hasattr(report, "wasxfail"):
        return re.sub(r"^(reason: )?(\[NOTRUN\] )?", "", report.wasxfail)
    reason = report.longrepr[2] if isinstance(report.longrepr, tuple) else ""
    return reason.removeprefix("Skipped").removeprefix(": ")


def _stack(error: Error) -> list[tuple[str, int]]:
    return [(frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.tb)] if error else []


def _skipping_marks(item: pytest.Item) -> Iterator[str]:
    """The reason of each mark that skips the test by itself."""
    for mark in item.iter_markers():
        if mark.name == "skip" or (mark.name == "skipif" and mark.args[:1] == (True,)):
            yield str(mark.kwargs.get("reason", mark.args[0] if mark.name == "skip" and mark.args else ""))


def _advice(names: Iterable[str]) -> str:
    return (
        f"The guard removed {', '.join(sorted(names))} from the environment. To let tests see one, "
        "add its name to keep-env under [offline] and export it (an untracked .env file is never read). "
        f"Mark a test that needs real credentials `{LIVE_MARK}`."
    )


def _refuse_skip(report: Report, names: set[str]) -> None:
    if names:
        verb = "xfailed" if hasattr(report, "wasxfail") else "skipped"
        fail(report, f"greenproof: {verb} ({_skip_reason(report)}) for want of a variable. {_advice(names)}")


class RemovedVariables:
    def __init__(self, plan: Plan, cleanup: contextlib.ExitStack) -> None:
        self._reads = RemovedReads(plan, cleanup)
        self.removed, self.causes = self._reads.removed, SkipCauses(plan, self._reads)

    def _wanted_by(self, test: str, text: str) -> set[str]:
        """What this test, or the project's code as it loaded, asked for, and what its failure names."""
        at_import = filter(self.causes.is_direct, self._reads.during(""))
        asked = {read.name for read in (*self._reads.during(test), *at_import)}
        errors = "\n".join(re.findall(r"^E .*", text, re.MULTILINE))
        # pydantic-settings reads all of the environment at once, and names a missing field in lower case.
        fields = {field.upper() for field in re.findall(r"(\w+)\nE +Field required", errors)}
        named = {word for word in re.findall(r"\w+", errors) if word in self.removed} - set(os.environ)
        return asked | named | {n for n in self.removed for f in fields if f"_{n}".upper().endswith(f"_{f}")}

    def _hint(self, report: Report, test: str) -> None:
        if names := self._wanted_by(test, report.longreprtext):
            if add_section := getattr(report.longrepr, "addsection", None):
                add_section("greenproof", _advice(names))
            else:
                report.sections.append(("greenproof", _advice(names)))

    def explain(self, item: pytest.Item, report: pytest.TestReport, error: Error) -> None:
        if self.removed and report.failed:
            self._hint(report, item.nodeid)
        elif self.removed and report.skipped:
            find = functools.partial(self.causes.find, item.nodeid, str(item.path))
            xfail = hasattr(report, "wasxfail")
            if xfail and error and not error.errisinstance(pytest.xfail.Exception):
                error = None  # a mark excused this failure
            names = find(_skip_reason(report), _stack(error), xfail)
            if names and all(find(reason, []) for reason in _skipping_marks(item)):
                _refuse_skip(report, names)

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        report = yield
        if self.removed and report.failed:
            self._hint(report, "")
        elif self.removed and report.skipped and not self.causes.is_live_module(str(collector.path)):
            error = getattr(getattr(report, "call", None), "excinfo", None)
            stack = _stack(error)
            _refuse_skip(report, self.causes.find("", str(collector.path), _skip_reason(report), stack))
        return report

    @pytest.hookimpl(wrapper=True)
    def pytest_load_initial_conftests(self) -> Generator[None, None, None]:
        try:
            return (yield)
        except Exception as error:
            cause = error.__cause__ or error
            if names := self._wanted_by("", re.sub(r"(?m)^", "E ", str(cause))):
                cause.add_note(f"greenproof: {_advice(names)}")
            raise
