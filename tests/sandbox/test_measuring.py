"""`greenproof run`, with real processes."""

import hashlib
import json
import shutil

import pytest
from coverage import CoverageData

from greenproof.core.evidence import current_runs
from greenproof.core.project import Project
from support.measured import SETTINGS, counts, functions, refusal
from support.sandbox import ONLY_GREENPROOF

CALL = "python -c 'import app.a; app.a.f0({})'"


@pytest.fixture
def repo(repo):
    return repo.write({"greenproof.toml": SETTINGS, "app/__init__.py": "", "app/a.py": functions(1)})


def run(repo, script, *options, code=0, **more):
    result = repo.cli("run", "--unguarded", *options, "--", "sh", "-ec", script, **more)
    assert result.code == code, result.output
    return result


def runs(repo):
    return current_runs(Project(repo.path))


def test_which_runs_replace_which(repo):
    script = "test ! -e broken"
    run(repo.write({"broken": ""}), script, code=1)
    run(repo.write({"broken": None}), "true")
    run(repo, script, env={"PYTEST_ADDOPTS": "-k good"})
    run(repo, script, cwd="app")
    assert sorted(r.exit_code for r in runs(repo)) == [0, 0, 0, 1]
    run(repo, script)
    assert [r.exit_code for r in runs(repo)] == [0] * 4
    assert "no Python process was measured" in refusal(repo)
    run(repo, "false", "--fresh", code=1)
    assert [r.exit_code for r in runs(repo)] == [1]
    run(repo.write({"app/b.py": "", ".greenproof/runs/damaged/receipt.json": "{"}), "true")
    assert repo.cli("run", "--unguarded", "--", "no-such-program").code == 2
    assert [(r.command, r.exit_code) for r in runs(repo)] == [("sh", 0)]


@pytest.mark.parametrize("shard", ["0/2", "3/2", "1", "1/99999"])
def test_a_bad_shard(repo, shard):
    result = repo.cli("run", "--shard", shard, "--", "true")
    assert (result.code, "is not I/N" in result.err) == (2, True)


def test_shards_from_other_folders_merge(repo):
    here = repo.path
    for index in (1, 2):
        repo.path = shutil.copytree(here, repo.home / f"ci [{index}] $x, y")
        run(repo, CALL.format(index - 1), "--shard", f"{index}/2")
    for folder in repo.home.glob("ci*"):
        shutil.move(folder, folder.with_name("gone"))
        shutil.copytree(repo.home / "gone/.greenproof", here / ".greenproof", dirs_exist_ok=True)
        shutil.rmtree(repo.home / "gone")
    repo.path = here
    assert counts(repo.check("coverage")) == [(4, 4), (2, 2)]


def test_the_receipt(repo):
    metrics = "".join(f'[[hygiene.metric]]\nfile = "{n}.json"\nkey = "a"\nmin = 1\n' for n in ("same", "old"))
    repo.write({"greenproof.toml": SETTINGS + metrics, "same.json": "1\n", "old.json": "1\n"}).commit()
    env = {"GITHUB_JOB": "test", "GITHUB_WORKFLOW_REF": "o/r/.github/workflows/ci.yml@refs/pull/1/merge"}
    run(repo, "echo 1 > same.json; echo > app/log.txt; : hunter2", env=env)
    [receipt] = runs(repo.write({"app/log.txt": "later"}))
    assert receipt.metric_files == {"same.json": hashlib.sha256(b"1\n").hexdigest()}
    assert (receipt.ci_job, receipt.commit) == ("ci.yml:test", repo.git("rev-parse", "HEAD"))
    assert not [
        p for p in (repo.path / ".greenproof").rglob("*") if p.is_file() and b"hunter2" in p.read_bytes()
    ]


def test_source_that_is_swapped_during_the_run(repo):
    run(repo, "cp app/a.py ../a; echo > app/a.py; cat ../a > app/a.py")
    assert "app/a.py: was written while `sh` ran" in refusal(repo)


ENDINGS = """
    import multiprocessing, os, signal, subprocess, sys, threading
    import coverage
    from app import a

    def both(name):
        return [getattr(a, name)(x) for x in (0, 1)]

    def child(name, then):
        return subprocess.call([sys.executable, "-c", f"import os, main; main.both('{name}'); {then}"])

    if __name__ == "__main__":
        coverage.Coverage()
        both("f0")
        threading.Thread(target=both, args=["f1"]).start()
        with multiprocessing.get_context("fork").Pool(1) as pool:
            pool.map(both, ["f2"])
        assert child("f3", "os._exit(3)") == 3
        assert child("f4", "os.kill(os.getpid(), 15)") == -signal.SIGTERM
        assert child("f5", "os.execvp('true', ['true'])") == 0
"""


def test_every_process_is_measured_however_it_ends(repo):
    repo.write({"app/a.py": functions(6), "main.py": ENDINGS, ".coveragerc": "[run]\nomit = app/*"})
    run(repo, "python main.py", env={"COVERAGE_FORCE_CONFIG": ".coveragerc", "COVERAGE_FILE": "other"})
    assert counts(repo.check("coverage")) == [(24, 24), (12, 12)]


STOPPED = """
    import multiprocessing, signal
    fork = multiprocessing.get_context("fork")

    def miss_one_signal():
        handler = signal.signal(signal.SIGTERM, lambda *_: signal.signal(signal.SIGTERM, handler))
        waiting.set()
        multiprocessing.Event().wait(20)
        raise SystemExit(open("missed", "w").close())

    for _ in range(5):
        child = fork.Process(target=fork.Event().wait, args=[20])
        child.start()
        child.terminate()
        child.join()
        assert child.exitcode == -signal.SIGTERM
    waiting = fork.Event()
    with fork.Pool(1, miss_one_signal):
        waiting.wait()
"""


def test_sigterm_still_stops_a_new_fork_and_a_pool(repo):
    run(repo.write({"main.py": STOPPED}), "python main.py")
    assert not (repo.path / "missed").exists()


def test_an_installed_copy_counts_only_if_it_is_the_same(repo):
    shutil.copytree(repo.write({"app/b.py": functions(1)}).path / "app", repo.home / "site-packages/app")
    repo.write({"app/b.py": functions(1) + "# edited"})
    result = run(repo, "cd ~/site-packages; python -c 'import app.a, app.b'")
    assert "which is not app/b.py as it is now" in result.err
    assert counts(repo.check("coverage"))[0] == (1, 8)


SUITE = """
    import subprocess, sys
    from app import a, b

    def test_here():
        assert a.f0(1) == 0 and b.f0(0) and b.f0(1) == 0

    def test_in_a_child():
        assert subprocess.call([sys.executable, "-c", "import app.a; app.a.f0(0)"]) == 0
"""


def test_beside_pytest_cov_and_xdist(repo):
    config = "[run]\nomit = app/b.py\npatch = subprocess\nrelative_files = yes"
    repo.write(
        {"app/b.py": functions(1), "app/c.py": "C = 1", "tests/test_a.py": SUITE, ".coveragerc": config}
    )
    options = "-n1 --cov=app --cov=tests --cov-context=test --cov-report=json -W error"
    run(repo, f"python -m pytest -q -p xdist -p pytest_cov {options}", env=ONLY_GREENPROOF)
    assert counts(repo.check("coverage")) == [(8, 9), (4, 4)]
    report = json.loads(repo.read("coverage.json"))
    assert not report["meta"]["branch_coverage"]
    missing = {path: file["missing_lines"] for path, file in report["files"].items()}
    assert missing == {"app/__init__.py": [], "app/a.py": [], "app/c.py": [1], "tests/test_a.py": []}
    data = CoverageData(repo.path / ".coverage")
    data.read()
    assert data.contexts_by_lineno("app/a.py")[3] == ["tests/test_a.py::test_here|run"]


def test_beside_coverage_run(repo):
    repo.write({"app/b.py": functions(1), "main.py": "from app import a, b\na.f0(1)\nb.f0(0)\n"})
    run(repo, "coverage run --branch --include='app/a*' main.py")
    assert counts(repo.check("coverage")) == [(6, 8), (2, 4)]
    data = CoverageData(repo.path / ".coverage")
    data.read()
    assert data.measured_files() == {str(repo.path / "app/a.py")}
    assert (2, 3) in data.arcs(str(repo.path / "app/a.py"))


def test_beside_the_projects_own_start_up_variable(repo):
    repo.write({".coveragerc": "[run]\nsource = app\nparallel = yes"})
    run(repo, f"COVERAGE_PROCESS_START=.coveragerc {CALL.format(1)}")
    assert counts(repo.check("coverage")) == [(3, 4), (1, 2)]
    data = CoverageData(*repo.path.glob(".coverage.*"))
    data.read()
    assert sorted(data.lines(str(repo.path / "app/a.py"))) == [1, 2, 3]


@pytest.mark.parametrize("option", ["concurrency = multiprocessing", "patch = fork, _exit"])
def test_beside_a_measurement_that_follows_forks(repo, option):
    pool = """
        import multiprocessing, app.a
        with multiprocessing.get_context("fork").Pool(2) as pool:
            pool.map(app.a.f0, [0, 1], 1)
    """
    repo.write(
        {".coveragerc": f"[run]\nsource = app\nparallel = yes\nsigterm = yes\n{option}", "main.py": pool}
    )
    run(repo, "coverage run main.py")
    assert counts(repo.check("coverage")) == [(4, 4), (2, 2)]


def test_greenlets_do_not_confuse_the_tracer(repo):
    pytest.importorskip("greenlet")
    away = """
        import greenlet
        def wait():
            greenlet.getcurrent().parent.switch()
        def work():
            wait()
            return 1
        job = greenlet.greenlet(work)
        def resume():
            job.switch()
    """
    run(
        repo.write({"app/b.py": away, "app/a.py": "from app import b\nb.resume()\nb.resume()\nA = 1"}),
        "python -m app.a",
    )
    assert counts(repo.check("coverage"))[0] == (13, 13)


def test_a_pytest_that_lost_the_variable(repo):
    repo.write({"test_a.py": "from app.a import f0\ndef test_it():\n    assert f0(0)\n"})
    run(repo, "env -u COVERAGE_PROCESS_CONFIG python -m pytest -q", env=ONLY_GREENPROOF)
    assert counts(repo.check("coverage")) == [(3, 4), (1, 2)]


def test_a_run_inside_a_run(repo):
    repo.write({"inner/greenproof.toml": "", "inner/lib.py": "import app.a\napp.a.f0(0)\n"})
    run(repo, "cd inner; PYTHONPATH=.. greenproof run --unguarded -- python lib.py")
    assert counts(repo.check("coverage")) == [(3, 4), (1, 2)]
    assert counts(repo.check("coverage", cwd="inner")) == [(2, 2), (0, 0)]


def test_a_project_module_named_coverage_is_not_run(repo):
    run(repo.write({"coverage.py": "raise SystemExit(9)"}), CALL.format(0))
    result = repo.sh("PYTHONPATH=. greenproof check coverage", env={"COVERAGE_PROCESS_CONFIG": ""})
    assert "75% of lines" in result.out


@pytest.mark.parametrize("load", ["import app.a", "t = Thread(target=__import__, args=['app.a']); t.start()"])
def test_source_that_a_plugin_runs_while_pytest_starts(repo, load):
    packages = repo.home / "site-packages"
    packages.mkdir()
    (packages / "early.py").write_text(f"from threading import Thread\n{load}\nimport app.a\napp.a.f0(0)")
    repo.write({"test_a.py": "from app.a import f0\ndef test_it():\n    f0(1)\n"})
    env = ONLY_GREENPROOF | {"PYTHONPATH": str(packages), "COVERAGE_PROCESS_CONFIG": ""}
    assert repo.sh("greenproof run --unguarded -- python -m pytest -p early", env).code == 0
    assert counts(repo.check("coverage")) == [(4, 4), (2, 2)]


def test_source_that_a_library_calls_while_it_is_imported(repo):
    repo.write({"../site-packages/library.py": "import app.a\napp.a.f0(0)\napp.a.f0(1)"})
    repo.write({"test_a.py": "import library\ndef test_it():\n    assert library\n"})
    run(repo, 'PYTHONPATH="$PYTHONPATH:../site-packages" python -m pytest -q')
    assert counts(repo.check("coverage")) == [(4, 4), (2, 2)]
