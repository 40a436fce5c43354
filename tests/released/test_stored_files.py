"""What users stored with a release opens whole. Each folder here was written for one, and never changes."""

import datetime
import tomllib
from pathlib import Path

import msgspec
import pytest
import yaml

from greenproof.core.settings.load import parse_settings
from greenproof.formats.register import parse_register
from greenproof.guards import all_rules
from support.service import SERVICE

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/settings.toml"))
pytestmark = pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)


def same_keys(stored, loaded):
    """What was loaded, without the keys that only have their defaults."""
    if isinstance(stored, dict):
        return {key: same_keys(value, loaded[key]) for key, value in stored.items()}
    if isinstance(stored, list):
        return [same_keys(*pair) for pair in zip(stored, loaded, strict=True)]
    return loaded


def plain(value):
    return msgspec.to_builtins(value, builtin_types=[datetime.date])


def test_settings_keep_every_value_and_every_rule_id(release):
    data = (release / "settings.toml").read_bytes()
    stored = tomllib.loads(data.decode())
    assert same_keys(stored, plain(parse_settings("greenproof.toml", data).settings)) == stored
    assert {*(release / "rules.txt").read_text().split()} <= all_rules().keys()


def test_the_register_keeps_every_field(release):
    data = (release / "register.yaml").read_bytes()
    assert plain(parse_register("quarantine.yaml", data).entries) == yaml.safe_load(data)["tests"]


def test_the_baseline_and_the_review_still_hold(release, repo, monkeypatch):
    monkeypatch.setattr("greenproof.core.clock.today", lambda: datetime.date(2027, 1, 2))
    baseline = (release / "baseline.json").read_bytes()
    repo.write(SERVICE | {"greenproof-baseline.json": baseline, "Dockerfile": "FROM python:3.13\n"})
    repo.write({"greenproof.toml": 'rules = {"cassettes/unreviewed" = "error"}'})
    repo.write(
        {"tests/cassettes/chat.yaml": "interactions: [{request: {uri: 'https://example.com/v1/chat'}}]\n"}
    )
    result = repo.check("--static")
    assert (result.findings, result.area("images")["baselined"]) == ([], 1)
    assert repo.cli("baseline").code == 0
    assert (repo.path / "greenproof-baseline.json").read_bytes() == baseline

    review = (release / "review.json").read_bytes()
    repo.write({"greenproof-baseline.json": None, "tests/cassettes/chat.yaml.review": review})
    result = repo.check("cassettes")
    assert (result.code, result.findings) == (0, [])
