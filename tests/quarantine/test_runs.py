import pytest

from greenproof.core.outcomes import Failure, Session
from support.quarantine import SUITE, TEST, entry, found, record, register

A, OK = "tests/test_a.py", "tests/test_a.py::test_ok"
ONE = "def test_b(): assert 1\n"


def session(outcomes=None, **more):
    return Session(
        {OK: "passed", TEST: "passed"} if outcomes is None else outcomes, **{"modules": [A]} | more
    )


def shard(ran, left_out):
    return session({OK: "passed", f"{TEST}[{ran}]": "passed"}, left_out=[f"{TEST}[{left_out}]"])


def check(repo, files, *sessions, exit_code=0):
    repo.write(SUITE | files)
    for each in sessions or [session()]:
        record(repo, each, exit_code=exit_code)
    return repo.check("quarantine")


def test_with_no_recorded_run_nothing_is_green(repo):
    assert repo.write(SUITE).check("quarantine").code == 2
    assert (
        repo.write({"greenproof.toml": 'rules."quarantine/never-run" = "off"'}).check("quarantine").code == 0
    )


def test_files_that_no_run_collected(repo):
    files = {
        "tests/test_ignored.py": "\n" + ONE + ONE.replace("_b", "_c"),
        "tests/build/test_not_entered.py": ONE,
        "tests/test_live.py": "import pytest\npytestmark = [pytest.mark.live]\n" + ONE,
        "tests/test_no_tests.py": "import pytest\n@pytest.fixture\ndef test_client(): ...",
        "tests/optional/test_skipped.py": ONE,
        "tests/test_py99.py": ONE,
        "tests/conftest.py": "import sys\ncollect_ignore = ['test_ignored.py']\n"
        "if sys.version_info < (3, 99): collect_ignore.append('test_py99.py')",
        "tests/sample/pyproject.toml": "",
        "tests/sample/tests/test_nested.py": ONE,
        "scripts/test_connection.py": ONE,
    }
    result = check(repo, files, session(skipped_paths=["tests/optional"]))
    assert found(result) == [
        "never-run tests/build/test_not_entered.py:1",
        "never-run tests/test_ignored.py:1",
    ]


def test_testpaths_say_which_tests_are_expected(repo):
    files = {"pytest.ini": "[pytest]\ntestpaths = app", "app/test_b.py": ONE}
    assert found(check(repo, files, session({}, modules=[]))) == ["never-run app/test_b.py:1"]


@pytest.mark.parametrize(
    ("sessions", "wanted"),
    [
        ([session({OK: "passed"}, left_out=[TEST])], "no recorded run executed test_flaky"),
        ([session({OK: "passed"})], "no recorded run executed test_flaky"),
        (
            [session({OK: "passed", f"{TEST}[1]": "passed"}, left_out=[f"{TEST}[2]"])],
            "no recorded run executed test_flaky[2]",
        ),
        ([session({OK: "passed"}, left_out=[TEST]), session({TEST: "passed"}, left_out=[OK])], None),
        ([session({OK: "skipped", TEST: "live"})], None),
        ([shard("10:00", "10:01"), shard("11:01", "11:00")], None),
        (
            [shard("a", "10:01"), shard("a", "11:01")],
            "no recorded run executed test_flaky[10:01], test_flaky[11:01]",
        ),
    ],
)
def test_tests_that_were_left_out_of_a_collected_file(repo, sessions, wanted):
    assert [f["message"] for f in check(repo, {}, *sessions).findings] == ([wanted] if wanted else [])


def test_a_class_that_is_only_a_base_is_not_expected(repo):
    source = """
        class TestBase:
            __test__ = False
            def test_a(self): ...
        class TestReal(TestBase):
            __test__ = True
        class TestUnopened:
            def test_a(self): ...
            def test_b(self): ...
    """
    result = check(
        repo, {A: source}, session({f"{A}::TestReal::test_a": "passed"}, left_out=[f"{A}::TestUnopened"])
    )
    assert [finding["message"] for finding in result.findings] == ["no recorded run executed TestUnopened"]


def test_a_run_that_stopped_early_is_one_problem(repo):
    result = check(repo, {}, session({OK: "failed"}, left_out=[TEST], stopped_early=True), exit_code=1)
    assert (result.code, result.findings) == (2, [])


@pytest.mark.parametrize(
    ("condition", "files", "count"),
    [
        ("item.name in KNOWN", {}, 1),
        ("item.name in KNOWN", register(entry()), 0),
        ("is_bad(item)", {}, 1),
        ("not Path('model.bin').exists()", {}, 0),
        ("not config.getoption('slow')", {}, 0),
        ("sys.platform == 'linux'", {}, 0),
    ],
)
def test_a_hook_that_skips_on_no_real_condition(repo, condition, files, count):
    conftest = f"""
        import sys, pytest; from pathlib import Path
        KNOWN = {{"test_flaky"}}; FILE = Path(__file__).with_name("bad.txt")
        def pytest_collection_modifyitems(config, items):
            for item in items:
                if {condition}:
                    item.add_marker(pytest.mark.skip)
        def is_bad(item): return item.name in FILE.read_text()
    """
    result = check(
        repo, {"conftest.py": conftest} | files, session({OK: "passed", TEST: "skipped"}, marked_off=[TEST])
    )
    assert found(result) == ["never-run conftest.py:6"] * count


@pytest.mark.parametrize(
    ("sessions", "count"),
    [
        ([session({OK: "passed", TEST: "failed"}, id="1"), session(id="2")], 1),
        ([session({OK: "passed", TEST: "failed"}, failures={TEST: Failure(passed_later=True)})], 1),
        ([session({OK: "passed", TEST: "failed"}, id="1", python="3.12"), session(id="2")], 0),
    ],
)
def test_a_pass_after_a_failure_of_the_same_code(repo, sessions, count):
    assert found(check(repo, {}, *sessions, exit_code=1)) == [f"passed-on-retry {A}:2"] * count


def test_a_failure_that_a_removed_entry_masked_is_not_green(repo):
    assert check(repo, register(entry()), session({OK: "passed", TEST: "masked"})).code == 0
    assert repo.write(register()).check("quarantine").code == 2


def test_a_run_shows_a_parameter_that_is_gone(repo):
    entries = register(entry(f"{TEST}[old]"), entry(f"{TEST}[new]"))
    [finding] = check(repo, entries, session({OK: "passed", f"{TEST}[new]": "passed"})).findings
    assert (finding["rule"], finding["line"]) == ("quarantine/unknown-test", 3)
    assert f"`{TEST}[new]`" in finding["fix"]


@pytest.mark.parametrize(("outcome", "count"), [("passed", 0), ("xfailed", 1), ("xpassed", 1)])
@pytest.mark.parametrize(
    "test",
    [
        "@pytest.mark.xfail(sys.platform == 'win32')\ndef test_flaky(x): ...",
        "def test_flaky(x): x and pytest.xfail()",
    ],
)
def test_an_xfail_that_may_never_apply_counts_where_a_run_had_it(repo, test, outcome, count):
    source = f"import sys, pytest\n{test}"
    result = check(repo, {A: source}, session({f"{TEST}[1]": outcome}))
    assert found(result) == [f"unlisted-xfail {A}:2"] * count


@pytest.mark.parametrize("files", [{}, {"pytest.ini": "[pytest]\naddopts = --reruns 2"}])
def test_retries_that_were_on_in_a_run_are_one_finding(repo, files):
    assert check(repo, files, session(retry_options=["--reruns"])).rules == ["quarantine/retry"]


def test_tests_that_pytest_never_sees(repo):
    source = """
        def test_ok(): assert 0
        def test_ok(): assert 1
        class TestOff:
            __test__ = False
            def test_a(self): ...
        class TestBase:
            __test__ = False
            def test_a(self): ...
    """
    files = {
        A: source,
        "tests/test_b.py": "from test_a import TestBase\nclass Real(TestBase): __test__ = True",
    }
    result = check(repo, files, session({OK: "passed", "tests/test_b.py::Real::test_a": "passed"}))
    assert found(result) == [f"never-run {A}:1", f"never-run {A}:5"]


@pytest.mark.parametrize(("files", "count"), [({}, 1), (register(entry()), 0)])
@pytest.mark.parametrize("run", [session(forgiven=[TEST]), session({OK: "passed", TEST: "failed"})])
def test_a_failure_that_a_hook_or_the_command_forgave(repo, run, files, count):
    assert found(check(repo, files, run)) == [f"unlisted-xfail {A}:2"] * count
