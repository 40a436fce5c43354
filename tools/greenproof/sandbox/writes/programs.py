"""The periods in which tests had child programs running, to tell those programs' writes from an editor's.

Each end of a period is a file. Its time comes from the clock that stamps the working tree's files, and that
no test can freeze.
"""

import math
import sys
from io import FileIO
from typing import NamedTuple

from greenproof.sandbox import processes
from greenproof.sandbox.layer import callers
from greenproof.sandbox.plan import PERIODS_FOLDER, Plan
from greenproof.sandbox.unmocked import os

if sys.platform != "win32":
    from resource import RUSAGE_CHILDREN, getrusage

NO_TEST = "the project's code"
_TICK_SECONDS = 0.01  # of `os.times`


class Period(NamedTuple):
    test: str  # empty when it is the test process itself that may have written
    begin: float
    end: float


def _is_idle(child: int) -> bool:
    """It has ended, or is one of the helpers that multiprocessing keeps until the process exits."""
    line = processes.command_line(child)
    is_helper = b"multiprocessing.resource_tracker" in line or b"multiprocessing.forkserver" in line
    return not line or (is_helper and not processes.children(child))


def _has_busy_children() -> bool:
    if not hasattr(os, "waitid"):
        return False
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return False
    children = processes.children("self")
    return not (children and all(map(_is_idle, children)))


def _work_of_ended_children() -> int:
    """It grows with each child that is waited for, however that was started."""
    return 0 if sys.platform == "win32" else getrusage(RUSAGE_CHILDREN).ru_minflt


class Periods:
    def __init__(self, plan: Plan) -> None:
        self._plan, self._count = plan, 0
        self._open: dict[str, str] = {}  # the file, by test
        self._work, self._checked_at = _work_of_ended_children(), os.times().elapsed

    def begin(self, test: str, seconds_ago: float = 0) -> None:
        self._count += 1
        path = self._open[test] = self._plan.path(PERIODS_FOLDER, f"{os.getpid()}-{id(self)}-{self._count}")
        with FileIO(path, "w") as file:
            file.write(test.encode(errors="replace"))
        if seconds_ago:
            os.utime(path, (0, os.stat(path).st_mtime - seconds_ago))

    def note_program(self) -> None:
        test = callers.current_test() or NO_TEST
        if test not in self._open and callers.is_project_at_work(self._plan, in_test_process=True):
            self.begin(test)

    def check(self, ended_test: str | None = None) -> None:
        """Between tests: end the periods, unless a program is still running."""
        work, now = _work_of_ended_children(), os.times().elapsed
        if ended_test and work != self._work and not self._open:  # as from C code, which raises no event
            self.begin(ended_test, now - self._checked_at + _TICK_SECONDS)
        self._work, self._checked_at = work, now
        if self._open and not _has_busy_children():
            self.end()

    def end(self) -> None:
        while self._open:
            FileIO(f"{self._open.popitem()[1]}.end", "w").close()


def read_periods(plan: Plan) -> list[Period]:
    """The latest first."""
    times = {entry.path: entry.stat().st_mtime_ns for entry in os.scandir(plan.path(PERIODS_FOLDER))}
    periods = []
    for path in [path for path in times if not path.endswith(".end")]:
        with open(path, encoding="utf-8") as file:
            periods.append(Period(file.read(), times[path], times.get(f"{path}.end", math.inf)))
    return sorted(periods, key=lambda period: -period.begin)
