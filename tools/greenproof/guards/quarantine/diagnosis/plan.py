"""Naming the cause of a flaky test, by trying the experiments from the cheapest on."""

import os
import shlex
from collections.abc import Callable

from msgspec import Struct

from greenproof.core.finding import Place, Unjudged
from greenproof.core.suggest import did_you_mean
from greenproof.formats.register import covers, project_id
from greenproof.guards.quarantine.adding import Known, failures_of, keep_diagnosis
from greenproof.guards.quarantine.diagnosis import experiments, order
from greenproof.guards.quarantine.diagnosis.lab import Diagnosis, Lab
from greenproof.guards.quarantine.reruns import OutOfTime

RUNS_ALONE = 4
# Each with whether it needs the test to be steady when nothing changes.
EXPERIMENTS: list[tuple[str, Callable[[Lab], Diagnosis | None], bool]] = [
    ("network", experiments.network, False),
    ("order in its file", order.within_its_file, True),
    ("random seed", experiments.random_seed, True),
    ("clock", experiments.clock, False),
    ("time zone", experiments.time_zone, True),
    ("order in the suite", order.whole_suite, True),
    ("imports", order.imports, True),
    ("hash seed", experiments.fresh_starts, True),
    ("load", experiments.load, False),
    ("each test before it", order.pairs, True),
]


class Inconclusive(Struct):
    why: str
    tried: list[str]


def _choose_parameters(lab: Lab) -> None:
    """For an id without parameters: the one that fails in the suite's order or alone, else the first."""
    tests = lab.suite.collected.tests
    candidates = [test for test in tests if covers(lab.test, test)]
    for lab.test in candidates if len(candidates) > 1 else ():
        if "failed" in (lab.probe().outcome, lab.probe(before=tests[: tests.index(lab.test)]).outcome):
            return
    lab.test = candidates[0]


def _from_root(lab: Lab, word: str) -> str:
    """Probes run from the project's root, so a path among pytest's arguments is spelled from there."""
    is_path = not word.startswith("-") and os.path.exists(word.partition("::")[0])
    return project_id(lab.project, word) if is_path and not os.path.isabs(word) else word


def _prepare(lab: Lab, arguments: list[str]) -> None:
    if not hasattr(os, "fork"):
        raise Unjudged("diagnose forks its probes, which this system cannot do", fix="use Linux or macOS")
    if failures := failures_of(lab.project, lab.test):
        session, lab.test = failures[0]
        lab.recall(session)
    path = lab.test.partition("::")[0]
    for selection in (arguments, [*arguments, path]):  # the second for a file outside `testpaths`
        lab.collect(selection)
        if any(covers(lab.test, test) for test in lab.suite.collected.tests):
            return _choose_parameters(lab)
    others = [test for test in lab.suite.collected.tests if test.startswith(f"{path}::")]
    hint = did_you_mean(lab.test, others) or f"see why with: python -m pytest {shlex.quote(lab.test)}"
    raise Unjudged(f"pytest does not collect {lab.test}, or leaves it out", Place(path), hint)


def _why_not(lab: Lab) -> str:
    failed, runs = lab.seen["failed"], lab.seen["failed"] + lab.seen["passed"]
    error = next((result.message for result in lab.alone if result.outcome == "failed"), "")
    if not failed:
        return f"it passed in all {runs} probes"
    if failed == runs:
        return f"it failed in all {runs} probes, so it looks broken and not flaky: {error}"
    return f"it failed in {failed} of {runs} probes, but no change that was tried explains when"


def diagnose(lab: Lab, arguments: list[str]) -> Diagnosis | Inconclusive:
    """What it finds is kept for `add`."""
    asked, tried = lab.test, list[str]()
    try:
        _prepare(lab, [_from_root(lab, word) for word in arguments])
        lab.alone = [lab.probe() for _ in range(RUNS_ALONE)]
        if lab.usual == "skipped":
            return Inconclusive("it is skipped or marked xfail; remove the mark and try again", tried)
        for name, experiment, needs_steady in EXPERIMENTS:
            if lab.usual or not needs_steady:
                lab.experiment = name
                if found := experiment(lab):
                    known = Known(
                        cause=found.cause, seed=found.seed, trace=found.detail, repro=found.repro.unmasked()
                    )
                    keep_diagnosis(lab.project, asked, known)
                    return found
                tried.append(name + " (in part)" * lab.was_cut_short)
                lab.was_cut_short = False
    except OutOfTime:
        return Inconclusive(f"the time budget ran out after {lab.seen.total()} probes; raise --budget", tried)
    return Inconclusive(_why_not(lab), tried)
