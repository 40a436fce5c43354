"""Asking a pytest process that has collected the suite to run some of it under given conditions."""

import contextlib
import os
import select
import subprocess
import time
from typing import Literal, TypeVar

import msgspec
from msgspec import Struct

from greenproof.core.finding import Unjudged
from greenproof.core.project import Project
from greenproof.guards.quarantine.reruns import OutOfTime, Pytest, Rerun

PLUGIN = ["-p", "greenproof.plugin.quarantine_probe"]
CLOSING_SECONDS = 10
T = TypeVar("T")


class Conditions(Struct, frozen=True):
    hash_seed: int | None = None  # fixed when the process starts
    seed: int | None = None
    zone: str = ""
    clock: str = ""
    load: int = 0  # busy processes
    threads: int = 0

    def rerun(self, arguments: list[str], *, plugin: bool = False) -> Rerun:
        optional = {"clock": self.clock, "load": self.load, "threads": self.threads}
        given = {"seed": self.seed} | {name: value for name, value in optional.items() if value}
        options = [f"--probe-{name}={value}" for name, value in given.items() if value is not None]
        variables = {"PYTHONHASHSEED": self.hash_seed, "TZ": self.zone or None}
        return Rerun(
            [*(PLUGIN if options or plugin else ()), *options, *arguments],
            {name: str(value) for name, value in variables.items() if value is not None},
        )


class Request(Struct):
    tests: list[str]
    conditions: Conditions
    seconds: float | None = None


class Result(Struct):
    """Of the last test in a request. It is `lost` when the process ended before that test did."""

    outcome: Literal["passed", "failed", "skipped", "lost"]
    message: str = ""
    breach: str = ""  # `network` or `other`
    used: list[str] = []


class Collected(Struct):
    tests: list[str]
    paths: list[str]  # the arguments that pytest took for paths
    needs_plugin: bool  # the project shuffles, spreads or cuts short its tests unless the plugin stops it


class Server:
    def __init__(
        self, project: Project, conditions: Conditions, arguments: list[str], deadline: float
    ) -> None:
        self.deadline = deadline
        (its_input, requests), (answers, its_output) = os.pipe(), os.pipe()
        self.requests, self.answers = os.fdopen(requests, "wb", 0), os.fdopen(answers, "rb")
        rerun = conditions.rerun(
            [f"--probe-serve={its_input},{its_output}", *arguments, "--tb=line"], plugin=True
        )
        self.child = Pytest(project, rerun, (its_input, its_output))
        os.close(its_input)
        os.close(its_output)
        self._collected: Collected | None = None
        self._is_idle = False

    def _read(self, answer: type[T]) -> T:
        self._is_idle = False
        if not select.select([self.answers], [], [], max(self.deadline - time.monotonic(), 0))[0]:
            raise OutOfTime
        if line := self.answers.readline():
            self._is_idle = True
            return msgspec.json.decode(line, type=answer)
        raise Unjudged(f"pytest stopped: {self.last_words()}")

    def last_words(self) -> str:
        lines = [line.strip() for line in self.child.output().splitlines() if line.strip()]
        errors = [line for line in lines if line.startswith("E ") or "error" in line.lower()]
        return " / ".join((errors or lines)[-3:])

    @property
    def collected(self) -> Collected:
        self._collected = self._collected or self._read(Collected)
        return self._collected

    def run(self, tests: list[str], conditions: Conditions) -> Result:
        if not set(self.collected.tests).issuperset(tests):
            return Result("lost")
        # One run of a long suite must leave time for the other experiments.
        seconds = max(self.deadline - time.monotonic(), 1) * 0.6 if len(tests) > 1 else None
        self.requests.write(msgspec.json.encode(Request(tests, conditions, seconds)) + b"\n")
        return self._read(Result)

    def close(self) -> None:
        """The end of the requests lets pytest finish its session, and so stop what the project started."""
        self.requests.close()
        try:
            with contextlib.suppress(subprocess.TimeoutExpired):
                self.child.process.wait(CLOSING_SECONDS if self._is_idle else 0)
        finally:
            self.child.close()
        self.answers.close()
