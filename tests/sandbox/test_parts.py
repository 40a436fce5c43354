"""The parsers, the system call filter, and what is read from the environment."""

import errno
import os
import random
import select
import struct
from unittest import mock

import dotenv
import pytest
from coverage.files import GlobMatcher, prep_patterns

from greenproof.core.measuring.patterns import first_match
from greenproof.core.settings.offline import OfflineSettings, parse_allowed_host
from greenproof.sandbox.credentials.assignments import assignments
from greenproof.sandbox.network import dns, nearby
from greenproof.sandbox.network.destinations import Destinations, parse_address
from greenproof.sandbox.plan import Plan


@pytest.mark.parametrize(
    ("entry", "address", "port", "allowed"),
    [
        ("10.0.0.0/8", "10.1.2.3", 443, True),
        ("10.0.0.0/8", "11.0.0.1", 443, False),
        ("10.0.0.0/8", "10.0.0.2", 53, False),
        ("10.0.0.2:53", "10.0.0.2", 53, True),
        ("10.0.0.1/24:80-90", "10.0.0.7", 90, True),
        ("10.0.0.1/24:80-90", "10.0.0.7", 91, False),
        ("10.0.0.1", "::ffff:10.0.0.1", 80, True),
        ("fd00::1", "fd00::1", 80, True),
        ("fd00::/8", "10.0.0.1", 80, False),
        ("[fd00::/8]:80", "fd00::2%eth0", 80, True),
        ("[fd00::1]:80", "fd00::1", 81, False),
    ],
)
def test_addresses_ranges_and_ports(entry, address, port, allowed):
    destinations = Destinations(Plan(hosts=[parse_allowed_host(entry)], proxy_ports=[]))
    assert destinations.permits(parse_address(address), port) is allowed


@pytest.mark.parametrize(
    ("entry", "name", "verdict"),
    [
        ("DB.", "db.", "allowed"),
        ("db", "db.example.test", "refused"),
        ("*.internal", "a.b.internal", "allowed"),
        ("*.internal", "xinternal", "refused"),
        ("bücher.test", "xn--bcher-kva.test", "allowed"),
        ("db", "any.localhost", "own"),
    ],
)
def test_names(entry, name, verdict):
    assert Destinations(Plan(hosts=[parse_allowed_host(entry)], proxy_ports=[])).lookup(name) == verdict


@pytest.mark.parametrize(
    "fields",
    [
        *(
            {"allow_hosts": [h]}
            for h in ("", "*", "db:0", "db:70000", "db:9-1", "a b", "10.0.0.256", "::/129")
        ),
        *({"keep_home": [path]} for path in ("/etc", "../x", "~", ".", "")),
        {"keep_env": ["A=1"]},
    ],
)
def test_bad_settings_are_refused(fields):
    with pytest.raises(ValueError, match=next(iter(fields)).replace("_", "-")):
        OfflineSettings(**fields)


def test_any_text_is_an_allowed_host_or_a_clear_error():
    chance, outcomes = random.Random(1), set()
    for _ in range(2000):
        text = "".join(chance.choices(["db", "1", "10.0.0.1", *".:/[]-*é\0 ", "::"], k=chance.randrange(6)))
        try:
            outcomes.add(type(parse_allowed_host(text)))
        except ValueError as error:
            outcomes.add("in allow-hosts is not" in str(error))
    assert outcomes == {tuple, True}


def test_a_damaged_query_is_read_or_refused():
    chance, query = random.Random(1), b"id\1\0\0\1" + bytes(6) + b"\3API\4test\0\0\1\0\1"
    assert dns.parse_query(query) == ("api.test", 1, query)
    for _ in range(2000):
        packet = bytearray(query[: chance.randrange(len(query) + 1)] + chance.randbytes(chance.randrange(4)))
        if packet:
            packet[chance.randrange(len(packet))] = chance.randrange(256)
        if question := dns.parse_query(bytes(packet)):
            assert dns.parse_query(dns.reply(question, [parse_address("10.0.0.1")]))[:2] == question[:2]


def test_the_name_that_was_typed():
    assert dns.as_typed("_grpc._tcp.db.a.corp.test", ["corp.test", "a.corp.test."]) == "db"
    assert dns.reversed_address(parse_address("fd00::1").reverse_pointer) == parse_address("fd00::1")


def test_the_docker_host_is_allowed_and_a_local_proxy_is_closed(monkeypatch):
    monkeypatch.setattr(nearby.os.path, "exists", lambda path: True)
    monkeypatch.setattr(nearby, "config_lines", lambda path: [["iface"], ["eth0", "00000000", "010011ac"]])
    hosts = nearby.docker_hosts({"DOCKER_HOST": "tcp://docker:2375", "TC_HOST": "not a host"})
    monkeypatch.undo()
    assert [host for host, _, _ in hosts] == ["docker", "172.17.0.1/32", "host.docker.internal"]
    proxies = {"ALL_PROXY": "socks5://u@127.0.0.1:1080/", "no_proxy": "localhost:80", "ftp_proxy": "far:1"}
    assert nearby.proxy_ports(proxies) == [1080]


def verdict_of(code, arch, number, *arguments):
    """Run classic BPF as the kernel does."""
    data = struct.pack("iIQ6Q", number, arch, 0, *arguments, *[0] * (6 - len(arguments)))
    lines, at, value = list(struct.iter_unpack("HBBI", code)), 0, 0
    while (line := lines[at])[0] != 0x06:
        operation, yes, no, constant = line
        if operation == 0x20:
            (value,) = struct.unpack_from("I", data, constant)
        else:
            at += yes if (value == constant if operation == 0x15 else value >= constant) else no
        at += 1
    return line[3]


@pytest.mark.parametrize(
    ("name", "arch", "connect", "sendto", "sendmsg", "sendmmsg"),
    [("x86_64", 0xC000003E, 42, 44, 46, 307), ("aarch64", 0xC00000B7, 203, 206, 211, 269)],
)
def test_the_filter_on_each_machine(name, arch, connect, sendto, sendmsg, sendmmsg):
    seccomp = pytest.importorskip("greenproof.sandbox.kernel.seccomp")
    code, flags = seccomp.build_filter(seccomp.MACHINES[name], 9), seccomp.HANDOVER_FLAGS
    trapped = [(connect,), (sendmmsg,), (sendmsg, 9), (sendmsg, 8, 0, flags), (sendto, 3, 1, 1, 0, 1, 16)]
    assert {verdict_of(code, arch, *call) for call in trapped} == {seccomp.NOTIFY}
    assert {verdict_of(code, arch, *c) for c in [(0,), (sendto, 3), (sendmsg, 9, 0, flags)]} == {
        seccomp.ALLOW
    }
    absent = [(arch, 425), (0x40000003, 102), (arch, 0x40000000 + connect)]
    assert {verdict_of(code, *call) & 0xFFFF for call in absent} == {errno.ENOSYS}


def test_where_seccomp_is_refused_the_python_layer_says_what_it_cannot_see(repo, monkeypatch, capfd):
    def refuse(channel):
        raise OSError(errno.EINVAL, "Invalid argument")

    monkeypatch.setattr("greenproof.sandbox.kernel.seccomp.install", refuse)
    monkeypatch.setattr("greenproof.sandbox.kernel.seccomp.ask_for_adoption", lambda folder: False)
    assert repo.cli("run", "--", "true", env={"GITHUB_JOB": "test"}).code == 0
    assert "isolation: python (no kernel layer: " in capfd.readouterr().err
    assert repo.check("offline").rules == ["offline/weak-isolation"]


def test_the_supervisor_outlasts_a_signal_that_interrupts_its_poll_or_its_answer(monkeypatch):
    seccomp = pytest.importorskip("greenproof.sandbox.kernel.seccomp")
    from greenproof.sandbox.kernel.supervisor import Supervisor

    ioctl = mock.Mock(side_effect=[0, 0, InterruptedError, 0])
    poll = mock.Mock(
        **{"poll.side_effect": [[(7, select.POLLERR)], [(7, select.POLLIN), (8, select.POLLIN)]]}
    )
    monkeypatch.setattr(seccomp, "fcntl", mock.Mock(ioctl=ioctl))
    monkeypatch.setattr(select, "poll", lambda: poll)
    Supervisor(Plan(hosts=[], proxy_ports=[]), 7).serve_until(8)
    poll.unregister.assert_not_called()
    assert [call.args[1] for call in ioctl.mock_calls[-2:]] == [seccomp._SEND] * 2


def test_every_variable_that_dotenv_would_set_is_known(tmp_path):
    chance, file = random.Random(1), tmp_path / "settings"
    values = ["v", '"v"', "''", "", '"a\nb"', '"\nb"', "v # c"]
    parts = [["", "export ", "# "], ["A", "b_1", "'C'"], ["=", " = "], values, ["\n", "\r\n"]]
    for _ in range(100):
        file.write_bytes("".join(map(chance.choice, parts * 2)).encode())
        wanted = {name for name, value in dotenv.dotenv_values(file).items() if value}
        assert wanted <= dict(assignments([str(file)])).keys(), file.read_bytes()


def test_file_patterns_match_as_in_coverage_py():
    chance, folder = random.Random(1), os.path.realpath(".")
    for _ in range(300):
        pattern = "".join(chance.choices(["a", "b/", "*/", "?", "*.py", "[ab]"], k=chance.randint(1, 3)))
        path = os.path.join(folder, *chance.choices(["a", "b", "a.py"], k=chance.randint(1, 3)))
        assert bool(first_match(path, [pattern], folder)) == GlobMatcher(prep_patterns([pattern])).match(path)
