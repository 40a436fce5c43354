"""Keeps the failures of listed tests from blocking, and says so."""

import functools
import os
import traceback
from collections.abc import Callable, Generator

import pytest

from greenproof.core.finding import Unjudged, counted
from greenproof.core.outcomes import MASKED_PREFIX, UNMASK_VARIABLE
from greenproof.core.project import Project
from greenproof.formats.register import Entry, load_register, without_parameters
from greenproof.plugin.node_ids import TestIds
from greenproof.plugin.offline.reports import broke_isolation
from greenproof.report.terminal import printable

LISTED = pytest.StashKey[Entry]()


def is_masked(report: pytest.TestReport) -> bool:
    return report.skipped and hasattr(report, "greenproof_masked") and not broke_isolation(report)


def mask(report: pytest.TestReport, entry: Entry) -> None:
    if broke_isolation(report):
        return
    report.outcome = "skipped"
    report.wasxfail = f"{MASKED_PREFIX} until {entry.expires} (owner: {entry.owner}): {entry.reason.strip()}"
    vars(report)["greenproof_masked"] = entry.id


def _run_own_finalizer(finalizer: Callable[[], object]) -> object:
    """Its frame marks a traceback as the test's own teardown."""
    __tracebackhide__ = True
    return finalizer()


def _mark_own_finalizers(item: pytest.Item) -> None:
    add = item.addfinalizer
    vars(item)["addfinalizer"] = lambda fin: add(functools.partial(_run_own_finalizer, fin))


def _is_shared(error: BaseException) -> bool:
    """Whether it came from setting up or tearing down something that outlives one test."""
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    for frame in frames:
        if frame.f_code.co_name in ("execute", "finish", "setup"):
            owner = frame.f_locals.get("self")
            is_fixture = isinstance(owner, pytest.FixtureDef)
            if isinstance(owner, pytest.Collector) or (
                is_fixture and getattr(owner, "scope", "") != "function"
            ):
                return True
    names = {frame.f_code.co_name for frame in frames}
    if _run_own_finalizer.__name__ in names:
        return False
    if isinstance(error, BaseExceptionGroup):
        return any(map(_is_shared, error.exceptions))
    return "teardown_exact" in names


class Masker:
    def __init__(self, project: Project, entries: dict[str, Entry]) -> None:
        self.entries, self.ids = entries, TestIds(project.root)

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        test = self.ids.of(item)
        if entry := self.entries.get(test) or self.entries.get(without_parameters(test)):
            item.stash[LISTED] = entry
            _mark_own_finalizers(item)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if LISTED in item.stash:
            vars(report)["greenproof_listed"] = item.stash[LISTED].id
            if report.failed and not (call.excinfo and _is_shared(call.excinfo.value)):
                mask(report, item.stash[LISTED])
        return report

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_report_teststatus(self, report: pytest.TestReport) -> Generator[None, object, object]:
        status = yield
        return ("quarantined", "q", "QUARANTINED") if is_masked(report) else status


class Summary:
    def __init__(self, project: Project, entries: dict[str, Entry], warnings: list[str]) -> None:
        self.project, self.entries, self.warnings = project, entries, warnings

    def _results(self, reporter: "pytest.TerminalReporter") -> dict[str, str]:
        by_entry: dict[str, list[pytest.TestReport]] = {}
        for report in (report for reports in reporter.stats.values() for report in reports):
            if hasattr(report, "greenproof_listed"):
                by_entry.setdefault(report.greenproof_listed, []).append(report)
        return {test: self._result(reports) for test, reports in sorted(by_entry.items())}

    def _result(self, reports: list[pytest.TestReport]) -> str:
        if any(report.failed for report in reports):
            return "BLOCKS, as the error is a shared fixture's or a breach of isolation"
        if masked := next(filter(is_masked, reports), None):
            crash = getattr(masked.longrepr, "reprcrash", None)
            return "failed, not blocking" + (f" ({crash.message.splitlines()[0][:120]})" if crash else "")
        return "skipped" if any(report.skipped for report in reports) else "passed"

    def pytest_terminal_summary(self, terminalreporter: "pytest.TerminalReporter") -> None:
        results = self._results(terminalreporter)
        if results or self.warnings:
            terminalreporter.section(f"quarantine: {counted(len(results), 'listed test')} ran", yellow=True)
        for test, result in results.items():
            entry = self.entries[test]
            terminalreporter.line(printable(f"{test}: {result}; {entry.owner} until {entry.expires}"))
        for warning in self.warnings:
            terminalreporter.line(printable(warning), yellow=True)


def _read(project: Project) -> tuple[dict[str, Entry], list[str]]:
    try:
        if not load_register(project).rows:
            return {}, []
        from greenproof.guards.quarantine.entries import holding_entries, standings

        warnings = [
            f"{finding.place}: {finding.message}" + ("" if standing.holds else "; it masks nothing")
            for standing in standings(project)
            for finding in standing.findings
        ]
        return holding_entries(project), warnings
    except Unjudged as error:
        return {}, [f"{error}; no failure is masked"]


def start(config: pytest.Config, project: Project) -> None:
    if os.environ.get(UNMASK_VARIABLE):
        return
    entries, warnings = _read(project)
    if entries:
        config.pluginmanager.register(Masker(project, entries), "greenproof-masker")
    if entries or warnings:
        config.pluginmanager.register(Summary(project, entries, warnings), "greenproof-quarantine")
