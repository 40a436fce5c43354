"""Every rule has a page, and the page's examples do what it says. docs/architecture.md has the format."""

import datetime
import json
import re
import shlex
from pathlib import Path

import pytest

from greenproof.core.pages import WAIVER_RULES, page
from greenproof.guards import all_rules

RULES = [*all_rules(), *(f"images/{name}" for name in WAIVER_RULES)]
FINGERPRINTS = json.loads((Path(__file__).parent / "released/fingerprints.json").read_text())
BLOCK = re.compile(
    r"^(?:`(?P<path>[^`\n]+)`:\n\n)?```(?P<kind>\w*)\n(?P<body>.*?)^```$", re.MULTILINE | re.DOTALL
)


def sections(rule):
    parts = re.split(r"^## (.+)\n", page(rule), flags=re.MULTILINE)
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def play(repo, section, area):
    """Write the section's files and run its commands, in order. Return the last check."""
    result = None
    for block in BLOCK.finditer(section):
        if block["path"]:
            repo.write({block["path"]: block["body"].encode()})
        elif block["kind"] == "console":
            for command in re.findall(r"^\$ (.+)", block["body"], re.MULTILINE):
                if command.startswith("greenproof check"):
                    result = repo.check(*shlex.split(command)[2:])
                else:
                    done = repo.sh(command)
                    assert (done.code != 0) == command.endswith("# fails"), done.output
    return result or repo.check(area, "--static")


def test_every_page_belongs_to_a_rule():
    pages = Path(__file__).parents[1].glob("checks/*/*.md")
    expected = {*all_rules(), *(f"any/{name}" for name in WAIVER_RULES)}
    assert {f"{path.parent.name}/{path.stem}" for path in pages} == expected


@pytest.mark.parametrize("rule", RULES)
def test_examples(rule, repo, monkeypatch):
    monkeypatch.setattr("greenproof.core.clock.today", lambda: datetime.date(2027, 1, 2))
    area, name = rule.split("/")
    found = sections(rule)
    assert page(rule).split("\n")[0].endswith(f"/{name}")
    assert list(found) == ["Why", "Fix", "Fails", "Passes"]

    failing = play(repo, found["Fails"], area)
    assert rule in failing.rules, failing.output
    if rule in all_rules() and all_rules()[rule].can_baseline:
        # Users' baselines hold these. If only the example changed, copy the new value to the file.
        assert failing.findings[failing.rules.index(rule)]["fingerprint"] == FINGERPRINTS.get(rule)
    passing = play(repo, found["Passes"], area)
    assert passing.code == 0, passing.output
    assert not [f for f in passing.findings if f["rule"] == rule], passing.output
