import json

import pytest

RUN = "greenproof run -- pytest"


def workflow(run, **job):
    test = {"runs-on": "ubuntu-latest", "steps": [{"run": run}], **job}
    return {".github/workflows/ci.yml": json.dumps({"on": "push", "jobs": {"test": test}}, indent=1)}


ADDOPTS = {"pytest.ini": "[pytest]\n# --record-mode\naddopts = -q --record-mode=once"}


@pytest.mark.parametrize(
    ("files", "path"),
    [
        (workflow(f"{RUN} --record-mode=all"), ".github/workflows/ci.yml"),
        (workflow(f"{RUN} --vcr-record new_episodes"), ".github/workflows/ci.yml"),
        (workflow(f"{RUN} --record-mode=none --record-mode=once"), ".github/workflows/ci.yml"),
        (workflow(f"{RUN} --record"), ".github/workflows/ci.yml"),
        (workflow(f"{RUN} -o addopts=--record-mode=all"), ".github/workflows/ci.yml"),
        (workflow(f"RECORD_CASSETTES=1 {RUN}"), ".github/workflows/ci.yml"),
        (workflow(f"{RUN} a; {RUN} b", env={"VCR_RECORD_MODE": "all"}), ".github/workflows/ci.yml"),
        (workflow(RUN, env={"PYTEST_ADDOPTS": "-q --record-mode rewrite"}), ".github/workflows/ci.yml"),
        (
            workflow(RUN + " --record-mode=${{ matrix.m }}", strategy={"matrix": {"m": ["none", "all"]}}),
            ".github/workflows/ci.yml",
        ),
        (workflow("make test") | {"Makefile": f"test:\n\t{RUN} --record-mode=all\n".encode()}, "Makefile"),
        (workflow(RUN) | ADDOPTS, "pytest.ini:3"),
        (workflow("pytest --record-mode=all") | {"greenproof.toml": '[offline]\njobs = ["test"]'}, ".github"),
    ],
)
def test_a_record_mode_in_an_offline_job(repo, files, path):
    (finding,) = repo.write(files).check("cassettes").findings
    assert finding["rule"] == "cassettes/recording"
    assert f"{finding['path']}:{finding['line']}".startswith(path)


@pytest.mark.parametrize(
    "files",
    [
        workflow(f"{RUN} --record-mode none", env={"VCR_RECORD": "false", "DNS_RECORD": "a"}),
        workflow(f"{RUN} --record-mode=none") | ADDOPTS,
        workflow(f"echo --record-mode=all; pip install --record x .; {RUN}"),
        workflow("greenproof run --live -- pytest --record-mode=all"),
    ],
)
def test_jobs_that_only_replay_or_are_live(repo, files):
    result = repo.write(files).check("cassettes")
    assert (result.code, result.findings) == (0, [])


def test_a_mode_that_is_not_known_is_not_judged(repo):
    result = repo.write(workflow(RUN, env={"RECORD_MODE": "${{ vars.MODE }}"})).cli("check", "cassettes")
    assert (result.code, "RECORD_MODE" in result.out) == (2, True)
