"""Every rule has a page, and the page's examples do what it says."""

import datetime
import json
from pathlib import Path

import pytest

from greenproof.core.pages import WAIVER_RULES, page
from greenproof.guards import all_rules
from support.catalogue import RULES, play, sections

FINGERPRINTS = json.loads((Path(__file__).parent / "released/fingerprints.json").read_text())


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
