"""The files that `init` writes. Nothing that exists is overwritten."""

import os
import re
import shlex
from collections.abc import Iterator
from pathlib import Path

from greenproof.adoption.templates import Pipeline, quoted, workflow_texts
from greenproof.core.files import write_atomically
from greenproof.core.locate import SETTINGS_FILE
from greenproof.core.project import Project
from greenproof.formats.layout import default_source
from greenproof.formats.register import EMPTY_REGISTER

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
_CHECK_TARGET = rb"(?m)^([^\s#:=][^#:=\n]*\s)?check(\s[^#:=\n]*)?:(?!=)"


def _runner(command: list[str]) -> str:
    return "pytest" if "pytest" in command else shlex.join(command)


def _settings_text(project: Project, pipeline: Pipeline | None) -> str:
    found = default_source(project)
    comment = "found from the layout, which also takes in new packages" if found else "no package was found"
    text = SETTINGS.format(source=f"# source = {quoted(found or ['app'])}  # {comment}")
    if pipeline:
        runs = [_runner(pipeline.command), "greenproof check"]
        text += REQUIRED_CHECK.format(check=quoted(pipeline.check), runs=quoted(runs))
    return text


def _create(path: Path, text: str) -> str:
    if os.path.lexists(path):
        return f"kept {os.path.relpath(path)}"
    write_atomically(path, text.encode(errors="backslashreplace"))
    return f"wrote {os.path.relpath(path)}"


def _add_make_target(project: Project, command: list[str]) -> Iterator[str]:
    recipe = [f"\tgreenproof run -- {shlex.join(command).replace('$', '$$')}", "\tgreenproof check"]
    target = "\n".join([".PHONY: check", "check:", *recipe, ""])
    name = next((name for name in ("GNUmakefile", "makefile", "Makefile") if project.is_file(name)), None)
    if name is None:
        yield _create(project.root / "Makefile", target)
    elif not re.search(_CHECK_TARGET, project.data(name)):
        write_atomically(project.root / name, project.data(name) + f"\n\n{target}".encode())
        yield f"added the `check` target to {name}"
    elif b"greenproof" not in project.data(name):
        yield f"kept {name}, which has a `check` target. Add this recipe to it:"
        yield from recipe


def scaffold(
    project: Project, command: list[str], pipeline: Pipeline | None, *, makefile: bool
) -> Iterator[str]:
    """Writes the files, and says what became of each."""
    if project.settings_file.text is None:
        yield _create(project.root / SETTINGS_FILE, _settings_text(project, pipeline))
    else:
        yield f"kept the settings in {project.settings_file.path}"
    yield _create(project.root / project.settings.quarantine.register, EMPTY_REGISTER)
    if makefile:
        yield from _add_make_target(project, command)
    if pipeline:
        for name, text in workflow_texts(project, pipeline).items():
            yield _create(project.top / ".github" / "workflows" / name, text)
