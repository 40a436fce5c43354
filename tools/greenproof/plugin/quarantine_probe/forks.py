"""Collects once, then runs each probe that `diagnose` asks for in a forked copy of this process."""

import gc
import os
import shutil
import signal
import tempfile
import threading
from pathlib import Path

import msgspec
import pytest

from greenproof.core.run_context import ROOT_VARIABLE
from greenproof.guards.quarantine.diagnosis.probes import Collected, Request, Result
from greenproof.plugin.node_ids import TestIds
from greenproof.plugin.offline.reports import broke_isolation
from greenproof.plugin.quarantine_probe.knobs import Knobs
from greenproof.plugin.quarantine_probe.load import fork
from greenproof.sandbox.messages import FIXES


class Verdict:
    """The last test's own result. Those before it may fail too, and that says nothing."""

    def __init__(self, item: pytest.Item) -> None:
        self.nodeid, self.result = item.nodeid, Result("skipped")

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.nodeid != self.nodeid or self.result.breach:
            return
        if broke_isolation(report):
            text = report.longreprtext
            line = next((line for line in text.splitlines() if line.startswith("greenproof: ")), "")
            kind = "network" if FIXES["network"] in text else "other"
            self.result = Result("failed", line.removeprefix("greenproof: "), kind)
        elif self.result.outcome != "failed" and not (report.passed or report.skipped):
            crash = getattr(report.longrepr, "reprcrash", None)
            self.result = Result(
                "failed", (crash.message if crash else str(report.longrepr)).partition("\n")[0]
            )
        elif self.result.outcome != "failed" and report.passed and report.when == "call":
            self.result = Result("passed")


def _scratch_entries() -> set[Path]:
    """What is in the temporary folder that `diagnose` made, and in the guard's HOME inside it."""
    folder, home = Path(tempfile.gettempdir()).resolve(), Path.home().resolve()
    if not folder.name.startswith("greenproof-probe-"):
        return set()
    entries = set(folder.iterdir())
    for parent, folders, files in os.walk(home) if home.is_relative_to(folder) else ():
        entries.update(Path(parent, name) for name in folders + files)
    return entries


def _wait(child: int, seconds: float | None) -> None:
    timer = threading.Timer(seconds or 0, os.kill, (child, signal.SIGKILL))
    if seconds:
        timer.start()
    os.waitpid(child, 0)
    timer.cancel()


class ForkServer:
    def __init__(self, config: pytest.Config, knobs: Knobs, is_needed: bool) -> None:
        self.config, self.knobs, self.is_needed = config, knobs, is_needed
        self.requests, self.answers = map(int, config.option.probe_serve.split(","))
        self.ids = TestIds(Path(os.environ[ROOT_VARIABLE]))

    def _answer(self, answer: Collected | Result) -> None:
        with open(self.answers, "wb", closefd=False) as pipe:
            pipe.write(msgspec.json.encode(answer) + b"\n")

    def _run(self, items: list[pytest.Item], request: Request) -> Result:
        self.config.pluginmanager.register(verdict := Verdict(items[-1]))
        self.knobs.set_zone(request.conditions.zone)
        self.knobs.set_clock(request.conditions.clock)
        self.knobs.processes, self.knobs.threads = request.conditions.load, request.conditions.threads
        for item, following in zip(items, [*items[1:], None], strict=True):
            if following is None:  # only now, or any test that draws a number would look like a polluter
                self.knobs.seed(request.conditions.seed)
            self.config.hook.pytest_runtest_protocol(item=item, nextitem=following)
        verdict.result.used = self.knobs.used()
        return verdict.result

    def _fork(self, items: list[pytest.Item], request: Request) -> Result:
        # A file and not a pipe, which a program that a test leaves running would hold open.
        with tempfile.TemporaryFile() as file:
            if (child := fork()) == 0:
                own = os.getpid()
                try:
                    data = msgspec.json.encode(self._run(items, request))
                    if os.getpid() == own:
                        os.write(file.fileno(), data)
                except BaseException as error:  # not the test's own, which pytest catches
                    os.write(file.fileno(), msgspec.json.encode(Result("lost", ascii(error))))
                finally:
                    os._exit(0)
            _wait(child, request.seconds)
            file.seek(0)
            data = file.read()
        if data:
            return msgspec.json.decode(data, type=Result)
        return Result("failed" if len(items) == 1 else "lost", "the process ended during the test")

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        items = {self.ids.of(item): item for item in session.items}
        paths = [str(path) for path in self.config.option.file_or_dir]
        self._answer(Collected(list(items), paths, self.is_needed))
        before = _scratch_entries()
        gc.freeze()  # or each child's first collection would copy every page
        with open(self.requests, "rb") as requests:
            for line in requests:
                request = msgspec.json.decode(line, type=Request)
                result = self._fork([items[test] for test in request.tests], request)
                for path in _scratch_entries() - before:  # one probe's files must not pollute the next
                    if path.is_dir() and not path.is_symlink():
                        shutil.rmtree(path, ignore_errors=True)
                    else:
                        path.unlink(missing_ok=True)
                self._answer(result)
        return True
