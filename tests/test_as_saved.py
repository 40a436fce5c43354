"""Each rule's failing example gives the same findings when its files are saved as people really save them."""

import codecs
import datetime

import pytest

from support.catalogue import RULES, play, sections
from support.repo import Repo

STATIC = [rule for rule in RULES if "```console" not in sections(rule)["Fails"]]


def as_windows_saves(repo):
    for path in repo.path.rglob("*"):
        if path.suffix in (".yaml", ".yml", ".toml", ".json", ".py") or path.name == "Dockerfile":
            path.write_bytes(codecs.BOM_UTF8 + path.read_bytes().replace(b"\n", b"\r\n"))


def as_links(repo):
    for number, path in enumerate(sorted(repo.path.rglob("*"))):
        if path.is_file() and ".git" not in path.parts and ".greenproof" not in path.parts:
            path.symlink_to(path.rename(repo.path / f".real-{number}"))


@pytest.mark.parametrize("rule", STATIC)
def test_the_findings_are_the_same(rule, tmp_path, monkeypatch):
    monkeypatch.setattr("greenproof.core.clock.today", lambda: datetime.date(2027, 1, 2))
    area = rule.split("/")[0]
    clean = play(Repo(tmp_path / "clean"), sections(rule)["Fails"], area)
    assert clean.findings
    repo = Repo(tmp_path / "an odd [folder] $x 目录")
    assert play(repo, sections(rule)["Fails"], area).findings == clean.findings
    for change in (as_windows_saves, as_links):
        change(repo)
        result = repo.check(area, "--static")
        assert (result.code, result.findings) == (clean.code, clean.findings), result.output
