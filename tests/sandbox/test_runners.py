"""Runs that the pytest plugin does not record."""

import os
import sys
import sysconfig

import pytest

from greenproof.core.evidence import current_runs
from greenproof.core.project import Project
from support.repo import Repo

APP = {"greenproof.toml": "", "app/__init__.py": "X = 1\n", "tests/__init__.py": ""}
SUITE = """
import os, sys, time, unittest, app
class Mixin:
    def test_shared(self): self.assertEqual(app.X, 1); time.time_ns = None
class A(Mixin, unittest.TestCase):
    def test_subtest(self):
        with self.subTest(): self.fail()
    def test_partly(self):
        with self.subTest(): self.skipTest("one part")
    @unittest.expectedFailure
    def test_known(self): self.fail()
    @unittest.skipUnless(os.getenv("DB_URL"), "no database")
    def test_db(self): pass
    def test_editor(self):
        with open("../ask", "w"): pass
        with open("../done") as done: done.read()
    def test_program(self): os.system("touch made")
    def test_runner(self): unittest.TextTestRunner().run(B("test_b"))
class B(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        if sys.platform: raise unittest.SkipTest("not here")
    def test_b(self): pass
"""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    repo = Repo(tmp_path_factory.mktemp("unittest")).write(APP | {"tests/test_a.py": SUITE})
    repo.write(
        {
            "tests/test_absent.py": "import unittest\nraise unittest.SkipTest\ndef test_a(): pass",
            "tests/test_plain.py": "def test_a(): assert True",
        }
    )
    editor = "mkfifo ../ask ../done; (cat ../ask; echo > notes.md; sleep 0.02; echo > ../done) > /dev/null &"
    result = repo.sh(f"{editor} greenproof run -- python -m unittest", {"DB_URL": "made-up"})
    result.repo = repo
    return result


def test_unittest_is_recorded_under_the_ids_that_pytest_would_give(run):
    [[session]] = [receipt.sessions for receipt in current_runs(Project(run.repo.path))]
    assert {test.removeprefix("tests/test_a.py::"): end for test, end in session.outcomes.items()} == {
        **dict.fromkeys(
            [f"A::test_{n}" for n in ("shared", "partly", "editor", "program", "runner")], "passed"
        ),
        "A::test_subtest": "failed",
        "A::test_known": "xfailed",
        "A::test_db": "skipped",
        "B::test_b": "skipped",
    }
    assert session.partly_skipped == ["tests/test_a.py::A::test_partly"]


def test_a_test_that_unittest_does_not_find_never_ran(run):
    report = run.repo.cli("check", "quarantine").out
    assert report.count("error[quarantine/never-run]") == 1
    assert "no recorded run collected tests/test_plain.py" in report


def test_the_guard_tells_an_editor_from_a_test_and_refuses_a_silent_skip_under_unittest(run):
    assert [line for line in run.err.splitlines() if ": error" in line or ": warning" in line] == [
        "greenproof: warning: notes.md was created during the run, by another program or by C code",
        "greenproof: error: tests/test_a.py::A::test_db was skipped for want of DB_URL, "
        "which the guard removed",
        "greenproof: error: a program started by the project's code created made",
    ]


def test_a_pytest_without_the_plugin_is_not_green(repo):
    repo.write(APP | {"tests/test_a.py": "import app\ndef test_a(): assert app.X"})
    result = repo.sh("greenproof run --unguarded -- pytest", {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"})
    assert (result.code, "1 passed" in result.out) == (2, True)
    check = repo.cli("check", "quarantine")
    assert check.code == 2
    assert all("pytest ran without greenproof's plugin in " in text for text in (result.err, check.out))


def test_a_python_with_coverage_and_no_greenproof_is_measured_in_silence(repo):
    repo.write(APP).sh(f"{sys.executable} -m venv --without-pip ../other")
    [packages] = repo.path.parent.glob("other/lib/*/site-packages")
    for entry in os.scandir(sysconfig.get_path("purelib")):
        if "coverage" in entry.name:
            (packages / entry.name).symlink_to(entry.path)
    result = repo.sh("greenproof run --unguarded -- \"${PWD%/*}/other/bin/python\" -c 'import app'")
    assert (result.code, len(result.err.splitlines())) == (0, 1), result.err
    assert repo.cli("check", "coverage").code == 0
