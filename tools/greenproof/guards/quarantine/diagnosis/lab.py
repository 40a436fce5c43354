"""What every experiment of `diagnose` needs: probes, a control, and a repro command that has been run."""

import contextlib
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from greenproof.core.outcomes import Session
from greenproof.core.project import Project
from greenproof.formats.register import Cause
from greenproof.guards.quarantine.diagnosis.probes import Conditions, Result, Server
from greenproof.guards.quarantine.reruns import Rerun, outcome_of, run_once

# Which of the suspect and the control each confirming probe runs. A coin gives the right twelve
# answers once in 4,096, and the order is irregular so that a test that fails every other time cannot.
CONFIRMING = (True, False, False, True, True, False, True, False, False, False, True, True)
Probe = Callable[[], Result]
T = TypeVar("T")


class Diagnosis(Struct):
    cause: Cause
    title: str
    detail: str
    control: str
    repro: Rerun
    seed: int | None = None


class Lab(contextlib.ExitStack):
    """The test is run with both seeds fixed, so that each experiment changes one thing."""

    def __init__(self, project: Project, test: str, budget: float) -> None:
        super().__init__()
        self.project, self.test = project, test
        self.experiment = ""
        self.on_probe: Callable[[], object] = lambda: None
        self.deadline = time.monotonic() + budget
        self.baseline = Conditions(hash_seed=0, seed=0)
        self.recorded_order: list[str] = []
        self.options: list[str] = []
        self.alone: list[Result] = []
        self.seen: Counter[str] = Counter()
        self.was_cut_short = False
        self.suite: Server

    def recall(self, session: Session) -> None:
        self.baseline = Conditions(session.hash_seed or 0, session.failures[self.test].seed or 0)
        self.recorded_order = session.ran_before(self.test)

    def collect(self, arguments: list[str]) -> None:
        self.suite = Server(self.project, self.baseline, arguments, self.deadline)
        self.callback(self.suite.close)
        self.options = [word for word in arguments if word not in self.suite.collected.paths]

    def fresh(self, conditions: Conditions, *paths: str) -> contextlib.closing[Server]:
        """A new process that imports only the test's file, after `paths`."""
        arguments = [*self.options, *paths, self.test.partition("::")[0]]
        return contextlib.closing(Server(self.project, conditions, arguments, self.deadline))

    def probe(
        self,
        conditions: Conditions | None = None,
        before: list[str] | None = None,
        server: Server | None = None,
    ) -> Result:
        result = (server or self.suite).run([*(before or ()), self.test], conditions or self.baseline)
        self.seen[result.outcome] += 1
        self.on_probe()
        return result

    @property
    def usual(self) -> str | None:
        """The outcome alone, if that is steady."""
        outcomes = {result.outcome for result in self.alone}
        return outcomes.pop() if len(outcomes) == 1 else None

    def differs(self, result: Result) -> bool:
        return result.outcome in ("passed", "failed") and result.outcome != self.usual

    def confirms(self, failing: Probe, passing: Probe) -> bool:
        return all(
            failing().outcome == "failed" if suspect else passing().outcome == "passed"
            for suspect in CONFIRMING
        )

    def repro(self, change: Conditions, arguments: list[str] | None = None, tries: int = 1) -> Rerun | None:
        """The shortest command that failed when it was run: the change alone, else with the seeds too."""
        seeds = {
            name: getattr(self.baseline, name)
            for name in ("hash_seed", "seed")
            if getattr(change, name) is None
        }
        for conditions in dict.fromkeys([change, replace(change, **seeds)]):
            words = [*self.options, *(arguments or ()), self.test]
            rerun = conditions.rerun(words, plugin=self.suite.collected.needs_plugin)
            for _ in range(tries):
                session, _ = run_once(self.project, rerun, self.deadline)
                self.on_probe()
                if outcome_of(session, self.test) == "failed":
                    return rerun
        return None

    def within(self, share: float, items: Iterable[T]) -> Iterator[T]:
        """The items for as long as that share of the remaining time lasts."""
        now = time.monotonic()
        end = now + (self.deadline - now) * share
        for item in items:
            if time.monotonic() > end:
                self.was_cut_short = True
                return
            yield item


def control(suspect: str, other: str) -> str:
    times = CONFIRMING.count(True)
    return f"failed {times} of {times} times {suspect}, and passed {times} of {times} times {other}"
