import json

import pytest

from support.quarantine import found

MAKEFILE = "test:\n\tpytest -q\n"


def check(repo, files):
    return found(repo.write({"tests/test_a.py": ""} | files).check("quarantine", "--static"))


def workflow(*steps):
    """A job for each item, which is a script or a list of steps. The first is on line 3."""
    jobs = [{"runs-on": "x", "steps": [{"run": each}] if isinstance(each, str) else each} for each in steps]
    text = "on: push\njobs:\n" + "".join(f"  j{n}: {json.dumps(job)}\n" for n, job in enumerate(jobs))
    return {".github/workflows/ci.yml": text, "Makefile": MAKEFILE}


def action(command, attempts=3):
    return [{"uses": "nick-fields/retry@v3", "with": {"command": command, "max_attempts": attempts}}]


FIRST = {"id": "t", "run": "pytest", "continue-on-error": True}
RETRIES = [
    "pytest --reruns 2",
    "uv run python -m pytest --retries=2",
    "pytest --force-flaky",
    "pytest -o reruns=3",
    "PYTEST_ADDOPTS='-q --force-reruns 2' make test",
    "nox -s tests -- --reruns 2",
    "pytest || pytest --lf",
    "greenproof run -- pytest || greenproof run -- pytest --last-failed",
    "make test || make test",
    "nox -s tests || nox -s tests",
    "if ! pytest; then pytest -x; fi",
    "pytest || true; pytest --lf",
    'pytest || rc=1; if [ -n "$rc" ]; then pytest -v; fi',
    "for i in 1 2 3; do pytest && break; done",
    "for i in $(seq 3); do pytest --junitxml=r$i.xml && exit 0; done; exit 1",
    "until make test; do sleep 1; done",
    'again() { "$@" || "$@"; }; again pytest',
    "retry -t 3 -- pytest",
    action("make test"),
    [{"run": "nox", "env": {"PYTEST_ADDOPTS": "--reruns=1"}}],
    [FIRST, {"if": "steps.t.outcome == 'failure'", "run": "pytest"}],
    [{"run": "pytest || true"}, {"run": "pytest --lf"}],
]
HARMLESS = [
    "pytest --reruns 0 --reruns-delay 2",
    "pytest --reruns 3 --reruns=0 -k 'retries=3'",
    "pytest --force-flaky --max-runs 1",
    "pip install --retries 5 pytest; curl --retry 3 x; echo pytest --reruns 3",
    "for d in a b; do pytest $d || rc=1; done; exit $rc",
    "for i in 1 2 3; do pytest; done",
    "for i in 1 2 3; do pip install pytest && break; done; pytest",
    "pytest || { pytest --lf -vv; exit 1; }",
    "pytest --version || pip install pytest; pytest",
    "pytest unit || [ $? = 5 ]; pytest integration",
    'if [ -n "$FAST" ]; then pytest -x; else pytest; fi',
    "pytest --lf",
    action("pip install pytest"),
    action("pytest", attempts=1),
    [{"id": "t", "run": "pytest"}, {"if": "failure()", "run": "pytest --lf -vv"}],
    [FIRST, {"if": "steps.t.outcome == 'success'", "run": "pytest slow"}],
]


def test_each_retry_in_a_workflow_is_one_finding(repo):
    wanted = [f"retry .github/workflows/ci.yml:{number}" for number, _ in enumerate(RETRIES, 3)]
    assert check(repo, workflow(*RETRIES)) == wanted


def test_what_only_looks_like_a_retry(repo):
    assert check(repo, workflow(*HARMLESS)) == []


def test_the_same_tests_twice_are_no_retry_unless_a_path_shows_it(repo, monkeypatch):
    monkeypatch.setattr("greenproof.guards.quarantine.retries.workflows.hides_a_failure", lambda _: None)
    files = workflow("pytest; ./switch-db; pytest", "pytest || pytest")
    assert check(repo, files) == ["retry .github/workflows/ci.yml:4"]


FILES = {
    "pyproject.toml": ('[tool.pytest.ini_options]\n# --reruns\naddopts = ["--reruns", "3"]', 3),
    "a/setup.cfg": ("[tool:pytest]\nretry_delay = 1\nretries = 2", 3),
    "a/b/pytest.ini": ("[pytest]\rreruns = 2\r", 2),
    "b/pytest.ini": ("[pytest]\nreruns = 0\naddopts = -p no:rerunfailures", 0),
    "c/tox.ini": ("[testenv]\ncommands =\n    pytest {posargs} \\\n      --retries 2", 4),
    "d/tox.ini": ("[testenv]\ncommands =\n    - pytest\n    pytest --lf", 4),
    "e/tox.ini": ("[testenv]\nsetenv =\n    PYTEST_ADDOPTS=--reruns=2", 3),
    "Makefile": ("FLAGS = -q --reruns 2\ntest:\n\tpytest $(FLAGS)", 1),
    "f/Makefile": ("test:\n\tpytest\nci:\n\t$(MAKE) test || $(MAKE) test", 4),
    "g/Makefile": (
        "# pytest --reruns 2\nall:\n\tpip install pytest --retries 3 || true\n\t@echo use --reruns 2",
        0,
    ),
    "noxfile.py": ('def tests(s):\n    s.run("pytest", "--reruns", "2")', 2),
    "run_tests.py": ('pytest.main(["--reruns", "2"])', 1),
    "scripts/test": ("#!/bin/sh\nfor i in 1 2; do\n  pytest && break\ndone", 3),
    "bin/tool": (b"\x7fELF\xff pytest --reruns 2", 0),
    "h/tests/conftest.py": (
        "import pytest\ndef hook(item):\n    item.add_marker(pytest.mark.flaky(reruns=2))",
        3,
    ),
    "i/conftest.py": ("def pytest_configure(config):\n    config.option.reruns = 2", 2),
    "j/conftest.py": (
        "def pytest_configure(c):\n    c.option.retries = n\n    c.option.reruns = 0",
        2,
    ),
    "k/conftest.py": (
        "def pytest_itemcollected(item):\n    item.add_marker('flaky')\n    client.retries = 2",
        2,
    ),
    "other/greenproof.toml": ("", 0),
    "other/pytest.ini": ("[pytest]\nreruns = 2", 0),
    ".gitlab-ci.yml": (
        ".base: {retry: 2}\nunit: {extends: .base, script: [pytest]}\nbuild: {retry: 2, script: [ls]}",
        1,
    ),
    ".gitlab/a.yml": (
        "a:\n  retry: {max: 2, when: [runner_system_failure]}\n  script:\n    - pytest || pytest --lf",
        4,
    ),
}


def test_retries_in_settings_and_in_scripts_that_no_workflow_calls(repo):
    wanted = [f"retry {path}:{line}" for path, (_, line) in sorted(FILES.items()) if line]
    assert check(repo, {path: text for path, (text, _) in FILES.items()}) == wanted


def test_a_retry_that_two_ways_lead_to_is_one_finding(repo):
    files = workflow("make test", "make test") | {"Makefile": "test:\n\tpytest --reruns 2\n"}
    assert check(repo, files) == ["retry Makefile:2"]


@pytest.mark.parametrize(("text", "code"), [("run: pytest\n[", 2), ("run: ls\n[", 0)])
def test_a_broken_workflow_matters_only_if_it_may_run_tests(repo, text, code):
    assert repo.write({".github/workflows/ci.yml": text}).check("quarantine", "--static").code == code


def test_a_second_try_in_a_file_whose_commands_are_not_followed(repo):
    lines = [
        "uv run pytest -q || uv run pytest -q",
        "pytest tests || pytest --lf",
        "pytest --version || pip install pytest",
        "pytest || pytest --lf -vv; exit 1",
        "pytest || pytest other",
    ]
    files = {"justfile": "test:\n" + "".join(f"    {line}\n" for line in lines)}
    assert check(repo, files) == ["retry justfile:2", "retry justfile:3"]
