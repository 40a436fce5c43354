"""`greenproof check`."""

import argparse
import os
import sys
from collections.abc import Callable
from pathlib import Path

from greenproof.core.edits import apply_edits
from greenproof.core.finding import Judgement, Unjudged
from greenproof.core.locate import checkout_top, project_root
from greenproof.core.project import Project
from greenproof.core.report import EXIT_CODES, AreaReport, Report
from greenproof.guards import AREAS
from greenproof.guards.pipeline import judge_project
from greenproof.report.as_json import render_json
from greenproof.report.github import annotations
from greenproof.report.terminal import Paint, printable
from greenproof.report.text import TextReport


def _area(name: str) -> str:
    if name not in AREAS:
        raise argparse.ArgumentTypeError(f"`{name}` is not one of {', '.join(AREAS)}")
    return name


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("areas", nargs="*", type=_area, metavar="AREA", help=f"any of {', '.join(AREAS)} (default: all)")
    add("--base", metavar="REF", help="compare with this (default: the pull request's base, or origin/HEAD)")
    add("--static", action="store_true", help="leave out what needs a test run")
    add("--fix", action="store_true", help="first make the edits that findings offer")
    add("--format", choices=("text", "json", "sarif", "github", "markdown"), default="text")
    add("--html", type=Path, metavar="DIR", help="also write coverage's HTML report, on the true denominator")


def _judge(args: argparse.Namespace, areas: list[str]) -> Report:
    project = Project(static=args.static, base=args.base)
    report = judge_project(project, areas)
    edits = [edit for graded in report.findings for edit in graded.finding.edits]
    if args.fix and edits:
        for path in apply_edits(project.root, edits):
            print(f"fixed {printable(path)}", file=sys.stderr)
        project = Project(static=args.static, base=args.base)
        report = judge_project(project, areas)
    if args.html:
        from greenproof.guards.coverage.html import write_html

        write_html(project, args.html)
    return report


def _path_from_top() -> Callable[[str], str]:
    root = project_root(".")
    top = checkout_top(root) or root
    return lambda path: Path(os.path.relpath(os.path.join(root, path), top)).as_posix()


def _render(report: Report, style: str) -> str:
    if style == "json":
        return render_json(report)
    if style == "sarif":
        from greenproof.guards.catalogue import page
        from greenproof.report.sarif import render_sarif

        return render_sarif(report, _path_from_top(), page)
    if style == "markdown":
        from greenproof.report.markdown import render_markdown

        return render_markdown(report)
    return TextReport(Path(project_root(".")), Paint(sys.stdout)).render(report)


def _write_step_summary(path: str, report: Report) -> None:
    try:
        with open(path, "a", encoding="utf-8") as file:
            print(_render(report, "markdown"), end="\n\n", file=file)
    except OSError as error:
        print(f"greenproof: the step summary was not written: {error}", file=sys.stderr)


def run(args: argparse.Namespace) -> int:
    areas = [area for area in AREAS if area in args.areas or not args.areas]
    try:
        report = _judge(args, areas)
    except Unjudged as error:
        report = Report({area: AreaReport(Judgement(problems=[error.problem])) for area in areas})
    on_github = os.environ.get("GITHUB_ACTIONS") == "true" or args.format == "github"
    if on_github:
        # The runner reads both streams, and a document must be alone on standard output.
        stream = sys.stdout if args.format in ("text", "github") else sys.stderr
        stream.writelines(f"{line}\n" for line in annotations(report, _path_from_top()))
    print(_render(report, args.format))
    if on_github and (summary := os.environ.get("GITHUB_STEP_SUMMARY")):
        _write_step_summary(summary, report)
    return EXIT_CODES[report.verdict]
