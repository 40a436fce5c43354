"""The report as a compiler would print it."""

import functools
import os
from collections.abc import Iterator
from pathlib import Path

import msgspec

from greenproof.core.files import read_bytes
from greenproof.core.finding import Place, Problem, Unjudged, counted
from greenproof.core.report import AreaReport, Graded, Report
from greenproof.report.terminal import Paint, cells, printable

STATUS_WORDS = {
    "pass": "pass",
    "fail": "fail",
    "unjudged": "could not judge",
    "not-applicable": "not applicable",
}
_STYLES = {"pass": "green", "fail": "red", "unjudged": "yellow", "not-applicable": "dim"}
_EXCERPT_WIDTH = 160


def area_summary(area: AreaReport) -> str:
    errors = sum(graded.severity == "error" for graded in area.open)
    warnings = len(area.open) - errors
    tallies = [
        errors and counted(errors, "error"),
        warnings and counted(warnings, "warning"),
        area.waived and f"{len(area.waived):,} waived",
        area.known and f"{len(area.known):,} in the baseline",
    ]
    problems = area.judgement.problems
    measured = area.judgement.summary or (str(problems[0]) if problems else "")
    return "; ".join(filter(None, [measured, ", ".join(str(tally) for tally in tallies if tally)]))


class TextReport:
    def __init__(self, root: Path, paint: Paint) -> None:
        self.root, self.paint = root, paint
        self._lines_of = functools.lru_cache(maxsize=4)(self._read_lines)

    def _read_lines(self, path: str) -> list[bytes]:
        try:
            return read_bytes(self.root, path).splitlines()
        except Unjudged:
            return []  # a finding can be about a file that is gone

    def _where(self, place: Place) -> str:
        """Relative to the current folder, so that editors and terminals can follow it."""
        return printable(str(msgspec.structs.replace(place, path=os.path.relpath(self.root / place.path))))

    def _excerpt(self, place: Place, style: str) -> Iterator[str]:
        lines = self._lines_of(place.path) if place.line else []
        if not 0 < place.line <= len(lines):
            return
        from greenproof.formats.secrets import redact

        source = redact(lines[place.line - 1].decode("utf-8-sig", "replace")).replace("\t", " ").rstrip()
        start = place.column - 1 if place.column else len(source) - len(source.lstrip())
        if start > _EXCERPT_WIDTH // 2:
            source, start = "…" + source[start - 20 :], 21
        if len(source) > _EXCERPT_WIDTH:
            source = source[:_EXCERPT_WIDTH] + "…"
        width = cells(printable(source[start:][: place.width or None]))
        gutter = self.paint("blue", f"{' ' * max(2, len(str(place.line)))} |")
        yield gutter
        yield f"{self.paint('blue', f'{place.line:2} |')} {printable(source)}"
        yield f"{gutter} {' ' * cells(printable(source[:start]))}{self.paint(style, '^' * max(width, 1))}"

    def finding(self, graded: Graded) -> Iterator[str]:
        finding, style = graded.finding, "red" if graded.severity == "error" else "yellow"
        label = self.paint(style, f"{graded.severity}[{finding.rule}]")
        yield f"{label}: {self.paint('bold', printable(finding.message))}"
        yield f"  {self.paint('blue', '-->')} {self._where(finding.place)}"
        if graded.shows_source:
            yield from self._excerpt(finding.place, style)
        for related in finding.related:
            yield f"   = {self._where(related.place)}: {printable(related.message)}"
        yield f"   = fix: {printable(finding.fix)}"

    def problem(self, problem: Problem, label: str) -> Iterator[str]:
        where = f"{self._where(problem.place)}: " if problem.place else ""
        yield f"{self.paint('yellow', label)}: {where}{printable(problem.cause)}"
        if problem.fix:
            yield f"   = fix: {printable(problem.fix)}"

    def _table(self, report: Report) -> Iterator[str]:
        width = max(len(STATUS_WORDS[area.status]) for area in report.areas.values())
        for name, area in report.areas.items():
            status = self.paint(_STYLES[area.status], STATUS_WORDS[area.status].ljust(width))
            yield f"{name:<11} {status}  {printable(area_summary(area))}"

    def render(self, report: Report) -> str:
        blocks = [self.finding(graded) for graded in report.findings]
        blocks += [self.problem(p, f"could not judge[{', '.join(a)}]") for p, a in report.problems.items()]
        notes = ((name, note) for name, area in report.areas.items() for note in area.judgement.notes)
        blocks.append(f"{self.paint('bold', f'note[{name}]')}: {printable(note)}" for name, note in notes)
        return "\n\n".join(filter(None, map("\n".join, [*blocks, self._table(report)])))
