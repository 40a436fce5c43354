import re
import sys

from greenproof.adoption.scratch import Scratch
from greenproof.core.project import Project
from greenproof.guards import AREAS
from support.service import SERVICE

GUARDED = {
    "Dockerfile": f"FROM python:3@sha256:{'a' * 64}\n",
    "tests/cassettes/a.yaml": "version: 1\ninteractions: []\n",
}


def everything(repo):
    return {
        path: (path.stat().st_mtime_ns, path.read_bytes()) for path in repo.path.rglob("*") if path.is_file()
    }


def test_every_guardrail_goes_red_and_the_tree_is_untouched(repo):
    repo.write(SERVICE | GUARDED).commit().cli("init", "--makefile", "--workflow")
    before = everything(repo)
    result = repo.cli("prove")
    assert re.findall(r"(?m)^(\w+) +went red", result.out) == list(AREAS), result.output
    assert result.code == 0
    assert everything(repo) == before


def test_a_hollow_gate_is_shown_up(repo):
    repo.write(SERVICE | GUARDED)
    result = repo.cli("prove", "--", "sh", "-c", "test ! -e greenproof_proof/Dockerfile")
    assert result.code == 1
    assert "coverage    STAYED GREEN" in result.out
    assert "images      FAILED FOR ANOTHER REASON" in result.out
    assert "workflows   not in use" in result.out


def test_a_gate_that_is_red_or_guards_nothing_proves_nothing(repo):
    red = repo.cli("prove", "--", "sh", "-c", "echo broken; false")
    assert (red.code, "| broken" in red.out) == (2, True)
    assert "no guardrail is in use" in repo.cli("prove", "--", "true").err
    assert "cannot start" in repo.cli("prove", "--", "no-such-program").err


def test_the_copy_has_an_environment_and_a_history_of_its_own(repo, tmp_path_factory):
    repo.write(SERVICE | {"../back/compose.yaml": ""}).commit().git("worktree", "add", "-q", "../tree")
    assert repo.sh(f"{sys.executable} -m venv --without-pip .venv", cwd="../tree").code == 0
    tree = repo.path.parent / "tree"
    next(tree.glob(".venv/lib/*/site-packages")).joinpath("app.pth").write_text(str(tree))
    scratch = Scratch(Project(tree), tmp_path_factory.mktemp("copy"))
    script = """
        .venv/bin/python -Ic "import app; print(app.__file__)"
        ls ../back; git status -suno; git commit -qm x --allow-empty
    """
    assert repo.sh(script, cwd=scratch.top).out.split() == [f"{scratch.top}/app/__init__.py", "compose.yaml"]
    assert repo.git("rev-list", "--all", "--count") == "1"
