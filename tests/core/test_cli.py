import subprocess
import sys

import pytest

import greenproof
from greenproof.cli.main import main
from greenproof.cli.parser import COMMANDS


def test_version(repo):
    assert repo.sh("python -m greenproof --version").out == f"greenproof {greenproof.__version__}\n"


@pytest.mark.parametrize("command", COMMANDS)
def test_help(repo, command):
    assert command in repo.cli("--help").out
    assert repo.cli(command, "--help").out.startswith(f"usage: greenproof {command}")


def test_a_newcomer_is_shown_the_way(repo):
    assert "judge the project" in repo.cli().err
    assert "put `--` before the command" in repo.cli("run", "pytest", "-q").err
    assert "put `--`" not in repo.cli("check", "--statik").err


def test_an_unknown_area_lists_the_known_ones(repo):
    result = repo.cli("check", "image")
    assert (result.code, "coverage, images" in result.err) == (2, True)


def test_explain(repo):
    assert repo.cli("explain", "images/drift").out.startswith("# images/drift\n")
    assert "policy/loosened (error)" in repo.cli("explain").out
    assert "policy/" not in repo.cli("explain", "images").out
    unknown = repo.cli("explain", "images/drif")
    assert (unknown.code, "`images/drift`" in unknown.err) == (2, True)


@pytest.mark.parametrize(("error", "code"), [(KeyError("ours"), 3), (KeyboardInterrupt(), 130)])
def test_a_bug_of_ours_is_never_a_verdict(monkeypatch, error, code):
    def broken(_args):
        raise error

    monkeypatch.setattr("greenproof.cli.check.run", broken)
    assert main(["check"]) == code


def test_a_closed_pipe_is_quiet(repo):
    result = repo.sh("greenproof explain | true")
    assert result.err == ""


def test_static_checks_import_nothing_that_windows_lacks(repo):
    repo.write(
        {"compose.yaml": "services: {a: {image: redis}}", "tests/test_a.py": "def test_a(): assert f()"}
    )
    repo.write({".github/workflows/ci.yml": "{on: push, jobs: {a: {runs-on: x, steps: [{run: pytest}]}}}"})
    script = """
import subprocess, sys
sys.modules.update(dict.fromkeys(["fcntl", "resource", "pwd", "grp", "termios", "pty"]))
from greenproof.cli.main import main
sys.exit(main(["check", "--static"]))
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=repo.path, env=repo.env, capture_output=True)
    assert done.returncode == 1, done.stderr
