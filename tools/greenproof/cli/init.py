"""`greenproof init`."""

import argparse
import os
import re
import shlex
from pathlib import Path

from greenproof.adoption.scaffold import Pipeline, make_target, settings_text, workflow_texts
from greenproof.cli.baseline import write_baseline
from greenproof.cli.main import main
from greenproof.core.base import default_branch
from greenproof.core.baseline import BASELINE_FILE
from greenproof.core.files import write_atomically
from greenproof.core.locate import PROJECT_MARKERS, SETTINGS_FILE
from greenproof.core.project import Project
from greenproof.formats.layout import default_source
from greenproof.formats.register import EMPTY_REGISTER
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
    add(
        "command",
        nargs="*",
        metavar="COMMAND",
        help="the test command, after --; it runs once, for the baseline",
    )


def _create(path: Path, text: str) -> None:
    exists = os.path.lexists(path)
    if not exists:
        write_atomically(path, text.encode(errors="backslashreplace"))
    print(printable(f"{'kept' if exists else 'wrote'} {os.path.relpath(path)}"))


def _add_make_target(project: Project, command: list[str]) -> None:
    target = make_target(command)
    name = next((name for name in ("GNUmakefile", "makefile", "Makefile") if project.is_file(name)), None)
    if name is None:
        _create(project.root / "Makefile", target)
    elif not re.search(rb"(?m)^([^\s#:=][^#:=\n]*\s)?check(\s[^#:=\n]*)?:(?!=)", project.data(name)):
        write_atomically(project.root / name, project.data(name) + f"\n\n{target}".encode())
        print(f"added the `check` target to {name}")
    elif b"greenproof" not in project.data(name):
        print(
            f"kept {name}, which has a `check` target. Add this recipe to it:",
            *target.split("\n")[2:],
            sep="\n",
        )


def _pipeline(project: Project, command: list[str], url: str | None) -> Pipeline:
    folder = re.sub(r"\W+", "-", project.root.relative_to(project.top).as_posix(), flags=re.ASCII)
    suffix = "" if project.root == project.top else f"-{folder}"
    others = [p for p in project.top.glob(".github/workflows/*.y*ml") if not p.name.startswith("greenproof")]
    has_ci = re.compile(rb"""(?im)^\s+(["']?ci["']?:|name:\s*["']?ci["']?\s*$)""")
    # Two checks of one name make a requirement ambiguous.
    taken = any(has_ci.search(project.data(project.relative(path))) for path in others)
    return Pipeline(f"{'greenproof' if taken and not suffix else 'ci'}{suffix}", suffix, command, url)


def run(args: argparse.Namespace) -> int:
    # In a monorepo, a folder that is a Python project gets settings of its own.
    project = Project(root=Path.cwd() if any(map(os.path.exists, PROJECT_MARKERS)) else None)
    command = args.command or ["pytest"]
    pipeline = _pipeline(project, command, args.url) if args.workflow else None
    if project.settings_file.text is None:
        _create(project.root / SETTINGS_FILE, settings_text(project, pipeline))
    else:
        print(f"kept the settings in {project.settings_file.path}")
    _create(project.root / project.settings.quarantine.register, EMPTY_REGISTER)
    if args.makefile:
        _add_make_target(project, command)
    if pipeline:
        for name, text in workflow_texts(project, pipeline, default_branch(project.top)).items():
            _create(project.top / ".github" / "workflows" / name, text)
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
