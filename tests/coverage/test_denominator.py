"""What is counted, and that nothing in the project can move it."""

import random
import re

import pytest

from support.measured import NO_FLOORS, SETTINGS, counts, functions, record_run, refusal, write_own_data

TEST = "def test_it():\n    assert 1\n"
BLOCK = "    import os\n    import re\n"


@pytest.mark.parametrize(
    ("code", "lines", "branches"),
    [
        ("from typing import TYPE_CHECKING\nif TYPE_CHECKING:\n" + BLOCK, (1, 1), (0, 0)),
        ("import typing as t\nif t.TYPE_CHECKING:\n" + BLOCK + "else:\n    A = 1\n", (2, 2), (0, 0)),
        ("from typing import TYPE_CHECKING as T\nif not T:\n    A = 1\nelse:\n" + BLOCK, (2, 2), (0, 0)),
        ("from typing import *\nif TYPE_CHECKING: import os\n", (1, 1), (0, 0)),
        ("TYPE_CHECKING = False\nif TYPE_CHECKING:\n" + BLOCK, (2, 4), (1, 2)),
        ("from typing import TYPE_CHECKING\nTYPE_CHECKING = 0\nif TYPE_CHECKING:\n" + BLOCK, (3, 5), (1, 2)),
        ("from typing import TYPE_CHECKING\nif TYPE_CHECKING or id(1) < 0:\n" + BLOCK, (2, 4), (1, 2)),
        ("import typing\ntyping.TYPE_CHECKING = False\nif typing.TYPE_CHECKING:\n" + BLOCK, (3, 5), (1, 2)),
        (
            "from typing import TYPE_CHECKING\ndef g(TYPE_CHECKING):\n if TYPE_CHECKING:\n" + BLOCK,
            (2, 5),
            (0, 2),
        ),
        (
            "from typing import TYPE_CHECKING\nglobals()['TYPE_CHECKING'] = 1\nif TYPE_CHECKING:\n" + BLOCK,
            (5, 5),
            (1, 2),
        ),
        ("import typing as t\ndef g(t):\n    return t\nif t.TYPE_CHECKING:\n" + BLOCK, (2, 3), (0, 0)),
        ('def g():\n    """Doc."""\n    ...\n', (1, 1), (0, 0)),
        ("def g(\n    x,\n): ...\nasync def h(): ...\n", (2, 2), (0, 0)),
        ("def g(x=(\n    ...\n)):\n    return x\n", (1, 2), (0, 0)),
        ("def g(x):\n    ...\n    return x\n", (1, 3), (0, 0)),
        ("def g(x):\n    if x:\n        ...\n    return x\n", (1, 4), (0, 2)),
        ("def g():\n    pass\n", (1, 2), (0, 0)),
        ("def f(x):\n    while True:\n        return x\n", (3, 3), (0, 0)),
    ],
)
def test_only_the_two_exemptions_are_left_out(repo, code, lines, branches):
    record_run(repo.write({"app/a.py": code}), "app/a.py")
    assert counts(repo.check("coverage")) == [lines, branches]


@pytest.mark.parametrize(
    "path",
    ["app/jobs/b.py", "app/b.v2.py", "app/b c.pyw", "app/ab_test.py", "app/test/b.py", "app/ignored.py"],
)
def test_a_file_that_nothing_imports_counts(repo, path):
    files = {"app/__init__.py": "", "app/a.py": functions(1), path: functions(1), ".gitignore": "ignored.py"}
    record_run(repo.write(files), "app/a.py")
    assert counts(repo.check("coverage")) == [(4, 8), (2, 4)]


def test_tests_links_and_environments_do_not_pad_the_count(repo):
    repo.write({"greenproof.toml": SETTINGS, "app/a.py": functions(1), "app/tests/test_a.py": TEST})
    repo.write({"app/tests/helper.py": "A = 1", "app/env/pyvenv.cfg": "", "app/env/lib.py": "A = 1"})
    (repo.path / "app/0link.py").symlink_to("a.py")
    (repo.path / "app/loop").symlink_to(".")
    record_run(repo, "app/a.py", "app/tests/helper.py")
    assert counts(repo.check("coverage")) == [(4, 4), (2, 2)]


def test_an_optimizing_python_cannot_count(repo):
    record_run(repo.write({"app/a.py": "def g(x):\n    if __debug__:\n        return x"}), "app/a.py")
    result = repo.sh("greenproof check coverage", env={"PYTHONOPTIMIZE": "1"})
    assert (result.code, "unset PYTHONOPTIMIZE" in result.out) == (2, True)


@pytest.mark.parametrize(
    "save",
    [
        lambda text: b"\xef\xbb\xbf" + text.encode(),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: f"# coding: latin-1\n# \xe9\x0c\x85\n{text}".encode("latin-1"),
    ],
)
def test_source_as_people_save_it(repo, save):
    repo.write({"app/a.py": save(functions(1) + functions(1, "g", "  # pragma: no cover"))})
    write_own_data(repo, "app/a.py")
    assert counts(repo.check("coverage")) == [(5, 8), (2, 4)]


PRAGMAS = ["# pragma: no cover", "#PRAGMA NO COVER", "# pragma: no branch", "# skip", "# TYPE_CHECKING ..."]
OPTIONS = {
    "run": ["omit = app/b*", "include = app/a.py", "source = other", "plugins = nowhere", "branch = no"],
    "report": [
        *("exclude_also = def g", "exclude_lines = .", "omit = */b.py", "include = nothing", "contexts = x"),
        *("partial_branches =\npartial_branches_always =", "partial_also = if", "ignore_errors = yes"),
        *("skip_empty = yes", "exclude_also = (", "precision = many"),
    ],
    "paths": ["all =\n  app/a.py\n  app/b.py", "all =\n  /elsewhere\n  app"],
}


@pytest.mark.parametrize("seed", range(20))
def test_no_pragma_or_setting_moves_the_result(repo, seed):
    chance = random.Random(seed)

    def sprinkled(code):
        return re.sub(r"(?<=\S)$", lambda _: "  " + chance.choice([*PRAGMAS, "", ""]), code, flags=re.M)

    name, prefix = chance.choice([(".coveragerc", ""), ("setup.cfg", "coverage:"), ("forced.ini", "")])
    config = "".join(f"[{prefix}{section}]\n{chance.choice(lines)}\n" for section, lines in OPTIONS.items())
    repo.write({"app/a.py": sprinkled(functions(3) + functions(2, "g")), "app/b.py": sprinkled(functions(1))})
    chance.choice([record_run, write_own_data])(repo.write({name: config}), "app/a.py", values=[1])
    result = repo.check("coverage", env={"COVERAGE_FORCE_CONFIG": name} if name == "forced.ini" else {})
    assert (result.code, counts(result)) == (1, [(11, 24), (3, 12)])


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"app/a.py": "A = 1\nprint 'old'\n"}, r"app/a.py:2: Python 3.\d+ cannot parse"),
        ({"app/a.py": b"A = '\xff'\n"}, "app/a.py"),
        ({"app/a.py": "A = 1\nreturn A\n"}, "app/a.py.*outside function"),
        ({"app/a.py": '"""Doc."""\n'}, "no statement to count"),
        ({"greenproof.toml": SETTINGS}, "greenproof.toml:2: the source `app` does not exist"),
        ({"greenproof.toml": SETTINGS, "app/test_a.py": TEST}, "holds no Python file but tests"),
        ({"scripts/a.py": "A = 1", "tests/test_a.py": TEST}, "no source was found"),
    ],
)
def test_source_that_cannot_be_counted(repo, files, cause):
    record_run(repo.write(files))
    assert re.search(cause, refusal(repo))


def test_without_python_it_does_not_apply(repo):
    assert repo.write({"main.go": ""}).check("coverage").area("coverage")["status"] == "not-applicable"


def test_a_damaged_cache_changes_nothing(repo):
    record_run(repo.write({"app/a.py": functions(1) + functions(1, "g")}), "app/a.py")
    first = repo.check("coverage")
    caches = list((repo.path / ".greenproof/cache").iterdir())
    for path in caches:
        path.write_bytes(path.read_bytes()[:-1] + b"\x7f")
    assert caches
    assert repo.check("coverage").json == first.json


def test_html_has_the_same_counts(repo):
    stubs = "from typing import TYPE_CHECKING\nif TYPE_CHECKING:\n" + BLOCK + "def h():\n    ...\n"
    repo.write({"app/a.py": stubs + functions(2, tail="  # pragma: no cover"), "app/b.py": functions(1)})
    record_run(
        repo.write({"greenproof.toml": NO_FLOORS, ".coveragerc": "[report]\nomit = *"}),
        "app/a.py",
        values=[1],
    )
    assert counts(repo.check("coverage", "--html", "../out", cwd="app")) == [(8, 14), (2, 6)]
    assert 'data-ratio="10 20"' in repo.read("out/index.html").partition("<tfoot>")[2]
    [page] = repo.path.glob("out/*a_py.html")
    assert re.search(r"line 8 didn.{1,6}t jump to line 10", page.read_text())
    assert "cannot be written" in refusal(repo, "--html", "app/a.py/out")
