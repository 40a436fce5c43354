"""Experiments on the conditions that a test runs under: network, seeds, clock, time zone and load."""

import calendar
import functools
import math
from collections.abc import Iterable, Iterator
from datetime import date, datetime, time, timedelta
from typing import Any

from msgspec.structs import replace

from greenproof.core.run_context import ROOT_VARIABLE
from greenproof.formats.register import Cause
from greenproof.guards.quarantine.diagnosis.lab import CONFIRMING, Diagnosis, Lab, control
from greenproof.guards.quarantine.diagnosis.probes import Conditions

RANDOM_SEEDS = 300
FRESH_STARTS = 20
LOADS = {
    "when threads switch often": Conditions(threads=1),
    "beside 4 busy processes": Conditions(load=4),
    "beside 4 busy threads": Conditions(threads=4),
    "beside 16 busy processes": Conditions(load=16),
}
LOAD_ROUNDS = 6
# In the POSIX form, which needs no zone database and counts westwards. One is always on another date.
ZONES = {"UTC0": "UTC", "EAST-14": "UTC+14", "WEST12": "UTC-12", "EAST-5:45": "UTC+5:45"}
_KNOBS: dict[str, tuple[Cause, str]] = {
    "hash_seed": ("random", "hash seed"),
    "seed": ("random", "random seed"),
    "clock": ("clock", "clock"),
    "zone": ("clock", "time zone"),
}


def network(lab: Lab) -> Diagnosis | None:
    attempts = [result for result in lab.alone if result.breach == "network"]
    if not attempts or not (repro := lab.repro(Conditions(), tries=3)):
        return None
    if lab.project.settings_file.text is None:  # plain pytest is not guarded here, and would connect
        repro.variables[ROOT_VARIABLE] = "."
    check = f"the guard saw an attempt in {len(attempts)} of {len(lab.alone)} runs of it alone, all offline"
    return Diagnosis("network", "network", attempts[0].message, check, repro)


def _named(lab: Lab, knob: str, failing: Any, passing: Any) -> Diagnosis | None:
    cause, title = _KNOBS[knob]
    bad, good = (
        f"with the {title} at {ZONES.get(value, value) if value != '' else 'its default'}"
        for value in (failing, passing)
    )
    repro = lab.repro(replace(Conditions(), **{knob: failing}))
    heading = "clock or time zone" if knob == "zone" else title
    seed = failing if cause == "random" else None
    return (
        Diagnosis(cause, heading, f"it fails {bad}", control("with that", good), repro, seed)
        if repro
        else None
    )


def _vary(lab: Lab, knob: str, values: Iterable[Any]) -> Diagnosis | None:
    """Looks for one value that fails and one that passes."""
    probes = {}
    by_outcome: dict[str, Any] = {}
    for value in lab.within(0.3, values):
        probes[value] = functools.partial(lab.probe, replace(lab.baseline, **{knob: value}))
        by_outcome[probes[value]().outcome] = value
        if "failed" in by_outcome and "passed" in by_outcome:
            failing, passing = by_outcome.pop("failed"), by_outcome.pop("passed")
            if lab.confirms(probes[failing], probes[passing]):
                return _named(lab, knob, failing, passing)
    return None


def random_seed(lab: Lab) -> Diagnosis | None:
    is_used = any("random" in result.used for result in lab.alone)
    return _vary(lab, "seed", [lab.baseline.seed, *range(1, RANDOM_SEEDS)]) if is_used else None


def instants(today: date) -> Iterator[str]:
    """All on later days, so a test that compares the clock with a file's time fails at each alike."""
    tomorrow = datetime.combine(today + timedelta(2), time())
    moments = [tomorrow + timedelta(day, hours=12) for day in range(7)]
    moments += [
        tomorrow + timedelta(hours=h, minutes=h * 5 % 60, seconds=h * 7 % 60, microseconds=h * 41_001)
        for h in range(24)
    ]
    year = today.year + 1
    leap = next(y for y in range(year, year + 9) if calendar.isleap(y))
    days = [date(year, month, calendar.monthrange(year, month)[1]) for month in range(1, 13)]
    days += [date(year, 1, 3), date(year, 6, 15), date(year + 1, 1, 1), date(leap, 2, 29)]
    moments += [datetime.combine(day, time(12)) for day in days]
    moments += [datetime.combine(day, time.max) for day in (tomorrow.date(), date(year, 12, 31))]
    return (moment.isoformat() for moment in moments)


def clock(lab: Lab) -> Diagnosis | None:
    times = list(instants(lab.project.today))
    is_read = "clock" in lab.probe(replace(lab.baseline, clock=times[0])).used
    return _vary(lab, "clock", times) if is_read else None


def time_zone(lab: Lab) -> Diagnosis | None:
    return _vary(lab, "zone", ZONES)


def _isolate(lab: Lab, changed: Conditions) -> Diagnosis | None:
    for knob in ("hash_seed", "seed", "zone"):
        pair = [replace(lab.baseline, **{knob: getattr(changed, knob)}), lab.baseline]
        failing, passing = pair if lab.usual == "passed" else pair[::-1]
        with lab.fresh(failing) as one, lab.fresh(passing) as other:
            if lab.confirms(
                functools.partial(lab.probe, failing, server=one),
                functools.partial(lab.probe, passing, server=other),
            ):
                return _named(lab, knob, getattr(failing, knob), getattr(passing, knob))
    return None


def fresh_starts(lab: Lab) -> Diagnosis | None:
    """The hash seed needs a new process. Each start also varies what only an import may read."""
    zones = list(ZONES)
    for number in lab.within(0.6, range(1, FRESH_STARTS + 1)):
        conditions = Conditions(number, number, zones[number % len(zones)])
        with lab.fresh(conditions) as server:
            result = lab.probe(conditions, server=server)
        if lab.differs(result) and (found := _isolate(lab, conditions)):
            return found
    return None


def chance(loaded: int, calm: int, runs: int) -> float:
    """Fisher's exact test: how likely so many of the failures fall under load if load does nothing."""
    failures = loaded + calm
    ways = sum(math.comb(runs, k) * math.comb(runs, failures - k) for k in range(loaded, failures + 1))
    return ways / math.comb(2 * runs, failures)


def _is_worse_under(lab: Lab, burden: Conditions) -> str | None:
    """Runs with and without load take turns until the difference is beyond chance, or is gone."""
    conditions = {True: replace(lab.baseline, load=burden.load, threads=burden.threads), False: lab.baseline}
    failures = {True: 0, False: 0}
    for rounds in lab.within(0.4, range(1, LOAD_ROUNDS + 1)):
        for is_loaded in CONFIRMING:
            failures[is_loaded] += lab.probe(conditions[is_loaded]).outcome == "failed"
        loaded, calm, runs = failures[True], failures[False], rounds * CONFIRMING.count(True)
        if chance(loaded, calm, runs) < 0.001:
            return f"failed {loaded} of {runs} times under load, and {calm} of {runs} times without"
        if loaded - calm < rounds:
            break
    return None


def load(lab: Lab) -> Diagnosis | None:
    for name, burden in LOADS.items():
        if (check := _is_worse_under(lab, burden)) and (repro := lab.repro(burden, tries=5)):
            return Diagnosis("concurrency", "timing under load", f"it fails {name}", check, repro)
    return None
