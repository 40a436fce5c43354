"""`greenproof quarantine diagnose`."""

import argparse
import os
import shlex
import sys
import time

from greenproof.cli.quarantine.edit import project_id, refuse_missing
from greenproof.cli.quarantine.progress import Progress
from greenproof.core.outcomes import UNMASK_VARIABLE
from greenproof.core.project import Project
from greenproof.formats.register import covers, load_register
from greenproof.guards.quarantine.defaults import Known, keep_diagnosis
from greenproof.guards.quarantine.diagnosis.lab import Diagnosis, Lab
from greenproof.guards.quarantine.diagnosis.plan import Inconclusive, diagnose
from greenproof.report.terminal import printable


def _from_root(project: Project, word: str) -> str:
    """Probes run from the project's root, so a path among pytest's arguments is spelled from there."""
    is_path = not word.startswith("-") and os.path.exists(word.partition("::")[0])
    return project_id(project, word) if is_path and not os.path.isabs(word) else word


def _report(project: Project, test: str, found: Diagnosis) -> list[str]:
    unmasked = f"{UNMASK_VARIABLE}=1 {found.repro}"
    keep_diagnosis(
        project, test, Known(cause=found.cause, seed=found.seed, trace=found.detail, repro=unmasked)
    )
    lines = [f"cause: {found.title}: {found.detail}", f"control: {found.control}"]
    if any(covers(row.id, test) for row in load_register(project).rows):
        return [*lines, f"repro: {unmasked}"]
    add = f"greenproof quarantine add {shlex.quote(test)} --reason ..."
    return [*lines, f"repro: {found.repro}", f"To list it with this cause and repro: {add}"]


def run_diagnose(args: argparse.Namespace) -> int:
    project = Project()
    test = project_id(project, args.id)
    load_register(project)
    refuse_missing(project, test)
    print(
        printable(f"diagnosing {test}: offline probes, for at most {args.budget} s"),
        file=sys.stderr,
        flush=True,
    )
    started = time.monotonic()
    with Progress(args.budget, "s") as progress, Lab(project, test, args.budget) as lab:
        lab.on_probe = lambda: progress.show(int(time.monotonic() - started), lab.experiment)
        found = diagnose(lab, [_from_root(project, word) for word in args.pytest_args])
    if isinstance(found, Inconclusive):
        lines = [f"inconclusive: {found.why}", f"tried: {', '.join(found.tried) or 'nothing yet'}"]
    else:
        lines = _report(project, test, found)
    heading = f"{lab.test} ({lab.seen.total()} probes in {time.monotonic() - started:.1f} s)"
    print("\n".join(map(printable, [heading, *lines])))
    return int(isinstance(found, Inconclusive))
