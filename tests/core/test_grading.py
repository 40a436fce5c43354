import pytest

COMPOSE = "services:\n  cache:\n    image: redis:7\n"


def waiver(rule="images/unpinned", more=""):
    return f'[[waiver]]\nrule = "{rule}"\nreason = "r"\nowner = "o"\n{more}\n'


@pytest.mark.parametrize(("level", "code", "found"), [("error", 1, 1), ("warning", 0, 1), ("off", 0, 0)])
def test_severities(repo, level, code, found):
    repo.write({"compose.yaml": COMPOSE, "greenproof.toml": f'[rules]\n"images/unpinned" = "{level}"'})
    result = repo.check("images")
    assert (result.code, [finding["severity"] for finding in result.findings]) == (code, [level] * found)


def test_a_waiver_covers_its_path_only_and_is_counted(repo):
    repo.write(
        {"a/compose.yaml": COMPOSE, "b/compose.yaml": COMPOSE, "greenproof.toml": waiver(more='path = "a"')}
    )
    result = repo.check("images")
    assert [finding["path"] for finding in result.findings] == ["b/compose.yaml"]
    assert result.area("images")["waived"] == 1


@pytest.mark.parametrize(("days", "rules"), [(0, []), (-1, ["images/unpinned", "images/waiver-expired"])])
def test_a_waiver_holds_through_its_last_day(repo, day, days, rules):
    repo.write({"compose.yaml": COMPOSE, "greenproof.toml": waiver(more=f"expires = {day(days)}")})
    assert repo.check("images").rules == rules


def test_a_waiver_is_unused_only_where_its_rule_was_evaluated(repo):
    repo.write({"greenproof.toml": waiver() + waiver("coverage/exclusion")})
    assert repo.check("--static").rules == ["images/waiver-unused"]
    assert repo.check("workflows").code == 0
    assert repo.write({"compose.yaml": "services: ["}).check("images").rules == []


def test_fingerprints_survive_moved_lines(repo):
    before = repo.write({"compose.yaml": COMPOSE}).check("images").findings
    after = repo.write({"compose.yaml": "# moved\n\n" + COMPOSE}).check("images").findings
    assert [(f["line"] + 2, f["fingerprint"]) for f in before] == [
        (f["line"], f["fingerprint"]) for f in after
    ]
