"""Which evidence is accepted."""

import contextlib
import shutil
import sqlite3
from pathlib import Path

import pytest
from coverage import CoverageData

from greenproof.core.outcomes import Session
from support.measured import SETTINGS, age, counts, functions, record_run, refusal, write_own_data

PYPROJECT = '[project]\nversion = "1"\n[tool.pytest.ini_options]\naddopts = "-q"\n'


@pytest.fixture
def repo(repo):
    files = {
        "app/a.py": functions(2),
        "app/prompt.md": "Be brief",
        "tests/test_a.py": "",
        "tests/data.json": "1",
    }
    return repo.write(
        files | {"greenproof.toml": SETTINGS, "pyproject.toml": PYPROJECT, ".gitignore": ".cov*\n_v.py"}
    )


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        ({"app/a.py": functions(2, "g")}, "app/a.py changed"),
        ({"app/b.py": ""}, "app/b.py was added"),
        ({"app/prompt.md": "Be rude"}, "app/prompt.md changed"),
        ({"app/_v.py": "V = 2"}, "app/_v.py changed"),
        ({"tests/test_a.py": None}, "tests/test_a.py was removed"),
        ({"tests/data.json": "2"}, "tests/data.json changed"),
        ({"conftest.py": ""}, "conftest.py was added"),
        ({"pytest.ini": ""}, "pytest.ini was added"),
        ({"pyproject.toml": PYPROJECT.replace("-q", "-x")}, "`[tool.pytest]` in pyproject.toml changed"),
        ({"greenproof.toml": SETTINGS + '[offline]\nkeep-env = ["A"]'}, "`[offline]` changed"),
    ],
)
def test_what_makes_a_run_stale(repo, edit, cause):
    record_run(repo.write({"app/_v.py": "V = 1"}), "app/a.py")
    assert f"is stale: {cause}" in refusal(repo.write(edit))


def test_what_does_not(repo):
    record_run(repo.write({"app/_v.py": "V = 1"}), "app/a.py")
    repo.write(
        {
            "README.md": "a",
            "app/README.md": "a",
            "tests/README.md": "a",
            "docs/conf.py": "",
            "app/_v.py": None,
        }
    )
    repo.write({"pyproject.toml": PYPROJECT.replace('"1"', '"2"'), "greenproof.toml": SETTINGS + "line = 90"})
    repo.write({"app/a.py": functions(2).replace("\n", "\r\n").encode()}).commit()
    assert repo.check("coverage").code == 0


def test_an_edit_that_keeps_size_and_time_is_seen_through_the_cache(repo, monkeypatch):
    monkeypatch.setattr("greenproof.core.tree._SETTLED_NS", 0)
    record_run(repo, "app/a.py")
    assert repo.check("coverage").code == 0
    shutil.copy2(repo.path / "app/a.py", repo.home / "times")
    repo.write({"app/a.py": functions(2, "g")})
    shutil.copystat(repo.home / "times", repo.path / "app/a.py")
    assert "app/a.py changed" in refusal(repo)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"exit_code": 5}, "failed with exit code 5"),
        ({"exit_code": -1000}, "did not finish"),
        ({"sessions": [Session({"t::a": "failed"}), Session({"t::b": "passed"})]}, "t::a failed"),
        ({"mode": "live"}, "live runs add none"),
        ({"shard": (2, 3)}, "missing shards 1/3, 3/3"),
    ],
)
def test_runs_that_prove_nothing(repo, fields, cause):
    record_run(repo, "app/a.py", **fields)
    assert cause in refusal(repo)


@pytest.mark.parametrize(
    ("shards", "cause"),
    [
        ("1/2/old 2/2/old 1/2/new 2/2/new", None),
        ("1/2/old 2/2/new", None),
        ("1/2/old 1/2/old 2/2/old", None),
        ("1/2/old 2/2/old 1/2/new", "missing shard 2/2 for new"),
        ("1/2/old 2/3/old 3/3/old", "missing shard"),
    ],
)
def test_shards_add_up(repo, shards, cause):
    for index, total, platform in (shard.split("/") for shard in shards.split()):
        record_run(repo, "app/a.py", values=[index == "1"], shard=(int(index), int(total)), platform=platform)
    if cause:
        assert cause in refusal(repo)
    else:
        assert counts(repo.check("coverage")) == [(8, 8), (4, 4)]


def test_a_copied_folder_does_not_bring_back_a_replaced_run(repo):
    failed = record_run(repo, "app/a.py", exit_code=1)
    record_run(repo, "app/a.py", replaces=[failed.id])
    record_run(repo, mode="live", exit_code=1)
    assert repo.check("coverage").code == 0


@pytest.mark.parametrize("name", ["receipt.json", "arcs.msgpack"])
def test_damaged_evidence(repo, name):
    path = f".greenproof/runs/{record_run(repo, 'app/a.py').id}/{name}"
    assert f"{path}: " in refusal(repo.write({path: b"\xff{"}))


@pytest.mark.parametrize("prefix", [None, "", "/home/runner/work/x/", "D:\\a\\x\\", "/v/lib/site-packages/"])
def test_own_data_from_anywhere_is_read_and_left_alone(repo, prefix):
    write_own_data(repo, "app/a.py", values=[0], name=".coverage.one", prefix=prefix)
    write_own_data(repo, "app/a.py", values=[1], name=".coverage.two")
    before = {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in repo.path.glob(".cov*")}
    assert counts(repo.check("coverage")) == [(8, 8), (4, 4)]
    assert "weaker evidence" in repo.cli("check", "coverage").out
    assert {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in repo.path.glob(".cov*")} == before


def test_own_data_where_the_project_keeps_it(repo):
    write_own_data(repo.write({".coveragerc": "[run]\ndata_file = ${OUT}"}), "app/a.py", name="out.db")
    assert repo.check("coverage", env={"OUT": "out.db"}).code == 0
    assert "no coverage data" in refusal(repo, env={"OUT": "other.db"})


@pytest.mark.parametrize("root", [None, "/ci/"])
def test_a_copy_of_a_file_earns_it_nothing(repo, root):
    repo.write({"app/b.py": functions(2), "vendor/app/b.py": functions(2)})
    write_own_data(repo, "app/a.py", "vendor/app/b.py", prefix=root)
    assert counts(repo.write({"vendor/app/b.py": None}).check("coverage")) == [(8, 16), (4, 8)]


def test_own_data_of_another_checkout_that_differs(repo):
    shutil.copytree(repo.path, repo.home / "other")
    write_own_data(repo.write({"app/a.py": functions(2) + "# x"}), "app/a.py", prefix=f"{repo.home}/other/")
    assert "which differs from app/a.py" in refusal(repo)


def backdate(repo):
    for path in repo.path.rglob("*"):
        age(path, 50 if path.name == ".coverage" else 100)


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        ({"app/a.py": functions(2, "g")}, "app/a.py changed after it was written"),
        ({"tests/test_a.py": "A = 1"}, "tests/test_a.py changed"),
        ({"tests/test_a.py": None}, "tests/test_a.py changed"),
        ({"app/a.py": None, "app/b.py": ""}, "measured app/a.py, which is gone"),
        ({".pytest_cache/v/cache/lastfailed": '{"t::a": true}'}, "t::a failed on this tree"),
        ({".coverage": b"not a database" * 99}, ".coverage: is not usable coverage data"),
        ({".coverage": b""}, "has no data on any file"),
    ],
)
def test_own_data_that_is_refused(repo, edit, cause):
    write_own_data(repo.commit(), "app/a.py")
    backdate(repo)
    assert repo.check("coverage").code == 0
    assert cause in refusal(repo.write(edit))


def test_own_data_that_does_not_fit_the_source(repo):
    write_own_data(repo, "app/a.py")
    backdate(repo.write({"app/a.py": "A = 1\n" + functions(2)}))
    assert "it says that line 6 of app/a.py ran" in refusal(repo)


def test_own_data_older_than_the_whole_checkout_goes_by_git(repo):
    repo.env["GIT_COMMITTER_DATE"] = "2020-01-01T00:00:00Z"
    write_own_data(repo.commit(), "app/a.py")
    age(repo.path / ".coverage", 50)
    assert repo.check("coverage").code == 0
    assert "app/a.py changed" in refusal(repo.write({"app/a.py": functions(2, "g")}))
    del repo.env["GIT_COMMITTER_DATE"]
    assert "app/a.py changed" in refusal(repo.commit())


def test_own_data_in_a_copied_checkout_goes_by_git(repo):
    repo.env["GIT_COMMITTER_DATE"] = "2020-01-01T00:00:00Z"
    write_own_data(repo.commit(), "app/a.py", prefix="/elsewhere/")
    backdate(repo)
    assert repo.write({"app/a.py": functions(2)}).check("coverage").code == 0
    assert "app/a.py changed" in refusal(repo.write({"app/a.py": functions(2, "g")}))


def test_own_data_without_branches(repo):
    with contextlib.closing(CoverageData(repo.path / ".coverage")) as data:
        data.add_lines({str(Path(repo.path, "app/a.py")): [1]})
    assert "has lines but no branches" in refusal(repo)


def test_own_data_that_is_locked(repo, monkeypatch):
    monkeypatch.setattr("greenproof.guards.coverage.own_data._LOCK_SECONDS", 0)
    write_own_data(repo, "app/a.py")
    with contextlib.closing(sqlite3.connect(repo.path / ".coverage")) as database:
        database.execute("begin exclusive")
        assert ".coverage: is locked" in refusal(repo)


def test_own_data_with_a_line_that_is_no_number(repo):
    write_own_data(repo, "app/a.py")
    with contextlib.closing(sqlite3.connect(repo.path / ".coverage")) as database, database:
        database.execute("insert into arc values (1, 1, 999, 'x')")
    assert ".coverage: is not usable coverage data" in refusal(repo)
