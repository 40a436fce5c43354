"""For a command that the workflow is sure to run: what may still keep it from proving anything."""

import itertools
import posixpath
import shlex
from collections.abc import Iterator

from greenproof.core.finding import Finding, Judgement, Place
from greenproof.core.project import Project
from greenproof.formats.actions.footprint import note_file
from greenproof.formats.actions.runs.monorepo import project_folder
from greenproof.formats.actions.runs.scripts import ScriptRun
from greenproof.formats.pytest_config import CONFIG_FILES, pytest_config
from greenproof.formats.shell.matching import hollow
from greenproof.formats.shell.results import Command
from greenproof.guards.workflows.leaks import Check

RULE = "workflows/command-not-proved"


def _open_argument(command: Command) -> str:
    """An argument that is unknown from its start, and is not an option's value."""
    pairs = itertools.pairwise(command.words)
    return next((w.text for v, w in pairs if not w.known and w.text[:1] == "$" and v.text[:1] != "-"), "")


def _hollow_option(project: Project, command: Command, goal: str) -> str:
    """The one in the project's `addopts`, if the command is pytest and reads them."""
    own = project_folder(project)
    overrides = any(word.startswith(("-c", "-o", "--config", "--override")) for word in command.argv)
    if command.program != "pytest" or overrides or command.cwd != own:
        return ""
    for name in CONFIG_FILES:
        note_file(project, posixpath.join(own, name))
    return hollow(goal, [command.argv], shlex.join(pytest_config(project).words("addopts")))


def weaknesses(check: Check, scripts: list[ScriptRun], goal: str, judgement: Judgement) -> Iterator[Finding]:
    project, key = check.run.project, f"{check.name}:{goal}"
    for failure in filter(None, (script.masked.get(goal) for script in scripts)):
        message = f"`{check.name}` passes when this run of `{goal}` fails, as {failure.cause}"
        yield Finding(RULE, message, failure.command.place, failure.fix, f"{key}:masked", only_warns=True)

    def commands() -> Iterator[Command]:
        return (command for script in scripts for command in script.commands if command.matches(goal))

    if not (first := next(commands(), None)):
        return
    if all(_hollow_option(project, command, goal) for command in commands()):
        flag, path = _hollow_option(project, first, goal), pytest_config(project).path or ""
        line = project.text(path).partition("addopts")[0].count("\n") + 1
        message = f"`{check.name}` passes with no real `{goal}`: `{flag}` in `addopts` makes it hollow"
        yield Finding(RULE, message, Place(path, line), f"remove `{flag}`", f"{key}:addopts")
    elif all(map(_open_argument, commands())):
        where, word = f"{first.place.path}:{first.place.line}", _open_argument(first)
        judgement.notes.append(f"{where}: `{word}` is not known, and is taken not to make `{goal}` hollow")
