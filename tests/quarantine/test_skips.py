from textwrap import dedent

import pytest

from support.quarantine import entry, found, register

HEAD = "import os, sys, unittest, pytest\n"
# A line that ends in a rule's name must be its finding, and no other line may be one.
MARKS = """
    from pytest import mark as m
    from unittest import SkipTest, skipIf
    import marks
    from marks import broken, on_windows, later, stubborn, WINDOWS, SOMETIMES, SWITCHED
    from app.flags import *
    from tenacity import retry
    OFF, ON = False, True
    DISABLED = True
    MAYBE = False
    if os.name: MAYBE = True
    off = pytest.mark.skip(reason="later")
    loose = pytest.mark.xfail
    CASES = [1, pytest.param(2, marks=[m.slow, m.xfail])]  # unlisted-xfail

    @pytest.mark.skip  # unlisted-skip
    def test_bare(): ...
    @m.skipif(True, reason="")  # unlisted-skip
    def test_true(): ...
    @m.skipif(condition=1 == 1, reason="")  # unlisted-skip
    def test_equal(): ...
    @m.skipif("not False")  # unlisted-skip
    def test_string(): ...
    @m.skipif(DISABLED or os.name, reason="")  # unlisted-skip
    def test_constant(): ...
    @m.skipif(reason="")  # unlisted-skip
    def test_no_condition(): ...
    @off  # unlisted-skip
    async def test_alias(): ...
    @broken  # unlisted-skip
    def test_imported_alias(): ...
    @m.skipif(marks.BROKEN, reason="")  # unlisted-skip
    @m.skipif(not READY, reason="")  # unlisted-skip
    @m.skipif(marks.Flags.MODE in ("a", "b"), reason="")  # unlisted-skip
    @m.skipif(not marks.is_mended(), reason="")  # unlisted-skip
    @later("why")  # unlisted-skip
    @stubborn(3)  # retry
    def test_imported(): ...
    @m.parametrize("x", [])  # unlisted-skip
    def test_no_rows(x): ...
    def is_slow(): return os.getenv("SLOW")
    @m.skipif(is_slow, reason="")  # unlisted-skip
    def test_uncalled(): ...
    def disabled(test):
        def instead(): pytest.skip()
        return instead
    @disabled  # unlisted-skip
    def test_wrapped(): ...
    def test_clean_up():
        try: pytest.skip()  # unlisted-skip
        finally: print()
    def not_yet(): pytest.skip()
    def test_through_a_helper():
        not_yet()  # unlisted-skip
    shaky = m.flaky(reruns=2)  # retry
    def flaky(test): return shaky(test)
    @flaky
    def test_own_name_for_the_mark(): ...
    def test_local_constant():
        ready = False
        if not ready: pytest.skip()  # unlisted-skip
    @m.xfail(run=False, strict=True)  # unlisted-skip
    def test_not_run(): ...
    @loose(reason="")  # unlisted-xfail
    def test_xfail(): ...
    @m.xfail(sys.platform == "linux", strict=False)  # unlisted-xfail
    @m.xfail(os.getenv("CI") or WINDOWS, reason="")  # unlisted-xfail
    @m.xfail(sys.version_info >= (3, 13), reason="")  # unlisted-xfail
    def test_xfail_somewhere(): ...
    @m.parametrize("x", [pytest.param(1, marks=m.skip)])  # unlisted-skip
    def test_parameter(x): ...
    def test_call():
        with open("f"):
            if True:
                pytest.skip("x")  # unlisted-skip
    def test_xfail_call():
        pytest.xfail()  # unlisted-xfail
    def test_marks_itself(request):
        request.applymarker(m.xfail)  # unlisted-xfail
    def test_forgives_itself():
        try: assert 0
        except AssertionError: pytest.skip("flaky")  # unlisted-xfail
    class Old(unittest.TestCase):
        @skipIf(True, "")  # unlisted-skip
        def test_a(self): ...
        @unittest.skipUnless(False, "")  # unlisted-skip
        def test_b(self): ...
        def test_c(self): self.skipTest("")  # unlisted-skip
        def test_d(self): raise SkipTest  # unlisted-skip
        @unittest.expectedFailure
        @unittest.skipUnless(os.name, "")
        def test_e(self): ...
    class TestAll:
        pytestmark = [m.slow, m.skip]  # unlisted-skip
        def test_a(self): ...
        def test_b(self): ...
    class TestAdded:
        pytestmark = [m.slow] + [off]  # unlisted-skip
        pytestmark.append(m.skip)  # unlisted-skip
        def test_a(self): ...
    class StorageMixin:
        @m.skip  # unlisted-skip
        def test_a(self): ...
    class TestSetUp:
        @pytest.fixture(autouse=True)
        def never(self): pytest.skip()  # unlisted-skip
        def test_a(self): ...
    @m.flaky(reruns=2)  # retry
    def test_rerun(): ...
    @retry(stop=3)  # retry
    def test_tenacity(): ...

    @m.skipif(sys.platform == "win32", reason="")
    @m.skipif("sys.version_info < (3, 12)")
    @m.skipif("not Python")
    @m.skipif(MAYBE, reason="")
    @m.skipif(False and os.name, reason="")
    @m.xfail(strict=True)
    @m.xfail(False, reason="")
    @m.flaky(reruns=0)
    @m.retry
    @on_windows
    @m.skipif(SOMETIMES, reason="")
    @m.skipif(SWITCHED, reason="")
    @m.skipif(WINDOWS, reason="")
    @m.xfail(WINDOWS or sys.version_info[:2] < (3, 10), reason="")
    @(m.xfail if os.name == "nt" else m.slow)
    @(m.skip if os.name else m.slow)
    @m.parametrize("x", [pytest.param(1, marks=m.skip) if os.name else 1])
    def test_harmless(x):
        "pytest.skip()"
        pytest.importorskip("numpy")
        if x: pytest.skip()
        if x: not_yet()
        if x: pytest.xfail()
        try: import numpy
        except ImportError: pytest.skip()
        with pytest.raises(pytest.skip.Exception): pytest.skip()
        @m.skip
        @retry()
        def inner(): pytest.skip()
        for _ in x:
            return
        pytest.skip("found nothing")
    @m.skip
    def helper(): pytest.skip()
"""
HELPER = """
    import os, sys, pytest
    BROKEN = SWITCHED = SOMETIMES = True
    WINDOWS = sys.platform.startswith("win")
    class Flags: MODE = "a"
    def is_mended(): return False
    def later(why): return pytest.mark.skip(reason=why)
    def probe():
        global SOMETIMES
        SOMETIMES = False
    def stubborn(times):
        def wrap(test):
            def again():
                for _ in range(times):
                    try: return test()
                    except AssertionError: pass
            return again
        return wrap
    broken = pytest.mark.skip(reason="")
    on_windows = pytest.mark.skipif(os.name == "nt", reason="")
"""
SUPPORT = {
    "tests/marks.py": HELPER,
    "app/flags.py": "from .built import READY",
    "app/built.py": "READY = False",
    "conftest.py": "import marks\nmarks.SWITCHED = input()",
}


def check(repo, source, files=None):
    repo.write(SUPPORT | {"tests/test_a.py": HEAD + dedent(source)} | (files or {}))
    return repo.check("quarantine", "--static")


def test_each_way_to_mark_a_test_off(repo):
    lines = enumerate((HEAD + dedent(MARKS)).splitlines(), 1)
    wanted = [f"{line.split('  # ')[1]} tests/test_a.py:{number}" for number, line in lines if "  # " in line]
    assert found(check(repo, MARKS)) == wanted
    assert found(repo.check("quarantine", "--static")) == wanted  # from the cache


def test_the_cache_follows_an_imported_constant(repo):
    source = "from app.flags import READY\n@pytest.mark.skipif(not READY, reason='')\ndef test_a(): ..."
    assert [check(repo, source, {"app/built.py": f"READY = {on}"}).code for on in (True, False)] == [0, 1]


@pytest.mark.parametrize(
    ("line", "count"),
    [
        ("pytestmark = pytest.mark.skip()", 1),
        ("pytest.skip(allow_module_level=True)", 1),
        ("def setUpModule(): raise unittest.SkipTest()", 1),
        ("if os.name: pytest.skip(allow_module_level=True)", 0),
        ("if os.name: pytestmark = pytest.mark.skip()", 0),
    ],
)
def test_a_whole_file_is_one_finding(repo, line, count):
    assert len(check(repo, f"{line}\ndef test_a(): ...\ndef test_b(): ...").findings) == count


@pytest.mark.parametrize(
    ("files", "is_strict"),
    [
        ({"pytest.ini": "[pytest]\nxfail_strict = True"}, True),
        ({"pyproject.toml": "[tool.pytest]\nstrict = true"}, True),
        ({"pyproject.toml": "[tool.pytest]\nstrict = true\nstrict_xfail = false"}, False),
        ({"tox.ini": "[pytest]\naddopts = -o xfail_strict=1"}, True),
        ({"pytest.ini": "[pytest]\naddopts = --strict-markers"}, False),
        ({"tests/pytest.ini": "[pytest]\nxfail_strict = yes"}, True),
    ],
)
def test_the_settings_can_make_an_xfail_strict(repo, files, is_strict):
    source = "@pytest.mark.xfail\ndef test_a(): ...\n@pytest.mark.xfail(strict=False)\ndef test_b(): ..."
    assert len(check(repo, source, files).findings) == 2 - is_strict


@pytest.mark.parametrize(
    ("names", "lines"),
    [(["TestA::test_a", "TestA::test_b", "test_c[1]"], []), (["TestA::test_a", "TestA::test_b[1]"], [3, 7])],
)
def test_a_mark_is_accepted_when_all_that_it_covers_is_listed(repo, names, lines):
    source = """
        @pytest.mark.skip
        class TestA:
            def test_a(self): ...
            def test_b(self): ...
        @pytest.mark.parametrize("x", [pytest.param(1, marks=pytest.mark.xfail)])
        def test_c(x): ...
    """
    result = check(repo, source, register(*(entry(f"tests/test_a.py::{name}") for name in names)))
    assert [finding["line"] for finding in result.findings] == lines


def test_only_files_that_pytest_would_enter_are_read(repo):
    skipped = HEAD + "@pytest.mark.skip\ndef check_a(): ..."
    files = dict.fromkeys(["tests/test_b.py", "tests/data/test_c.py", "docs/test_d.py"], skipped)
    files["pytest.ini"] = "[pytest]\ntestpaths = tests\nnorecursedirs = tests/data\npython_functions = check"
    files["tests/data/pytest.ini"] = files["tests/data/broken.py"] = "xfail ("
    assert found(check(repo, "", files)) == ["unlisted-skip tests/test_b.py:2"]


def test_a_test_file_that_cannot_be_parsed_is_not_green(repo):
    assert check(repo, "@pytest.mark.skip(\n").code == 2


def test_skips_that_are_not_on_a_test_that_a_bare_pytest_collects(repo):
    skipped = HEAD + "class A(unittest.TestCase):\n    @unittest.skip('x')\n    def test_a(self): ...\n"
    fixture = HEAD + "@pytest.fixture{}\ndef db():\n    pytest.skip('later')\n"
    files = {
        "pytest.ini": "[pytest]\ntestpaths = tests/unit",
        "shop/tests.py": skipped,
        "tests/integration/test_a.py": skipped,
        "tests/fixtures/test_a.py": skipped,
        "tests/unit/conftest.py": fixture.format("(autouse=True)"),
        "tests/unit/test_used.py": fixture.format("") + "def test_a(db): ...",
        "tests/unit/taken/conftest.py": fixture.format(""),
        "tests/unit/taken/test_a.py": "def test_a(client, db): ...",
        "tests/unit/overridden/conftest.py": fixture.format(""),
        "tests/unit/overridden/test_a.py": "@fixture\ndef db(): ...\ndef test_a(db): ...",
        "tests/unit/test_inherits.py": "from base import A",
        "tests/unit/base.py": skipped,
        "tests/unit/test_unused.py": fixture.format("") + "def test_a(): ...",
        "tests/unit/test_alias.py": "from tenacity import retry as again\n@again\ndef test_a(): ...",
    }
    assert {f["path"] for f in repo.write(files).check("quarantine", "--static").findings} == {
        "shop/tests.py",
        "tests/integration/test_a.py",
        *(
            f"tests/unit/{name}.py"
            for name in ("conftest", "taken/conftest", "base", "test_used", "test_alias")
        ),
    }
