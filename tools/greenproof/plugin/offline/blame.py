"""Fails the test during which a breach was recorded."""

import contextlib
import sys
from collections.abc import Generator

import pytest

from greenproof.core.globs import name_matches
from greenproof.plugin.offline.reports import EXPECTS_BLOCK_MARK, fail
from greenproof.plugin.offline.variables import RemovedVariables
from greenproof.sandbox import ledger
from greenproof.sandbox.layer import Layer
from greenproof.sandbox.ledger import Entry
from greenproof.sandbox.messages import FIXES, printable, shortened
from greenproof.sandbox.unmocked import os
from greenproof.sandbox.writes.watch import WriteWatch

_BREACH = pytest.StashKey[str]()
_WAS_BLOCKED = pytest.StashKey[bool]()


def _host_and_port(destination: str) -> tuple[str, str]:
    host, _, port = destination.lower().rpartition(":")
    if not host or (":" in host and not host.endswith("]")):  # it has no port
        host, port = destination.lower(), ""
    return host.strip("[]").removesuffix("."), port


def _matches(destination: str, pattern: str) -> bool:
    """A program's lookup has no port yet."""
    (host, port), (wanted_host, wanted_port) = _host_and_port(destination), _host_and_port(pattern)
    return name_matches(host, wanted_host) and (not port or name_matches(port, wanted_port or "*"))


def _is_expected(item: pytest.Item, breach: Entry) -> bool:
    mark = item.get_closest_marker(EXPECTS_BLOCK_MARK)
    if mark is None or breach.kind != "network":
        return False
    return not mark.args or any(_matches(breach.subject, str(pattern)) for pattern in mark.args)


class Blame:
    def __init__(self, session: "Session") -> None:
        self._plan, self._programs, self._variables = session.plan, session.programs, session.variables
        self._reader = session.reader

    def _take(self, item: pytest.Item) -> list[Entry]:
        """This process's new breaches, without those that the test expects."""
        unexpected = []
        for breach in ledger.open_breaches(self._reader.take()):
            if os.getpid() in breach.lineage:
                expected = _is_expected(item, breach)
                claim = Entry("expected" if expected else "blamed", item.nodeid, offset=breach.offset)
                ledger.record(self._plan, claim)
                if expected:
                    item.stash[_WAS_BLOCKED] = True
                else:
                    unexpected.append(breach)
        return unexpected

    def _judge(self, item: pytest.Item, report: pytest.TestReport) -> None:
        if self._reader.has_news() and (breaches := self._take(item)):
            lines = shortened([printable(breach.text) for breach in breaches])
            fixes = (f"fix: {FIXES[kind]}" for kind in {breach.kind for breach in breaches})
            item.stash[_BREACH] = "\n".join([*(f"greenproof: {line}" for line in lines), *fixes])
            fail(report, item.stash[_BREACH])
        elif report.when == "call":
            if _BREACH in item.stash and not hasattr(report, "context"):  # a rerun, and not a subtest
                fail(report, item.stash[_BREACH])
            elif EXPECTS_BLOCK_MARK in item.keywords and report.passed:
                self._demand_a_block(item, report)

    def _demand_a_block(self, item: pytest.Item, report: pytest.TestReport) -> None:
        if item.get_closest_marker(EXPECTS_BLOCK_MARK) and _WAS_BLOCKED not in item.stash:
            fail(report, f"greenproof: the test is marked {EXPECTS_BLOCK_MARK}, but nothing was blocked")

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if report.outcome != "passed":
            self._variables.explain(item, report, call.excinfo)
        self._judge(item, report)
        return report

    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        self._programs.check(nodeid)


class Session:
    def __init__(self, layer: Layer, cleanup: contextlib.ExitStack) -> None:
        self._layer, self.plan = layer, layer.plan
        self.variables = RemovedVariables(self.plan, cleanup)
        self.reader = cleanup.enter_context(contextlib.closing(ledger.Reader(self.plan)))
        self._whole = cleanup.enter_context(contextlib.closing(ledger.Reader(self.plan)))
        self._blame: Blame | None = None
        self._watch = WriteWatch(layer, "pytest")
        self.programs = self._watch.programs
        cleanup.callback(self._watch.own_writes.close)

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        if self._blame is None:  # registered this late, it wraps every other plugin's verdict
            self.reader.take()  # what came before is no test's doing
            self.programs.check()
            if "_sqlite3" in sys.modules:  # now, before a test can replace what it imports
                self._layer.part("sqlite")
            self._blame = Blame(self)
            session.config.pluginmanager.register(self._blame)

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_setupnodes(self) -> None:
        self.programs.check()  # the controller collects nothing, and its workers are next

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        self._watch.finish()
        breaches = ledger.open_breaches(self._whole.take()) if self._whole.has_news() else []
        if not session.exitstatus and any(os.getpid() in breach.lineage for breach in breaches):
            session.exitstatus = pytest.ExitCode.TESTS_FAILED
