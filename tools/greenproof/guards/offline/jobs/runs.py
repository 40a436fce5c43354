"""An offline job runs its tests guarded."""

import re
from collections.abc import Iterator

from greenproof.core import locate
from greenproof.core.finding import Finding, Place, Related
from greenproof.core.project import Project, once
from greenproof.core.run_context import MODE_VARIABLE
from greenproof.formats.shell.matching import handed_command, program
from greenproof.formats.shell.results import Command
from greenproof.formats.shell.wrappers import ISOLATING
from greenproof.formats.steps import Chain, StepRun, chain_steps, run_mode, runs_here

_UNDER_RUN = "run it as `greenproof run -- COMMAND`"


def open_option(command: Command) -> str:
    """An unknown word where `greenproof run` takes its options."""
    layer = command.wrappers[-1] if command.wrappers else ("",)
    if program(layer[0]) != "greenproof" or "--" in layer or command.words[0].known:
        return ""
    return command.argv[0] if "--" in command.argv or handed_command(command.argv) else ""


def mode_of(command: Command) -> str:
    if spelled := re.search(r"--(live|unguarded)\b", open_option(command)):  # `${{ nightly && '--live' }}`
        return spelled[1]
    variable = command.env.get(MODE_VARIABLE) if command.is_test else None
    return run_mode(command) or (variable.text if variable else "")


def _switch(command: Command) -> Place:
    """Where `greenproof run` is written."""
    layers = zip(command.wrappers, command.callers, strict=True)
    return next((place for layer, place in layers if program(layer[0]) == "greenproof"), command.place)


def _pytest_options(project: Project, command: Command) -> str:
    """From its arguments, its variables and its settings."""
    given = (command.env.get(name) for name in ("PYTEST_ADDOPTS", "PYTEST_PLUGINS"))
    configured = _configured_options(project, command.cwd)
    return " ".join((*command.argv, *(word.text for word in given if word), *configured))


@once
def _configured_options(project: Project, cwd: str | None) -> list[str]:
    from greenproof.formats.pytest_config import pytest_config

    folder = project.relative(project.top / (cwd or ""))
    config = pytest_config(project, "" if folder == "." else folder)
    return (config if config.path else pytest_config(project)).words("addopts")


def _is_installed_apart(command: Command) -> bool:
    """As by `uvx pytest`, whose environment lacks the project's packages."""
    wrapper = " ".join(command.wrappers[-1]) if command.wrappers else ""
    return wrapper.startswith(ISOLATING) and not re.search("--with|--from|--spec| -w", wrapper)


def _unguarded(project: Project, command: Command) -> tuple[str, str] | None:
    """How the command runs outside the guard, and the fix."""
    if mode_of(command) == "unguarded":
        fix = "remove `--unguarded`, or waive this for the tests that cannot run guarded"
        return "with `--unguarded`", fix
    if not command.is_test or command.hollow(command.program):
        return None
    if command.program != "pytest":
        return None if run_mode(command) else ("outside the guard", _UNDER_RUN)
    options = _pytest_options(project, command)
    if re.search(r"-p ?no:greenproof\b", options):
        return "with the plugin switched off", "remove `-p no:greenproof`"
    if run_mode(command):
        return None
    variable = command.env.get("PYTEST_DISABLE_PLUGIN_AUTOLOAD")
    loads_none = (variable and variable.text) or "--disable-plugin-autoload" in options
    if (loads_none and "greenproof" not in options) or _is_installed_apart(command):
        return "without loading the plugin", _UNDER_RUN
    if not project.settings_file.text and not locate.settings_root(str(project.top / (command.cwd or ""))):
        return "in a project without greenproof settings, where the plugin is off", _UNDER_RUN
    return None


def _finding(rule: str, message: str, fix: str, run: StepRun, command: Command) -> Finding:
    place, step = _switch(command), (*run.via, run.step)[0]
    related = () if place.path == step.place.path else (Related(place, "the command is written here"),)
    key = f"{run.job.id}|{command.program}"
    return Finding(f"offline/{rule}", message, step.place if related else place, fix, key, related)


def guarded_runs(project: Project, chain: Chain) -> Iterator[Finding]:
    job = chain[-1]
    for run in chain_steps(project, chain):
        for command in run.commands:
            if mode_of(command) == "live":
                message = f"the offline job `{job.id}` runs the live tests, with network and credentials"
                yield _finding("live-run", message, "move `--live` to a job of its own", run, command)
            elif runs_here(project, command) and (fault := _unguarded(project, command)):
                message = f"the offline job `{job.id}` runs `{command.program}` {fault[0]}"
                yield _finding("unguarded-run", message, fault[1], run, command)
