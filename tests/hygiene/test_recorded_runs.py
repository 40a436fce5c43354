"""`must-pass` and `metric`, on receipts made by hand. The example service has real ones."""

import hashlib
import json

import pytest

from greenproof.core.evidence import Receipt, save_receipt
from greenproof.core.outcomes import Session
from greenproof.core.project import Project

A, B = "tests/test_a.py::test_429[a::b]", "tests/test_a.py::TestRetry::test_429_twice"


def record(repo, outcomes=None, mode="guarded", left_out=(), wrote=(), **session):
    receipt = Receipt(command="pytest", mode=mode, isolation="kernel", exit_code=0)
    receipt.sessions = [Session(outcomes=outcomes or {}, left_out=list(left_out), **session)]
    receipt.metric_files = {f: hashlib.sha256((repo.path / f).read_bytes()).hexdigest() for f in wrote}
    save_receipt(Project(repo.path), receipt)
    return repo


def row(repo, tests):
    return repo.write(
        {"greenproof.toml": f'[[hygiene.must-pass]]\nname = "429"\ntests = {json.dumps(tests)}'}
    )


def why_unproven(repo):
    result = repo.check("hygiene")
    assert (result.code, result.rules) == (1, ["hygiene/unproven-row"])
    assert result.findings[0]["line"] == 3
    return result.findings[0]["message"]


@pytest.mark.parametrize(
    ("tests", "passed"),
    [
        (A, 1),
        ("tests/test_a.py::test_429", 1),
        ("tests/test_a.py::TestRetry", 1),
        ("*test_429*", 2),
        ("./tests/test_a.py", 2),
        ("tests/", 2),
        (["*[a::b]", B, "tests"], 2),
        ("tests/test_a.py::test_42", 0),
        ("tests/test_a.py::test_429[a", 0),
        ("test", 0),
    ],
)
def test_what_a_row_selects(repo, tests, passed):
    result = record(row(repo, tests), {A: "passed", B: "passed"}).check("hygiene")
    facts = result.area("hygiene")["facts"]["must-pass"]
    assert facts == [{"name": "429", "holds": bool(passed), "passed": passed}]
    assert result.code == int(not passed)


@pytest.mark.parametrize(
    ("outcome", "words"),
    [
        ("failed", "failed"),
        ("masked", "is quarantined"),
        ("skipped", "was skipped"),
        ("xfailed", "is marked xfail"),
        ("xpassed", "is marked xfail"),
        ("live", "is live"),
    ],
)
def test_one_test_that_does_not_count_breaks_the_row(repo, outcome, words):
    assert f"{B} {words}" in why_unproven(record(row(repo, "*429*"), {A: "passed", B: outcome}))


def test_a_skipped_subtest_breaks_the_row(repo):
    assert f"{B} was skipped" in why_unproven(record(row(repo, B), {B: "passed"}, partly_skipped=[B]))


def test_each_pattern_of_a_list_needs_a_test(repo):
    assert "matches `*[real]`" in why_unproven(record(row(repo, [A, "*[real]"]), {A: "passed"}))


def test_a_quarantined_test_does_not_count_even_when_it_passed(repo):
    repo.write({"quarantine.yaml": "version: 1\ntests:\n  - id: tests/test_a.py::test_429\n"})
    assert "is quarantined" in why_unproven(record(row(repo, A), {A: "passed"}))


def test_a_deselected_test_is_missing_until_another_shard_runs_it(repo):
    record(row(repo, "*429*"), {A: "passed"}, left_out=[B])
    assert f"{B} did not run" in why_unproven(repo)
    assert record(repo, {B: "passed"}, left_out=[A]).check("hygiene").code == 0


def test_tests_that_were_never_collected_are_missing(repo):
    repo.write({"tests/test_a.py": "class TestRetry:\n    def test_429_twice(self):\n        assert f()\n"})
    repo.write({"tests/test_b.py": "def test_429():\n    assert f()\n"})
    message = why_unproven(record(row(repo, "*::test_429*"), {A: "passed"}, left_out=[B.rpartition("::")[0]]))
    assert f"{B} did not run; tests/test_b.py::test_429 did not run" in message


def test_a_live_run_proves_a_live_test_but_no_pass_undoes_a_failure(repo):
    record(row(repo, A), {A: "live"})
    assert record(repo, {A: "passed"}, mode="live").check("hygiene").code == 0
    assert "failed" in why_unproven(record(repo, {A: "failed"}))


def test_rows_need_a_run_of_this_tree_except_under_static(repo):
    row(repo, A)
    assert repo.check("hygiene", "--static").area("hygiene")["status"] == "not-applicable"
    assert repo.check("hygiene").code == 2
    record(repo, {A: "passed"}).write({"app.py": "changed = True"})
    assert "stale" in repo.check("hygiene").area("hygiene")["problems"][0]["cause"]


def metric(repo, content, key="a.b", bounds="min = 0.8\nmax = 2", file="out/eval.json"):
    settings = f'[[hygiene.metric]]\nfile = "{file}"\nkey = "{key}"\n{bounds}\n'
    return repo.write({"greenproof.toml": settings, "out/eval.json": content})


@pytest.mark.parametrize(
    ("content", "key", "value"),
    [
        ('{"a": {"b": 0.8}}', "a.b", 0.8),
        ('\ufeff{"a": {"b": 2},\r\n"other": NaN}', "a.b", 2),
        ('{"runs": [{}, {"recall@0.5": 1e0}]}', "runs.1.recall@0.5", 1),
    ],
)
def test_a_value_within_bounds_passes_and_is_shown(repo, content, key, value):
    record(metric(repo, content, key, file="./out/eval.json"), mode="live", wrote=["out/eval.json"])
    result = repo.check("hygiene")
    assert (result.code, result.area("hygiene")["facts"]["metrics"][0]["value"]) == (0, value)
    assert f"is {value} (at least 0.8, at most 2)" in repo.cli("check", "hygiene").out


@pytest.mark.parametrize(
    ("value", "line", "words"),
    [("0.7999999999", 4, "below its floor of 0.8"), ("3", 5, "above its ceiling of 2")],
)
def test_a_value_out_of_bounds_fails_at_its_bound(repo, value, line, words):
    record(metric(repo, f'{{"a": {{"b": {value}}}}}'), wrote=["out/eval.json"])
    [finding] = repo.check("hygiene").findings
    assert (finding["rule"], finding["line"]) == ("hygiene/metric-out-of-bounds", line)
    assert f"is {value}, {words}" in finding["message"]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        *((f'{{"a": {{"b": {v}}}}}', "not a finite number") for v in ('"1"', "true", "null", "[1]", "NaN")),
        ('{"a": {"b": ' + "9" * 5000 + "}}", "is inf"),
        ('{"a": {"b": 0, "b": 1}}', "more than once"),
        ('{"a": {"c": 1}}', "did you mean `a.c`"),
        ("1", "has no `a.b`"),
        ('{"a":\n{', "eval.json:2:2: invalid JSON"),
        ("[" * 200_000, "nested too deeply"),
    ],
    ids=lambda value: value[:20],
)
def test_anything_but_one_number_is_never_a_pass(repo, content, words):
    result = record(metric(repo, content), wrote=["out/eval.json"]).cli("check", "hygiene")
    assert result.code == 2
    assert words in result.out


def test_the_file_must_be_the_one_that_a_run_wrote(repo):
    def cause():
        return repo.check("hygiene").area("hygiene")["problems"][0]["cause"]

    record(metric(repo, '{"a": {"b": 0}}'))
    assert "was not written by a recorded run" in cause()
    record(repo, wrote=["out/eval.json"]).write({"out/eval.json": '{"a": {"b": 1}}'})
    assert "has changed since" in cause()
    repo.write({"out/eval.json": None})
    assert "does not exist" in cause()


@pytest.mark.parametrize("bounds", ["", "min = nan", "max = inf", "min = 2\nmax = 1"])
def test_bounds_that_cannot_work_are_refused(repo, bounds):
    result = metric(repo, "{}", bounds=bounds).cli("check", "hygiene", "--static")
    assert result.code == 2
    assert "`min`" in result.out


@pytest.mark.parametrize("tests", ["", [], [A, " "]])
def test_a_row_without_tests_is_refused(repo, tests):
    assert "must not be empty" in row(repo, tests).cli("check", "hygiene", "--static").out
