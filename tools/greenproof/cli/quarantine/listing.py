"""`greenproof quarantine list`."""

import argparse
import json
import re
from collections import Counter
from typing import Any

import msgspec

from greenproof.core.outcomes import FAILURES, PASSES
from greenproof.core.project import Project
from greenproof.formats.register import covers
from greenproof.guards.quarantine.entries import Standing, days_left, standings
from greenproof.guards.quarantine.history import recent_sessions
from greenproof.report.terminal import printable

RECENT_RUNS = 20
HEADINGS = ("Test", "Owner", "Days left", "Expires", "Cause", "Recent results", "Reason")


def _recent_results(project: Project, listed: list[str]) -> dict[str, list[str]]:
    """Newest first. A run in which any parameter failed is a failure."""
    results: dict[str, list[str]] = {test: [] for test in listed}
    for session in recent_sessions(project) if listed else ():
        ran = [
            (test, outcome) for test, outcome in session.outcomes.items() if test.startswith(tuple(listed))
        ]
        for entry, seen in results.items():
            outcomes = {outcome for test, outcome in ran if covers(entry, test)}
            if len(seen) < RECENT_RUNS and not outcomes.isdisjoint(FAILURES + PASSES):
                seen.append("passed" if outcomes.isdisjoint(FAILURES) else "failed")
    return results


def _describe(project: Project, standing: Standing, recent: list[str]) -> dict[str, Any]:
    row, rules = standing.row, {finding.rule.partition("/")[2] for finding in standing.findings}
    status = "invalid" if rules - {"expired", "expiring"} else next(iter(rules), "active")
    fields = (
        msgspec.to_builtins(row.entry) if row.entry else {"id": row.id, "owner": row.node.text_at("owner")}
    )
    left = days_left(project, row.entry) if row.entry else None
    messages = [finding.message for finding in standing.findings]
    return fields | {"status": status, "messages": messages, "days_left": left, "recent": recent}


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


def run_list(args: argparse.Namespace) -> int:
    project = Project()
    recent = _recent_results(project, [standing.row.id for standing in standings(project)])
    entries = [_describe(project, standing, recent[standing.row.id]) for standing in standings(project)]
    if args.format == "json":
        print(json.dumps({"version": 1, "tests": entries}, indent=2))
    elif not entries:
        print("No test is in quarantine.")
    else:
        print((_as_text if args.format == "text" else _as_markdown)([_cells(entry) for entry in entries]))
    return 0
