import os

import pytest

from greenproof.core.globs import name_matches, path_matches
from greenproof.core.project import Project
from support.repo import Repo

UNPINNED = {"compose.yaml": "services:\n  cache:\n    image: redis:7\n", "app/deep/a.py": "A = 1\n"}


def test_a_subfolder_gives_the_same_report_with_paths_that_open(repo):
    repo.write(UNPINNED)
    assert repo.check("images", cwd="app/deep").json == repo.check("images").json
    assert "--> ../../compose.yaml:3" in repo.cli("check", "images", cwd="app/deep").out


def test_outside_git(tmp_path):
    repo = Repo(tmp_path, git=False).write(UNPINNED | {"greenproof.toml": ""})
    assert repo.check("--static", cwd="app").rules == ["images/unpinned"]
    assert "needs a git checkout" in repo.cli("check", "policy", "--base", "main").out


def test_in_a_worktree_and_from_its_hook(repo):
    repo.write(UNPINNED).commit().git("worktree", "add", "-q", "../other")
    hook = repo.path / ".git/hooks/pre-commit"
    repo.write({hook: "#!/bin/sh\ncd app && greenproof check --static\n"})
    hook.chmod(0o755)
    result = repo.sh("git commit --allow-empty -m x", cwd="../other")
    assert result.code == 1
    assert "error[images/unpinned]" in result.output


@pytest.mark.parametrize("git", [True, False])
def test_files_leave_out_environments_and_nested_projects(tmp_path, git):
    names = [
        "a b/é.py",
        "env/pyvenv.cfg",
        "env/x.py",
        "a/v/pyvenv.cfg",
        "a/v/x.py",
        "node_modules/x",
        "lib/x.py",
    ]
    repo = Repo(tmp_path, git).write(dict.fromkeys(names, "") | {"lib/pyproject.toml": "[tool.greenproof]"})
    os.symlink("gone", repo.path / "dangling")
    project = Project(repo.path)
    assert project.files == ["a b/é.py"]
    assert project.nested_projects == ["lib"]


@pytest.mark.parametrize("root", [".", "api"])
def test_an_environment_hides_no_namesake_and_nothing_tracked(repo, root):
    repo.write({f"{root}/greenproof.toml": "", f"{root}/env/kept.py": ""}).commit()
    repo.write({f"{root}/{name}": "" for name in ("env/conda-meta/a", "app/env/a.py", "[a]pp/conda-meta/a")})
    assert Project(repo.path / root).files == ["app/env/a.py", "env/kept.py", "greenproof.toml"]


@pytest.mark.parametrize("area", ["images", "policy"])
def test_a_checkout_that_git_refuses_is_not_judged(repo, area):
    result = repo.write(UNPINNED).commit().cli("check", area, env={"GIT_TEST_ASSUME_DIFFERENT_OWNER": "1"})
    assert (result.code, f"fix: git config --global --add safe.directory {repo.path}" in result.out) == (
        2,
        True,
    )
    repo.write({".git/HEAD": "damaged"})
    assert repo.cli("check", area, env={"GIT_CEILING_DIRECTORIES": str(repo.path.parent)}).code == 2


def test_file_names_read_the_same_in_a_c_locale(repo):
    settings = 'waiver = [{rule = "images/unpinned", path = "тест", reason = "r", owner = "o"}]'
    repo.write({"greenproof.toml": settings, "тест/Dockerfile": "FROM a", "数/Dockerfile": "FROM b"})
    env = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    findings = repo.sh("greenproof check images --format json", env).findings
    assert [finding["path"] for finding in findings] == ["数/Dockerfile"]


def test_a_deleted_file_is_not_listed(repo):
    repo.write({"a.py": "", "b.py": ""}).commit().write({"a.py": None})
    assert Project(repo.path).files == ["b.py"]


@pytest.mark.parametrize(
    ("pattern", "matching", "other"),
    [
        ("app/**", "app/a/b.py", "apple/a.py"),
        ("./app/", "app/a/b.py", "x/app/a.py"),
        ("app/*.py", "app/a.py", "app/a/b.py"),
        ("**/cassettes/**", "cassettes/a.yaml", "my_cassettes/a.yaml"),
        ("a[1]?.py", "a[1]x.py", "a1x.py"),
        (".", "a/b", "../a"),
    ],
)
def test_path_patterns(pattern, matching, other):
    assert path_matches(matching, pattern)
    assert not path_matches(other, pattern)


def test_name_patterns_take_brackets_literally():
    assert name_matches("t/a.py::test[a/b]", "t*::test[a*]")
    assert not name_matches("t/a.py::testa", "t*::test[a]")
