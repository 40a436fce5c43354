import re
from unittest import mock

import pytest

from greenproof.guards.quarantine.diagnosis import experiments
from greenproof.guards.quarantine.diagnosis.probes import Conditions
from support.quarantine import QUICK, SUITE, TEST, entry, listed, register
from support.sandbox import in_private_network
from support.sandbox_network import OUTSIDE

pytestmark = pytest.mark.unguarded
HEAD = "import datetime, os, random, socket, sys, tempfile, threading, time\nstate = {}\n"


@mock.patch("greenproof.guards.quarantine.diagnosis.lab.CONFIRMING", (True, False))
@mock.patch("greenproof.guards.quarantine.diagnosis.plan.RUNS_ALONE", 2)
def run(repo, source, *options, files=None):
    """With few repeats, as each is a process. test_diagnose_search.py has the full number."""
    repo.write(SUITE | {"tests/test_a.py": HEAD + source} | (files or {}))
    return repo.cli("quarantine", "diagnose", TEST, *options, env=QUICK)


def test_a_polluter_is_named_and_add_takes_the_diagnosis(repo):
    source = "MARK = tempfile.gettempdir() + '/mark'\ndef test_flaky(): assert not os.path.exists(MARK)\n"
    source += "def test_ok(): ...\ndef test_polluter(): open(MARK, 'w').close(); assert 0\n"
    result = run(
        repo, source, "--budget", "99", "--", "tests", "-q", files={"pytest.ini": "[pytest]\naddopts = -x"}
    )
    assert result.code == 0, result.output
    assert "cause: order: it fails after the polluter tests/test_a.py::test_polluter\n" in result.out
    repo.cli("quarantine", "add", TEST, "--reason", "r")
    assert listed(repo)[TEST].cause == "order"

    verified = repo.cli("quarantine", "release", TEST, "--verify", "2", env=QUICK)
    assert (verified.code, list(listed(repo))) == (1, [TEST])
    assert f"{TEST} failed in repeat 1 of 2" in verified.out


def test_clean_repeats_release_an_entry(repo):
    source = f"def test_flaky(): open({str(repo.home / 'count')!r}, 'a').write('.')"
    repo.write(SUITE | register(entry(repro="make test")) | {"tests/test_a.py": source})
    assert repo.cli("quarantine", "release", TEST, "--verify", "2", env=QUICK).code == 0
    assert (listed(repo), (repo.home / "count").read_text()) == ({}, "..")


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("assert random.random() > 0.5 or random.Random().random() < 0", "cause: random seed"),
        ("assert hash('f') % 2", "cause: hash seed"),
        ("assert datetime.datetime.now().weekday() != 2 or time.gmtime().tm_wday != 2", "cause: clock"),
        ("assert time.localtime(0).tm_hour == 0", "cause: clock or time zone"),
        (
            "assert 'tests.test_b' not in sys.modules and 'test_b' not in sys.modules",
            "tests/test_b.py is imported",
        ),
        ("assert sys.getswitchinterval() > 1e-4", "cause: timing under load"),
    ],
    ids=["random", "hash", "clock", "zone", "import", "load"],
)
def test_each_cause(repo, monkeypatch, body, words):
    monkeypatch.setattr(experiments, "FRESH_STARTS", 9 if "hash" in body else 0)
    monkeypatch.setattr(experiments, "CONFIRMING", (True, False))
    monkeypatch.setattr(experiments, "chance", lambda loaded, calm, runs: loaded <= calm)
    result = run(
        repo,
        f"def test_flaky(): {body}",
        files={"tests/test_b.py": "def test_b(): ..."} if "test_b" in body else {},
    )
    assert (result.code, words in result.out, "repro: " in result.out) == (0, True, True), result.output


def test_a_test_that_reaches_for_the_network(repo):
    source = f"def test_flaky(): socket.socket().connect_ex(('{OUTSIDE}', 80))"
    repo.write({"tests/test_a.py": HEAD + source})
    result = in_private_network(repo, f"greenproof quarantine diagnose {TEST}")
    assert (result.code, result.arrived) == (0, set()), result.output
    assert re.search(rf"cause: network: .*{OUTSIDE}:80", result.out)
    assert "repro: GREENPROOF_ROOT=. python -m pytest" in result.out


def test_a_test_that_alternates_is_inconclusive(repo, monkeypatch):
    monkeypatch.setattr(experiments, "LOADS", {"": Conditions(load=1, threads=2)})
    monkeypatch.setattr(experiments, "CONFIRMING", (True, False))
    monkeypatch.setattr(experiments, "LOAD_ROUNDS", 1)
    count = str(repo.home / "count")
    result = run(
        repo,
        f"def test_flaky():\n with open({count!r}, 'a') as file: file.write('.'); assert file.tell() % 2",
    )
    assert (result.code, "inconclusive: it failed in" in result.out) == (1, True), result.output


def test_the_budget_ends_a_test_that_hangs(repo):
    result = run(repo, "def test_flaky(): threading.Event().wait()", "--budget", "1")
    assert (result.code, "inconclusive: the time budget ran out" in result.out) == (1, True), result.output
