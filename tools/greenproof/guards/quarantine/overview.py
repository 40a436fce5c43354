"""Each entry with its status and its recent results."""

from typing import Any

import msgspec

from greenproof.core.outcomes import FAILURES, PASSES
from greenproof.core.project import Project
from greenproof.formats.register import covers
from greenproof.guards.quarantine.entries import Standing, days_left, standings
from greenproof.guards.quarantine.history import recent_sessions

RECENT_RUNS = 20


def _recent_results(project: Project, listed: list[str]) -> dict[str, list[str]]:
    """Newest first. A run in which any parameter failed is a failure."""
    results: dict[str, list[str]] = {test: [] for test in listed}
    starts = tuple(listed)
    for session in recent_sessions(project):
        if all(len(seen) >= RECENT_RUNS for seen in results.values()):
            break
        ran = [(test, outcome) for test, outcome in session.outcomes.items() if test.startswith(starts)]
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


def overview(project: Project) -> list[dict[str, Any]]:
    recent = _recent_results(project, [standing.row.id for standing in standings(project)])
    return [_describe(project, standing, recent[standing.row.id]) for standing in standings(project)]
