"""The text of the files that `init` writes."""

import json
import re
import shlex
import sys
from importlib.resources import files

import tomli
from msgspec import Struct

from greenproof.core.project import Project
from greenproof.formats.layout import default_source

SETTINGS = """\
# Every key is optional, and `greenproof explain` lists the rules.

[coverage]
{source}
line = 80
branch = 80
changed = 80  # of the lines and branches that a change touches

# Tests get no network but loopback, no variables, no HOME and no writes in this tree, except:
[offline]
# allow-hosts = ["db:5432"]
# keep-env = ["DATABASE_URL"]
# allow-writes = ["build/**"]

[rules]
"cassettes/unreviewed" = "error"  # someone reads each new recording: `greenproof cassettes review`
"""
REQUIRED_CHECK = """
# This status check cannot pass unless these commands ran and succeeded.
[[workflows.required]]
check = {check}
runs = {runs}
merge-queue = true
"""


class Pipeline(Struct, frozen=True):
    """What the workflow templates need to know."""

    check: str  # the status check's name
    suffix: str  # tells one project's workflows from another's
    command: list[str]
    url: str | None


def _quoted(value: object) -> str:
    """JSON's strings and lists are TOML's and YAML's too."""
    return json.dumps(value, ensure_ascii=False)


def _runner(command: list[str]) -> str:
    return "pytest" if "pytest" in command else shlex.join(command)


def settings_text(project: Project, pipeline: Pipeline | None) -> str:
    found = default_source(project)
    comment = "found from the layout, which also takes in new packages" if found else "no package was found"
    text = SETTINGS.format(source=f"# source = {_quoted(found or ['app'])}  # {comment}")
    if pipeline:
        runs = [_runner(pipeline.command), "greenproof check"]
        text += REQUIRED_CHECK.format(check=_quoted(pipeline.check), runs=_quoted(runs))
    return text


def make_target(command: list[str]) -> str:
    line = shlex.join(command).replace("$", "$$")
    return f".PHONY: check\ncheck:\n\tgreenproof run -- {line}\n\tgreenproof check\n"


def _install_command(project: Project) -> str:
    try:
        pyproject = tomli.loads(project.text("pyproject.toml")) if project.is_file("pyproject.toml") else {}
    except tomli.TOMLDecodeError:
        pyproject = {}  # the first check names the line
    wanted = ("dev", "test", "tests", "testing")
    extras = ",".join(e for e in wanted if e in pyproject.get("project", {}).get("optional-dependencies", {}))
    words = []
    if "project" in pyproject or "build-system" in pyproject or project.is_file("setup.py"):
        words += ["--editable", f".[{extras}]" if extras else "."]
    for group in wanted:
        words += ["--group", group] if group in pyproject.get("dependency-groups", {}) else []
    for path in project.files:
        if re.fullmatch(r"requirements([-_/](dev|tests?|base))?\.txt|(dev|test)[-_]requirements\.txt", path):
            words += ["-r", path]
    return shlex.join(["pip", "install", *(words or ["pytest"])])


def workflow_texts(project: Project, pipeline: Pipeline, branch: str) -> dict[str, str]:
    """The templates, filled in, by file name."""
    folder = project.root.relative_to(project.top).as_posix()
    command = shlex.join(pipeline.command)
    changes = {
        "name: greenproof\n": f"name: greenproof{pipeline.suffix}\n",
        "name: greenproof scheduled\n": f"name: greenproof{pipeline.suffix} scheduled\n",
        "`ci`": f"`{pipeline.check}`",
        "name: ci\n": f"name: {pipeline.check}\n",
        "[main]": _quoted([branch]),
        '"3.13"': '"{}.{}"'.format(*sys.version_info),
        "run: pip install --editable .": f"run: |\n          {_install_command(project)}",
    }
    if folder != ".":
        changes["working-directory: .\n"] = f"working-directory: {_quoted(folder)}\n"
        changes["./.greenproof"] = _quoted(f"{folder}/.greenproof")
    if command != "pytest":
        changes["run: greenproof run --"] = "run: |\n          greenproof run --"
        changes["-- pytest"] = f"-- {command}"
    if "pytest" not in pipeline.command:  # only pytest can be told to split its tests
        changes |= {"[1, 2]": "[1]", " pytest-split": "", ' --splits "$SHARDS" --group "$SHARD"': ""}
    if pipeline.url:
        changes["git+https://github.com/OWNER/greenproof@COMMIT"] = _quoted(pipeline.url)
    pattern = re.compile("|".join(map(re.escape, changes)))
    return {
        name.replace("greenproof", f"greenproof{pipeline.suffix}"): pattern.sub(
            lambda match: changes[match[0]],
            (files("greenproof_workflows") / name).read_text(encoding="utf-8"),
        )
        for name in ("greenproof.yml", "greenproof-scheduled.yml")
    }
