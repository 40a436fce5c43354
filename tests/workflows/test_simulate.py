"""`greenproof workflows`, and the Python API."""

import pytest

from greenproof.workflows import Unjudged, Workflows
from support.actions import CI, detector, job, lenient, workflow

ON = {"pull_request": {"paths": ["src/**"]}, "push": {"branches": ["main"]}}


@pytest.fixture
def project(repo):
    jobs = {
        "changes": detector(),
        "test": job(
            uses="./.github/workflows/lib.yml", needs="changes", when="needs.changes.outputs.code == 'true'"
        ),
        "end": lenient(),
        "ship": job("x", needs="end", when="github.event_name == 'push'"),
    }
    return repo.write(
        {CI: workflow(ON, **jobs), ".github/workflows/lib.yml": workflow("workflow_call", unit=job())}
    )


def rows(result):
    return [" ".join(line.split()) for line in result.out.splitlines()]


def test_simulate_shows_what_a_failure_does(project):
    assert rows(project.cli("workflows", "simulate", "--fail", "changes")) == [
        "ci.yml:",
        "changes failure",
        "test skipped",
        "test / unit skipped",
        "end success",
        "ship skipped",
        "lib.yml: it does not start on pull_request",
    ]


@pytest.mark.parametrize(
    ("args", "row"),
    [
        ("", "test success or skipped, by whether `needs.changes.outputs.code` is 'true'"),
        ("--set needs.changes.outputs.code=true --fail unit", "end failure"),
        ("--set needs.changes.outputs.code=true --event push", "ship success"),
        ("--cancel changes", "changes cancelled"),
        ("--event push --tag v1", "ci.yml: push does not start it for the tag `v1`"),
        ("--changed README.md", "ci.yml: its path filter lets none of the changed files through"),
        ("--type labeled", "ci.yml: `labeled` is not one of its activity types"),
        ("--fail changes --format mermaid", 'j0["changes: failure"]'),
        ("--format json", '"version": 1,'),
    ],
)
def test_simulate(project, args, row):
    assert row in rows(project.cli("workflows", "simulate", "ci.yml", *args.split()))


@pytest.mark.parametrize(
    ("args", "says"),
    [
        ("simulate --fail chnages", "did you mean `changes`"),
        ("graph c.yml", "did you mean `ci.yml`"),
        ("simulate --set x", "PATH=VALUE"),
    ],
)
def test_mistakes(project, args, says):
    result = project.cli("workflows", *args.split())
    assert (result.code, says in result.err) == (2, True)


def test_graph(project):
    assert rows(project.cli("workflows", "graph", "ci.yml")) == [
        "flowchart LR",
        *('j0["changes"]', 'j1[["test"]]', 'j2["end"]', 'j3["ship"]'),
        *("j0 --> j1", "j1 --> j2", "j2 --> j3"),
    ]
    project.write({CI: workflow(**{'a"]<b>': job()})})
    assert {'j0["a#34;#93;#60;b#62;"]', "## lib.yml"} < set(rows(project.cli("workflows", "graph")))


def test_the_api(project):
    workflows = Workflows(project.path)
    assert [need.id for need in workflows["ci.yml"].jobs["end"].needs] == ["test"]
    run = workflows.simulate("ci.yml", fail=["changes"])
    assert (run["test"], run["end"], "ship" in run) == ("skipped", "success", True)
    assert workflows.simulate("ci.yml")["test"] == "unknown"
    assert [finding.fix for finding in workflows.leaky_gates()] == ["add `changes` to its needs"]
    rules = {finding.rule for finding in workflows.required("end", runs=["pytest"], may_skip=["test"])}
    assert rules == {"workflows/check-not-reported", "workflows/failure-ignored"}
    assert (
        workflows.contract("ci.yml", "ship", only_on=[{"event": "push", "branch": "main"}], after=["test"])
        == []
    )
    assert len(workflows.contract("ci.yml", "end", after=["test"])) == 1
    with pytest.raises(Unjudged, match="not a job"):
        workflows.contract("ci.yml", "end", after=["tests"])
