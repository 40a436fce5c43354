"""Which commands the steps of the workflows run."""

import sys
from collections.abc import Iterator

from msgspec import Struct

from greenproof.core import locate
from greenproof.core.cache import cached_map
from greenproof.core.finding import Problem, Unjudged
from greenproof.core.project import Project, once
from greenproof.formats.actions.model import (
    LOCAL,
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

Chain = tuple[Job, ...]  # jobs, each of which calls the workflow of the next


class Listing(Struct, array_like=True):
    env: dict[str, Word] = {}
    commands: list[Command] = []
    problem: Problem | None = None
    leaves: dict[str, frozenset[str]] = {}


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
    leaves: dict[str, frozenset[str]]  # as in `Outcome`
    callers: Chain  # the jobs that call its workflow, outermost first
    via: tuple[Step, ...]  # the steps that use its composite action, outermost first

    @property
    def workflow(self) -> Workflow:
        return self.job.workflow


def is_local(caller: Job | Step) -> bool:
    """Whether it uses a workflow or an action of this repository."""
    return (caller.uses or "").startswith(LOCAL)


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
    return local_action(project, step) if is_local(step) and not obstacle(project, step) else None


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
def _wholly_listed(project: Project) -> dict[Job, WorkflowListing]:
    """Filled by `all_steps`, so that these jobs are not listed again."""
    return {}


def _runs(project: Project, chain: Chain, listing: WorkflowListing | Problem) -> Iterator[StepRun]:
    def of_steps(steps: list[Step], key: str, via: tuple[Step, ...]) -> Iterator[StepRun]:
        for step in steps:
            own = f"{key}/{step.index}"
            found = Listing(problem=listing) if isinstance(listing, Problem) else listing.steps[own]
            problem = found.problem or (obstacle(project, step) if is_local(step) else None)
            yield StepRun(chain[-1], step, found.env, found.commands, problem, found.leaves, chain[:-1], via)
            if action := action_of(project, step):
                yield from of_steps(action.steps, own, (*via, step))

    yield from of_steps(chain[-1].steps, "/".join(job.id for job in chain), ())
    if callee := callee_of(project, chain[-1]):
        for inner in callee.jobs.values():
            yield from _runs(project, (*chain, inner), listing)


@once
def chain_steps(project: Project, chain: Chain) -> list[StepRun]:
    """Those of its last job, in order, with the steps of local composite actions and called workflows."""
    listing = _wholly_listed(project).get(chain[0]) or _complete_listing(project, chain[0].workflow)
    return list(_runs(project, chain, listing))


@once
def job_steps(project: Project, job: Job) -> list[StepRun]:
    """Once for each way in which its workflow can start, with the inputs of that call."""
    return [run for chain in chains_to(project, job) for run in chain_steps(project, chain)]


def within(steps: list[StepRun], index: int) -> list[StepRun]:
    """A step, and the steps of the composite action that it uses."""
    end = index + 1
    while end < len(steps) and len(steps[end].via) > len(steps[index].via):
        end += 1
    return steps[index:end]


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
def chains_to(project: Project, job: Job) -> list[Chain]:
    """Each way in which it can start. A workflow that can only be called starts only so, if it is."""
    callers = _callers(project).get(job.workflow, [])
    chains = [(*chain, job) for caller in callers for chain in chains_to(project, caller)]
    return chains if callers and len(job.workflow.events) == 1 else [(job,), *chains]


@once
def all_steps(project: Project) -> list[StepRun]:
    """For finding tests, container tools and greenproof: a step that runs none may have no `commands`.

    A workflow that can only be called, and is called here, appears once for each call.
    """
    starting = [job for job in all_jobs(project) if (job,) in chains_to(project, job)]
    listings = _listed(project, "commands", [*dict.fromkeys(j.workflow for j in starting)], complete=False)
    for workflow, listing in listings.items():
        if not isinstance(listing, Problem):
            _wholly_listed(project).update({workflow.jobs[name]: listing for name in listing.whole})
    return [run for job in starting for run in _runs(project, (job,), listings[job.workflow])]


def run_mode(command: Command) -> str:
    """`guarded`, `live` or `unguarded` for a command under `greenproof run`, else nothing."""
    words = [word for layer in command.wrappers if program(layer[0]) == "greenproof" for word in layer]
    options = [word for word in words if word.startswith("--")]
    modes = (mode for mode in ("live", "unguarded") for each in options if abbreviates(each, f"--{mode}"))
    return next(modes, "guarded") if words else ""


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
