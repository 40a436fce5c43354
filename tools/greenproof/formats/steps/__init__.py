"""Which commands the steps of the workflows run, and which jobs are the offline ones."""

import sys
from collections.abc import Iterator

from msgspec import Struct

from greenproof.core import locate
from greenproof.core.cache import cached_map
from greenproof.core.finding import Problem, Unjudged
from greenproof.core.globs import name_matches
from greenproof.core.project import Project, once
from greenproof.formats.actions.model import (
    Action,
    Job,
    Step,
    Workflow,
    called_workflow,
    load_workflows,
    local_action,
)
from greenproof.formats.shell.matching import abbreviates, program
from greenproof.formats.shell.results import Command, Word
from greenproof.formats.shell.tree import unchanged


class Listing(Struct, array_like=True):
    env: dict[str, Word] = {}
    commands: list[Command] = []
    problem: Problem | None = None


class WorkflowListing(Struct):
    steps: dict[str, Listing]  # by the ids and indexes that lead to the step
    whole: list[str]  # the ids of the jobs of which no step was passed over
    reads: dict[str, str]


class StepRun(Struct, eq=False):
    job: Job
    step: Step
    env: dict[str, Word]  # the workflow's, the job's and the step's
    commands: list[Command]  # of all matrix legs
    problem: Problem | None  # why there may be more
    callers: tuple[Job, ...]  # the jobs that call its workflow, outermost first
    via: tuple[Step, ...]  # the steps that use its composite action, outermost first

    @property
    def workflow(self) -> Workflow:
        return self.job.workflow


def obstacle(project: Project, caller: Job | Step) -> Problem | None:
    """Why the local workflow or action that it uses cannot be opened."""
    try:
        called_workflow(project, caller) if isinstance(caller, Job) else local_action(project, caller)
    except Unjudged as error:
        return error.problem
    return None


def callee_of(project: Project, job: Job) -> Workflow | None:
    return None if not job.uses or obstacle(project, job) else called_workflow(project, job)


def action_of(project: Project, step: Step) -> Action | None:
    if not (step.uses or "").startswith((".", "$")) or obstacle(project, step):
        return None
    return local_action(project, step)


def _listed(
    project: Project, cache: str, workflows: list[Workflow], *, complete: bool
) -> dict[Workflow, WorkflowListing | Problem]:
    by_path = {workflow.path: workflow for workflow in workflows}

    def compute(path: str) -> WorkflowListing:
        from greenproof.formats.steps.listing import list_workflow

        return list_workflow(project, by_path[path], complete=complete)

    found = cached_map(
        project.root,
        cache,
        compute,
        [(path,) for path in by_path],
        WorkflowListing,
        pool_bytes=sys.maxsize,
        fresh=lambda listing: bool(listing.reads) and unchanged(project, listing.reads),
    )
    return dict(zip(workflows, found, strict=True))


@once
def _complete_listing(project: Project, workflow: Workflow) -> WorkflowListing | Problem:
    return _listed(project, f"commands-{workflow.file}", [workflow], complete=True)[workflow]


@once
def _wholly_listed(project: Project) -> dict[Job, list[StepRun]]:
    """Filled by `all_steps`, so that these jobs are not listed again."""
    return {}


@once
def job_steps(project: Project, job: Job) -> list[StepRun]:
    """In order, with the steps of local composite actions and of the local workflows that it calls."""
    return _wholly_listed(project).get(job) or _runs(project, job, _complete_listing(project, job.workflow))


def _runs(project: Project, job: Job, whole: WorkflowListing | Problem) -> list[StepRun]:
    def of_steps(
        steps: list[Step], key: str, jobs: tuple[Job, ...], via: tuple[Step, ...]
    ) -> Iterator[StepRun]:
        for step in steps:
            found = (
                Listing(problem=whole) if isinstance(whole, Problem) else whole.steps[f"{key}/{step.index}"]
            )
            problem = found.problem or (obstacle(project, step) if (step.uses or " ")[0] in ".$" else None)
            yield StepRun(jobs[-1], step, found.env, found.commands, problem, jobs[:-1], via)
            if action := action_of(project, step):
                yield from of_steps(action.steps, f"{key}/{step.index}", jobs, (*via, step))

    def of_job(jobs: tuple[Job, ...]) -> Iterator[StepRun]:
        yield from of_steps(jobs[-1].steps, "/".join(each.id for each in jobs), jobs, ())
        if callee := callee_of(project, jobs[-1]):
            for inner in callee.jobs.values():
                yield from of_job((*jobs, inner))

    return list(of_job((job,)))


def within(run: StepRun, steps: list[StepRun]) -> list[StepRun]:
    """The step, and the steps of the composite action that it uses."""
    inside = (*run.via, run.step)
    return [
        each
        for each in steps
        if each.callers == run.callers and (*each.via, each.step)[: len(inside)] == inside
    ]


def all_jobs(project: Project) -> list[Job]:
    return [job for workflow in load_workflows(project)[0] for job in workflow.jobs.values()]


@once
def _callers(project: Project) -> dict[Workflow, list[Job]]:
    callers: dict[Workflow, list[Job]] = {}
    for job in all_jobs(project):
        if callee := callee_of(project, job):
            callers.setdefault(callee, []).append(job)
    return callers


@once
def call_chains(project: Project, job: Job) -> list[tuple[Job, ...]]:
    """The calls by which the job's workflow can start, outermost first. No call is one of the ways."""
    callers = _callers(project).get(job.workflow, [])
    chains = [(*chain, caller) for caller in callers for chain in call_chains(project, caller)]
    return chains if callers and len(job.workflow.events) == 1 else [(), *chains]


@once
def all_steps(project: Project) -> list[StepRun]:
    """For finding tests, container tools and greenproof: a step that runs none may have no `commands`.

    A workflow that can only be called, and is called here, appears once for each call.
    """
    starting = [job for job in all_jobs(project) if () in call_chains(project, job)]
    listings = _listed(project, "commands", [*dict.fromkeys(j.workflow for j in starting)], complete=False)
    whole = {each: set(found.whole) for each, found in listings.items() if not isinstance(found, Problem)}
    steps = {job: _runs(project, job, listings[job.workflow]) for job in starting}
    _wholly_listed(project).update(
        {job: steps[job] for job in steps if job.id in whole.get(job.workflow, ())}
    )
    return [run for runs in steps.values() for run in runs]


def run_mode(command: Command) -> str:
    """`guarded`, `live` or `unguarded` for a command under `greenproof run`, else nothing."""
    flags = [word for layer in command.wrappers if program(layer[0]) == "greenproof" for word in layer]
    modes = (mode for mode in ("live", "unguarded") for flag in flags if abbreviates(flag, f"--{mode}"))
    return next(modes, "guarded") if flags else ""


@once
def _is_this_project(project: Project, cwd: str | None) -> bool:
    if cwd is None:
        return True
    root = locate.settings_root(str(project.top / cwd))
    return (
        root == str(project.root) if root else not project.settings_file.text or project.root == project.top
    )


def runs_here(project: Project, command: Command) -> bool:
    """Whether the command runs in this project, and not in another of the same repository."""
    return _is_this_project(project, command.cwd)


def names_job(pattern: str, job: Job) -> bool:
    """`test` or `ci.yml:test`."""
    file, _, name = pattern.lower().rpartition(":")
    return name_matches(job.id.lower(), name) and name_matches(
        job.workflow.file.lower(), file.rpartition("/")[2] or "*"
    )


@once
def offline_jobs(project: Project) -> list[Job]:
    """Those that the settings name, or else each job with a guarded `greenproof run` in this project."""
    if (patterns := project.settings.offline.jobs) is not None:
        return [job for job in all_jobs(project) if any(names_job(pattern, job) for pattern in patterns)]
    guarded = (
        run.job
        for run in all_steps(project)
        for c in run.commands
        if run_mode(c) == "guarded" and runs_here(project, c)
    )
    return list(dict.fromkeys(guarded))
