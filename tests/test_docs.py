"""The manual's settings and commands run, and its links lead somewhere."""

import datetime
import re
import shlex
from pathlib import Path

import pytest

from greenproof.cli.parser import parse
from greenproof.formats.register import parse_register
from greenproof.guards import AREAS, rule_ids
from support.manual import CONFIGURED, PROJECT, STREAM
from support.service import SERVICE

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, kinds):
    return re.findall(rf"(?ms)^```(?:{kinds})\n(.*?)^```$", page.read_text(encoding="utf-8"))


def having(kind):
    return [page for page in PAGES[1:] if blocks(page, kind)]


@pytest.mark.parametrize("page", having("toml"), ids=lambda page: page.name)
def test_settings_hold_for_a_project_that_has_what_they_name(page, repo, monkeypatch):
    monkeypatch.setattr("greenproof.core.clock.today", lambda: datetime.date(2027, 1, 2))
    repo.write(CONFIGURED)
    for block in blocks(page, "toml"):
        name = "pyproject.toml" if "[tool." in block else "greenproof.toml"
        result = repo.write({name: block}).check("--static")
        errors = [f["rule"] for f in result.findings if f["severity"] == "error"]
        # The project has no debt for the manual's waivers to cover.
        assert [rule for rule in errors if not rule.endswith("/waiver-unused")] == [], result.out
        assert result.code != 2, result.out
        repo.write({name: None})


def test_the_register_and_the_workflow_tests_in_the_manual_hold(repo, monkeypatch):
    (text,) = blocks(ROOT / "docs/quarantine.md", "yaml")
    assert len(parse_register("quarantine.yaml", text.encode()).entries) == 1
    monkeypatch.chdir(repo.write(CONFIGURED).path)
    exec("".join(blocks(ROOT / "docs/workflows.md", "python")), names := {})
    assert [test() for name, test in names.items() if name.startswith("test_")] != []


@each_page
def test_commands_parse(page):
    text = "".join(blocks(page, "console|sh|bash|make|yaml")).replace("\\\n", " ")
    for line in re.findall(r"(?m)(?:^\$ |^\t|^|&& |run: )greenproof (?!\S*:)([^&|>\n]+)", text):
        argv = shlex.split(re.sub(r"\$\{\{.*?\}\}", "1", line), comments=True)
        assert parse(argv).entry


@each_page
def test_links_and_rules_exist(page):
    text = page.read_text(encoding="utf-8")
    links = re.findall(r"\]\((?!https?:|#)([^)#]+)", text)
    assert [link for link in links if not (page.parent / link).exists()] == []
    rules = re.findall(rf"`((?:{'|'.join(AREAS)})/[a-z-]+)`", text)
    assert [rule for rule in rules if rule not in rule_ids()] == []


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []


def test_the_readme_gets_a_project_to_green(repo):
    _install, *commands = re.findall(r"(?m)^\$ (.+)", blocks(PAGES[0], "console")[0])
    result = repo.write(SERVICE).sh("\n".join(commands))
    assert (result.code, "1 passed" in result.out) == (0, True), result.output


@pytest.mark.parametrize("page", having("console"), ids=lambda page: page.name)
def test_commands_run(page, repo):
    repo.write(PROJECT).commit().git("update-ref", "refs/remotes/origin/main", "HEAD")
    for line in re.findall(r"(?m)^\$ (greenproof .+)", "".join(blocks(page, "console"))):
        if "quarantine diagnose" in line:
            repo.write({"tests/test_stream.py": STREAM.format(setup="EVENTS.append(1)")})
        if "quarantine release" in line:
            repo.write(PROJECT)
        if line == "greenproof check":  # the shards that the manual shows are a part of this suite
            assert repo.sh("greenproof run -- pytest -q").code == 0
        result = repo.sh(line) if " -- " in line else repo.cli(*shlex.split(line)[1:])
        assert result.code == (2 if "images verify" in line else 0), f"{line}\n{result.output}"
