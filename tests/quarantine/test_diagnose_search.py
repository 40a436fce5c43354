import contextlib
import random
from unittest import mock

import pytest

from greenproof.core.finding import Unjudged
from greenproof.core.project import Project
from greenproof.guards.quarantine.diagnosis import experiments, order
from greenproof.guards.quarantine.diagnosis.lab import Lab
from greenproof.guards.quarantine.diagnosis.plan import diagnose
from greenproof.guards.quarantine.diagnosis.probes import Result
from greenproof.guards.quarantine.reruns import Rerun, parse_repro


class Simulated(Lab):
    """Answers each probe from a function of the tests that ran before, and starts no process."""

    def __init__(self, repo, fails, tests):
        super().__init__(Project(repo.path), "a::victim", 60)
        self.suite = mock.Mock(collected=mock.Mock(tests=[f"a::{name}" for name in tests]))
        self.suite.run = lambda ran, _: Result(
            "failed" if fails([t[3:] for t in ran[:-1]]) else "passed", "why"
        )

    def collect(self, arguments): ...

    def fresh(self, conditions, *paths):
        return contextlib.closing(self.suite)

    def repro(self, change, arguments=None, tries=1):
        return Rerun(arguments or [])


@pytest.mark.parametrize(
    ("fails", "words"),
    [
        (lambda before: "c" not in before, "silently needs a::c to run first"),
        (lambda before: "b" in before and "e" in before, "polluters a::b and a::e"),
        (lambda before: before[-1:] == ["c"], "polluter a::c"),
        (lambda before: True, "looks broken and not flaky: why"),
        (lambda before: False, "passed in all"),
        (lambda before: len(before) > 10, "no change that was tried explains"),
    ],
)
def test_the_search_among_orders(repo, fails, words):
    assert words in str(diagnose(Simulated(repo, fails, [*"abcde", "victim", *"fghijkl"]), []))


def test_an_id_without_parameters_is_diagnosed_by_the_one_that_fails(repo):
    lab = Simulated(repo, lambda before: "b" in before, ["victim[1]", "b", "victim[2]"])
    assert (diagnose(lab, []).repro, lab.test) == (Rerun(["a::b"]), "a::victim[2]")


def test_a_test_that_pytest_leaves_out_is_bad_input(repo):
    with pytest.raises(Unjudged, match="does not collect a::victim"):
        diagnose(Simulated(repo, bool, ["other"]), [])


def test_a_test_that_is_slower_under_load_must_be_so_beyond_chance():
    assert experiments.chance(6, 0, 6) == 1 / 924
    assert experiments.chance(8, 0, 12) < 0.001 < experiments.chance(7, 0, 12)


def test_a_coin_gets_no_cause(repo):
    for seed in range(50):
        dice = random.Random(seed)
        lab = Simulated(
            repo, lambda _, dice=dice, seed=seed: dice.random() < 0.1 + seed / 60, [*"abcde", "victim"]
        )
        assert not hasattr(diagnose(lab, []), "cause")


def test_bisection_takes_few_probes():
    probes = []
    found = order.smallest(lambda tests: probes.append(1) or "123" in tests, list(map(str, range(500))))
    assert (found, len(probes) <= 18) == (["123"], True)


def test_only_the_pytest_call_of_a_repro_is_run():
    rerun = parse_repro("KEY=1 TZ=UTC uv run pytest 'a b' -q && rm x")
    assert (rerun, parse_repro("echo 'open")) == (Rerun(["a b", "-q"], {"TZ": "UTC"}), None)
