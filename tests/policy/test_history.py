import json

import pytest

REASON = "Lower it\n\nGreenproof-Loosens: vendored code joins the count"
MOVED = {"greenproof.toml": None, "pyproject.toml": "tool.greenproof.coverage = {line = 85, branch = 85}"}
ERROR, WARNING = (1, ["error"]), (0, ["warning"])


def floors(line=85, branch=85, more=""):
    return {"greenproof.toml": f"[coverage]\nline = {line}\n\n\n\n\nbranch = {branch}\n{more}"}


def register(day, expires=5, added=-3, renewals=0, owner="'@team'"):
    history = f"{{date: {day(0)}, reason: fix in review}}," * renewals
    entry = f"""{{id: "t.py::test_a", owner: {owner}, reason: races, cause: order, first-seen: abcdef1,
      evidence: {{seed: 1}}, repro: pytest, added: {day(added)}, expires: {day(expires)},
      renewals: [{history}]}}"""
    return {"quarantine.yaml": f"version: 1\ntests:\n  - {entry}\n"}


def baseline(*fingerprints, **coverage):
    findings = [{"rule": "images/unpinned", "path": "a", "fingerprint": name} for name in fingerprints]
    counts = {name: {"covered": covered, "total": total} for name, (covered, total) in coverage.items()}
    return {"greenproof-baseline.json": json.dumps({"version": 1, "findings": findings, "coverage": counts})}


def judged(repo, **options):
    result = repo.check("policy", "--base", "main", **options)
    return result.code, [finding["severity"] for finding in result.findings]


@pytest.fixture
def change(repo):
    return repo.write(floors()).branch()


def test_a_trailer_covers_settings_that_are_a_link(repo):
    (repo.path / "greenproof.toml").symlink_to("config/gate.toml")
    repo.write({"config/gate.toml": ""} | floors()).branch().write(floors(70)).commit(REASON)
    assert judged(repo) == WARNING


@pytest.mark.parametrize(
    ("commits", "verdict"),
    [
        ([(floors(70), "")], ERROR),
        ([(floors(70), REASON)], WARNING),
        ([(floors(70), "Squashed\n\n* one\n\n    Greenproof-Loosens: why\n\n* two")], WARNING),
        ([(floors(70), "x\n\nGreenproof-Loosens:\nnext line")], ERROR),
        ([(floors(70), "x\n\nGreenproof-Loosens: REASON")], ERROR),
        ([(floors(70), ""), ({}, REASON)], ERROR),
        ([(floors(70), REASON), (floors(10), "")], ERROR),
        ([(floors(10), ""), (floors(9), REASON)], ERROR),
        ([(floors(70), REASON), (floors(70, 10), "")], (1, ["warning", "error"])),
        ([(floors(70), REASON), (floors(75), "")], WARNING),
        ([(floors(10), ""), (floors(), ""), (floors(80), REASON)], WARNING),
        ([(floors("'x'"), REASON), (floors(10), "")], ERROR),
        ([(floors(10, more='[rules]\n"policy/loosened" = "off"'), "")], (1, ["error", "error"])),
        ([({"greenproof.toml": None}, "")], ERROR),
        ([({"greenproof.toml": None}, REASON), (floors(10), "")], ERROR),
        ([(MOVED, "")], (0, [])),
    ],
)
def test_a_trailer_covers_what_its_commit_loosened(change, commits, verdict):
    for files, message in commits:
        change.write(files).commit(message or "change")
    assert judged(change) == verdict


def test_the_report_gives_both_values_the_reason_and_the_line(change):
    text = change.write(floors(85, 70)).commit(REASON).cli("check", "--static", "--base", "main").out
    assert text.startswith("warning[policy/loosened]: `coverage.branch` went from 85 to 70; ")
    assert "vendored code joins the count\n  --> greenproof.toml:7" in text


def test_what_is_not_committed_warns_with_the_line_to_add(change):
    (finding,) = change.write(floors(70)).check("policy", "--base", "main").findings
    assert (finding["severity"], "Greenproof-Loosens: " in finding["fix"]) == ("warning", True)
    assert judged(change.commit().write(floors(60))) == ERROR


@pytest.mark.parametrize(("strategy", "verdict"), [("ort", WARNING), ("ours", (1, ["error", "warning"]))])
def test_merging_the_base_in_loosens_only_what_it_drops(change, strategy, verdict):
    change.write(floors(85, 70)).commit(REASON).git("checkout", "-q", "main")
    change.write(floors(90)).commit().git("checkout", "-q", "change")
    assert judged(change) == WARNING
    change.git("merge", "-q", "--no-edit", "-s", strategy, "main")
    assert judged(change) == verdict


def test_the_merge_commit_of_a_pull_request(change):
    change.write(floors(70)).commit(REASON).git("checkout", "-q", "main")
    change.write(floors(85, 10)).commit().git("update-ref", "refs/remotes/origin/main", "main")
    change.git("checkout", "-q", "--detach")
    change.git("merge", "-q", "--no-edit", "change")
    (finding,) = change.check("policy", env={"GITHUB_BASE_REF": "main"}).findings
    assert "vendored" in finding["message"]


def test_a_base_without_settings_has_nothing_to_loosen(repo):
    repo.write({"a/x": ""}).branch().write(floors(1) | baseline("a") | {"a/greenproof.toml": ""}).commit()
    assert judged(repo) == (0, [])
    assert repo.check("policy").area("policy")["status"] == "not-applicable"


def test_mending_broken_settings_takes_a_trailer(repo):
    assert judged(repo.write(floors("'x'")).branch().write(floors()).commit(REASON)) == WARNING


def test_projects_of_a_monorepo(repo):
    repo.write({"api/greenproof.toml": "coverage.line = 85", "web/x.py": "", **floors()}).branch()
    repo.git("mv", "api", "service")
    repo.write({"service/greenproof.toml": "coverage.line = 10", "new/greenproof.toml": ""}).commit()
    assert (judged(repo), judged(repo, cwd="service")) == ((0, []), ERROR)
    assert judged(repo.write({"web/greenproof.toml": ""}).commit()) == ERROR


def test_deleting_the_settings_of_a_subfolder(repo):
    repo.write({"api/greenproof.toml": "", "api/x.py": "", **floors()}).branch()
    assert judged(repo.write({"api/greenproof.toml": None}).commit(), cwd="api") == ERROR


@pytest.mark.parametrize(
    ("edit", "rules"),
    [
        ({"expires": 4}, []),
        ({"expires": 20, "renewals": 2}, ["policy/quarantined"]),
        ({"expires": 20}, ["policy/loosened"]),
        ({"renewals": 0}, ["policy/loosened"]),
        ({"added": 0}, ["policy/loosened"]),
    ],
)
def test_an_entry_is_extended_only_by_a_renewal(repo, day, edit, rules):
    repo.write(floors() | register(day, renewals=1)).branch().write(register(day, **{"renewals": 1} | edit))
    assert repo.commit().check("policy", "--base", "main").rules == rules


def test_only_a_valid_new_entry_needs_no_trailer(change, day):
    assert judged(change.write(register(day, owner="''")).commit()) == ERROR
    assert judged(change.write(register(day)).commit()) == WARNING


@pytest.mark.parametrize(
    ("old", "new", "code"),
    [
        (baseline("a", "b"), baseline("a"), 0),
        (baseline("a"), baseline("b"), 1),
        (baseline(line=(50, 100)), baseline(line=(49, 100)), 1),
        (baseline(line=(50, 100)), baseline(line=(40, 90)), 0),
        (baseline(), baseline(line=(50, 100)), 1),
        (baseline(), baseline(line=(90, 100)), 0),
        (baseline(line=(99, 100)), {"greenproof-baseline.json": None}, 1),
        (baseline("a", line=(50, 100)), {"greenproof-baseline.json": None}, 0),
    ],
)
def test_the_baseline_may_only_shrink(repo, old, new, code):
    assert judged(repo.write(floors() | old).branch().write(new).commit())[0] == code


@pytest.mark.parametrize(
    ("labels", "env", "code"),
    [
        (["Loosens-Gate"], {"CI": "true"}, 0),
        (["other"], {"CI": "true"}, 1),
        (None, {"CI": "true"}, 1),
        (None, {"CI": "true", "CI_MERGE_REQUEST_LABELS": "a,loosens-gate"}, 0),
        (None, {}, 0),
    ],
)
def test_a_label_in_place_of_the_trailer(repo, labels, env, code):
    label = '[policy]\nlabel = "loosens-gate"'
    repo.write(floors(more=label)).branch().write(floors(10, more=label)).commit(REASON)
    event = {"pull_request": {"labels": [{"name": name} for name in labels]}} if labels else {}
    (repo.home / "event").write_text(json.dumps(event))
    assert judged(repo, env=env | {"GITHUB_EVENT_PATH": str(repo.home / "event")})[0] == code


def test_a_merge_group_names_its_base(change):
    event = change.home / "event"
    env = {"GITHUB_EVENT_NAME": "merge_group", "GITHUB_EVENT_PATH": str(event)}
    assert change.write(floors(10)).commit().check("policy", env=env).code == 2
    event.write_text(json.dumps({"merge_group": {"base_sha": change.git("rev-parse", "main")}}))
    assert change.check("policy", env=env).code == 1


@pytest.mark.parametrize("options", ["--depth 1", "--depth 1 --no-single-branch", "--single-branch"])
@pytest.mark.parametrize("base", ["origin/main", "main"])
def test_the_fetch_command_for_a_partial_clone_works(change, options, base):
    change.write(floors(10)).commit().commit()
    assert change.sh(f'git clone -q -b change {options} "file://$PWD" ../clone').code == 0
    (problem,) = change.check("policy", "--base", base, cwd="../clone").area("policy")["problems"]
    assert change.sh(problem["fix"], cwd="../clone").code == 0
    assert change.check("policy", "--base", base, cwd="../clone").code == 1
