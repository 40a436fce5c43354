"""The report for programs."""

import json
from typing import Any

import msgspec

from greenproof.core.finding import Place
from greenproof.core.report import AreaReport, Graded, Report


def _place(place: Place | None) -> dict[str, Any]:
    return {"path": place.path, "line": place.line or None, "column": place.column or None} if place else {}


def _finding(graded: Graded) -> dict[str, Any]:
    finding = graded.finding
    return {
        "rule": finding.rule,
        "severity": graded.severity,
        **_place(finding.place),
        "message": finding.message,
        "fix": finding.fix,
        "related": [{**_place(related.place), "message": related.message} for related in finding.related],
        "fingerprint": graded.fingerprint,
    }


def _area(area: AreaReport) -> dict[str, Any]:
    judgement = area.judgement
    fields = {
        "status": area.status,
        "summary" if judgement.applicable else "reason": judgement.summary,
        "facts": judgement.facts,
        "notes": judgement.notes,
        "waived": len(area.waived),
        "baselined": len(area.known),
        "problems": [{**_place(p.place), "cause": p.cause, "fix": p.fix} for p in judgement.problems],
    }
    if judgement.problems:
        fields["reason"] = str(judgement.problems[0])
    return {key: value for key, value in fields.items() if value}


def render_json(report: Report) -> str:
    document = {
        "version": 1,
        "verdict": report.verdict,
        "areas": {name: _area(area) for name, area in report.areas.items()},
        "findings": [_finding(graded) for graded in report.findings],
    }
    return json.dumps(document, indent=2, default=msgspec.to_builtins)
