"""Known debt: findings by fingerprint, and coverage counts."""

import re
from typing import Literal

import msgspec
from msgspec import Struct

from greenproof.core.files import conflict_in, decode
from greenproof.core.finding import Count, Place, Unjudged
from greenproof.core.project import Project, once

BASELINE_FILE = "greenproof-baseline.json"


class Debt(Struct, frozen=True, order=True, forbid_unknown_fields=True):
    rule: str
    path: str
    fingerprint: str


class Baseline(Struct, forbid_unknown_fields=True):
    version: Literal[1]
    coverage: dict[str, Count] = {}  # the coverage area's `Judgement.counts`
    findings: list[Debt] = []


def has_fallen(old: Count, new: Count) -> bool:
    """The ratchet. Both must hold, since deleting covered code lowers the share too."""
    lower_share = new.covered * old.total < old.covered * new.total or (not old.total and bool(new.total))
    return lower_share and new.total - new.covered > old.total - old.covered


def _line_of(error: str, data: bytes) -> int:
    """msgspec gives an offset for bad JSON, and a path for a bad value."""
    if offset := re.search(r"\(byte (\d+)\)", error):
        return data.count(b"\n", 0, int(offset[1])) + 1
    key, index = found.groups("") if (found := re.search(r"`\$\.(\w+)(?:\[(\d+))?", error)) else ("", "")
    start = max(data.find(f'"{key}"'.encode()), 0)
    for _ in range(int(index) + 1 if index else 0):
        start = data.find(b"{", start + 1)
    return data.count(b"\n", 0, start) + 1


def parse_baseline(data: bytes) -> Baseline:
    text = decode(BASELINE_FILE, data)
    try:
        return msgspec.json.decode(text, type=Baseline)
    except msgspec.DecodeError as error:
        place = Place(BASELINE_FILE, _line_of(str(error), text.encode()))
        if version := re.match(r"Invalid enum value (\d+)", str(error)):
            raise Unjudged(f"has the unknown version {version[1]}", place, "upgrade greenproof") from None
        fix = "restore the file from git"
        raise conflict_in(BASELINE_FILE, text) or Unjudged(str(error), place, fix) from None


@once
def load_baseline(project: Project) -> Baseline | None:
    return parse_baseline(project.data(BASELINE_FILE)) if (project.root / BASELINE_FILE).exists() else None


def encode_baseline(baseline: Baseline) -> bytes:
    """An entry a line, sorted, so that diffs are short and merges are clean."""

    def block(rows: list[bytes]) -> bytes:
        return b"\n    " + b",\n    ".join(rows) + b"\n  " if rows else b""

    encode = msgspec.json.encode
    counts = block([encode(name) + b": " + encode(count) for name, count in baseline.coverage.items()])
    debts = block([encode(debt) for debt in sorted(baseline.findings)])
    return b'{\n  "version": 1,\n  "coverage": {%s},\n  "findings": [%s]\n}\n' % (counts, debts)
