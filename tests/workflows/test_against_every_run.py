"""Random workflows: the search against playing every run of them by hand."""

import itertools
import random

from greenproof.workflows import Workflows
from support.actions import CI, gate, job, step, workflow

# Each condition, and what it means for the results of all ancestors and the variable A.
CONDITIONS = {
    "true": lambda above, a: set(above) <= {"success"},
    "always()": lambda above, a: True,
    "failure()": lambda above, a: "failure" in above,
    "!failure()": lambda above, a: "failure" not in above,
    "vars.A == 'x'": lambda above, a: a and set(above) <= {"success"},
    "always() && vars.A != 'x'": lambda above, a: not a,
}
# Each gate's step, and the results that it accepts.
GATES = [
    (step("exit 1", when="contains(needs.*.result, 'failure')"), lambda r: "failure" not in r),
    (step("exit 1", when="contains(join(needs.*.result), 'l')"), lambda r: "failure" not in r),
    (step('[[ "${{ join(needs.*.result) }}" != *[lk]* ]]'), lambda r: set(r) == {"success"}),
    (step('[[ "${{ join(needs.*.result) }}" == success* ]]'), lambda r: r[0] == "success"),
    (step('[[ "${{ join(needs.*.result) }}" != *failure ]]'), lambda r: r[-1] != "failure"),
]


def can_leak(jobs, needed, accepts):
    above = {}
    for name, (needs, _) in [*jobs.items(), ("gate", (needed, None))]:
        above[name] = set(needs).union(*(above[need] for need in needs))
    for a, *failing in itertools.product((False, True), repeat=len(jobs) + 1):
        results = {}
        for (name, (_, condition)), fails in zip(jobs.items(), failing, strict=True):
            starts = CONDITIONS[condition]([results[other] for other in above[name]], a)
            results[name] = "skipped" if not starts else "failure" if fails else "success"
        if accepts([results[name] for name in needed]) and any(
            results[n] == "failure" for n in above["gate"]
        ):
            return True
    return False


def test_a_leak_is_found_exactly_when_there_is_one(repo, rounds=40, seed=3):
    rng, seen = random.Random(seed), set()
    for _ in range(rounds):
        jobs = {}
        for number in range(rng.randint(2, 9)):
            needs = rng.sample(list(jobs), min(len(jobs), rng.randint(0, 2)))
            jobs[f"j{number}"] = needs, rng.choice([*CONDITIONS, *["true"] * 4])
        needed = rng.sample(list(jobs), len(jobs) - rng.randint(0, 1))
        check, accepts = rng.choice(GATES)
        written = {name: job(needs=needs, when=condition) for name, (needs, condition) in jobs.items()}
        repo.write({CI: workflow(**written, gate=gate(check, needs=needed))})
        seen.add(leaks := can_leak(jobs, needed, accepts))
        assert bool(Workflows(repo.path).leaky_gates()) == leaks, repo.read(CI)
    assert seen == {True, False}
