"""`greenproof quarantine diagnose`."""

import argparse
import shlex
import sys
import time

from greenproof.cli.quarantine.progress import Progress
from greenproof.core.project import Project
from greenproof.formats.register import load_register, project_id
from greenproof.guards.quarantine.diagnosis.lab import Diagnosis, Lab
from greenproof.guards.quarantine.diagnosis.plan import Inconclusive, diagnose
from greenproof.guards.quarantine.ids import refuse_missing
from greenproof.report.terminal import printable


def _report(project: Project, test: str, found: Diagnosis) -> list[str]:
    lines = [f"cause: {found.title}: {found.detail}", f"control: {found.control}"]
    if load_register(project).lists(test):
        return [*lines, f"repro: {found.repro.unmasked()}"]
    add = f"greenproof quarantine add {shlex.quote(test)} --reason ..."
    return [*lines, f"repro: {found.repro}", f"To list it with this cause and repro: {add}"]


def run(args: argparse.Namespace) -> int:
    project = Project()
    test = project_id(project, args.id)
    load_register(project)
    refuse_missing(project, test)
    print(printable(f"diagnosing {test}: offline probes, for at most {args.budget} s"), file=sys.stderr)
    started = time.monotonic()
    with Progress(args.budget, "s") as progress, Lab(project, test, args.budget) as lab:
        lab.on_probe = lambda: progress.show(int(time.monotonic() - started), lab.experiment)
        found = diagnose(lab, args.pytest_args)
    if isinstance(found, Inconclusive):
        lines = [f"inconclusive: {found.why}", f"tried: {', '.join(found.tried) or 'nothing yet'}"]
    else:
        lines = _report(project, test, found)
    heading = f"{lab.test} ({lab.seen.total()} probes in {time.monotonic() - started:.1f} s)"
    print("\n".join(map(printable, [heading, *lines])))
    return int(isinstance(found, Inconclusive))
