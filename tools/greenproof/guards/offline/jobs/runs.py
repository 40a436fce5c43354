"""An offline job runs its tests guarded, and no required check waits for a live job."""

import re
from collections.abc import Iterator

from greenproof.core import locate
from greenproof.core.finding import Finding, Place, Related
from greenproof.core.globs import name_matches
from greenproof.core.project import Project
from greenproof.core.run_context import MODE_VARIABLE
from greenproof.formats.actions.model import Job
from greenproof.formats.shell.matching import program
from greenproof.formats.shell.results import Command
from greenproof.formats.shell.script import EXPRESSION
from greenproof.formats.steps import StepRun, all_jobs, callee_of, job_steps, run_mode, runs_here

_PULL_REQUEST_EVENTS = {"pull_request", "pull_request_target", "merge_group", "push"}
_UNDER_RUN = "run it as `greenproof run -- COMMAND`"


def mode_of(command: Command) -> str:
    variable = command.env.get(MODE_VARIABLE) if command.is_test else None
    return run_mode(command) or (variable.text if variable else "")


def _switch(command: Command) -> Place:
    """Where `greenproof run` is written."""
    layers = zip(command.wrappers, command.callers, strict=True)
    return next((place for layer, place in layers if program(layer[0]) == "greenproof"), command.place)


def _unguarded(project: Project, command: Command) -> tuple[str, str] | None:
    """How the command runs outside the guard, and the fix."""
    if mode_of(command) == "unguarded":
        return (
            "with `--unguarded`",
            "remove `--unguarded`, or waive this for the tests that cannot run guarded",
        )
    if not command.is_test or not command.matches(command.program):
        return None
    given = (command.env.get(name) for name in ("PYTEST_ADDOPTS", "PYTEST_PLUGINS"))
    options = " ".join((*command.argv, *(word.text for word in given if word)))
    if command.program == "pytest" and re.search(r"-p ?no:greenproof\b", options):
        return "with the plugin switched off", "remove `-p no:greenproof`"
    if run_mode(command):
        return None
    if command.program != "pytest":
        return "outside the guard", _UNDER_RUN
    autoload = command.env.get("PYTEST_DISABLE_PLUGIN_AUTOLOAD")
    if (
        (autoload and autoload.text) or "--disable-plugin-autoload" in options
    ) and "greenproof" not in options:
        return "without loading the plugin", _UNDER_RUN
    if not locate.settings_root(str(project.top / (command.cwd or ""))) and not project.settings_file.text:
        return "in a project without greenproof settings, where the plugin is off", _UNDER_RUN
    return None


def _finding(rule: str, message: str, fix: str, run: StepRun, command: Command) -> Finding:
    place, step = _switch(command), (*run.via, run.step)[0]
    related = () if place.path == step.place.path else (Related(place, "the command is written here"),)
    key = f"{run.job.id}|{command.program}"
    return Finding(f"offline/{rule}", message, step.place if related else place, fix, key, related)


def guarded_runs(project: Project, job: Job) -> Iterator[Finding]:
    for run in job_steps(project, job):
        for command in run.commands:
            if mode_of(command) == "live":
                message = f"the offline job `{job.id}` runs the live tests, with network and credentials"
                yield _finding("live-run", message, "move `--live` to a job of its own", run, command)
            elif runs_here(project, command) and (fault := _unguarded(project, command)):
                message = f"the offline job `{job.id}` runs `{command.program}` {fault[0]}"
                yield _finding("unguarded-run", message, fault[1], run, command)


def _reporting(project: Project, job: Job, check: str) -> Iterator[list[Job]]:
    """The jobs that a check of this name waits for, if this job can report it, the reporting job first."""
    name = EXPRESSION.sub("*", job.node.text_at("name") or job.id)
    if name.strip("* ") and (
        name_matches(check, name) or (job.node.get("strategy") and name_matches(check, f"{name} (*)"))
    ):
        yield [job, *job.ancestors()]
    if callee := callee_of(project, job):
        for slash in re.finditer(" / ", check):
            if any(name_matches(check[: slash.start()], each) for each in (name, f"{name} (*)")):
                for inner in callee.jobs.values():
                    yield from (
                        [*jobs, *job.ancestors()] for jobs in _reporting(project, inner, check[slash.end() :])
                    )


def required_live_jobs(project: Project, offline: list[Job]) -> Iterator[Finding]:
    """The offline jobs are left out, as their live runs are findings already."""
    starting = [job for job in all_jobs(project) if job.workflow.events.keys() & _PULL_REQUEST_EVENTS]
    for check in (required.check for required in project.settings.workflows.required):
        for jobs in (jobs for job in starting for jobs in _reporting(project, job, check)):
            for job in jobs:
                runs = (run for run in job_steps(project, job) if not {job, run.job} & {*offline})
                if not any(mode_of(command) == "live" for run in runs for command in run.commands):
                    continue
                needing = next((each for each in jobs if job in each.needs), None)
                message = f"the required check `{check}` waits for `{job.id}`, which runs the live tests"
                fix = f"remove `{job.id}` from `needs`" if needing else "move `--live` to a job of its own"
                place = needing.place_of("needs") if needing else job.place
                yield Finding("offline/live-job-required", message, place, fix, f"{check}|{job.id}")
