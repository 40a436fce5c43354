"""Annotations, as commands to GitHub's runner."""

from collections.abc import Callable, Iterator

from greenproof.core.finding import Place
from greenproof.core.report import Report
from greenproof.report.terminal import printable


def _data(text: str) -> str:
    return printable(text).replace("%", "%25")


def _command(level: str, title: str, path: str, place: Place | None, lines: list[str]) -> str:
    position = {"file": path, "line": place.line, "col": place.column} if place else {}
    properties = ",".join(
        f"{name}={_data(str(value)).replace(':', '%3A').replace(',', '%2C')}"
        for name, value in {**position, "title": title}.items()
        if value
    )
    return f"::{level} {properties}::{'%0A'.join(map(_data, filter(None, lines)))}"


def annotations(report: Report, from_top: Callable[[str], str]) -> Iterator[str]:
    """`from_top` gives a path as the checkout names it."""
    for problem, areas in report.problems.items():
        path = from_top(problem.place.path) if problem.place else ""
        lines = [problem.cause, problem.fix and f"fix: {problem.fix}"]
        yield _command("error", f"could not judge {' '.join(areas)}", path, problem.place, lines)
    for graded in report.findings:
        finding = graded.finding
        lines = [
            finding.message,
            *(f"{r.place}: {r.message}" for r in finding.related),
            f"fix: {finding.fix}",
        ]
        yield _command(graded.severity, finding.rule, from_top(finding.place.path), finding.place, lines)
