"""Which files the rules read."""

import pytest

GOOD = "def test_a():\n    assert f()\n"
WAITS = "import time\ndef test_a():\n    time.sleep(1)\n    assert f()\n"
HELPER = "import time\ndef settle():\n    time.sleep(1)\n"
CASE = "import time\nclass A(TestCase):\n    def test_a(self):\n        self.assertTrue(time.sleep(1))\n"
BROKEN = "def test_a(:\n"


def ini(line):
    return {"pytest.ini": f"[pytest]\n{line}\n"}


@pytest.mark.parametrize(
    ("path", "content", "others"),
    [
        ("conftest.py", HELPER, ini("testpaths = tests")),
        ("app/thing_test.py", WAITS, {}),
        ("shop/tests.py", CASE, {}),
        ("tests/check_a.py", WAITS, ini("python_files = check_*.py")),
        ("tests/data/test_loader.py", WAITS, {}),
        ("tests/integration/test_db.py", WAITS, ini("addopts = --ignore tests/integration")),
        ("tests/integration/test_db.py", WAITS, ini("testpaths = tests/unit")),
        ("t/smoke/test_db.py", WAITS, ini("testpaths = tests") | {"t/smoke/conftest.py": ""}),
        ("app/plugin.py", HELPER, ini("addopts = -p app.plugin")),
        ("tests/util.py", HELPER, {"tests/test_b.py": "import util\n" + GOOD}),
        ("tests/kit/__init__.py", HELPER, {"tests/test_b.py": "from .kit import settle\n" + GOOD}),
        ("tests/plugin.py", HELPER, {"conftest.py": "pytest_plugins = ['tests.plugin']"}),
    ],
)
def test_is_read(repo, path, content, others):
    result = repo.write({"tests/test_a.py": GOOD, path: content, **others}).check("hygiene")
    assert [(f["rule"], f["path"]) for f in result.findings] == [("hygiene/real-wait", path)]


@pytest.mark.parametrize(
    ("path", "content", "others"),
    [
        ("app/retry.py", HELPER, {"tests/test_b.py": "import app.retry\n" + GOOD}),
        ("app/ab_test.py", HELPER, {}),
        ("app/testimonials.py", WAITS, {}),
        ("scripts/test_by_hand.py", WAITS, ini("testpaths = tests")),
        ("tests/slow_program.py", HELPER, {}),
        ("build/lib/test_a.py", WAITS, {}),
        ("nested/test_a.py", WAITS, {"nested/greenproof.toml": ""}),
        ("tests/samples/test_a.py", WAITS, ini("norecursedirs = samples")),
        ("tests/broken.py", BROKEN, {"tests/test_b.py": "import broken\n" + GOOD}),
        ("tests/fixtures/test_broken.py", BROKEN, {}),
        ("tests/fixtures/project/conftest.py", BROKEN, {}),
        ("{{cookiecutter.name}}/tests/test_a.py", "import {{ name }}", {}),
        ("tests/bad/test_a.py", BROKEN, {"tests/conftest.py": "collect_ignore = ['bad']"}),
        ("tests/test_py2.py", BROKEN, {"conftest.py": "collect_ignore_glob.append('*_py2.py')"}),
        ("tests/bad/test_a.py", BROKEN, ini("addopts = --ignore-glob=*/bad/*")),
    ],
)
def test_is_left_alone(repo, path, content, others):
    result = repo.write({"tests/test_a.py": GOOD, path: content, **others}).check("hygiene")
    assert (result.code, result.findings) == (0, [])


@pytest.mark.parametrize("content", [BROKEN, b"x = '\xff'", b"\0", "assert " + "x or (" * 5000])
@pytest.mark.parametrize("path", ["tests/test_broken.py", "tests/conftest.py"])
def test_a_broken_file_that_pytest_reads_is_not_judged_but_the_rest_is(repo, path, content):
    result = repo.write({"tests/test_a.py": WAITS, path: content}).check("hygiene")
    assert (result.code, result.rules) == (2, ["hygiene/real-wait"])
    assert [problem["path"] for problem in result.area("hygiene")["problems"]] == [path]


def test_a_sample_that_was_not_read_is_named(repo):
    repo.write({"tests/test_a.py": GOOD, "tests/fixtures/test_broken.py": BROKEN})
    assert "not read: tests/fixtures/test_broken.py:1" in repo.cli("check", "hygiene").out


def test_pytests_names_for_tests_are_followed(repo):
    source = "def it_runs(): pass\ndef test_no(): pass\nclass DescribeA:\n    def it_too(self): pass\n"
    repo.write({"test_a.py": source, **ini("python_functions = it_*\npython_classes = Describe")})
    assert [finding["line"] for finding in repo.check("hygiene").findings] == [1, 4]


def test_without_tests_the_area_does_not_apply(repo):
    area = repo.write({"app.py": HELPER}).check("hygiene").area("hygiene")
    assert (area["status"], area["reason"]) == ("not-applicable", "no tests found")
