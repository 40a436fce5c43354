"""Records what a session ran, and what it takes to repeat each failure."""

import os
import random
import sys
from collections.abc import Generator
from pathlib import Path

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
from greenproof.core.run_context import FOLDER_VARIABLE
from greenproof.guards.quarantine.history import history_folder, remember, revision
from greenproof.plugin.node_ids import TestIds
from greenproof.plugin.quarantine import is_masked
from greenproof.plugin.recorder.census import Census
from greenproof.plugin.recorder.retries import RetryWatch, is_subtest, retry_options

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
    return [
        f"{flag}={str(seed).removeprefix('default:')}" for flag, seed in seeds.items() if seed is not None
    ]


class Recorder:
    """An xdist worker passes on what it knows in its reports and its output; the controller writes."""

    def __init__(self, config: pytest.Config, project: Project, seed: int, retries: RetryWatch) -> None:
        self.config, self.project, self.seed, self.retries = config, project, seed, retries
        self.ids = TestIds(project.root)
        folder = os.environ.get(FOLDER_VARIABLE)
        self.folder = Path(folder) if folder else None
        self.keeps = "PYTEST_CURRENT_TEST" not in os.environ
        self.session = Session(id=session_id(), python=sys.version.split()[0])
        self.session.hash_seed = _number("PYTHONHASHSEED")
        self.census = Census(self.ids)
        self.test_ids: dict[str, str] = {}  # by node id

    def _failed_earlier_in_this_run(self) -> set[str]:
        sessions = read_sessions(self.folder) if self.folder else []
        same = (session for session in sessions if session.python == self.session.python)
        return {test for session in same for test in session.failures if session.outcomes[test] == "failed"}

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self.test_ids = {item.nodeid: self.ids.of(item) for item in session.items}
        if failed := self._failed_earlier_in_this_run():
            self.retries.failed.update(item for item in session.items if self.test_ids[item.nodeid] in failed)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> Generator[None, None, None]:
        if self.retries.retried:
            self.retries.overrule(report)
        matters = report.when == "call" or report.outcome != "passed"
        if matters and (test := self.test_ids.get(report.nodeid)):
            vars(report).update(greenproof_id=test, greenproof_seed=self.seed)
            if report.nodeid in self.retries.raised and "xfail" not in report.keywords:
                vars(report)["greenproof_raised"] = True
        yield
        if matters:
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
        elif "greenproof_raised" in facts:
            session.forgiven.append(test)
        elif outcome != "passed" and ("skip" in report.keywords or "xfail" in report.keywords):
            session.marked_off.append(test)

    def _where(self, report: pytest.TestReport, test: str) -> str:
        """It asks nothing of `os`, which the test's fixtures may still have replaced."""
        crash, root = getattr(report.longrepr, "reprcrash", None), f"{self.project.root}{os.sep}"
        if crash and crash.path.startswith(root) and "site-packages" not in crash.path:
            return f"{crash.path.removeprefix(root).replace(os.sep, '/')}:{crash.lineno}, in {report.when}"
        return f"{test.partition('::')[0]}, in {report.when}"

    def _complete(self) -> None:
        session = self.session
        session.revision, session.seed_options = revision(self.project), _seed_options(self.config)
        session.retry_options = retry_options(self.config)
        workers = {failure.worker for failure in session.failures.values()}
        session.orders = {worker: tests for worker, tests in session.orders.items() if worker in workers}
        session.forgiven = [test for test in session.forgiven if test not in session.failures]
        self.census.fill(session)

    def _name_the_commit_in_junit(self) -> None:
        for plugin in self.config.pluginmanager.get_plugins():
            if type(plugin).__name__ == "LogXML" and self.session.revision:
                getattr(plugin, "add_global_property")(COMMIT_PROPERTY, self.session.revision)  # noqa: B009

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session, exitstatus: int) -> None:
        if hasattr(self.config, "workeroutput"):
            self.census.send(self.config.workeroutput)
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
    recorder = Recorder(config, project, seed, retries)
    config.pluginmanager.register(recorder.census, "greenproof-census")
    config.pluginmanager.register(recorder, "greenproof-recorder")
