"""Tells a test that fails or skips for want of a removed variable."""

import os
import re
import traceback
from collections.abc import Generator, Iterable

import pytest

from greenproof.plugin.offline.reports import LIVE_MARK, fail
from greenproof.sandbox.skips.reads import RemovedReads


def _skip_reason(report: pytest.TestReport | pytest.CollectReport) -> str:
    return (
        report.longrepr[2].removeprefix("Skipped").removeprefix(": ")
        if isinstance(report.longrepr, tuple)
        else ""
    )


def _stack(error: pytest.ExceptionInfo[BaseException] | None) -> list[tuple[str, int]]:
    return [(frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.tb)] if error else []


class RemovedVariables(RemovedReads):
    def _advice(self, names: Iterable[str]) -> str:
        return (
            f"The guard removed {', '.join(sorted(names))} from the environment. To let tests see one, "
            "add its name to keep-env under [offline] and export it (an untracked .env file is never read). "
            f"Mark a test that needs real credentials `{LIVE_MARK}`."
        )

    def _wanted_by(self, test: str, text: str) -> set[str]:
        """What this test, or the project's code as it loaded, asked for, and what its failure names."""
        asked = {
            read.name
            for read in list(self.reads)
            if read.test == test or (not read.test and self.causes.is_direct(read))
        }
        errors = "\n".join(re.findall(r"^E .*", text, re.MULTILINE))
        # pydantic-settings reads all of the environment at once, and names a missing field in lower case.
        fields = {field.upper() for field in re.findall(r"(\w+)\nE +Field required", errors)}
        named = {word for word in re.findall(r"\w+", errors) if word in self.removed} - set(os.environ)
        return asked | named | {n for n in self.removed for f in fields if f"_{n}".upper().endswith(f"_{f}")}

    def _hint(self, report: pytest.TestReport | pytest.CollectReport, test: str) -> None:
        if names := self._wanted_by(test, report.longreprtext):
            if add_section := getattr(report.longrepr, "addsection", None):
                add_section("greenproof", self._advice(names))
            else:
                report.sections.append(("greenproof", self._advice(names)))

    def _refuse_skip(self, report: pytest.TestReport | pytest.CollectReport, names: set[str]) -> None:
        if names:
            reason = _skip_reason(report)
            fail(report, f"greenproof: skipped ({reason}) for want of a variable. {self._advice(names)}")

    def explain(
        self, item: pytest.Item, report: pytest.TestReport, error: pytest.ExceptionInfo[BaseException] | None
    ) -> None:
        if not self.removed:
            return
        if report.failed:
            self._hint(report, item.nodeid)
        elif report.skipped and not hasattr(report, "wasxfail"):
            stack = _stack(error)
            self._refuse_skip(
                report, self.causes.find(item.nodeid, str(item.path), _skip_reason(report), stack)
            )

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
            self._refuse_skip(report, self.causes.find("", str(collector.path), _skip_reason(report), stack))
        return report

    @pytest.hookimpl(wrapper=True)
    def pytest_load_initial_conftests(self) -> Generator[None, None, None]:
        try:
            return (yield)
        except Exception as error:
            cause = error.__cause__ or error
            if names := self._wanted_by("", re.sub(r"(?m)^", "E ", str(cause))):
                cause.add_note(f"greenproof: {self._advice(names)}")
            raise
