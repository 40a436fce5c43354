"""The report as SARIF 2.1.0, for code scanning."""

import json
from collections.abc import Callable
from typing import Any
from urllib.parse import quote

import greenproof
from greenproof.core.finding import Place
from greenproof.core.pages import page, summary
from greenproof.core.report import Graded, Report
from greenproof.report.text import area_summary


def _message(text: str) -> dict[str, str]:
    # SARIF reads square brackets as a link.
    return {"text": text.replace("\\", "\\\\").replace("[", "\\[").replace("]", "\\]")}


def render_sarif(report: Report, from_top: Callable[[str], str]) -> str:
    def location(place: Place) -> dict[str, Any]:
        region = {"startLine": place.line or 1, "startColumn": place.column or 1}
        uri = quote(from_top(place.path), errors="surrogateescape")
        return {"physicalLocation": {"artifactLocation": {"uri": uri}, "region": region}}

    def result(graded: Graded) -> dict[str, Any]:
        finding = graded.finding
        return {
            "ruleId": finding.rule,
            "level": graded.severity,
            "message": _message(f"{finding.message}\nfix: {finding.fix}"),
            "locations": [location(finding.place)],
            "relatedLocations": [
                {"id": index, **location(related.place), "message": _message(related.message)}
                for index, related in enumerate(finding.related)
            ],
            "partialFingerprints": {"greenproof/v1": graded.fingerprint},
        }

    def descriptor(rule: str) -> dict[str, Any]:
        text = page(rule)
        return {
            "id": rule,
            "shortDescription": {"text": summary(rule)},
            "help": {"text": text, "markdown": text},
        }

    notifications = [
        {"level": "error", "message": _message(f"could not judge {', '.join(areas)}: {problem}")}
        for problem, areas in report.problems.items()
    ]
    for name, area in report.areas.items():
        notes = [area_summary(area), *area.judgement.notes]
        notifications += [{"level": "note", "message": _message(f"{name}: {note}")} for note in notes]
    rules = [descriptor(rule) for rule in sorted({graded.finding.rule for graded in report.findings})]
    run = {
        "tool": {"driver": {"name": "greenproof", "version": greenproof.__version__, "rules": rules}},
        "invocations": [
            {"executionSuccessful": not report.problems, "toolExecutionNotifications": notifications}
        ],
        "columnKind": "unicodeCodePoints",
        "results": [result(graded) for graded in report.findings],
    }
    schema = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
    return json.dumps({"$schema": schema, "version": "2.1.0", "runs": [run]}, indent=2)
