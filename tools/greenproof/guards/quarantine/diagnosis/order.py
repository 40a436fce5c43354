"""Experiments on order: the test that pollutes, the test that is silently needed, and imports."""

import functools
from collections.abc import Callable

from greenproof.guards.quarantine.diagnosis.lab import Diagnosis, Lab, control
from greenproof.guards.quarantine.diagnosis.probes import Conditions

MAX_SPLITS = 3  # so at most eight tests are blamed together
PARTS, SMALLEST_PART = 16, 30


class _TooMany(Exception):
    """A result that seems to need this many tests is noise."""


def smallest(shows: Callable[[list[str]], bool], suspects: list[str]) -> list[str]:
    """The few of `suspects`, in their order, that still show the effect. Empty if they are not few."""

    def shrink(before: list[str], part: list[str], after: list[str], splits: int) -> list[str]:
        if len(part) == 1:
            return part
        left, right = part[: len(part) // 2], part[len(part) // 2 :]
        for half in (right, left):
            if shows(before + half + after):
                return shrink(before, half, after, splits)
        if splits >= MAX_SPLITS:
            raise _TooMany
        left = shrink(before, left, right + after, splits + 1)
        return left + shrink(before + left, right, after, splits + 1)

    try:
        return shrink([], suspects, [], 0)
    except _TooMany:
        return []


def _file(test: str) -> str:
    return test.partition("::")[0]


def _blame(lab: Lab, culprits: list[str]) -> Diagnosis | None:
    after, names = functools.partial(lab.probe, before=culprits), " and ".join(culprits)
    plural = "s" * (len(culprits) > 1)
    if lab.usual == "passed" and lab.confirms(after, lab.probe):
        detail, repro = f"it fails after the polluter{plural} {names}", lab.repro(Conditions(), culprits)
        return Diagnosis("order", "order", detail, control("after that", "alone"), repro) if repro else None
    if lab.usual == "failed" and lab.confirms(lab.probe, after):
        detail, repro = f"it fails alone, and silently needs {names} to run first", lab.repro(Conditions())
        return Diagnosis("order", "order", detail, control("alone", "after that"), repro) if repro else None
    return None


def _search(lab: Lab, orders: list[list[str]]) -> Diagnosis | None:
    def shows(before: list[str]) -> bool:
        return lab.differs(lab.probe(before=before))

    for before in lab.within(0.5, [list(tests) for tests in dict.fromkeys(map(tuple, orders)) if tests]):
        if shows(before) and (culprits := smallest(shows, before)) and (found := _blame(lab, culprits)):
            return found
    return None


def within_its_file(lab: Lab) -> Diagnosis | None:
    tests = lab.suite.collected.tests
    return _search(lab, [[test for test in tests[: tests.index(lab.test)] if _file(test) == _file(lab.test)]])


def _parts(tests: list[str]) -> list[list[str]]:
    size = max(SMALLEST_PART, len(tests) // PARTS)
    return [tests[start : start + size] for start in range(0, len(tests), size)]


def whole_suite(lab: Lab) -> Diagnosis | None:
    """One polluter shows in a part, for less than one run of the suite. Then the likely orders, whole."""
    tests = lab.suite.collected.tests
    index, known = tests.index(lab.test), set(tests)
    others = tests[:index] + tests[index + 1 :]
    recorded = [test for test in lab.recorded_order if test in known]
    return _search(lab, [*_parts(recorded or tests[:index]), recorded, tests[:index], others, others[::-1]])


def pairs(lab: Lab) -> Diagnosis | None:
    """Each other test alone before it, nearest first, for a polluter whose neighbours clean up after it."""
    tests = lab.suite.collected.tests
    index = tests.index(lab.test)
    for _, other in lab.within(
        0.8, sorted((abs(i - index), test) for i, test in enumerate(tests) if i != index)
    ):
        if lab.differs(lab.probe(before=[other])) and (found := _blame(lab, [other])):
            return found
    return None


def imports(lab: Lab) -> Diagnosis | None:
    """Collecting another file runs its top level, which no choice among the tests undoes."""
    files = [path for path in dict.fromkeys(map(_file, lab.suite.collected.tests)) if path != _file(lab.test)]

    def is_as_in_the_suite(paths: list[str]) -> bool:
        with lab.fresh(lab.baseline, *paths) as server:
            return not lab.differs(lab.probe(server=server))

    if not files or is_as_in_the_suite([]) or not (culprits := smallest(is_as_in_the_suite, files)):
        return None
    with lab.fresh(lab.baseline, *culprits) as with_them, lab.fresh(lab.baseline) as without:
        failing, passing = (with_them, without) if lab.usual == "failed" else (without, with_them)
        if not lab.confirms(
            functools.partial(lab.probe, server=failing), functools.partial(lab.probe, server=passing)
        ):
            return None
    names = " and ".join(culprits)
    if lab.usual == "failed":
        repro = lab.repro(Conditions(), [*culprits, *(f"--deselect={path}" for path in culprits)])
        detail, check = f"it fails once the polluter {names} is imported", control("with that", "without")
    else:
        repro = lab.repro(Conditions())
        detail, check = f"it silently needs {names} to be imported", control("without that", "with it")
    return Diagnosis("order", "order", detail, check, repro) if repro else None
