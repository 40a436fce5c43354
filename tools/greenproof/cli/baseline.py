"""`greenproof baseline`."""

import argparse

from greenproof.adoption.debt import record
from greenproof.core.baseline import BASELINE_FILE, encode_baseline
from greenproof.core.files import write_atomically
from greenproof.core.finding import counted
from greenproof.core.project import Project
from greenproof.report.terminal import printable


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--accept", action="store_true", help="take on new debt, which is a loosening")


def write_baseline(project: Project, *, accept: bool = False) -> None:
    recording = record(project, accept=accept)
    baseline = recording.baseline
    write_atomically(project.root / BASELINE_FILE, encode_baseline(baseline))
    counts = [f"{name} {baseline.coverage[name]}" for name in ("line", "branch") if name in baseline.coverage]
    lines = [f"wrote {BASELINE_FILE}: {', '.join([counted(len(baseline.findings), 'finding'), *counts])}"]
    for area, problem in recording.unjudged.items():
        lines.append(f"{area} could not be judged and is left as it was: {problem}")
    for graded in recording.never_debt:
        lines.append(f"cannot be baselined: {graded.finding.rule} at {graded.finding.place}")
    lines += [f"not recorded, as it is new: {debt}" for debt in recording.new_debt]
    if recording.new_debt:
        lines.append("Mend what is new, or take it on with `greenproof baseline --accept`.")
    print("\n".join(map(printable, lines)))


def run(args: argparse.Namespace) -> int:
    write_baseline(Project(), accept=args.accept)
    return 0
