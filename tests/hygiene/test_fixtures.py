"""The fixtures, and the check after each test, in a real pytest."""

import re
from pathlib import Path

import pytest

SUITE = """
    import contextlib, sys, unittest, pytest

    LOADED_EARLY = "greenproof.testing" in sys.modules
    from greenproof.testing import Script

    def test_passes_with_the_fixtures(script):
        assert script.add(1)() == 1
        assert not (LOADED_EARLY or "httpx" in sys.modules)

    def test_passes_with_a_plugins_fixture_of_the_same_name(ids):
        assert ids == "theirs"

    def test_passes_with_a_conftest_that_builds_on_ours(clock, rng):
        assert (clock.monotonic(), rng.random()) == (5, 0.5)

    def test_fails_on_a_swallowed_call(script):
        with contextlib.suppress(Exception):
            script()

    def test_fails_on_an_unused_step():
        Script("unused")

    @pytest.mark.parametrize("given", [Script("unused")], ids=[""])
    def test_fails_on_a_parameter(given):
        pass

    def test_fails_with_the_call_as_a_note(script):
        with contextlib.suppress(Exception):
            script(hint=1)
        raise KeyError

    class Case(unittest.TestCase):
        def test_fails_under_unittest(self):
            Script("unused")

    @pytest.fixture
    def closing(script):
        yield
        with contextlib.suppress(Exception):
            script()

    def test_errors_on_a_call_at_teardown(closing):
        pass

    def test_passes_after_the_others():
        pass
"""
CONFTEST = """
    import pytest

    @pytest.fixture
    def clock(clock):
        clock.advance(5)
        return clock
"""
THEIRS = "import pytest\n@pytest.fixture(name='ids')\ndef theirs():\n    return 'theirs'\n"
PYTEST = "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 python -m pytest -p greenproof.plugin -W error -rA"


def test_in_a_project_with_settings(repo):
    repo.write({"greenproof.toml": "", "test_a.py": SUITE, "conftest.py": CONFTEST, "theirs.py": THEIRS})
    output = repo.sh(f"{PYTEST} -p theirs").output
    last = {name: word for word, name in re.findall(r"^(PASSED|ERROR|FAILED) \S+::test_(\w+)", output, re.M)}
    words = {"passes": "PASSED", "fails": "FAILED", "errors": "ERROR"}
    assert last == {name: words[name.split("_")[0]] for name in re.findall(r"def test_(\w+)", SUITE)}, output
    assert "unexpected call 1 (hint=...)" in output


@pytest.mark.parametrize(
    ("head", "summary"),
    [("", "1 passed, 1 error"), ("pytest_plugins = ['greenproof.testing']", "2 passed")],
)
def test_without_settings_only_on_request(repo, head, summary):
    tests = (
        "def test_a(clock):\n    assert clock.sleeps == []\ndef test_b(ids):\n    assert ids == 'theirs'\n"
    )
    repo.write({"test_a.py": f"{head}\n{tests}", "theirs.py": THEIRS})
    assert summary in repo.sh(f"{PYTEST} -p theirs").out


def test_the_manuals_examples_pass(repo):
    manual = Path(__file__).parents[2].joinpath("docs/testing.md").read_text(encoding="utf-8")
    blocks = re.findall(r"^```python\n(.*?)^```", manual, re.M | re.S)
    repo.write({"greenproof.toml": ""} | {f"test_{index}.py": block for index, block in enumerate(blocks)})
    assert f"= {len(blocks)} passed in" in repo.sh(PYTEST).out
