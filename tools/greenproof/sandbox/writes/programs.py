"""When tests had child programs running.

Each end of a span is a file. Its time comes from the clock that stamps the working tree's files, and that
no test can freeze.
"""

import math
from io import FileIO
from typing import NamedTuple

from greenproof.sandbox.layer import callers
from greenproof.sandbox.plan import Plan
from greenproof.sandbox.unmocked import os


class Span(NamedTuple):
    test: str
    begin: float
    end: float


def _has_children() -> bool:
    if not hasattr(os, "waitid"):
        return False
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return False
    return True


class SpanWriter:
    def __init__(self, plan: Plan) -> None:
        self._plan, self._folder = plan, f"{plan.folder}/spans"
        self._count = 0
        self.open: dict[str, str] = {}  # the file, by test

    def note_program(self) -> None:
        test = callers.current_test() or "the project's code"
        if test not in self.open and callers.is_project_at_work(self._plan):
            self._count += 1
            self.open[test] = f"{self._folder}/{os.getpid()}-{id(self)}-{self._count}"
            with FileIO(self.open[test], "w") as file:
                file.write(test.encode(errors="replace"))

    def end(self, *, unless_running: bool = False) -> None:
        if not (unless_running and _has_children()):
            while self.open:
                FileIO(f"{self.open.popitem()[1]}.end", "w").close()


def read_spans(plan: Plan) -> list[Span]:
    times = {entry.path: entry.stat().st_mtime_ns for entry in os.scandir(plan.path("spans"))}
    spans = []
    for path in [path for path in times if not path.endswith(".end")]:
        with open(path, encoding="utf-8") as file:
            spans.append(Span(file.read(), times[path], times.get(f"{path}.end", math.inf)))
    return sorted(spans, key=lambda span: -span.begin)
