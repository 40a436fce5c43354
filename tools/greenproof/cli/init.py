"""`greenproof init`."""

import argparse
import os
import re
import shlex
from pathlib import Path

from greenproof.adoption.scaffold import scaffold
from greenproof.adoption.templates import pipeline_for
from greenproof.cli.baseline import write_baseline
from greenproof.cli.main import main
from greenproof.core.baseline import BASELINE_FILE
from greenproof.core.locate import PROJECT_MARKERS
from greenproof.core.project import Project
from greenproof.formats.layout import default_source
from greenproof.report.terminal import printable


def _git_url(url: str) -> str:
    if re.match(r"[^/]*https?://[^/]*@", url):
        raise argparse.ArgumentTypeError("it holds credentials, and would be committed")
    return url if url.startswith("git+") else f"git+{url}"


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--makefile", action="store_true", help="also write the `check` target")
    add("--workflow", action="store_true", help="also write the GitHub workflows")
    add("--url", type=_git_url, help="the git URL that the workflows install greenproof from")
    add("command", nargs="*", metavar="COMMAND", help="the test command, after --, to run for the baseline")


def run(args: argparse.Namespace) -> int:
    # In a monorepo, a folder that is a Python project gets settings of its own.
    project = Project(root=Path.cwd() if any(map(os.path.exists, PROJECT_MARKERS)) else None)
    command = args.command or ["pytest"]
    pipeline = pipeline_for(project, command, args.url) if args.workflow else None
    for line in scaffold(project, command, pipeline, makefile=args.makefile):
        print(printable(line), flush=True)
    code = main(["run", "--", *command]) if args.command else 0
    if (project.root / BASELINE_FILE).exists():
        print(f"kept {BASELINE_FILE}")
    else:
        write_baseline(Project(project.root, static=not args.command))
    if code or (not args.command and default_source(project)):
        line = f"greenproof run -- {shlex.join(command)} && greenproof baseline"
        print(printable(f"Next, {'mend the tests and ' if code else ''}record today's coverage: {line}"))
    if pipeline:
        url = "" if args.url else "set GREENPROOF_URL in both workflows and "
        print(f"Next, {url}make `{pipeline.check}` a required status check.")
    return code
