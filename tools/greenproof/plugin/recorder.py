"""Records what a session ran, and what it takes to repeat each failure."""

import os
import random
import sys
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

from greenproof.core.outcomes import (
    COMMIT_PROPERTY,
    FAILURES,
    SEED_VARIABLE,
    UNMASK_VARIABLE,
    Failure,
    Outcome,
    Session,
    read_sessions,
    save_session,
    session_id,
)
from greenproof.core.project import Project
from greenproof.core.run_context import FOLDER_VARIABLE, MODE_VARIABLE
from greenproof.guards.quarantine.history import history_folder, remember, revision
from greenproof.plugin.offline_reports import is_live
from greenproof.plugin.quarantine import is_masked
from greenproof.plugin.quarantine_retries import RetryWatch, is_subtest
from greenproof.plugin.recorder_ids import TestIds

NAME = "greenproof-recorder"
# When a test has several reports, the last of these that one of them gives is its outcome.
_RANK = {name: rank for rank, name in enumerate(("skipped", "passed", "xpassed", "xfailed", *FAILURES[::-1]))}
_SEED_OPTIONS = {"randomly_seed": "--randomly-seed", "hypothesis_seed": "--hypothesis-seed"}


def _outcome(report: pytest.TestReport) -> Outcome | None:
    if report.failed:
        return "failed"
    if is_masked(report):
        return "masked"
    if is_subtest(report) or not (report.skipped or (report.passed and report.when == "call")):
        return None
    if hasattr(report, "wasxfail"):
        return "xfailed" if report.skipped else "xpassed"
    return "skipped" if report.skipped else "passed"


def _number(variable: str) -> int | None:
    value = os.environ.get(variable, "")
    return int(value) if value.isdecimal() else None


def _seed_options(config: pytest.Config) -> list[str]:
    options = _SEED_OPTIONS.copy()
    if config.getoption("random_order_enabled", False):
        options["random_order_seed"] = "--random-order-seed"
    seeds = {flag: config.getoption(name, None) for name, flag in options.items()}
    return [f"{flag}={seed}" for flag, seed in seeds.items() if seed is not None]


class Recorder:
    """An xdist worker passes on what it knows in its reports and its output; the controller writes."""

    def __init__(self, config: pytest.Config, project: Project, seed: int, retries: RetryWatch) -> None:
        self.config, self.project, self.seed, self.retries = config, project, seed, retries
        self.ids = TestIds(project.root)
        folder = os.environ.get(FOLDER_VARIABLE)
        self.folder = Path(folder) if folder else None
        self.keeps = "PYTEST_CURRENT_TEST" not in os.environ
        self.in_live_run = os.environ.get(MODE_VARIABLE) == "live"
        self.session = Session(id=session_id(), python=sys.version.split()[0])
        self.session.hash_seed = _number("PYTHONHASHSEED")
        self.found: dict[str, set[str]] = {
            kind: set() for kind in ("modules", "skipped", "classes", "tests", "live")
        }
        self.test_ids: dict[str, str] = {}  # by node id

    def _failed_earlier_in_this_run(self) -> set[str]:
        sessions = read_sessions(self.folder) if self.folder else []
        same = (session for session in sessions if session.python == self.session.python)
        return {test for session in same for test in session.failures if session.outcomes[test] == "failed"}

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        """Sees the tests of a file before an argument, an option or a hook selects among them."""
        report = yield
        if report.skipped:
            self.found["skipped"].add(self.ids.of(collector))
        elif isinstance(collector, pytest.Module | pytest.Class):
            self.found["modules" if isinstance(collector, pytest.Module) else "classes"].add(
                self.ids.of(collector)
            )
            for node in report.result:
                test = self.test_ids[node.nodeid] = self.ids.of(node)
                self.found["tests"].add(test)
                if node.get_closest_marker("live"):
                    self.found["live"].add(test)
        return report

    def pytest_deselected(self, items: list[pytest.Item]) -> None:
        self.found["live"].update(self.ids.of(item) for item in items if is_live(item))

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        if failed := self._failed_earlier_in_this_run():
            self.retries.failed.update(item for item in session.items if self.ids.of(item) in failed)

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if report.failed:
            self.retries.failed.add(item)
        vars(report)["greenproof_id"] = self.test_ids.get(report.nodeid) or self.ids.of(item)
        return report

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> Generator[None, None, None]:
        if self.retries.retried:
            self.retries.overrule(report)
        if not report.passed:
            vars(report).setdefault("greenproof_seed", self.seed)
        yield
        if report.when == "call" or not report.passed:
            self._record(report)

    def _record(self, report: pytest.TestReport) -> None:
        facts, session, outcome = vars(report), self.session, _outcome(report)
        test = facts.get("greenproof_id") or self.ids.of_nodeid(self.config.rootpath, report.nodeid)
        if outcome is None:
            if report.skipped:
                session.partly_skipped.append(test)
            return
        worker = facts.get("worker_id", "")
        if (before := session.outcomes.get(test)) is None and worker:
            session.orders.setdefault(worker, []).append(test)
        if before is None or _RANK[outcome] > _RANK[before]:
            session.outcomes[test] = outcome
        if outcome in FAILURES:
            failure = Failure(self._where(report, test), facts.get("greenproof_seed"), worker)
            session.failures.setdefault(test, failure).passed_later |= "greenproof_passed_later" in facts
        elif outcome != "passed" and ("skip" in report.keywords or "xfail" in report.keywords):
            session.marked_off.append(test)

    def _where(self, report: pytest.TestReport, test: str) -> str:
        """It asks nothing of `os`, which the test's fixtures may still have replaced."""
        crash, root = getattr(report.longrepr, "reprcrash", None), f"{self.project.root}{os.sep}"
        if crash and crash.path.startswith(root) and "site-packages" not in crash.path:
            return f"{crash.path.removeprefix(root).replace(os.sep, '/')}:{crash.lineno}, in {report.when}"
        return f"{test.partition('::')[0]}, in {report.when}"

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        for name, tests in getattr(node, "workeroutput", {}).get(NAME, {}).items():
            self.found[name].update(tests)

    def _complete(self) -> None:
        session, found = self.session, self.found
        session.revision, session.seed_options = revision(self.project), _seed_options(self.config)
        workers = {failure.worker for failure in session.failures.values()}
        session.orders = {worker: tests for worker, tests in session.orders.items() if worker in workers}
        left_out = found["tests"] - found["classes"] - session.outcomes.keys()
        if not self.in_live_run:
            session.outcomes.update(dict.fromkeys(sorted(found["live"] & left_out), "live"))
        session.modules, session.left_out = sorted(found["modules"]), sorted(left_out - found["live"])
        session.skipped_paths = sorted(found["skipped"])

    def _name_the_commit_in_junit(self) -> None:
        for plugin in self.config.pluginmanager.get_plugins():
            if type(plugin).__name__ == "LogXML" and self.session.revision:
                getattr(plugin, "add_global_property")(COMMIT_PROPERTY, self.session.revision)  # noqa: B009

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session, exitstatus: int) -> None:
        if hasattr(self.config, "workeroutput"):
            self.config.workeroutput[NAME] = {name: list(tests) for name, tests in self.found.items()}
            return
        # Plain pytest starts a history with its first failure, and until then pays for none.
        has_history = self.folder or self.session.failures or history_folder(self.project).is_dir()
        if not self.keeps or not (has_history or self.config.getoption("xmlpath", None)):
            return
        self.session.stopped_early = bool(session.shouldfail or session.shouldstop or exitstatus in (2, 3, 4))
        self._complete()
        self._name_the_commit_in_junit()
        if self.folder:
            save_session(self.folder, f"{self.session.id}-{os.getpid()}", self.session)
        if has_history and self.session.outcomes and UNMASK_VARIABLE not in os.environ:  # not a probe
            remember(self.project, self.session)


def start(config: pytest.Config, project: Project) -> None:
    seed = _number(SEED_VARIABLE)
    if seed is None:
        seed = int.from_bytes(os.urandom(4))
    if "PYTEST_CURRENT_TEST" not in os.environ:  # a test that runs pytest in its own process keeps its state
        random.seed(seed)
    retries = RetryWatch()
    config.pluginmanager.register(retries, "greenproof-retries")
    config.pluginmanager.register(Recorder(config, project, seed, retries), NAME)
