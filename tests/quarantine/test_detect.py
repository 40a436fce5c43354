import shlex

import pytest

from greenproof.core.outcomes import Failure, Session
from greenproof.core.project import Project
from greenproof.guards.quarantine.history import remember
from support.quarantine import SUITE, TEST, listed, record

FAIL, SKIP = "<failure/>", "<skipped/>"
MASKED = '<skipped type="pytest.xfail" message="quarantined until 2027-01-02"/>'


def report(*cases, commit="", classname="tests.test_a"):
    """A case is a name and its children."""
    properties = f'<properties><property name="commit" value="{commit}"/></properties>' * bool(commit)
    body = "".join(
        f'<testcase classname="{classname}" name="{name}">{inner}</testcase>\n' for name, inner in cases
    )
    return f"<testsuites><testsuite>{properties}\n{body}</testsuite></testsuites>"


def detect(repo, *reports, options=("--format", "json")):
    repo.write(SUITE | {f"reports/{number}.xml": text for number, text in enumerate(reports)})
    return repo.cli("quarantine", "detect", "reports", *options)


def counts(result, kind="flaky"):
    return {row["id"].rpartition("::")[2]: (row["failed"], row["passed"]) for row in result.json[kind]}


def test_flaky_is_told_from_broken(repo):
    first = [
        ("flaky", FAIL),
        ("flaky", "<error/>"),
        ("broken", FAIL * 2),
        ("masked", MASKED),
        ("skipped", SKIP),
    ]
    first += [("surefire", "<flakyFailure/><flakyError/>"), ("rerun", ""), ("rerun", ""), ("p[1]", FAIL)]
    second = [
        ("flaky", ""),
        ("broken", ""),
        ("broken", "<error/>"),
        ("masked", ""),
        ("skipped", FAIL),
        ("p[2]", ""),
    ]
    result = detect(repo, report(*first), report(*second), report(("collection", "<error/>"), classname=""))
    assert counts(result) == {"flaky": (1, 1), "masked": (1, 1), "surefire": (2, 1)}
    assert counts(result, "broken") == {"broken": (2, 0), "skipped": (1, 0), "p[1]": (1, 0)}


def test_a_test_that_a_commit_mended_is_not_flaky(repo):
    runs = [("a", FAIL, FAIL), ("b", "", FAIL), ("b", "", ""), ("c", "", "")]
    reports = (report(("mended", one), ("flaky", other), commit=commit) for commit, one, other in runs)
    assert counts(detect(repo, *reports)) == {"flaky": (1, 1)}


@pytest.mark.parametrize("classname", ["tests.v1.2.test_b.TestB", "test_b.TestB"])
def test_a_report_s_names_lead_back_to_ids(repo, classname):
    repo.write({"tests/v1.2/test_b.py": ""})
    reports = (report(("test_b[a.b::c]", inner), classname=classname) for inner in (FAIL, ""))
    assert detect(repo, *reports).json["flaky"][0]["id"] == "tests/v1.2/test_b.py::TestB::test_b[a.b::c]"


def test_the_printed_command_adds_the_test(repo):
    result = detect(repo, report(("test_flaky", FAIL)), report(("test_flaky", "")), options=())
    assert f"flaky: {TEST}: 1 failed, 1 passed" in result.out
    assert repo.cli(*shlex.split(result.out.splitlines()[1])[1:]).code == 0
    assert listed(repo)[TEST].evidence.trace == "reports/0.xml"
    assert "already in quarantine" in repo.cli("quarantine", "detect", "reports").out


def test_add_lists_the_flaky_tests_that_exist(repo):
    first = report(("test_flaky", FAIL), ("test_ok", FAIL), ("test_gone", FAIL))
    result = detect(repo, first, report(("test_flaky", ""), ("test_gone", "")), options=["--add"])
    assert (result.code, list(listed(repo))) == (2, [TEST])
    assert "test_gone was not added" in result.err


def test_recorded_runs_count_once_and_give_their_seeds(repo):
    project = Project(repo.write(SUITE).path)
    failed = Session({TEST: "failed"}, "1", revision="a" * 40, hash_seed=5, failures={TEST: Failure(seed=6)})
    record(repo, failed)
    for session in (
        failed,
        Session({TEST: "passed"}, "2", revision="a" * 40),
        Session({TEST: "passed"}, "3"),
    ):
        remember(project, session)
    assert counts(repo.cli("quarantine", "detect", "--add", "--format", "json")) == {"test_flaky": (1, 1)}
    assert (listed(repo)[TEST].evidence.seed, listed(repo)[TEST].first_seen) == (5, "a" * 12)


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("r.xml", report(("a", ""), ("b", ""))[:-40], "r.xml:3:"),
        ("r.xml", "", "r.xml:1:1: is cut short"),
        ("r.xml", "<coverage/>", "is not a JUnit report"),
        ("r.xml", '<!DOCTYPE x [<!ENTITY a "b">]><testsuite/>', "declares an XML entity"),
        ("r.xml", '<?xml version="1.0" encoding="what"?><testsuite/>', "cannot be decoded"),
        ("r.xml", "<testsuite/>", "found no test results"),
        ("r.json", '{"version": 1, "sessions": [', "r.json: is cut short"),
        ("r.xml", None, "r.xml: cannot be read"),
    ],
)
def test_bad_input_is_located(repo, name, text, words):
    result = repo.write({} if text is None else {name: text}).cli("quarantine", "detect", name)
    assert (result.code, words in result.err) == (2, True), result.err


def test_merged_reports_and_pytests_retries_among_other_xml(repo):
    merged = report(("merged", FAIL)).replace(
        "</testsuites>", report(("merged", "")).removeprefix("<testsuites>")
    )
    retried = report(("retried", ""), ("retried", ""), ("once", "")).replace(
        "<testsuite>", '<testsuite name="pytest">'
    )
    assert counts(detect(repo, merged, retried, "<coverage/>")) == {"merged": (1, 1), "retried": (1, 1)}
