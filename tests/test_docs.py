"""The manual's settings load, its commands run, and its links lead somewhere."""

import re
import shlex
from pathlib import Path

import pytest

from greenproof.cli.parser import parse
from greenproof.core.settings.load import parse_settings
from greenproof.guards import AREAS, all_rules, rule_ids
from support.manual import PROJECT, STREAM
from support.service import SERVICE

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, kinds):
    return re.findall(rf"(?ms)^```(?:{kinds})\n(.*?)^```$", page.read_text(encoding="utf-8"))


@each_page
def test_settings_load(page):
    for block in blocks(page, "toml"):
        name = "pyproject.toml" if "[tool." in block else "greenproof.toml"
        settings = parse_settings(name, block.encode()).settings
        assert {*settings.rules, *(waiver.rule for waiver in settings.waiver)} <= set(all_rules())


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


@pytest.mark.parametrize("page", [p for p in PAGES[1:] if blocks(p, "console")], ids=lambda page: page.name)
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
