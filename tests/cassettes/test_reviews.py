import datetime
import json

import pytest

from support.cassettes import EMAIL, OPAQUE, PATH, dump, errors, tape

OTHER = "tests/cassettes/other tape.yaml"
STRICT = {"greenproof.toml": '[rules]\n"cassettes/unreviewed" = "error"'}


@pytest.fixture
def today(monkeypatch):
    def move_to(day):
        monkeypatch.setattr("greenproof.core.clock.today", lambda: datetime.date.fromisoformat(day))

    move_to("2027-01-02")
    return move_to


@pytest.fixture
def taped(repo, today):
    return repo.write({PATH: dump(tape(response={"openai-version": "2020-10-01"})), OTHER: dump(tape())})


def test_unreviewed_files_are_one_warning_or_an_error_each(taped):
    result = taped.check("cassettes")
    assert (result.code, [f["message"] for f in result.findings]) == (0, ["no review of 2 cassettes"])
    assert [f["path"] for f in errors(taped.write(STRICT).check("cassettes"))] == [PATH, OTHER]


def test_a_baseline_covers_an_old_file_through_a_scrub_but_not_a_new_recording(taped):
    taped.write(STRICT | {PATH: dump(tape(request={"x-api-key": OPAQUE}))})
    debts = [
        {key: f[key] for key in ("rule", "path", "fingerprint")} for f in taped.check("cassettes").findings
    ]
    taped.write({"greenproof-baseline.json": json.dumps({"version": 1, "findings": debts})})
    assert taped.check("cassettes").rules == ["cassettes/secret"]
    taped.cli("cassettes", "scrub")
    assert taped.check("cassettes").rules == []
    assert taped.write({PATH: dump(tape("a new prompt"))}).check("cassettes").rules == [
        "cassettes/unreviewed"
    ]


def test_a_review_records_who_when_and_which_version(taped):
    assert taped.cli("cassettes", "review", "cassettes", "--days", "10", cwd="tests").code == 0
    review = json.loads(taped.read(PATH + ".review"))
    assert review | {"sha256": ""} == {
        "version": 1,
        "sha256": "",
        "reviewer": "t",
        "reviewed": "2027-01-02",
        "api-version": "2020-10-01",
        "expires": "2027-01-12",
    }
    assert json.loads(taped.read(OTHER + ".review"))["api-version"] == "v1"
    result = taped.check("cassettes")
    assert (result.findings, result.area("cassettes")["facts"]) == ([], {"files": 2, "reviewed": 2})
    assert "no cassette needs" in taped.cli("cassettes", "review").out


def test_a_review_holds_through_its_last_day(taped, today):
    taped.cli("cassettes", "review", "--days", "10")
    today("2027-01-12")
    assert taped.check("cassettes").code == 0
    today("2027-01-13")
    assert taped.check("cassettes").rules == ["cassettes/review-expired"] * 2


def test_a_review_survives_line_ends_but_not_an_edit(taped):
    taped.cli("cassettes", "review")
    for path in (PATH, PATH + ".review"):
        taped.write({path: taped.read(path).replace("\n", "\r\n").encode("utf-8-sig")})
    taped.write({OTHER: dump(tape("other text"))})
    assert [(f["rule"], f["path"]) for f in taped.check("cassettes").findings] == [
        ("cassettes/review-stale", OTHER)
    ]


def test_a_broken_review_is_not_judged_until_it_is_made_again(taped):
    result = taped.write({PATH + ".review": json.dumps({OPAQUE: 1})}).cli("check", "cassettes")
    assert (result.code, OPAQUE in result.output) == (2, False)
    taped.cli("cassettes", "review")
    assert taped.check("cassettes").code == 0


def test_a_file_with_findings_is_not_reviewed(taped):
    assert taped.write({PATH: dump(tape(EMAIL))}).cli("cassettes", "review").code == 1
    assert [path.name for path in taped.path.rglob("*.review")] == ["other tape.yaml.review"]


@pytest.mark.parametrize(
    ("args", "said"),
    [
        ([PATH], "--api-version"),
        (["nowhere"], "not a cassette"),
        (["--days", "-1"], "0 to"),
        (["--reviewer", " "], "--reviewer"),
    ],
)
def test_what_review_refuses(taped, args, said):
    result = taped.write({PATH: "a: 1"}).cli("cassettes", "review", *args)
    assert (result.code, said in result.err) == (2, True)
