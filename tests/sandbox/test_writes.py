"""The working tree stays as it was."""

import contextlib
import ctypes
import functools
import os
import re
import sqlite3
import sys

import pytest

from greenproof.sandbox.writes import compare
from support.repo import Repo
from support.sandbox import ONLY_GREENPROOF, PROJECT, breaches, outcomes, section

PRELUDE = """
import contextlib, logging, os, shutil, sqlite3, subprocess, sys, tempfile, pytest
from pathlib import Path
from unittest import mock
from sqlite3 import connect as early_bound
def sql(statement, file="usage.db", **options):
    with contextlib.closing(sqlite3.connect(file, isolation_level=None, **options)) as db:
        return [db.execute(part).fetchall() for part in statement.split(";")][-1]
"""
REFUSED = {
    "create": "open('new.txt', 'w')",
    "append_ignored": "open('calls.log', 'a')",
    "update": "open('data/a.txt', 'r+')",
    "pathlib": "Path('data/a.txt').write_text('x')",
    "touch": "Path('data/a.txt').touch()",
    "low_level": "os.open(b'new.txt', os.O_WRONLY | os.O_CREAT)",
    "remove": "os.remove('data/a.txt')",
    "remove_by_descriptor": "os.remove('a.txt', dir_fd=os.open('data', os.O_RDONLY))",
    "rmtree": "shutil.rmtree('data', ignore_errors=True)",
    "mkdir": "os.makedirs('out/deep')",
    "move_out": "os.rename('data/a.txt', tmp_path / 'a')",
    "move_in": "(tmp_path / 'a').touch(); os.replace(tmp_path / 'a', 'data/a.txt')",
    "copy": "shutil.copy('data/a.txt', 'b.txt')",
    "through_a_link": "(tmp_path / 'l').symlink_to(Path('data').resolve()); open(tmp_path / 'l/a.txt', 'w')",
    "symlink": "os.symlink('a', 'b')",
    "chmod": "os.chmod('data/a.txt', 0o600)",
    "truncate": "os.truncate('data/a.txt', 0)",
    "temporary": "tempfile.mkstemp(dir='data')",
    "log": "logging.FileHandler('calls.log')",
    "behind_mocks": "mock.patch('os.path.isdir', lambda path: False)(lambda: open('new.txt', 'w'))()",
    "beside_allowed": "open('build.txt', 'w')",
    "python_child": "subprocess.run([sys.executable, '-c', 'open(\"calls.log\", \"w\")'])",
    "insert": "sql('insert into calls values (1)')",
    "delete_rows": "sql('delete from calls', 'file:usage.db?mode=rw', uri=True)",
    "early_bound": "early_bound(Path('usage.db')).cursor().executescript('update calls set n = 2')",
    "shared_by_threads": (
        "sqlite3.connect('usage.db', check_same_thread=False).execute('insert into calls values (1)')"
    ),
    "by_class": "sqlite3.Connection('usage.db').execute('drop table calls')",
    "new_table": "sql('create table if not exists more (n)')",
    "alter": "sql('alter table calls add m')",
    "new_database": "sql('select 1', 'new.db')",
    "pragma": "sql('pragma user_version = 3')",
    "wal": "sql('pragma journal_mode = wal')",
    "vacuum": "sql('vacuum')",
    "attached": "sql(\"attach 'usage.db' as u; insert into u.calls values (1)\", ':memory:')",
    "vacuum_into": "sql(\"vacuum into 'copy.db'\", ':memory:')",
}
FINE = {
    "read": "assert Path('data/a.txt').read_text() == 'a'",
    "scratch": "(tmp_path / 'd').mkdir(); (tmp_path / 'd/a').touch(); shutil.rmtree(tmp_path / 'd')",
    "same_name_elsewhere": "os.open('a', os.O_CREAT | os.O_WRONLY, dir_fd=os.open(tmp_path, os.O_RDONLY))",
    "no_change": "os.makedirs('data', exist_ok=True); Path('gone').unlink(missing_ok=True)",
    "mocks_unused": "mock.patch('os.lstat')(lambda m: ((tmp_path / 'a').touch(), m.assert_not_called()))()",
    "imports_mocked": "mock.patch('builtins.__import__', None)(sqlite3.connect)(':memory:').close()",
    "own_error": "pytest.raises(FileNotFoundError, open, 'missing/a', 'w')",
    "allowed": "os.makedirs('build/x'); Path('build/x/a').touch(); shutil.rmtree('build'); os.mkdir('build')",
    "allowed_deeper": "os.makedirs('var/cache'); Path('var/cache/a.bin').touch()",
    "metric": "os.mkdir('eval'); os.replace(tempfile.mkstemp(dir='eval')[1], 'eval/scores.json')",
    "caches": "os.makedirs('.hypothesis/x'); Path('.coverage.1').touch(); logging.error('to the log file')",
    "unnamed": "tempfile.TemporaryFile(dir='.').close(); open(os.devnull, 'w').close()",
    "select": (
        "assert sql('pragma journal_mode = delete; pragma user_version; select * from calls') == [(0,)]"
    ),
    "threads": (
        "from concurrent.futures import ThreadPoolExecutor as Pool\n"
        " db = sqlite3.connect('usage.db', check_same_thread=False)\n"
        " list(Pool(4).map(lambda n: db.execute(f'select {n}, ? from calls', [n]).fetchall(), range(2000)))"
    ),
    "read_only": "assert sql('select * from calls', 'file:usage.db?mode=ro', uri=True)",
    "wal_fixture": "assert sql('pragma journal_mode = wal; select * from calls', 'wal.db')",
    "table_exists": (
        "sql('create table if not exists calls (n); create temp table t (n); insert into t values (1)')"
    ),
    "copy_from_fixture": (
        "sql(\"attach 'usage.db' as u; create table t as select * from u.calls\", tmp_path / 'x')"
    ),
    "profiled": (
        "import cProfile\n with cProfile.Profile() as p: sql('select 1'); assert "
        "sys.getprofile() in (p, None)"
    ),
}
SETTINGS = """
[offline]
allow-writes = ["build/**", "var/cache/*.bin"]
[[hygiene.metric]]
file = "eval/scores.json"
key = "a"
min = 0
"""
REPORTS = (
    "--junitxml=reports/r.xml --log-file=logs/t.log -o cache_dir=cached -p "
    "pytest_cov --cov --cov-report=xml:c/c.xml"
)


def contents(repo):
    names = ("data/a.txt", "calls.log", "usage.db", "wal.db")
    return {name: ((repo.path / name).read_bytes(), (repo.path / name).stat().st_mtime_ns) for name in names}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    tests = [f"def test_{name}(tmp_path):\n {code}" for name, code in FINE.items()]
    tests += [
        f"def test_{n}(tmp_path):\n with contextlib.suppress(Exception): {c}" for n, c in REFUSED.items()
    ]
    files = {
        "greenproof.toml": SETTINGS,
        "test_a.py": PRELUDE + "\n".join(tests),
        ".gitignore": "*.log\n*.db",
    }
    repo = Repo(tmp_path_factory.mktemp("a b")).write(
        PROJECT | files | {"data/a.txt": "a", "calls.log": "real"}
    )
    for name, mode in (("usage.db", "delete"), ("wal.db", "wal")):
        with contextlib.closing(sqlite3.connect(repo.path / name)) as db:
            db.executescript(
                f"pragma journal_mode = {mode}; create table calls (n); insert into calls values (0)"
            )
    before = contents(repo)
    result = repo.sh(f"pytest {REPORTS}", ONLY_GREENPROOF)
    result.repo, result.before = repo, before
    return result


@pytest.mark.parametrize("name", REFUSED)
def test_a_write_is_refused_and_fails_its_test(name, run):
    assert outcomes(run)[f"test_{name}"] == "failed"
    assert " tried to " in section(run, f"test_{name}")


@pytest.mark.parametrize("name", FINE)
def test_what_leaves_the_tree_alone_or_is_allowed_works(name, run):
    assert outcomes(run)[f"test_{name}"] == "passed", run.output


def test_nothing_landed_and_the_runner_wrote_its_reports(run):
    assert contents(run.repo) == run.before
    assert "warning" not in run.err
    assert all(
        (run.repo.path / name).exists() for name in ("reports/r.xml", "logs/t.log", "c/c.xml", "cached")
    )
    assert not any((run.repo.path / name).exists() for name in ("new.txt", "new.db", "copy.db", "out"))


WITH_AN_EDITOR = """
import subprocess
def test_program():
    subprocess.run("echo fake >> calls.log; rm old.txt; mkdir made; echo >../ask; cat ../done", shell=True)
def test_between(): pass
def test_while_editing():
    open("../ask", "w").close(); open("../done").read()
"""


def test_a_change_is_an_error_only_where_the_run_can_have_made_it(repo):
    repo.write(
        PROJECT
        | {"test_a.py": WITH_AN_EDITOR, "calls.log": "", "old.txt": "", "notes.md": "", "server.log": ""}
    )
    server = "exec 3>> server.log; cat ../ask; echo up >&3; echo > ../done"
    editor = "cat ../ask; sleep 0.02; echo > notes.md; touch .notes.md.swp; echo > ../done; cat ../ask"
    script = (
        f"mkfifo ../ask ../done; ({server}; {editor}) > /dev/null & pytest > "
        f"out.txt || echo $?; echo > ../ask"
    )
    result = repo.sh(script, ONLY_GREENPROOF)
    assert result.out == "1\n"
    by_test = "greenproof: error: a program started by test_a.py::test_program"
    assert [line for line in result.err.splitlines() if "error" in line or "warning" in line] == [
        "greenproof: warning: notes.md was changed during the run, by another program or by C code",
        "greenproof: warning: server.log was changed during the run, by another program or by C code",
        f"{by_test} changed calls.log",
        f"{by_test} created made",
        f"{by_test} deleted old.txt",
    ]


FROM_C = """
import ctypes, os
libc = ctypes.CDLL(None)
def test_c():
    file = libc.open(b"data/calls.log", os.O_WRONLY | os.O_APPEND)
    libc.write(file, b"fake", 4); libc.close(file)
    libc.mkdir(b"made", 0o700); libc.close(libc.creat(b"made/new", 0o600)); libc.unlink(b"old.txt")
    open("../ask", "w").close(); open("../done").read()
"""


def has_fanotify():
    group = ctypes.CDLL(None).fanotify_init(0xC00, 0) if sys.platform == "linux" else -1
    return group >= 0 and not os.close(group)


@pytest.mark.skipif(not has_fanotify(), reason="the kernel does not offer fanotify here")
def test_c_code_in_the_test_process_is_told_from_an_editor_at_the_same_time(repo):
    repo.write(PROJECT | {"test_a.py": FROM_C, "data/calls.log": "", "old.txt": "", "data/notes.md": ""})
    editor = "mkfifo ../ask ../done; (cat ../ask; echo > data/notes.md; echo > ../done) > /dev/null &"
    result = repo.sh(f"{editor} greenproof run -- sh -c 'pytest > out.txt'", ONLY_GREENPROOF)
    assert result.code == 1
    assert [line for line in result.err.splitlines() if "error" in line or "warning" in line] == [
        "greenproof: warning: data/notes.md was changed during the run, by another program or by C code",
        "greenproof: error: C code in the test process changed data/calls.log",
        "greenproof: error: C code in the test process created made/new",
        "greenproof: error: C code in the test process deleted old.txt",
    ]


def test_any_command_is_guarded(repo):
    script = "import os\ntry: open('a.txt', 'w')\nexcept OSError: print(sorted(os.listdir()))"
    result = repo.write({"job.py": script}).sh("greenproof run -- sh -c 'python job.py; touch b.txt'")
    assert result.code == 1
    assert "a.txt" not in result.out
    assert "tried to write a.txt at job.py:2" in result.err
    assert "the command created b.txt" in result.err


def test_a_write_at_import_fails_the_run_and_a_monorepo_guards_its_whole_checkout(repo):
    files = {
        "api/greenproof.toml": "",
        "api/test_a.py": "try: open('web/x', 'w')\nexcept OSError: pass\ndef test_a(): pass",
    }
    result = repo.write(files | {"web/keep": ""}).sh("pytest api", ONLY_GREENPROOF)
    assert (result.code, "1 passed" in result.out) == (1, True)
    assert breaches(result)["outside any test"].endswith("tried to write ../web/x at test_a.py:1")


def test_a_snapshot_leaves_out_environments_caches_and_allowed_folders(repo):
    left_out = ["env/pyvenv.cfg", "env/a", "a/__pycache__/b", "build/c", "node_modules/d", "uv/CACHEDIR.TAG"]
    repo.write(dict.fromkeys([*left_out, "a/b"], ""))
    assert list(compare.take_snapshot(str(repo.path), ["build/**"])) == ["a/b"]


def test_a_tree_past_the_limit_is_not_compared_and_says_so(repo, monkeypatch, capfd):
    monkeypatch.setattr(compare, "MAX_FILES", 1)
    assert repo.write({"a": "", "b": ""}).cli("run", "--", "true").code == 0
    assert "were not looked for" in capfd.readouterr().err


def test_deleting_the_guards_record_fails_the_run(repo, capfd):
    assert repo.cli("run", "--", "sh", "-c", 'rm -r "${GREENPROOF_GUARD:?}"').code == 1
    assert "nothing is known" in capfd.readouterr().err


NO_FANOTIFY = (
    "from greenproof.sandbox.writes.fanotify import OwnWrites\nOwnWrites._listen = lambda self: False"
)


@pytest.mark.skipif(sys.platform != "linux", reason="only /proc shows who else works in the tree")
@pytest.mark.parametrize(
    ("script", "env", "verdict"),
    [
        ("{} | tee out.txt", {"CI": "true"}, "error"),
        ("{}", {}, "warning"),
        ("mkfifo ../end; (read < ../end) & {}; echo > ../end", {"CI": "true"}, "warning"),
    ],
)
def test_without_fanotify_c_code_is_to_blame_where_nobody_else_is_at_work(repo, script, env, verdict):
    test = "import ctypes\ndef test_c(): ctypes.CDLL(None).creat(b'made', 0o600)"
    repo.write(PROJECT | {"test_a.py": test, "early.py": NO_FANOTIFY})
    result = repo.sh(script.format("python -m pytest -p early"), ONLY_GREENPROOF | env)
    [line] = [line for line in result.err.splitlines() if "made" in line]
    assert line.startswith(f"greenproof: {verdict}")
    assert not re.search("error.*out.txt", result.err)


OUT_OF_SIGHT = """
import atexit, ctypes, multiprocessing, pathlib, subprocess, sys
if not multiprocessing.parent_process() and "_pytest" in sys.modules:
    subprocess.run([sys.executable, "-m", "zipfile", "-c", "at_import.zip"])
def create(name): ctypes.CDLL(None).creat(name.encode(), 0o600)
def in_a_process(method):
    child = multiprocessing.get_context(method).Process(target=create, args=[method])
    child.start(); child.join()
def test_started_from_c(): ctypes.CDLL(None).system(b"touch by_system")
def test_spawn(): in_a_process("spawn")
def test_forkserver(): in_a_process("forkserver")
def test_at_exit(): atexit.register(pathlib.Path("at_exit").touch)
def test_while_editing(): open("../ask", "w").close(); open("../done").read()
"""


def test_writes_that_have_no_line_of_the_project_behind_them(repo):
    editor = "mkfifo ../ask ../done; (cat ../ask; sleep 0.02; echo > notes.md; echo > ../done) > /dev/null &"
    result = repo.write(PROJECT | {"test_a.py": OUT_OF_SIGHT}).sh(f"{editor} pytest", ONLY_GREENPROOF)
    errors = "\n".join(line for line in result.err.splitlines() if "error:" in line)
    assert "tried to write at_exit" in errors
    for test, name in [("started_from_c", "by_system"), ("spawn", "spawn"), ("forkserver", "forkserver")]:
        assert re.search(rf"test_{test}\b.* created {name}$", errors, re.MULTILINE), result.output
    assert "at_import.zip" in errors
    assert "warning: notes.md" in result.err


def test_rows_that_stay_in_the_write_ahead_log_are_a_change(repo, capfd):
    with contextlib.closing(sqlite3.connect(repo.path / "a.db")) as db:
        db.executescript("pragma journal_mode = wal; create table t (n)")
    job = "import os, sqlite3, sys\ndb = sqlite3.connect('a.db')\ndb.executescript(sys.argv[1])\nos._exit(0)"
    run = functools.partial(repo.write({"job.py": job}).cli, "run", "--", "python", "-IS", "job.py")
    assert (run("select * from t").code, run("insert into t values (1)").code) == (0, 1)
    assert "changed a.db-wal" in capfd.readouterr().err


def test_a_cache_that_a_variable_puts_in_the_tree(repo):
    assert repo.cli("run", "--", "mkdir", "-p", ".uv/wheels", env={"UV_CACHE_DIR": ".uv"}).code == 0
