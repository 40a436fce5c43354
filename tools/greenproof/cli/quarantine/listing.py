"""`greenproof quarantine list`."""

import argparse
import json
import re
from collections import Counter
from typing import Any

from greenproof.core.project import Project
from greenproof.guards.quarantine.overview import overview
from greenproof.report.terminal import printable

HEADINGS = ("Test", "Owner", "Days left", "Expires", "Cause", "Recent results", "Reason")


def _cells(entry: dict[str, Any]) -> list[str]:
    counts = Counter(entry["recent"])
    recent = f"{counts['failed']} failed, {counts['passed']} passed" if counts else "no runs recorded"
    left = "" if entry["days_left"] is None else entry["days_left"]
    left = f"{left} ({entry['status']})".strip() if entry["status"] in ("invalid", "expired") else left
    cells = (
        entry["id"],
        entry["owner"],
        left,
        entry.get("expires"),
        entry.get("cause"),
        recent,
        entry.get("reason") or "; ".join(entry["messages"]),
    )
    return [printable(" ".join(str("" if cell is None else cell).splitlines())) for cell in cells]


def _as_text(rows: list[list[str]]) -> str:
    table = [list(HEADINGS), *rows]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in table)


def _code(text: str) -> str:
    """A code span, in which nothing is markup, a link or a mention."""
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    padding = " " if "`" in text else ""
    return fence + padding + text.replace("|", "\\|") + padding + fence if text else ""


def _as_markdown(rows: list[list[str]]) -> str:
    body = [[_code(row[0]), _code(row[1]), *row[2:-1], _code(row[-1])] for row in rows]
    return "\n".join(f"| {' | '.join(row)} |" for row in [HEADINGS, ["---"] * len(HEADINGS), *body])


def run(args: argparse.Namespace) -> int:
    entries = overview(Project())
    if args.format == "json":
        print(json.dumps({"version": 1, "tests": entries}, indent=2))
    elif not entries:
        print("No test is in quarantine.")
    else:
        print((_as_text if args.format == "text" else _as_markdown)([_cells(entry) for entry in entries]))
    return 0
