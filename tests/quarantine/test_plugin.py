import re

import pytest

from greenproof.core.outcomes import read_sessions
from greenproof.formats.junit import read_junit
from support.quarantine import QUICK, SUITE, TEST, UNISOLATED, entry, listed, register

# Each name ends in the outcome that the test must get. Those with `listed` in their file's name are listed.
LISTED = """
    import unittest, pytest

    @pytest.fixture
    def bad_setup(): raise OSError
    @pytest.fixture
    def bad_teardown():
        yield
        raise OSError
    @pytest.fixture(scope="module")
    def shared_setup(): raise OSError
    @pytest.fixture(scope="module")
    def shared_teardown():
        yield
        raise OSError
    @pytest.fixture(scope="class")
    def shared_finalizer(request): request.node.addfinalizer(lambda: 1 / 0)

    def test_passed(): ...
    def test_call_masked(): assert 0
    def test_setup_masked(bad_setup): ...
    def test_teardown_masked(bad_teardown): ...
    def test_finalizer_masked(request): request.addfinalizer(lambda: 1 / 0)
    @pytest.mark.xfail(strict=True)
    def test_strict_masked(): ...
    @pytest.mark.parametrize("x", ["é::a/b@c] d", "*"])
    def test_parameters_masked(x): assert 0
    class Old(unittest.TestCase):
        def test_subtests_masked(self):
            for n in range(2):
                with self.subTest(n): assert n; self.skipTest('')
    def test_shared_setup_failed(shared_setup): ...
    def test_shared_setup_again_failed(request): request.getfixturevalue("shared_setup")
    class TestShared:
        def test_finalizer_failed(self, shared_finalizer): ...
    def test_shared_teardown_failed(shared_teardown, bad_teardown): assert 0
"""
OTHERS = """
    import collections, subprocess, sys, pytest
    tries = collections.Counter()
    def second_try(name):
        tries[name] += 1
        assert tries[name] > 1

    @pytest.mark.parametrize("x", ["a_masked", "a_masked_failed"])
    def test_one(x): assert 0
    def test_expired_failed(): assert 0
    def test_twice_failed(): assert 0
    @pytest.mark.flaky(reruns=2)
    def test_rerun_failed(): second_try("rerun")
    @pytest.fixture
    def slow_start(): second_try("setup")
    @pytest.mark.flaky(reruns=2)
    def test_rerun_setup_failed(slow_start): ...
    def test_by_hook_failed(): second_try("hook")
    def test_by_hook_masked(): second_try("listed")
    @pytest.mark.xfail
    def test_xfailed(): assert 0
    def test_forgiven_passed(): assert 0
    @pytest.mark.live
    def test_live(): ...
    def test_left_out(): ...
    def test_in_a_deleted_folder_failed(tmp_path, monkeypatch):
        monkeypatch.chdir(tmp_path)
        tmp_path.rmdir()
        subprocess.os.path.abspath("a")
"""
RETRYING_HOOK = """
    import pytest
    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(item):
        try:
            return (yield)
        except AssertionError:
            if "by_hook" not in item.name: raise
            item.runtest()
    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(item):
        report = yield
        if "forgiven" in item.name: report.outcome = "passed"
        return report
"""


def project(repo):
    names = [
        m[2] if not m[1] else f"{'Old' if 'subtests' in m[2] else 'TestShared'}::{m[2]}"
        for m in re.finditer(r"(?m)^    (    )?def (test\w+)", LISTED)
    ]
    entries = [
        entry(f"tests/test_listed.py::{name}", expires=2 if name == "test_passed" else 10) for name in names
    ]
    others = ["test_one[a_masked]", "test_twice_failed", "test_twice_failed", "test_by_hook_masked"]
    entries += [entry(f"tests/test_others.py::{name}") for name in others]
    entries.append(entry("tests/test_others.py::test_expired_failed", expires=-1))
    files = {
        "tests/test_listed.py": LISTED,
        "tests/test_others.py": OTHERS,
        "tests/conftest.py": RETRYING_HOOK,
    }
    files["tests/test_optional.py"] = "import pytest\npytest.importorskip('no_such_module')"
    (repo.home / "run").mkdir()
    repo.write({"greenproof.toml": ""} | files | register(*entries)).commit()
    return UNISOLATED | {"GREENPROOF_RUN": str(repo.home / "run")}


@pytest.mark.parametrize(
    "options", ["", "-p xdist.plugin -n 1 --dist loadgroup --rootdir ."], ids=["plain", "xdist"]
)
def test_masking_is_exact_and_a_later_try_fails(repo, options):
    env = project(repo)
    command = f"pytest -p pytest_rerunfailures -k 'not left_out' --junitxml ../r.xml {options}"
    result = repo.sh(command, env, cwd="tests")
    [session] = read_sessions(repo.home / "run")

    assert result.code == 1
    assert len(session.outcomes) == 25, result.output
    for test, outcome in session.outcomes.items():
        assert re.findall(r"(?:_|\b)(passed|masked|failed|xfailed|live)", test)[-1] == outcome, test
        assert test.startswith("tests/")
    assert session.left_out == ["tests/test_others.py::test_left_out"]
    assert session.forgiven == ["tests/test_others.py::test_forgiven_passed"]
    has_subtests = pytest.version_tuple >= (9,)
    assert session.partly_skipped == ["tests/test_listed.py::Old::test_subtests_masked"] * has_subtests
    assert session.skipped_paths == ["tests/test_optional.py"]
    assert session.ran_before("tests/test_listed.py::test_call_masked") == [
        "tests/test_listed.py::test_passed"
    ]
    assert session.revision == repo.git("rev-parse", "HEAD")

    assert "test_call_masked: failed, not blocking (assert 0); @team until" in result.out
    assert "test_shared_setup_failed: BLOCKS" in result.out
    assert "test_passed expires in 2 days" in result.out
    assert re.search(r"test_expired_failed expired 1 day ago.*masks nothing", result.out)
    report = read_junit(repo.path / "r.xml")
    assert report.commit == session.revision
    assert {name for _, name in report.failed} >= {"test_call_masked", "test_teardown_masked"}
    assert {name for _, name in report.passed} == {
        "test_passed",
        "test_forgiven_passed",
        "test_rerun_failed",
        "test_rerun_setup_failed",
        "test_by_hook_failed",
    }


@pytest.mark.unguarded
def test_a_second_pytest_in_one_run_cannot_pass_what_the_first_failed(repo):
    source = """
        import os, subprocess
        def test_flaky():
            assert os.environ.get("PYTEST_SECOND")
        def test_nested():
            assert subprocess.call(["pytest", "-k", "flaky"], env=os.environ | {"PYTEST_SECOND": "1"}) == 0
    """
    repo.write({"greenproof.toml": "", "tests/test_a.py": source})
    command = "pytest || PYTEST_SECOND=1 pytest --lf -p pytest_rerunfailures --reruns 1"
    result = repo.sh(command, UNISOLATED | {"GREENPROOF_RUN": str(repo.home)})
    first, second = read_sessions(repo.home)
    assert (result.code, first.outcomes["tests/test_a.py::test_nested"]) == (1, "passed")
    assert second.failures[TEST].passed_later
    assert (first.retry_options, second.retry_options) == ([], ["--reruns"])


def test_add_needs_only_a_reason_after_a_failure_and_its_repro_fails(repo):
    source = "import random\ndef test_ok(): random.random()\ndef test_flaky(): assert not random.random()"
    repo.write(SUITE | {"tests/test_a.py": source, "CODEOWNERS": "* @all\n/tests/ @team"}).commit()
    first = repo.sh("PYTHONHASHSEED=77 pytest", UNISOLATED)
    assert repo.cli("quarantine", "add", "test_a.py::test_flaky", "--reason", "Dice", cwd="tests").code == 0

    added = listed(repo)[TEST]
    assert (added.owner, added.evidence.seed) == ("@team", 77)
    assert (added.evidence.trace, added.first_seen) == (
        "tests/test_a.py:3, in call",
        repo.git("rev-parse", "HEAD")[:12],
    )
    again = repo.sh(added.repro, UNISOLATED)
    assert again.code == 1
    assert re.search(r"assert not 0\.\d+", again.out)[0] in first.out
    assert repo.sh("pytest -x", UNISOLATED).code == 0
    assert repo.cli("quarantine", "list", "--format", "json").json["tests"][0]["recent"] == ["failed"] * 2


def test_a_damaged_register_masks_nothing(repo):
    damaged = register(entry())["quarantine.yaml"] + "=======\n"
    result = repo.write(SUITE | {"quarantine.yaml": damaged}).sh("pytest", UNISOLATED)
    assert result.code == 1
    assert "quarantine.yaml:12: holds merge conflict markers; no failure is masked" in result.out


@pytest.mark.unguarded
def test_a_breach_of_isolation_is_never_masked(repo):
    repo.write(SUITE | register(entry()) | {"tests/test_a.py": "def test_flaky(): open('new.txt', 'w')"})
    result = repo.sh("pytest", QUICK)
    assert (result.code, "1 failed" in result.out, "test_flaky: BLOCKS" in result.out) == (1, True, True)
