import json
import os
import pty
import subprocess
import tomllib
from pathlib import Path

import jsonschema
import pytest
import yaml

import greenproof
from greenproof.core.finding import Count, Finding, Judgement, Place, Problem, Related
from greenproof.core.report import AreaReport, Graded, Report
from greenproof.report.github import annotations
from greenproof.report.markdown import escape, render_markdown
from greenproof.report.terminal import Paint
from greenproof.report.text import TextReport

COMPOSE = {"api/greenproof.toml": "", "api/a b/compose.yaml": "services:\n  cache:\n    image: redis:7\n"}
HOSTILE = "x\n::error::forged\r\x1b[2J ##[error]old <img src=x> [a](http://b) | 100%0A ```"


def report_of(*findings, area="images", **judgement):
    graded = [Graded(finding, "error", "f") for finding in findings]
    return Report({area: AreaReport(Judgement("measured", **judgement), graded)})


def hostile_report():
    place = Place(HOSTILE, 1)
    finding = Finding(
        "images/drift", HOSTILE, place, HOSTILE, related=(Related(place, HOSTILE),), diagram=HOSTILE
    )
    return report_of(finding, problems=[Problem(HOSTILE, place, HOSTILE)], notes=[HOSTILE])


def test_text_reads_like_a_compiler_and_ends_with_each_area(repo):
    lines = repo.write(COMPOSE).cli("check", "--static", cwd="api").out.splitlines()
    assert lines[0].startswith("error[images/unpinned]: ")
    assert lines[1:5] == [
        "  --> a b/compose.yaml:3:12",
        "   |",
        " 3 |     image: redis:7",
        "   |            ^^^^^^^",
    ]
    assert [line.split()[0] for line in lines[-8:]] == list(greenproof.guards.AREAS)
    assert all(len(line.split()) > 3 for line in lines[-8:])


def test_a_secret_on_the_line_of_a_finding_is_not_shown(repo):
    token = "ghp_" + "Made0Up9x" * 4
    compose = (
        f"services:\n  a: {{environment: [T={token}], labels: [{'x' * 200}], image: redis, user: {token}}}\n"
    )
    out = repo.write({"compose.yaml": compose}).cli("check", "images").out
    assert "image: redis" in out
    assert token[4:12] not in out


@pytest.mark.parametrize(
    ("files", "command"),
    [
        ({"greenproof.toml": 'rules = {"images/drift" = "SECRET"}'}, "check --format json"),
        ({"greenproof.toml": 'rules = {"images/drift" = "SECRET"}'}, "baseline"),
        ({"greenproof.toml": 'rules = {SECRET = "off"}'}, "check"),
        ({"compose.yaml": "services: {a: {image: a/SECRET}}"}, "check images --format json"),
    ],
)
def test_a_secret_in_a_message_is_starred_out(repo, files, command):
    token = "ghp_" + "made0up9x" * 4
    repo.write({name: text.replace("SECRET", token) for name, text in files.items()})
    output = repo.cli(*command.split()).output
    assert (token[4:12] in output, "*" * 36 in output) == (False, True), output


def test_carets_stand_under_wide_characters(repo):
    repo.write({"compose.yaml": "services:\n  a: {user: 数据库é\u0301, image: redis}\n"})
    source, carets = repo.cli("check", "images").out.splitlines()[3:5]
    assert carets.index("^") == source.index("redis") + 3 - 1


@pytest.mark.parametrize(("env", "coloured"), [({}, True), ({"NO_COLOR": "1"}, False)])
def test_colour_on_a_terminal(repo, env, coloured):
    reader, writer = pty.openpty()
    subprocess.run(
        ["greenproof", "check", "images"], cwd=repo.path, env=repo.env | env, stdout=writer, check=True
    )
    out = os.read(reader, 4096)
    os.close(reader)
    os.close(writer)
    assert (b"\x1b[" in out) == coloured


def test_a_repository_cannot_write_commands_or_markup(tmp_path):
    report = hostile_report()
    with open(os.devnull, "w") as stream:
        text = TextReport(tmp_path, Paint(stream)).render(report)
    markdown = render_markdown(report)
    for output in (text, markdown):
        assert not [line for line in output.splitlines() if line.lstrip().startswith("::")]
        assert not [mark for mark in ("\x1b", "\r", "##[") if mark in output]
    before, _diagram, after = markdown.split("```")
    assert not [mark for mark in ("<img", "[a](", " | 100") if mark in before + after]
    commands = "\n".join(annotations(report, str)).splitlines()
    assert [command.split("::")[1].count(",") for command in commands] == [2, 2]
    assert all("100%250A" in command for command in commands)


def test_markdown_keeps_code_and_file_names_readable():
    assert escape("`a<b` in tests/test_a.py is *not* _x_") == (
        r"<code>a&lt;b</code> in tests/test_a.py is \*not\* \_x\_"
    )


def test_the_summary_has_loosenings_first_then_bars_entries_and_graphs():
    entry = {"id": "t.py::test_a", "owner": "@team", "expires": "2027-01-05", "days_left": 3}
    gate = Finding("workflows/x", "m", Place("ci.yml"), "f", diagram="flowchart LR\n  a --> b")
    areas = {
        **report_of(area="coverage", facts={"line": Count(7999, 10000), "branch": Count(0, 0)}).areas,
        **report_of(area="quarantine", facts={"expiring": [entry]}).areas,
        **report_of(*[gate] * 5000, area="workflows").areas,
        **report_of(Finding("policy/loosened", "m", Place("a"), "f"), area="policy").areas,
    }
    text = render_markdown(Report(areas))
    marks = [
        "greenproof: fail",
        "policy/loosened",
        "█░░░░░` | 79.9%",
        "| 2027-01-05 | 3 |",
        "```mermaid",
        "4,900 more",
    ]
    assert sorted(marks, key=text.index) == marks
    assert len(text.encode()) < 1 << 20


@pytest.mark.parametrize("style", ["text", "json"])
def test_on_github_no_flag_is_needed(repo, style):
    env = {"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": str(repo.home / "summary")}
    result = repo.write(COMPOSE).cli("check", "images", "--format", style, env=env, cwd="api")
    stream = result.out if style == "text" else result.err
    assert stream.startswith("::error file=api/a b/compose.yaml,line=3,col=12,title=images/unpinned::")
    assert style == "text" or result.json["verdict"] == "fail"
    assert "images/unpinned" in (repo.home / "summary").read_text()


def test_sarif_names_files_from_the_top_and_admits_what_was_not_judged(repo):
    repo.write(COMPOSE | {"api/quarantine.yaml": "["})
    result = repo.cli("check", "--static", "--format", "sarif", cwd="api")
    (run,) = result.json["runs"]
    (found,) = run["results"]
    assert found["locations"][0]["physicalLocation"]["artifactLocation"]["uri"] == "api/a%20b/compose.yaml"
    assert [rule["id"] for rule in run["tool"]["driver"]["rules"]] == [found["ruleId"]]
    assert (result.code, run["invocations"][0]["executionSuccessful"]) == (2, False)


def test_bad_input_in_one_area_leaves_the_others_reporting(repo):
    result = repo.write(COMPOSE | {"api/quarantine.yaml": "tests: [\n"}).check("--static", cwd="api")
    assert (result.code, result.json["verdict"], result.area("images")["status"]) == (2, "unjudged", "fail")
    assert result.area("quarantine")["reason"].startswith("quarantine.yaml:2")


@pytest.mark.parametrize("name", ["settings", "register"])
def test_the_committed_schemas_are_current(repo, name):
    def parsed(text):
        """The order of alternatives means nothing, and differs between msgspec's releases."""
        return json.loads(text, object_hook=lambda o: o | {"anyOf": sorted(o.get("anyOf", ()), key=str)})

    committed = Path(__file__).parents[2] / "docs" / f"{name}.schema.json"
    assert parsed(committed.read_text()) == parsed(repo.cli("schema", name).out), "run `make schemas`"


def test_the_schemas_accept_what_init_writes_and_refuse_a_typo(repo):
    repo.cli("init", "--workflow")
    settings, register = (repo.cli("schema", name).json for name in ("settings", "register"))
    jsonschema.validate(tomllib.loads(repo.read("greenproof.toml")), settings)
    jsonschema.validate(yaml.safe_load(repo.read("quarantine.yaml")), register)
    for typo in ({"coverage": {"lines": 1}}, {"rules": {"images/unpined": "off"}}):
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate(typo, settings)
