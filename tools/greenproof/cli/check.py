"""`greenproof check`."""

import argparse
import sys
from pathlib import Path

from greenproof.core.edits import apply_edits
from greenproof.core.finding import Unjudged
from greenproof.core.locate import project_root
from greenproof.core.project import Project
from greenproof.core.report import EXIT_CODES, Report
from greenproof.guards import AREAS
from greenproof.guards.pipeline import judge_project, unjudged_area
from greenproof.report.publish import STYLES, publish
from greenproof.report.terminal import printable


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
    add("--format", choices=STYLES, default="text")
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


def run(args: argparse.Namespace) -> int:
    areas = [area for area in AREAS if area in args.areas or not args.areas]
    try:
        report = _judge(args, areas)
    except Unjudged as error:
        report = Report({area: unjudged_area(error.problem) for area in areas})
    publish(report, args.format, project_root("."))
    return EXIT_CODES[report.verdict]
