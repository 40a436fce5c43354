"""The network guard, in a namespace where 192.0.2.10 stands in for the outside and .20 for a service."""

import json
import re

import pytest

from support.repo import Repo
from support.sandbox import PROJECT, breaches, in_private_network, outcomes, section

pytestmark = pytest.mark.unguarded

PRELUDE = """
import contextlib, ctypes, errno, os, socket, struct, subprocess, sys, threading, pytest
OUT = ("192.0.2.10", 80)
libc = ctypes.CDLL(None, use_errno=True)
def udp(): return socket.socket(type=socket.SOCK_DGRAM)
def dial(target=OUT): socket.create_connection(target, 5).close()
def shell(target): return subprocess.run(["bash", "-c", f"exec 3<>/dev/tcp/{target}"], env={}).returncode
def raw(family=socket.AF_INET, port=80):
    return struct.pack("H", family) + struct.pack("!H4s8x", port, socket.inet_aton(OUT[0]))
def from_c(call, *args):
    with udp() as s: return getattr(libc, call)(s.fileno(), *args)
def message(address):
    keep.append(buffer := ctypes.create_string_buffer(address))
    return struct.pack("PI52x", ctypes.addressof(buffer), len(address))
keep = []
def query(name):
    labels = b"".join(bytes([len(label)]) + label for label in name.encode().split(b"."))
    with udp() as s:
        s.sendto(b"id\\1\\0\\0\\1" + bytes(6) + labels + b"\\0\\0\\1\\0\\1", ("127.0.0.53", 53))
        return s.recv(512)
def swallow(action, *args):
    with contextlib.suppress(OSError): action(*args)
"""
# name: (code whose error is swallowed, what the guard must say)
PYTHON_LEAKS = {
    "address": ("dial()", r"python\S* tried to reach 192.0.2.10:80 at test_a.py:\d+"),
    "name": ("dial(('api.example.test', 80))", "look up api.example.test:80 at test_a.py"),
    "name_in_connect": ("socket.socket().connect(('b.example.test', 80))", "b.example.test:80 at test_a"),
    "name_in_bind": ("socket.socket().bind(('f.example.test', 0))", "look up f.example.test"),
    "bytes_name": ("socket.getaddrinfo(b'c.example.test', None)", "look up c.example.test"),
    "reverse": ("socket.gethostbyaddr(OUT[0])", "look up 192.0.2.10"),
    "name_info": ("socket.getnameinfo(OUT, 0)", "look up 192.0.2.10"),
    "connect_ex": ("assert socket.socket().connect_ex(OUT) == errno.ENETUNREACH", "reach 192.0.2.10:80"),
    "mapped": ("dial(('::ffff:192.0.2.10', 80))", r"reach \[::ffff:192.0.2.10\]:80"),
    "library_thread": (
        "import urllib3; t = threading.Timer(0, urllib3.util.connection.create_connection, [OUT])"
        "; t.start(); t.join()",
        "reach 192.0.2.10:80 in urllib3",
    ),
    "datagram": ("udp().sendto(b'x', OUT)", "reach 192.0.2.10:80"),
    "other_port": ("dial(('db', 80))", "reach 192.0.2.20:80"),
    "resolver": ("dial(('127.0.0.53', 53))", "reach 127.0.0.53:53"),
    "proxy": ("dial(('127.0.0.1', 3128))", "reach 127.0.0.1:3128"),
    "child": (
        "subprocess.run([sys.executable, '-c', f'import socket as s; s.socket().connect({OUT})'])",
        ":80",
    ),
}
KERNEL_LEAKS = {
    "program": ("shell('192.0.2.10/80')", "bash tried to reach 192.0.2.10:80"),
    "program_by_name": ("shell('d.example.test/80')", "bash tried to look up d.example.test\nfix"),
    "program_other_port": ("shell('db/80')", "bash tried to reach 192.0.2.20:80"),
    "c_thread": (
        "t = threading.Thread(target=from_c, args=['connect', raw(), 16]); t.start(); t.join()",
        "a thread of pytest.* tried to reach",
    ),
    "c_connect": ("from_c('connect', raw(), 16)", "reach 192.0.2.10:80"),
    "c_unspecified_family": ("from_c('sendto', b'x', 1, 0, raw(0), 16)", "reach 192.0.2.10:80"),
    "c_sendmsg": ("from_c('sendmsg', message(raw()), 0)", "reach 192.0.2.10:80"),
    "c_second_message": ("from_c('sendmmsg', bytes(64) + message(raw()), 2, 0)", "reach 192.0.2.10:80"),
    "c_other_family": ("from_c('connect', raw(socket.AF_PACKET), 16)", "family 17"),
    "c_bad_pointer": ("from_c('connect', 8, 16)", "cannot be read"),
    "own_resolver": ("query('e.example.test')", "look up e.example.test"),
    "not_dns": ("udp().sendto(b'x', ('127.0.0.53', 53))", "reach 127.0.0.53:53"),
}
FINE = {
    "loopback": (
        "dial(('127.0.0.1', 80)); dial(('localhost', 80)); dial(('0.0.0.0', 80)); dial(('127.1', 80))"
    ),
    "hosts_file": "dial(('app.test', 80))",
    "allowed_name": "dial(('db', 5432)); socket.socket().connect(('db', 5432))",
    "allowed_pattern": "dial(('db-2.internal', 5432))",
    "own_name": "socket.getfqdn(); dial((socket.gethostbyname(socket.gethostname()), 80))",
    "own_name_in_connect": "socket.socket().connect((socket.gethostname(), 80)); dial(('a.localhost', 80))",
    "local_reverse": "socket.getfqdn('127.0.0.2'); socket.getfqdn('::1'); socket.getfqdn('127.0.0.1')",
    "only_parsing": "pytest.raises(OSError, socket.getaddrinfo, 'a.test', 0, flags=socket.AI_NUMERICHOST)",
    "numeric_name_info": "socket.getnameinfo(OUT, socket.NI_NUMERICHOST); socket.getnameinfo(('::1', 80), 0)",
    "unix": "a, b = socket.socketpair(); a.sendmsg([b'x']); assert b.recv(1)",
    "interfaces": "assert socket.if_nameindex()",
}
KERNEL_FINE = {
    "program_allowed": "assert shell('db/5432') == shell('db-3.internal/5432') == shell('127.0.0.1/80') == 0",
    "program_own_name": "assert shell(socket.gethostname() + '/80') == 0",
    "own_resolver_allowed": "assert query('db').endswith(socket.inet_aton('192.0.2.20'))",
    "sorting_probe": "assert from_c('connect', raw(port=0), 16) == -1",
    "no_io_uring": "assert libc.syscall(425, 1, bytes(120)) == -1 and ctypes.get_errno() == errno.ENOSYS",
}
SETTINGS = '[offline]\nallow-hosts = ["db:5432", "*.internal:5000-6000"]\n'
ALLOWED = r"127.0.0.1:80|192.0.2.20:5432|dns db(-\d.internal)?(.corp.test)?|dns .*\.in-addr\.arpa"


def run_cases(folder, leaks, fine, command):
    tests = [f"def test_{n}():\n with contextlib.suppress(OSError): {c}" for n, (c, _) in leaks.items()]
    tests += [f"def test_{name}():\n {code}" for name, code in fine.items()]
    repo = Repo(folder).write(
        PROJECT | {"greenproof.toml": SETTINGS, "test_a.py": PRELUDE + "\n".join(tests)}
    )
    return in_private_network(repo, command, {"https_proxy": "http://localhost:3128"})


@pytest.fixture(scope="module")
def kernel(tmp_path_factory):
    cases = PYTHON_LEAKS | KERNEL_LEAKS, FINE | KERNEL_FINE
    return run_cases(tmp_path_factory.mktemp("kernel"), *cases, "greenproof run -- pytest")


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    command = "python -c 'import pytest; exit(pytest.main())'"
    return run_cases(tmp_path_factory.mktemp("python"), PYTHON_LEAKS, FINE, command)


@pytest.mark.parametrize(
    ("level", "name"),
    [*(("python", n) for n in PYTHON_LEAKS), *(("kernel", n) for n in PYTHON_LEAKS | KERNEL_LEAKS)],
)
def test_an_attempt_fails_its_test(level, name, request):
    result = request.getfixturevalue(level)
    assert outcomes(result)[f"test_{name}"] == "failed"
    assert re.search((PYTHON_LEAKS | KERNEL_LEAKS)[name][1], section(result, f"test_{name}"))


@pytest.mark.parametrize(
    ("level", "name"), [*(("python", n) for n in FINE), *(("kernel", n) for n in FINE | KERNEL_FINE)]
)
def test_what_is_local_or_allowed_works(level, name, request):
    result = request.getfixturevalue(level)
    assert outcomes(result)[f"test_{name}"] == "passed", result.output


@pytest.mark.parametrize("level", ["python", "kernel"])
def test_nothing_else_arrives_and_the_level_is_printed(level, request):
    result = request.getfixturevalue(level)
    assert result.code == 1
    assert f"greenproof: isolation: {level}" in result.err
    assert "192.0.2.20:5432" in result.arrived
    assert [hit for hit in result.arrived if not re.fullmatch(ALLOWED, hit)] == []


BLAME = """
import atexit, unittest
def test_before(): pass
@pytest.mark.xfail
def test_xfail(): dial()
def test_skip(): swallow(dial); pytest.skip()
def test_listed(): swallow(dial)
tries = []
@pytest.mark.flaky(reruns=1)
def test_rerun():
    tries.append(1)
    if len(tries) == 1: swallow(dial)
@pytest.fixture
def late():
    yield
    shell("192.0.2.10/80")
def test_teardown(late): pass
class Case(unittest.TestCase):
    def test_unit(self): swallow(dial)
@pytest.mark.expects_block
def test_fallback(): swallow(dial)
@pytest.mark.expects_block("192.0.2.*")
def test_named_fallback(): shell("192.0.2.10/80")
@pytest.mark.expects_block("API.example.test:80")
def test_named_with_port(): shell("api.example.test/80"); swallow(dial, ("api.example.test.", 80))
@pytest.mark.expects_block("api.example.test")
def test_other_block(): swallow(dial)
@pytest.mark.expects_block
def test_no_block(): pass
def test_after(): atexit.register(swallow, dial, ("192.0.2.10", 5432))
"""


@pytest.mark.parametrize("options", ["", "-p xdist -n 2"])
def test_blame(repo, options):
    repo.write(PROJECT | {"test_a.py": PRELUDE + BLAME}).commit()
    added = repo.cli(
        "quarantine",
        "add",
        "test_a.py::test_listed",
        *("--owner=@a", "--reason=r", "--seed=1"),
        "--cause=network",
    )
    assert added.code == 0, added.output
    result = in_private_network(repo, f"pytest -p rerunfailures {options}")
    passed = {name for name, outcome in outcomes(result).items() if outcome in ("passed", "xfail")}
    expected = {"test_fallback", "test_named_fallback", "test_named_with_port"}
    assert passed == {"test_before", *expected, "test_after"}, result.output
    assert set(breaches(result)) == {
        *("test_xfail", "test_skip", "test_listed", "test_rerun", "test_teardown", "test_unit"),
        *("test_other_block", "outside any test"),
    }
    assert "nothing was blocked" in result.out
    assert (result.code, result.arrived) == (1, set())


@pytest.mark.parametrize(
    "early", ["", "from threading import *\nThread(target=Event().wait, daemon=True).start()"]
)
def test_an_attempt_at_exit_fails_a_passing_run(repo, early):
    source = PRELUDE + "import atexit\ndef test_a(): atexit.register(swallow, dial)"
    result = in_private_network(
        repo.write(PROJECT | {"early.py": early, "test_a.py": source}), "python -m pytest -p early"
    )
    assert ("started a thread" in result.err) == bool(early)
    assert "1 passed" in result.out
    assert (result.code, result.arrived) == (1, set())


def test_an_expected_block_passes_and_is_not_tried_unguarded(repo):
    repo.write(PROJECT | {"test_a.py": PRELUDE + "@pytest.mark.expects_block\ndef test_a(): swallow(dial)"})
    result = in_private_network(repo, "pytest; greenproof run --unguarded -- pytest")
    assert re.search(r"1 passed.*nothing blocks it.*1 skipped", result.out, re.DOTALL)
    assert (result.code, result.arrived) == (0, set())


def test_a_nested_guard_shares_the_supervisor_and_keeps_its_own_verdict(repo):
    repo.write({"greenproof.toml": '[offline]\nallow-hosts = ["192.0.2.20"]\n'})
    (repo.home / "inner").mkdir()
    (repo.home / "inner" / "greenproof.toml").write_text('[offline]\nallow-hosts = ["192.0.2.10"]\n')
    inner = f"cd {repo.home}/inner; env -i PATH=\"$PATH\" greenproof run -- bash -c 'exec 3<>/dev/tcp/%s/80'"
    result = in_private_network(
        repo.write({"go.sh": f"{inner % '192.0.2.20'}; true"}), "greenproof run -- sh go.sh"
    )
    assert result.err.count("isolation: kernel") == 2
    assert result.err.count("bash tried to reach 192.0.2.20:80") == 1
    assert (result.code, result.arrived) == (0, set())

    result = in_private_network(
        repo.write({"go.sh": f"{inner % '192.0.2.10'}; true"}), "greenproof run -- sh go.sh"
    )
    assert (result.code, result.arrived) == (1, set())


def test_a_run_keeps_the_breach_of_a_pytest_that_lost_its_variables(repo):
    repo.write(PROJECT | {"test_a.py": PRELUDE + "def test_a(): swallow(dial)"})
    forget = "env -u GREENPROOF_GUARD -u GREENPROOF_ROOT -u GREENPROOF_RUN -u PYTHONPATH"
    result = in_private_network(repo, f"greenproof run -- sh -c '{forget} pytest; true'")
    receipt = json.loads(next(repo.path.glob(".greenproof/runs/*/receipt.json")).read_text())
    assert (result.code, receipt["isolation"], result.arrived) == (1, "kernel", set())
    assert receipt["breaches"][0].startswith("test_a.py::test_a: python")


def test_connections_fail_once_the_supervisor_has_gone(repo):
    orphan = "(read < ../go; (exec 3<>/dev/tcp/192.0.2.10/80) 2> ../said) > /dev/null 2>&1 &"
    script = f"mkfifo ../go ../said; greenproof run -- bash -c '{orphan}'; echo > ../go; cat ../said"
    result = in_private_network(repo, script)
    assert "not implemented" in result.out
    assert result.arrived == set()
