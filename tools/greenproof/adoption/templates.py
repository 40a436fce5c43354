"""The GitHub workflows that `init` writes, from the templates in `workflows/`."""

import json
import re
import shlex
import sys
from importlib.resources import files

from msgspec import Struct

from greenproof.adoption.install_step import install_commands
from greenproof.core.base import default_branch
from greenproof.core.project import Project

_CHECK_NAMED_CI = rb"""(?im)^\s+(["']?ci["']?:|name:\s*["']?ci["']?\s*$)"""


class Pipeline(Struct, frozen=True):
    """What the workflow templates need to know."""

    check: str  # the status check's name
    suffix: str  # tells one project's workflows from another's
    command: list[str]
    url: str | None


def quoted(value: object) -> str:
    """JSON's strings and lists are TOML's and YAML's too."""
    return json.dumps(value, ensure_ascii=False)


def pipeline_for(project: Project, command: list[str], url: str | None) -> Pipeline:
    if project.root != project.top:
        folder = re.sub(r"\W+", "-", project.root.relative_to(project.top).as_posix(), flags=re.ASCII)
        return Pipeline(f"ci-{folder}", f"-{folder}", command, url)
    others = [p for p in project.top.glob(".github/workflows/*.y*ml") if not p.name.startswith("greenproof")]
    # Two checks of one name make a requirement ambiguous.
    taken = any(re.search(_CHECK_NAMED_CI, project.data(project.relative(path))) for path in others)
    return Pipeline("greenproof" if taken else "ci", "", command, url)


def workflow_texts(project: Project, pipeline: Pipeline) -> dict[str, str]:
    """The templates, filled in, by file name."""
    folder = project.root.relative_to(project.top).as_posix()
    command = shlex.join(pipeline.command)
    changes = {
        "name: greenproof\n": f"name: greenproof{pipeline.suffix}\n",
        "name: greenproof scheduled\n": f"name: greenproof{pipeline.suffix} scheduled\n",
        "`ci`": f"`{pipeline.check}`",
        "name: ci\n": f"name: {pipeline.check}\n",
        "[main]": quoted([default_branch(project.top)]),
        '"3.15"': '"{}.{}"'.format(*sys.version_info),
        "run: pip install --editable .": "\n          ".join(["run: |", *install_commands(project)]),
    }
    if folder != ".":
        changes["working-directory: .\n"] = f"working-directory: {quoted(folder)}\n"
        changes["./.greenproof"] = quoted(f"{folder}/.greenproof")
    if command != "pytest":
        changes["run: greenproof run --"] = "run: |\n          greenproof run --"
        changes["-- pytest"] = f"-- {command}"
    if "pytest" not in pipeline.command:  # only pytest can be told to split its tests
        changes |= {"[1, 2]": "[1]", " pytest-split": "", ' --splits "$SHARDS" --group "$SHARD"': ""}
    if pipeline.url:
        changes["git+https://github.com/OWNER/greenproof@COMMIT"] = quoted(pipeline.url)
    pattern = re.compile("|".join(map(re.escape, changes)))
    return {
        name.replace("greenproof", f"greenproof{pipeline.suffix}"): pattern.sub(
            lambda match: changes[match[0]],
            (files("greenproof_workflows") / name).read_text(encoding="utf-8"),
        )
        for name in ("greenproof.yml", "greenproof-scheduled.yml")
    }
