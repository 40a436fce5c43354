"""Apart from what it refuses, the guard changes nothing."""

import contextlib
import json
import os
import signal
import subprocess
import sys

import pytest

from greenproof.sandbox import processes
from support.sandbox import ONLY_GREENPROOF, PROJECT

# It counts its signals until the last one, which is sent only to the supervisor.
COUNTER = """
import os, signal
wanted = {signal.SIGINT, signal.SIGTERM}
signal.pthread_sigmask(signal.SIG_BLOCK, wanted)
print(os.getpid(), flush=True)
while signal.sigwait(wanted) == signal.SIGINT:
    print("interrupted", flush=True)
"""


def start(repo, *command):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "stdin": subprocess.DEVNULL}
    env = repo.env | ONLY_GREENPROOF
    return subprocess.Popen(command, cwd=repo.path, env=env, text=True, start_new_session=True, **pipes)


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_a_signal_arrives_once_and_no_process_is_left(repo, send):
    with start(repo, "greenproof", "run", "--", "python", "-c", COUNTER) as run:
        run.stdout.readline()
        os.kill(run.pid, signal.SIGINT)  # once this is through, the supervisor is listening
        assert run.stdout.readline() == "interrupted\n"
        if send is os.killpg:  # hold the supervisor back, or a second signal could merge with the first
            run.send_signal(signal.SIGSTOP)
        send(run.pid, signal.SIGINT)
        assert run.stdout.readline() == "interrupted\n"
        run.send_signal(signal.SIGCONT)
        run.terminate()
        assert (run.stdout.read(), run.wait()) == ("", 0)
    with pytest.raises(ProcessLookupError):
        os.killpg(run.pid, 0)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells a child of its parent's death")
def test_killing_the_supervisor_ends_the_command(repo):
    repo.env["TMPDIR"] = str(repo.home)  # for the folder that it cannot clear away
    with start(repo, "greenproof", "run", "--", "python", "-c", COUNTER) as run:
        assert run.stdout.readline()
        run.kill()
        assert run.stdout.read() == ""


@pytest.mark.parametrize(("body", "code"), [("os._exit(7)", 7), ("os.kill(os.getpid(), 15)", -15)])
def test_plain_pytest_ends_as_it_would_have(repo, body, code):
    repo.write(PROJECT | {"test_a.py": f"import os\ndef test_a(): {body}"})
    repo.env["TMPDIR"] = str(repo.home)
    with start(repo, "pytest") as run:
        run.stdout.read()
        assert run.wait() == code
    assert not list(repo.home.glob("greenproof-*"))


def test_pipes_descriptors_and_codes_pass_through(repo):
    result = repo.sh("echo in | greenproof run -- sh -c 'cat; cat <&3; kill $$' 3<<< three")
    assert (result.out, result.code) == ("in\nthree\n", 143)


def test_a_command_that_cannot_start(repo):
    result = repo.cli("run", "--", "no-such-program")
    assert (result.code, "cannot start no-such-program" in result.err) == (2, True)
    assert signal.SIGINT not in signal.pthread_sigmask(signal.SIG_BLOCK, [])


def test_pdb_reads_its_commands(repo):
    repo.write(PROJECT | {"test_a.py": "def test_a():\n x = 6\n assert not x"})
    assert "(Pdb) 42" in repo.sh("printf 'p x * 7\\nc\\n' | pytest --pdb", ONLY_GREENPROOF).out


HOST = """
import builtins, json, os, socket, pytest
before = dict(os.environ), builtins.open, socket.getaddrinfo, socket.socket.connect
codes = [pytest.main(["-q", "test_a.py", "-k", name]) for name in ("program", "clean")]
open("after.txt", "w").close()
same = before == (dict(os.environ), builtins.open, socket.getaddrinfo, socket.socket.connect)
print(json.dumps([codes, same, open(".env").read()]))
"""


def test_a_host_program_gets_everything_back(repo):
    tests = (
        "import os\ndef test_program(): os.system('touch x')\ndef test_clean(): assert 'A' not in os.environ"
    )
    repo.write(PROJECT | {"host.py": HOST, "test_a.py": tests, ".env": "B=2"})
    result = repo.sh("python host.py", ONLY_GREENPROOF | {"A": "1"})
    assert json.loads(result.out.splitlines()[-1]) == [[1, 0], True, "B=2"], result.output
    assert "isolation: python" in result.err


NESTED = """
import os
def test_nested(pytester):
    pytester.makepyfile("def test_x(): open('out', 'w').close(); 1/0")
    pytester.runpytest().assert_outcomes(failed=1)
    pytester.runpytest_subprocess().assert_outcomes(failed=1)
    assert os.environ["GREENPROOF_RUN"]
"""


def test_a_nested_pytest_is_no_part_of_the_run(repo):
    result = repo.write(PROJECT | {"test_a.py": NESTED}).sh(
        "greenproof run -- pytest -p pytester", ONLY_GREENPROOF
    )
    assert result.code == 0, result.output
    receipt = json.loads(next(repo.path.glob(".greenproof/runs/*/receipt.json")).read_text())
    assert [session["outcomes"] for session in receipt["sessions"]] == [{"test_a.py::test_nested": "passed"}]


def test_another_python_gets_the_layer_and_keeps_its_own_sitecustomize(repo):
    repo.write({"own/sitecustomize.py": "print('customized')"})
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", repo.home / "bare"], check=True)
    result = repo.sh('greenproof run -- ../home/bare/bin/python -c \'open("a", "w")\'', {"PYTHONPATH": "own"})
    assert result.out.count("customized") == 2
    assert "tried to write a" in result.err


def test_without_settings_the_plugin_loads_next_to_nothing(repo):
    test = (
        "import os, sys\ndef test_a(): assert os.environ['A'] and "
        "'greenproof.core.project' not in sys.modules"
    )
    repo.env = {name: value for name, value in repo.env.items() if not name.startswith("COVERAGE_")}
    result = repo.write({"test_a.py": test}).sh("pytest", ONLY_GREENPROOF | {"A": "1"})
    assert (result.code, result.err) == (0, "")


def test_bad_settings_are_a_usage_error(repo):
    result = repo.write({"greenproof.toml": '[offline]\nallow-hosts = ["https://db"]'}).sh(
        "pytest", ONLY_GREENPROOF
    )
    assert result.code == pytest.ExitCode.USAGE_ERROR
    assert "greenproof.toml:1" in result.err
    assert "`https://db` in allow-hosts" in result.err


@pytest.mark.skipif(sys.platform != "linux", reason="it stops the process through /proc")
def test_a_stopped_witness_holds_up_neither_signals_nor_the_end(repo):
    with start(repo, "greenproof", "run", "--", "python", "-c", COUNTER) as run:
        child = int(run.stdout.readline())
        run.send_signal(signal.SIGINT)
        assert run.stdout.readline() == "interrupted\n"
        [witness] = set(processes.children(run.pid)) - {child}
        os.kill(witness, signal.SIGSTOP)
        run.terminate()
        try:
            assert run.wait(30) == 0
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.kill(witness, signal.SIGKILL)


INTERRUPTED = """
import signal, socket, pytest
@pytest.fixture
def server():
    with socket.create_server(("127.0.0.1", 0)) as server:
        signal.signal(signal.SIGALRM, lambda *_: None)
        signal.setitimer(signal.ITIMER_REAL, 0.0003, 0.0003)
        yield server
        signal.setitimer(signal.ITIMER_REAL, 0)
@pytest.mark.parametrize("timeout", [None, 5, 0])
def test_connects(server, timeout):
    for _ in range(200):
        with socket.socket() as client:
            client.settimeout(timeout)
            client.connect_ex(server.getsockname())
            assert client.getsockname()[1]
            server.accept()[0].close()
"""


def test_a_signal_does_not_cancel_a_connection_that_waits_for_the_supervisor(repo):
    result = repo.write(PROJECT | {"test_a.py": INTERRUPTED}).sh("pytest", ONLY_GREENPROOF)
    assert result.code == 0, result.output


EARLY_PLUGIN = """
import contextlib, os
KEY = os.getenv("ACME_KEY")
os.environ["DATABASE_URL"] = "for tests"
with contextlib.suppress(OSError): open("early.log", "w").close()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only there does plain pytest fork")
def test_a_plugin_of_the_project_that_loaded_first_is_loaded_again_under_the_guard(repo):
    test = "import os, early\ndef test_a(): assert not early.KEY and os.environ['DATABASE_URL']"
    repo.write(PROJECT | {"early.py": EARLY_PLUGIN, "test_a.py": test})
    result = repo.sh("python -m pytest -p early", ONLY_GREENPROOF | {"ACME_KEY": "made-up"})
    assert (result.code, "1 passed" in result.out) == (1, True), result.output
    assert "tried to write early.log at early.py" in result.err


def test_settings_are_found_through_testpaths(repo):
    files = {"pytest.ini": "[pytest]\ntestpaths = api", "api/greenproof.toml": "", "api/test_a.py": ""}
    assert "isolation: " in repo.write(files).sh("pytest", ONLY_GREENPROOF).err


def test_the_guard_gives_no_warning_of_its_own(repo):
    strict = {"PYTHONWARNDEFAULTENCODING": "1", "PYTHONWARNINGS": "error"}
    result = repo.write({".env": "A=1"}).sh("env -u COVERAGE_PROCESS_CONFIG greenproof run -- true", strict)
    assert (result.code, len(result.err.splitlines())) == (0, 1), result.err
