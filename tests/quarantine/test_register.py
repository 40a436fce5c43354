import codecs

import pytest

from support.quarantine import SUITE, TEST, entry, found, register


def check(repo, *entries, files=None):
    return repo.write(SUITE | register(*entries) | (files or {})).check("quarantine", "--static")


@pytest.mark.parametrize(
    ("changes", "rule"),
    [
        ({}, None),
        ({"evidence": {"seed": 0}, "issue": 12, "first_seen": 1234567, "renewals": []}, None),
        ({"evidence": {"trace": "https://ci.example/1"}, "added": 0, "expires": 30}, None),
        ({"expires": 7}, "expiring"),
        ({"expires": 0}, "expiring"),
        ({"expires": -1}, "expired"),
        ({"added": 0, "expires": 31}, "term-too-long"),
        ({"expires": "9999-12-31"}, "term-too-long"),
        ({"added": 1}, "invalid-entry"),
        ({"added": -1, "expires": -2}, "invalid-entry"),
        ({"expires": "01/02/2027"}, "invalid-entry"),
        ({"owner": " "}, "invalid-entry"),
        ({"cause": "bad luck"}, "invalid-entry"),
        ({"first_seen": "yesterday"}, "invalid-entry"),
        ({"evidence": {}}, "invalid-entry"),
        ({"evidence": {"note": "x"}}, "invalid-entry"),
        ({"expiry": "never"}, "invalid-entry"),
        ({"renewals": 2}, "invalid-entry"),
        ({"id": "tests/test_a.py"}, "invalid-entry"),
        ({"id": f"./{TEST}"}, "invalid-entry"),
        ({"id": "tests/test_a.py::test_*"}, "unknown-test"),
        ({"id": "tests/test_b.py::test_flaky", "expires": -1}, "unknown-test"),
        *(
            ({name: None}, "invalid-entry")
            for name in ("id", "reason", "cause", "evidence", "repro", "added")
        ),
    ],
    ids=str,
)
def test_each_fault_of_an_entry_is_one_finding(repo, changes, rule):
    result = check(repo, entry(**changes))
    assert result.rules == ([f"quarantine/{rule}"] if rule else [])
    assert result.code == (rule not in (None, "expiring"))


@pytest.mark.parametrize(
    ("days", "rule"),
    [
        ([-20], None),
        ([-21], "term-too-long"),
        ([1], "invalid-entry"),
        ([-1, -2], "invalid-entry"),
        ([-3, -2, -1], "too-many-renewals"),
    ],
)
def test_a_term_counts_from_the_last_renewal(repo, day, days, rule):
    renewals = [{"date": str(day(n)), "reason": "more"} for n in days]
    assert check(repo, entry(added=-45, renewals=renewals)).rules == ([f"quarantine/{rule}"] if rule else [])


def test_duplicates_and_the_cap(repo):
    entries = entry(), entry(f"{TEST}[a]"), entry(), "  - just text\n"
    result = check(repo, *entries, files={"greenproof.toml": "quarantine.max-entries = 2"})
    assert sorted(found(result)) == [
        "duplicate quarantine.yaml:12",
        "duplicate quarantine.yaml:21",
        "invalid-entry quarantine.yaml:30",
        "too-many-entries quarantine.yaml:21",
    ]


def test_entries_about_to_expire_are_facts(repo, day):
    facts = check(repo, entry(expires=2), entry("tests/test_a.py::test_ok", expires=8)).area("quarantine")[
        "facts"
    ]
    assert facts["expiring"] == [{"id": TEST, "owner": "@team", "expires": str(day(2)), "days_left": 2}]


SOURCE = """
    import unittest
    from shared import Contract, test_imported

    class Mixin:
        def test_inherited(self): ...
    class TestA(Mixin):
        class TestInner:
            async def test_deep(self): ...
    class Old(unittest.TestCase):
        def test_old(self): ...
    class TestB(Contract): ...
    if unittest:
        def test_sometimes(): ...
    def helper(): ...
    def test_deleted(): ...
    del test_deleted
    # def test_commented(): ...
"""


def test_an_id_is_looked_up_as_pytest_would_collect_it(repo):
    real = "TestA::test_inherited", "TestA::TestInner::test_deep[a::b]", "Old::test_old", "TestB::test_any"
    real += "test_imported", "test_sometimes"
    gone = "Mixin::test_inherited", "TestA", "TestA::test_old", "helper", "test_deleted", "test_commented"
    result = check(
        repo, *(entry(f"tests/test_a.py::{name}") for name in real + gone), files={"tests/test_a.py": SOURCE}
    )
    assert [finding["message"].split("`")[1] for finding in result.findings] == list(gone)


def test_a_moved_or_renamed_test_gets_the_nearest_id(repo):
    result = check(repo, entry("tests/old.py::test_ok"), entry("tests/test_a.py::test_flakey"))
    assert [finding["fix"].split("`")[1] for finding in result.findings] == ["tests/test_a.py::test_ok", TEST]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("version: 1\ntests:\n<<<<<<< HEAD\n  - id: a\n=======\n>>>>>>> x\n", "3: holds merge conflict"),
        ("version: 1\ntests: [\n", "invalid YAML"),
        ("version: 2\n", "1:10: this greenproof reads only version 1"),
        ("tests: []\n", "has no `version`"),
        ("version: 1\ntest: []\n", "unknown key `test`"),
        ("version: 1\ntests: {}\n", "is not a list"),
        ("- a\n", "is not a mapping"),
        ("version: 1\n---\nversion: 1\n", "second YAML document"),
        ("a" * (1 << 20) + ": 1", "larger than the limit"),
    ],
    ids=lambda value: value[:20],
)
def test_a_damaged_register_is_located_and_retries_are_still_found(repo, text, cause):
    files = {"quarantine.yaml": text, "pytest.ini": "[pytest]\nreruns = 2\n"}
    result = repo.write(SUITE | files).cli("check", "quarantine", "--static")
    assert (result.code, cause in result.out, "quarantine/retry" in result.out) == (2, True, True), result.out


def test_a_register_as_windows_saves_it(repo):
    text = register(entry(expires=-1))["quarantine.yaml"].replace("\n", "\r\n")
    result = check(repo, files={"quarantine.yaml": codecs.BOM_UTF8 + text.encode()})
    assert found(result) == ["expired quarantine.yaml:11"]


def test_a_comment_ends_at_a_bare_carriage_return(repo):
    text = "# Flaky tests\n" + register(entry(expires=-1))["quarantine.yaml"]
    result = check(repo, files={"quarantine.yaml": text.replace("\n", "\r").encode()})
    assert found(result) == ["expired quarantine.yaml:12"]


@pytest.mark.parametrize(
    ("expires", "change", "base", "code"),
    [
        (-3, {"app.py": ""}, ["--base", "main"], 0),
        (-4, {"app.py": ""}, ["--base", "main"], 1),
        (-3, {"app.py": ""}, [], 1),
        (-3, {"app.py": ""}, ["--base", "HEAD"], 1),
        (-3, {"tests/test_a.py": "def test_flaky(): assert 2"}, ["--base", "main"], 1),
        (-3, register(entry(added=-9, expires=-3, reason="Other")), ["--base", "main"], 1),
        (-3, register(entry(added=-9, expires=-3), entry("tests/test_a.py::test_ok")), ["--base", "main"], 0),
    ],
    ids=["elsewhere", "too-late", "no-base", "no-change", "its-test", "its-entry", "another-entry"],
)
def test_grace_spares_only_changes_elsewhere(repo, expires, change, base, code):
    repo.write(
        SUITE | register(entry(added=-9, expires=expires)) | {"greenproof.toml": "quarantine.grace-days = 3"}
    )
    result = repo.branch().write(change).commit().check("quarantine", "--static", *base)
    assert (result.code, result.rules) == (code, ["quarantine/expired"])


def test_without_tests_or_a_register_the_area_does_not_apply(repo):
    assert repo.write({"app.py": ""}).check("quarantine").area("quarantine")["status"] == "not-applicable"
