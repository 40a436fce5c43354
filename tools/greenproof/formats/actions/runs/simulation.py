"""What one event starts, when chosen jobs fail and nothing else goes wrong."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from msgspec import Struct

from greenproof.core.finding import Place, Unjudged
from greenproof.core.project import Project
from greenproof.core.suggest import did_you_mean
from greenproof.formats.actions.expressions.values import to_text
from greenproof.formats.actions.filters import lets_through
from greenproof.formats.actions.footprint import main_branch
from greenproof.formats.actions.model import Workflow
from greenproof.formats.actions.runs.events import Event, Ref, activity_types, refs_for
from greenproof.formats.actions.runs.jobs import JobRun, Run
from greenproof.formats.actions.runs.needs import weighs_results
from greenproof.formats.actions.symbolic.solver import SearchLimit
from greenproof.formats.actions.validate import validate

Result = Literal["success", "failure", "cancelled", "skipped"]


class Setup(Struct, frozen=True):
    event: str = "pull_request"
    branch: str | None = None  # pushed, or a pull request's base. Default: the default branch
    tag: str | None = None
    action: str | None = None  # the activity type. Default: the first that the workflow lists
    changed: Sequence[str] = ()  # for path filters, which are taken to pass when this is empty
    fail: Sequence[str] = ()
    cancel: Sequence[str] = ()
    values: Mapping[str, Any] = {}  # by path, such as `vars.X` or `needs.plan.outputs.code`


class JobOutcome(Struct, frozen=True):
    results: tuple[Result, ...]  # more than one when it depends on something that was not given
    depends_on: tuple[str, ...] = ()


class Simulation(Struct, frozen=True):
    jobs: dict[str, JobOutcome] = {}  # by id, or `caller / id`
    why_not: str = ""  # set when the workflow does not start

    def __getitem__(self, job: str) -> Result | Literal["unknown"]:
        results = self.jobs[job].results
        return "unknown" if results[1:] else results[0]

    def __contains__(self, job: str) -> bool:
        return job in self.jobs


def _obstacle(project: Project, workflow: Workflow, setup: Setup, ref: Ref) -> str:
    if (trigger := workflow.events.get(setup.event)) is None:
        return f"it does not start on {setup.event}"
    if ref not in refs_for(project, workflow, setup.event, [ref.name]):
        return f"{setup.event} does not start it for the {ref.kind} `{ref.name}`"
    if setup.action and setup.action not in (activity_types(workflow, setup.event) or [setup.action]):
        return f"`{setup.action}` is not one of its activity types"
    if (
        setup.changed
        and ref.kind == "branch"
        and not any(lets_through(trigger, "paths", p) for p in setup.changed)
    ):
        return "its path filter lets none of the changed files through"
    return ""


def _named(workflow: Workflow, jobs: list[JobRun], names: Sequence[str]) -> list[JobRun]:
    """A call stands for all the jobs that it calls."""
    found = []
    for name in names:
        if not (
            matching := [job for job in jobs if job.name == name] or [j for j in jobs if j.job.id == name]
        ):
            fix = did_you_mean(name, (job.name for job in jobs))
            raise Unjudged(f"there is no job `{name}`", Place(workflow.path), fix)
        found += [inner for job in matching for inner in job.inner() if not inner.legs[0].call]
    return found


def _conclusions(job: JobRun) -> dict[Result, int]:
    return {"success": job.succeeds, "failure": job.fails, "cancelled": job.cancelled, "skipped": -job.starts}


def _outcomes(run: Run, jobs: list[JobRun], faults: set[int]) -> dict[str, JobOutcome]:
    logic = run.logic
    logic.constraints += [accident if accident in faults else -accident for accident in logic.accidents]
    logic.constraints += [-node for node in logic.disputes]
    unseen = {(job, result): holds for job in jobs for result, holds in _conclusions(job).items()}
    while scenario := logic.find(logic.any(*unseen.values())):
        unseen = {key: holds for key, holds in unseen.items() if not scenario[holds]}
    outcomes = {}
    for job in jobs:
        results = tuple(result for result in _conclusions(job) if (job, result) not in unseen)
        inputs = logic.inputs_of(logic.any(job.starts, job.fails)) if results[1:] else set()
        words = (
            logic.words.get(n) or (logic.doubts[n].cause if n in logic.doubts else "") for n in sorted(inputs)
        )
        outcomes[job.name] = JobOutcome(results, tuple(dict.fromkeys(filter(None, words))))
    return outcomes


def simulate(project: Project, workflow: Workflow, setup: Setup) -> Simulation:
    validate(project, workflow)
    ref = Ref("tag", setup.tag) if setup.tag else Ref("branch", setup.branch or main_branch(project))
    if obstacle := _obstacle(project, workflow, setup, ref):
        return Simulation(why_not=obstacle)
    types = [setup.action] if setup.action else activity_types(workflow, setup.event)[:1]
    event = Event(project, workflow, setup.event, [ref], types, setup.values)
    run = Run(event, lambda job: bool(job.uses) or weighs_results(project, job))
    run.outputs = {path: to_text(value) for path, value in setup.values.items()}
    jobs = [inner for job in run.top.jobs() for inner in job.inner()]
    faults = {leg.breaks for job in _named(workflow, jobs, setup.fail) for leg in job.legs}
    faults |= {job.is_stopped for job in _named(workflow, jobs, setup.cancel)}
    try:
        return Simulation(_outcomes(run, jobs, faults))
    except SearchLimit:
        raise Unjudged("the search reached its limit", Place(workflow.path), "give more values") from None
