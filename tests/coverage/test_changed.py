"""Which statements count as changed."""

import ast
import random

import pytest

from greenproof.guards.coverage.statement_diff import changed_statements
from support.measured import NO_FLOORS, counts, functions, record_run, refusal

CALL = 'def g(x):\n    return max(\n        x,\n        1,\n        """a\n# b""",\n    )\n'


def judged(repo, before, after, *ran, commit=True, **options):
    repo.write({"greenproof.toml": NO_FLOORS, "app/keep.py": "A = 1\n", **before}).branch().write(after)
    record_run(repo.commit() if commit else repo, *ran, **options)
    return repo.check("coverage", "--base", "main")


def places(result):
    return [f"{f['path']}:{f['line']}" for f in result.findings if f["severity"] == "error"]


@pytest.mark.parametrize(
    ("after", "lines"),
    [
        (CALL.replace("1,", "2,"), [2]),
        (CALL.replace("        1,\n", ""), [2]),
        (CALL.replace("# b", "# c"), [2]),
        (CALL + "def h(x):  # pragma: no cover\n    x += 1\n    return x\n", [9]),
        (CALL.replace("(x):\n", "(x):\n  if x:\n"), [2]),
        (CALL.replace("1,", "1,  # why\n\n"), []),
        (CALL.replace("(\n        x,\n", "(x,"), []),
        (CALL.replace('"""a\n# b""",', "('a\\n' '# b')"), []),
        (CALL.replace("(x):\n", '(x):\n    """Doc."""\n'), []),
        (CALL.replace("\n", "\r\n").encode(), []),
    ],
)
def test_an_edit(repo, after, lines):
    before = {"app/a.py": CALL, ".gitattributes": "*.py -diff"}
    result = judged(repo, before, {"app/a.py": after}, "app/a.py")
    assert places(result) == [f"app/a.py:{line}" for line in lines]
    assert ("changed" in result.area("coverage")["facts"]) == bool(lines)


@pytest.mark.parametrize("commit", [True, False])
def test_a_rename_counts_only_its_edit(repo, commit):
    after = {
        "app/a.py": None,
        "app/né w.py": functions(5).replace("return 3", "return 33"),
        "app/new.py": "B = 1",
    }
    result = judged(repo, {"app/a.py": functions(5)}, after, commit=commit)
    assert places(result) == ["app/new.py:1", "app/né w.py:18"]


def test_a_branch_is_named(repo):
    code = "def f(x):\n    if x:\n        x += 1\n    if x:\n        print(end='')\n"
    result = judged(repo, {}, {"app/a.py": code}, "app/a.py", values=[1])
    assert counts(result, "changed", "changed-branch") == [(5, 5), (2, 4)]
    assert [f["message"].partition("did not ")[2] for f in result.findings] == [
        "jump to line 4",
        "return from function 'f'",
    ]


def test_enough_is_enough_and_exempt_files_stay_out(repo):
    settings = NO_FLOORS + 'exempt = [{ path = "app/gen.py", reason = "generated" }]'
    after = {"app/a.py": functions(4) + functions(1, "g"), "app/gen.py": functions(9)}
    result = judged(repo, {"greenproof.toml": settings}, after, "app/a.py")
    assert (result.code, counts(result, "changed", "changed-branch")) == (0, [(17, 20), (8, 10)])


def test_a_base_that_does_not_parse(repo):
    assert places(judged(repo, {"app/a.py": "A = ("}, {"app/a.py": "A = 1"})) == ["app/a.py:1"]


def test_in_a_monorepo_and_after_the_base_moved_on(repo):
    repo.write({"svc/greenproof.toml": NO_FLOORS, "svc/app/a.py": "A = 1\nB = 1\n"}).branch()
    repo.git("checkout", "-q", "main")
    repo.write({"svc/app/a.py": "A = 2\nB = 1\n"}).commit().git("checkout", "-q", "change")
    repo.write({"svc/app/a.py": "A = 1\nB = 2\n", "app/a.py": "C = 1"}).commit()
    repo.path /= "svc"
    record_run(repo)
    assert places(repo.check("coverage", "--base", "main")) == ["app/a.py:2"]
    assert "not applicable (no base)" in repo.cli("check", "coverage").out
    assert "nowhere is not in this clone" in refusal(repo, "--base", "nowhere")


@pytest.mark.parametrize(
    ("before", "after", "lines"),
    [
        ("if a:\n b()\n c()", "if a:\n b()\nelse:\n c()", [4]),
        ("if a:\n b()\nelif c:\n d()", "if a:\n b()\nelif x:\n y()\nelif c:\n d()", [3, 4]),
        ("if (a and\n b): c()", "if (a and\n b): d()", [1, 2]),
        ("if a: \\\n c()", "if a: \\\n d()", [1, 2]),
        ("@(\n a)\n@b\ndef f(): pass", "@(\n c)\n@b\ndef f(): pass", [1]),
        ("match a:\n case (\n  1): b()", "match a:\n case (\n  2): b()", [2]),
        ("try:\n a()\nexcept E:\n b()", "try:\n a()\nexcept F:\n b()", [3]),
        ("match a:\n case (\n  cases.A): b()", "match a:\n case (\n  cases.B): b()", [2]),
        ("if a: b()\nelse:\n if c: d()", "if a: b()\nelif c: d()", []),
        ("a = 1", "a = True", [1]),
        ("def f(a):\n  return a", "def f(\n    a,\n):\n    return (a)", []),
    ],
)
def test_statements_are_compared_by_meaning(before, after, lines):
    assert changed_statements(before.encode(), after.encode()) == lines


@pytest.mark.parametrize("seed", range(5))
def test_only_the_edit_shows_after_any_reformatting(seed):
    before = functions(6).replace("return -1", "return g(x, 'a',)")
    edited = random.Random(seed).randrange(6)
    after = ast.unparse(ast.parse(before.replace(f"return {edited}", "return 77")))
    [line] = changed_statements(before.encode(), after.encode())
    assert after.splitlines()[line - 1].strip() == "return 77"


def test_an_edit_behind_a_link(repo):
    repo.write({"app/keep.py": "", "shared/b.py": "B = 1\n"})
    (repo.path / "app/more").symlink_to("../shared")
    result = judged(repo, {}, {"shared/b.py": "B = 2\n", "shared/c.py": "C = 1\n"}, commit=False)
    assert places(result) == ["app/more/b.py:1", "app/more/c.py:1"]
