"""Filters, matrices, and workflows that GitHub would refuse."""

import random

import pytest

from greenproof.core.finding import Place
from greenproof.formats.actions.filters import examples, glob_matches
from greenproof.formats.actions.matrix import expand, leg_name
from support.actions import CI, REQUIRED, gate, job, judged, step, workflow


@pytest.mark.parametrize(
    ("pattern", "hits", "misses"),
    [
        ("a/*", "a/b a/", "a/b/c"),
        ("a/**", "a/b/c", "ab"),
        ("**/README.md", "README.md a/b/README.md", "aREADME.md"),
        ("*.jsx?", "a.js a.jsx", "a.jsy"),
        ("v[12].[0-9]+", "v1.10", "v3.1 v1x1 v1."),
        (r"a\*", "a*", "ab"),
    ],
)
def test_globs(pattern, hits, misses):
    assert [name for name in f"{hits} {misses}".split() if glob_matches(name, pattern)] == hits.split()


def test_any_pattern_matches_its_own_examples(rounds=500):
    rng = random.Random(2)
    for _ in range(rounds):
        pattern = "".join(rng.choices([*"ab/.*?+[]\\(", "**", "[0-9]", "[a-c]"], k=rng.randint(1, 6)))
        assert all(glob_matches(name, pattern) for name in examples(pattern)), pattern


@pytest.mark.parametrize(
    ("matrix", "names"),
    [
        ({"a": [1, 2], "b": ["x", "y"], "exclude": [{"a": "2", "b": "Y"}]}, ["1, x", "1, y", "2, x"]),
        ({"a": [1], "include": [{"a": 1, "c": "extra"}, {"d": "all"}]}, ["1"]),
        ({"a": [1], "include": [{"c": "z", "a": 2}, {"a": 2, "c": "w"}]}, ["1", "2, z", "2, w"]),
        ({"include": [{"a": 1}, {"a": 2, "b": ""}]}, ["1", "2"]),
        ({"a": [{"n": 1, "v": [2, 3]}, {"n": 2}], "exclude": [{"a": {"v": [2]}}]}, ["2"]),
    ],
)
def test_legs(matrix, names):
    assert [leg_name("t", *leg.naming) for leg in expand(matrix, Place("x"))] == [
        f"t ({name})" for name in names
    ]


def test_a_long_name_is_cut():
    assert leg_name("t", "x" * 200) == f"t ({'x' * 94}..."


def calling(name, on="workflow_call"):
    return workflow(on, a=job(uses=f"./.github/workflows/{name}"))


LOOP = "runs:\n  using: composite\n  steps:\n    - uses: ./x\n"
BAD = {
    "ci.yml:12: `needs` has a cycle: a -> b -> a": workflow(a=job(needs="b"), b=job(needs="a")),
    "`a` needs `tset`, which is not a job here did you mean `test`": workflow(
        a=job(needs="tset"), test=job()
    ),
    "ci.yml:4: `a` calls ./.github/workflows/no.yml, which does not": calling("no.yml", "push"),
    "in a cycle": {"ci.yml": calling("b.yml", "push"), "b.yml": calling("c.yml"), "c.yml": calling("b.yml")},
    "more than 10 deep": {f"{n}.yml": calling(f"{n + 1}.yml") for n in range(12)}
    | {"12.yml": workflow("workflow_call", a=job())},
    "past the limit of 10,000": {
        f"{n}.yml": workflow(
            "workflow_call", **{key: job(uses=f"./.github/workflows/{n + 1}.yml") for key in "abcdefg"}
        )
        for n in range(7)
    }
    | {"7.yml": workflow("workflow_call", a=job())},
    "cannot be called": {"ci.yml": calling("b.yml", "push"), "b.yml": workflow(a=job())},
    "actions use each other in a cycle": {"ci.yml": workflow(a=job(step(uses="./x"))), "x/action.yml": LOOP},
    "the action ./x does not exist": workflow(a=job(step(uses="actions/checkout@v7"), step(uses="./x"))),
    "alias refers to a value that contains it": "on: push\njobs: &j\n  a: *j\n",
    "ci.yml:7: malformed expression: it ends too soon": workflow(a=job(when="github.ref ==")),
    "never closed": workflow(a=job("echo ${{ github.ref }")),
    "`secrets` is not a context": workflow(a=job(when="secrets.A != ''")),
    "`if` must be an expression": workflow(a=job(when=["a"])),
    "`format` cannot fill": workflow(test=job(), a=gate(when="format('{1}', 1)")),
    "`format` cannot fill `{2}`": workflow(
        test=job(), a=gate("exit ${{ format('{2}', needs.test.result) }}")
    ),
    "in another case": workflow(a=job(), A=job()),
    "merge keys": "on: push\njobs:\n  a: &a {runs-on: x}\n  b: {<<: *a}\n",
    "has no `jobs`": "on: push\n",
    "must be a mapping": "on: push\njobs:\n  a: 1\n",
    "steps must be a list": "on: push\njobs:\n  a: {steps: x}\n",
    "one YAML document": "on: push\n---\njobs: {}\n",
    "a list with a value": workflow(a=job(matrix={"n": []})),
    "not one of its keys": workflow(a=job(matrix={"n": [1], "exclude": [{"m": 1}]})),
    "list of mappings": workflow(a=job(matrix={"include": [1]})),
    "256 legs": workflow(a=job(matrix={"n": list(range(20)), "m": list(range(20))})),
    "20,000 combinations": workflow(a=job(matrix={key: list(range(9)) for key in "abcdefghij"})),
}


@pytest.mark.parametrize("says", BAD)
def test_bad_input_is_located(repo, says):
    found, said = judged(repo, BAD[says])
    assert (found, says in said) == ("unjudged", True), said


def test_a_check_in_a_broken_file_is_not_called_missing(repo):
    assert judged(repo, "on: [\n", REQUIRED)[0] == "unjudged"


def test_files_as_people_save_them(repo):
    text = workflow(test=job("pytest \\\n  -q"), ci=gate()).replace("\n", "\r\n")
    repo.write({CI: text.encode("utf-8-sig"), ".github/workflows/old.yml": "# retired\n"})
    assert judged(repo, {}, REQUIRED)[0] == "pass"


@pytest.mark.parametrize(
    "settings",
    ['[[workflows.assume]]\nreason = "r"', '[workflows]\nknown = { x = "1" }', REQUIRED + "branches = []"],
)
def test_settings_that_say_nothing_are_refused(repo, settings):
    assert judged(repo, workflow(ci=job()), settings)[0] == "unjudged"
