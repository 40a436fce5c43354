"""What `check offline` makes of the recorded runs."""

import pytest

from greenproof.core.evidence import Receipt, save_receipt
from greenproof.core.project import Project

WORKFLOW = """
on: push
permissions: {contents: read}
jobs:
  test:
    runs-on: ubuntu-latest
    steps:
      - run: greenproof run -- pytest
"""
CALLER = "on: push\npermissions: {}\njobs:\n  all:\n    uses: ./.github/workflows/inner.yml\n"


def record(repo, *runs):
    for mode, isolation, job in runs:
        receipt = Receipt(command="pytest", mode=mode, isolation=isolation, exit_code=0, ci_job=job)
        save_receipt(Project(repo.path), receipt)
    return repo.check("offline")


@pytest.mark.parametrize(
    ("settings", "run", "rules"),
    [
        ("", ("guarded", "kernel", "ci.yml:test"), []),
        ("", ("guarded", "python", None), []),
        ("", ("guarded", "python", "ci.yml:test"), ["offline/weak-isolation"]),
        ("", ("guarded", "python", "a GitLab job"), ["offline/weak-isolation"]),
        ('accept-isolation = ["python"]', ("guarded", "python", "ci.yml:test"), []),
        ('jobs = ["test"]', ("guarded", "python", "ci.yml:macos"), []),
        ('jobs = ["test"]', ("guarded", "python", "test"), ["offline/weak-isolation"]),
        ("", ("unguarded", "none", "ci.yml:test"), ["offline/unguarded-receipt"]),
        ("", ("live", "none", "ci.yml:test"), ["offline/unguarded-receipt"]),
        ("", ("live", "none", "nightly.yml:test"), []),
        ("", ("unguarded", "none", None), []),
    ],
)
def test_an_offline_job_needs_the_kernel_layer(repo, settings, run, rules):
    repo.write({".github/workflows/ci.yml": WORKFLOW, "greenproof.toml": f"[offline]\n{settings}"})
    result = record(repo, run)
    assert (result.rules, result.code) == (rules, len(rules))
    assert ("pytest" in " ".join(result.area("offline").get("notes", []))) == (run[1] != "kernel")


def test_a_job_in_a_called_workflow(repo):
    inner = WORKFLOW.replace("on: push", "on: workflow_call")
    files = {".github/workflows/ci.yml": CALLER, ".github/workflows/inner.yml": inner}
    repo.write(files | {"greenproof.toml": '[offline]\njobs = ["all"]'})
    assert record(repo, ("guarded", "python", "ci.yml:test")).rules == ["offline/weak-isolation"]


def test_an_unguarded_run_that_the_workflow_shows_is_one_finding(repo):
    repo.write({".github/workflows/ci.yml": WORKFLOW + "      - run: greenproof run --unguarded -- pytest\n"})
    assert record(repo, ("unguarded", "none", "ci.yml:test")).rules == ["offline/unguarded-run"]


def test_without_runs_or_jobs_nothing_applies(repo):
    assert repo.check("offline").area("offline")["status"] == "not-applicable"


def test_a_stale_run_is_not_judged_and_static_leaves_it_out(repo):
    record(repo.write({"a.py": ""}), ("guarded", "kernel", None))
    assert repo.write({"a.py": "x = 1"}).check("offline").code == 2
    assert repo.check("offline", "--static").code == 0
