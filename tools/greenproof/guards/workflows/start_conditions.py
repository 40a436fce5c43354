"""A contract's `only-on` and `after`: when a workflow, a job or a step can start."""

import functools
from collections.abc import Callable, Iterator
from typing import NamedTuple

from greenproof.core.finding import Finding, Judgement, Place, Unjudged
from greenproof.core.globs import name_matches
from greenproof.core.project import Project
from greenproof.core.settings.contracts import Contract, Occasion
from greenproof.core.suggest import did_you_mean
from greenproof.formats.actions.filters import glob_matches
from greenproof.formats.actions.model import Job, Step, Workflow
from greenproof.formats.actions.parts import jobs_holding
from greenproof.formats.actions.runs.events import Event, Ref, refs_for
from greenproof.formats.actions.runs.jobs import Call, JobRun, LegRun, Run
from greenproof.formats.actions.runs.ref_names import ref_names
from greenproof.formats.actions.runs.steps import StepRun
from greenproof.formats.actions.symbolic.solver import TRUE
from greenproof.guards.workflows.counterexample import Counterexample, always_true, search

Target = Workflow | Job | Step
_ANY_CALLER = ("push", "pull_request", "pull_request_target", "workflow_dispatch", "schedule")


class Start(NamedTuple):
    """One place in a run where the target can start."""

    holds: int
    words: str
    place: Place
    job: JobRun | None = None
    leg: LegRun | None = None
    step: StepRun | None = None


def _starts(project: Project, call: Call, target: Target) -> Iterator[Start]:
    if target is call.workflow:
        yield Start(call.starts, f"{call.workflow.file} starts", call.workflow.node.keys["on"].place)
        return
    for job in map(call.job, jobs_holding(project, call.workflow).get(target, [])):
        if target is job.job:
            yield Start(job.starts, f"`{job.name}` starts", job.job.place_of("if"), job)
            continue
        for leg in job.legs:
            yield from _starts(project, leg.call, target) if leg.call else ()
            for run in (run for run in leg.steps if run.step is target):
                key = run.step.node.keys.get("if") or job.job.node.keys.get("if")
                words = f"the step `{run.step.label}` of `{job.name}` runs"
                holds = call.run.logic.all(job.starts, run.reached)
                yield Start(holds, words, key.place if key else run.step.place, job, leg, run)


def _events(
    project: Project, workflows: list[Workflow], contract: Contract, target: Target
) -> Iterator[Callable[[], Event]]:
    """A maker of each event that can lead to the target."""
    reaching = [w for w in workflows if target is w or target in jobs_holding(project, w)]
    patterns = tuple(name for each in contract.only_on or [] for name in (each.branch, each.tag) if name)
    is_called = any(workflow.events.keys() != {"workflow_call"} for workflow in reaching)
    may_be_called = any(occasion.event == "workflow_call" for occasion in contract.only_on or [])
    for workflow in reaching:
        events = [name for name in workflow.events if name != "workflow_call"]
        if not is_called and not may_be_called:
            events = list(_ANY_CALLER)  # it is there for other repositories, which may call it on anything
        names = ref_names(project, workflow, patterns)
        for name in events:
            if refs := refs_for(project, workflow, name, names):
                yield functools.partial(Event, project, workflow, name, refs)


def _allows(occasion: Occasion, event: str, ref: Ref) -> bool:
    pattern = occasion.branch if ref.kind == "branch" else occasion.tag
    if occasion.event != event or pattern is None:
        return occasion.event == event and occasion.branch is None and occasion.tag is None
    # Expressions ignore case, so no condition could tell `Main` from `main`.
    return name_matches(ref.name.lower(), pattern.lower()) or glob_matches(ref.name, pattern)


def _condition(occasion: Occasion) -> str:
    terms = [f"github.event_name == '{occasion.event}'"]
    if name := occasion.branch or occasion.tag:
        subject = {
            "workflow_run": "github.event.workflow_run.head_branch",
            "merge_group": "github.event.merge_group.base_ref",
        }.get(occasion.event, "github.ref")
        subject = "github.base_ref" if occasion.event.startswith("pull_request") else subject
        if subject.endswith((".ref", "p.base_ref")):
            name = Ref("branch" if occasion.branch else "tag", name).full
        terms.append(
            f"startsWith({subject}, '{name.partition('*')[0]}')" if "*" in name else f"{subject} == '{name}'"
        )
    return " && ".join(terms)


def _wrong_event(run: Run, contract: Contract, start: Start, judgement: Judgement) -> Finding | None:
    event, occasions = run.event, contract.only_on or []
    allowed = run.logic.where(event.ref, lambda ref: any(_allows(o, event.name, ref) for o in occasions))
    if not (found := search(run, run.logic.all(start.holds, -allowed), start.place, judgement)):
        return None
    wanted = " || ".join(map(_condition, occasions)) or "false"
    fix = f"let its `if` require: {wanted}" if start.job else "narrow the workflow's triggers"
    holders = [run.step for run in [start.step] if run] + [job.job for job in [start.job] if job]
    place, fix = next(filter(None, map(always_true, holders)), (start.place, fix))
    story = f'{start.words}, against "{contract.name}"'
    return found.finding("wrong-occasion", story, place, fix, key=f"{contract.name}:{start.words}")


def _earlier_jobs(start: JobRun, pattern: str) -> list[JobRun]:
    """The jobs of that name in its workflow, else in the nearest caller's."""
    jobs = [job for job in start.call.workflow.jobs.values() if job is not start.job]
    if matching := [start.call.job(job) for job in jobs if name_matches(job.id.lower(), pattern.lower())]:
        return matching
    return _earlier_jobs(start.call.caller.job, pattern) if start.call.caller else []


def _too_soon(found: Counterexample, start: Start, earlier: JobRun) -> tuple[str, Place, str]:
    assert start.job
    if earlier not in start.job.ancestors():
        fix = f"add `{earlier.job.id}` to its needs"
        return f"{start.words} without waiting for `{earlier.name}`", start.job.job.place_of("needs"), fix
    verb = {"skipped": "is skipped", "cancelled": "is cancelled"}.get(found.conclusion(earlier), "fails")
    story = f"`{earlier.name}` {verb}, and {start.words}"
    if found[earlier.reads("success")]:
        return story, earlier.job.place_of("continue-on-error"), "remove `continue-on-error`"
    direct = "" if earlier in start.job.needs else f"add `{earlier.job.id}` to its needs, and "
    return story, start.place, f"{direct}let its `if` require: needs.{earlier.job.id}.result == 'success'"


def _unmet(run: Run, index: int, start: Start, name: str, judgement: Judgement) -> Iterator[Finding]:
    contract = run.project.settings.workflows.contract[index]
    place = functools.partial(run.project.setting_place, "workflows", "contract", index, "after")
    logic, key, against = run.logic, f"{contract.name}:{start.words}:{name}", f', against "{contract.name}"'
    if start.job is None:
        raise Unjudged("`after` speaks of a job or a step", place(), "name a `job` in the contract")
    jobs = _earlier_jobs(start.job, name)
    steps = [step for step in start.leg.steps if step.step.id == name] if start.leg and not jobs else []
    if not jobs and not steps:
        fix = did_you_mean(name, start.job.job.workflow.jobs)
        raise Unjudged(
            f"`after` names `{name}`, which is not a job of {start.job.job.workflow.file}", place(), fix
        )
    for step in steps:
        assert start.leg and start.step
        is_before = start.leg.steps.index(step) < start.leg.steps.index(start.step)
        unmet = -logic.all(step.reached, step.ok) if is_before and step not in start.step.beside else TRUE
        if found := search(run, logic.all(start.holds, unmet), start.place, judgement):
            story = f"{start.words} although `{name}` has not succeeded{against}"
            fix = f"put it after that step, and let its `if` require: steps.{name}.outcome == 'success'"
            yield found.finding("starts-too-soon", story, start.place, fix, key=key)
    unmet_by = {job: logic.any(-job.reads("success"), job.fails_wholly) for job in jobs}
    statement = logic.all(start.holds, logic.any(*unmet_by.values()))
    uncancelled = logic.all(statement, *(-job.cancelled for job in jobs))  # makes the plainer story
    if found := search(run, uncancelled, start.place, judgement) or search(
        run, statement, start.place, judgement
    ):
        story, where, fix = _too_soon(found, start, next(job for job in jobs if found[unmet_by[job]]))
        yield found.finding("starts-too-soon", story + against, where, fix, key=key, about=start.job)


def _judge_run(run: Run, index: int, target: Target) -> Judgement:
    project, judgement = run.project, Judgement()
    contract = project.settings.workflows.contract[index]
    for start in list(_starts(project, run.top, target)):
        if contract.only_on is not None:
            judgement.findings += filter(None, [_wrong_event(run, contract, start, judgement)])
        for name in contract.after:
            judgement.findings += _unmet(run, index, start, name, judgement)
    return judgement


def judge_start(
    project: Project, index: int, target: Target, workflows: list[Workflow], judgement: Judgement
) -> None:
    def matters(job: Job) -> bool:
        leads_to_it = job is not target and job in jobs_holding(project, job.workflow).get(target, [])
        return leads_to_it or bool(job.uses or job.node.get("outputs"))

    for event in _events(project, workflows, project.settings.workflows.contract[index], target):
        # What holds whatever the other jobs do needs no look at their steps.
        found = _judge_run(Run(event(), matters), index, target)
        if found.findings or found.problems:
            found = _judge_run(Run(event(), lambda job: True), index, target)
        judgement.findings += found.findings
        judgement.problems += found.problems
