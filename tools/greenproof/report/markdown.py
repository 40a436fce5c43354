"""The report as Markdown, for GitHub's step summary."""

import html
import re
from collections.abc import Iterator

from greenproof.core.finding import Count
from greenproof.core.report import Graded, Report
from greenproof.report.terminal import printable
from greenproof.report.text import STATUS_WORDS, area_summary

# GitHub drops a summary of more than 1 MiB whole.
MAX_FINDINGS = 100
MAX_TEXT = 1000
_ICONS = {"pass": "✅", "fail": "❌", "unjudged": "❓", "not-applicable": "⚪", "error": "❌", "warning": "⚠️"}
_MARKUP = re.compile(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])|:(?=//|\w+:)|(?<=www)\.")


def escape(text: str) -> str:
    """Text that renders as itself, but for `code`."""
    parts = re.split(r"`([^`]+)`", printable(text if len(text) <= MAX_TEXT else text[:MAX_TEXT] + "…"))
    plain = [_MARKUP.sub(r"\\\g<0>", html.escape(part, quote=False)) for part in parts]
    return "".join(f"<code>{part}</code>" if index % 2 else part for index, part in enumerate(plain))


def _finding(graded: Graded) -> Iterator[str]:
    finding = graded.finding
    label = f"{_ICONS[graded.severity]} **{finding.rule}**"
    yield f"- {label} at {escape(str(finding.place))}: {escape(finding.message)}"
    yield from (f"  - See {escape(f'{r.place}: {r.message}')}" for r in finding.related[:3])
    yield f"  - Fix: {escape(finding.fix)}"
    if finding.diagram and len(finding.diagram) <= 4 * MAX_TEXT:
        lines = finding.diagram.replace("`", "'").splitlines()
        yield from ("", "  ```mermaid", *(f"  {printable(line)}" for line in lines), "  ```", "")


def _findings(findings: list[Graded]) -> list[str]:
    ordered = sorted(findings, key=lambda graded: graded.severity)
    lines = [line for graded in ordered[:MAX_FINDINGS] for line in _finding(graded)]
    left_out = len(findings) - MAX_FINDINGS
    return [*lines, f"- {left_out:,} more are in the log."] if left_out > 0 else lines


def _table(header: tuple[str, ...], rows: list[tuple[str, ...]]) -> list[str]:
    return [f"| {' | '.join(row)} |" for row in (header, ("---",) * len(header), *rows)] if rows else []


def _bar(name: str, count: Count) -> tuple[str, ...]:
    tenths = count.covered * 1000 // count.total  # rounded down, so never up to a floor
    bar = "█" * (tenths // 50) + "░" * (20 - tenths // 50)
    return escape(name), f"`{bar}`", f"{tenths / 10:.1f}%", f"{count.covered:,} of {count.total:,}"


def _sections(report: Report) -> Iterator[tuple[str, list[str]]]:
    facts = {name: area.judgement.facts for name, area in report.areas.items()}
    policy = report.areas["policy"].open if "policy" in report.areas else []
    yield "Changes to the gate", _findings(policy)
    areas = [
        (name, f"{_ICONS[area.status]} {STATUS_WORDS[area.status]}", escape(area_summary(area)))
        for name, area in report.areas.items()
    ]
    yield "Areas", _table(("Area", "Status", "Measured"), list(areas))
    problems = [
        f"- **{', '.join(names)}**: {escape(str(problem))}"
        + (problem.fix and f". Fix: {escape(problem.fix)}")
        for problem, names in report.problems.items()
    ]
    yield "Could not judge", problems[:MAX_FINDINGS]
    counts = facts.get("coverage", {}).items()
    bars = [_bar(name, count) for name, count in counts if isinstance(count, Count) and count.total]
    yield "Coverage", _table(("Kind", "", "Covered", "Count"), bars)
    expiring = [
        tuple(escape(str(entry[key])) for key in ("id", "owner", "expires", "days_left"))
        for entry in facts.get("quarantine", {}).get("expiring", [])
    ]
    yield "Quarantine entries about to expire", _table(("Test", "Owner", "Expires", "Days left"), expiring)
    yield "Findings", _findings(report.findings[len(policy) :])
    notes = [
        f"- **{name}**: {escape(note)}"
        for name, area in report.areas.items()
        for note in area.judgement.notes
    ]
    yield "Notes", notes[:MAX_FINDINGS]


def render_markdown(report: Report) -> str:
    heading = f"## {_ICONS[report.verdict]} greenproof: {STATUS_WORDS[report.verdict]}"
    sections = ("\n".join([f"### {title}\n", *lines]) for title, lines in _sections(report) if lines)
    return "\n\n".join([heading, *sections])
