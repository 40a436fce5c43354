"""Which jobs report a required check on a pull request, and why none does."""

import re
from collections.abc import Iterator

from greenproof.core.finding import Finding, Place, Problem
from greenproof.core.globs import name_matches
from greenproof.core.project import Project
from greenproof.core.settings.workflows import RequiredCheck
from greenproof.core.suggest import did_you_mean
from greenproof.formats.actions.expressions.values import UNKNOWN
from greenproof.formats.actions.filters import lets_through, patterns_of
from greenproof.formats.actions.model import Job, Workflow, called_workflow
from greenproof.formats.actions.runs.events import PULL_REQUEST_EVENTS, Event, Ref, activity_types
from greenproof.formats.actions.runs.jobs import Run
from greenproof.formats.actions.runs.steps import assumptions_about
from greenproof.guards.workflows.counterexample import listing
from greenproof.guards.workflows.leaks import Check

NOT_REPORTED = "workflows/check-not-reported"
TOPIC_BRANCH = "topic"  # stands for the head of a pull request


def _written_name(job: Job) -> str:
    return job.node.text_at("name") or job.id


def _may_report(job: Job, name: str) -> bool:
    pattern = re.sub(r"\$\{\{.*\}\}", "*", _written_name(job), flags=re.DOTALL).strip()
    if not name.startswith(pattern.partition("*")[0]):
        return False  # before a pattern is compiled for each of hundreds of jobs
    return any(name_matches(name, pattern + rest) for rest in ("", " (*", " / *"))


def starts_for(workflow: Workflow, event: str, branch: str) -> bool:
    trigger = workflow.events.get(event)
    return trigger is not None and lets_through(
        trigger, "branches", TOPIC_BRANCH if event == "push" else branch
    )


def reporters(
    project: Project,
    required: RequiredCheck,
    workflow: Workflow,
    event: str,
    branch: str,
    maybe: list[Problem],
) -> list[Check]:
    """The checks of that name in one run of the workflow. Jobs that only might report it go into `maybe`."""
    jobs = [job for job in workflow.jobs.values() if _may_report(job, required.check)]
    types = [kind for kind in activity_types(workflow, event) if kind != "closed"]
    if not jobs or not starts_for(workflow, event, branch) or (not types and event in PULL_REQUEST_EVENTS):
        return []
    ref = Ref("branch", TOPIC_BRANCH if event == "push" else branch)
    run = Run(Event(project, workflow, event, [ref], types), lambda job: True, tuple(required.runs))
    logic, found = run.logic, []
    for job in (inner for outer in jobs for inner in run.top.job(outer).inner()):
        for name, reported, leg in job.checks():
            may_match = UNKNOWN in name and name_matches(required.check, name.replace(UNKNOWN, "*"))
            is_stated = may_match and any(assumptions_about(project, job.job.uses))
            if may_match and not is_stated and event != "push":
                cause = f"whether `{job.name}` reports `{required.check}` is only known when it runs"
                fix = "require a job that needs it, or describe the called workflow in `[[workflows.assume]]`"
                maybe.append(Problem(cause, job.job.place, fix))
            if (name == required.check or is_stated) and logic.find(reported):
                found.append(Check(job, required.check, leg, reported))
    return found


def refused(project: Project, required: RequiredCheck, workflow: Workflow) -> Iterator[Finding]:
    for job in (job for job in workflow.jobs.values() if job.uses):
        from greenproof.formats.steps.permissions import overreach

        for grant in overreach(project, job):
            why = f"never arrives: GitHub refuses {workflow.file}, as `{job.id}` does not grant `{grant}`"
            fix = f"add it to the `permissions` of `{job.id}`, or remove it here"
            yield _never(required, why, grant.place, fix, f"{job.id}:{grant.scope}")


def _never(required: RequiredCheck, why: str, place: Place, fix: str, key: str) -> Finding:
    return Finding(NOT_REPORTED, f"`{required.check}` {why}", place, fix, f"{required.check}:{key}")


def filtered_out(required: RequiredCheck, workflow: Workflow, event: str) -> Iterator[Finding]:
    """The pull requests to a protected branch for which the workflow does not start."""
    trigger = workflow.events[event]
    for key in ("paths", "paths-ignore") if event != "merge_group" else ():
        if (patterns := patterns_of(trigger, key)) and (
            key == "paths-ignore" or patterns[-1] not in ("**", "**/*")
        ):
            which = "none of" if key == "paths" else "only"
            why = f"never arrives for a pull request that changes {which} these paths, so it cannot merge"
            fix = "remove the filter. To save work, skip jobs by their `if` and list them in `may-skip`"
            yield _never(required, why, trigger.keys[key].place, fix, "paths")
    types = activity_types(workflow, event)
    if event != "merge_group" and (
        missing := [kind for kind in ("opened", "synchronize") if kind not in types]
    ):
        when = (
            "when a pull request is opened" if "opened" in missing else "for commits pushed to a pull request"
        )
        fix = f"add {listing([f'`{kind}`' for kind in missing])} to `types`"
        yield _never(required, f"is not reported {when}", trigger.keys["types"].place, fix, "types")


def _misnamed(project: Project, required: RequiredCheck, job: Job) -> Finding | None:
    """For a job that would have the name, but for its matrix, its call or its `name`."""
    event = next((name for name in PULL_REQUEST_EVENTS if name in job.workflow.events), "pull_request")
    run = Run(
        Event(project, job.workflow, event, [Ref("branch", "main")]),
        lambda other: bool(other.uses) or other is job,
    )
    names = [name for inner in run.top.job(job).inner() for name, _, leg in inner.checks() if leg]
    if required.check in names or not names:
        return None
    shown = listing([f"`{name.replace(UNKNOWN, '…')}`" for name in dict.fromkeys(names)])
    key = "uses" if job.uses else "strategy" if job.node.get("strategy", "matrix") else "name"
    fix = (
        f"require {shown}"
        if key == "name"
        else f"add a job named `{required.check}` that needs this one and fails unless it succeeded"
    )
    return _never(required, f"is never reported: this job reports {shown}", job.place_of(key), fix, "name")


def _untriggered(
    required: RequiredCheck, workflow: Workflow, events: tuple[str, ...], branch: str
) -> Finding:
    on = workflow.node.keys["on"].place
    if event := next((name for name in events if name in workflow.events), None):
        keys = workflow.events[event].keys
        key = keys.get("branches") or keys.get("branches-ignore") or keys.get("tags") or keys.get("types")
        fix = f"let `{event}` start the workflow for `{branch}`"
        return _never(required, f"is not reported for `{branch}`", key.place if key else on, fix, branch)
    where = "in the merge queue" if events == ("merge_group",) else "on every pull request"
    starts = f"starts only on {listing(list(workflow.events))}" if workflow.events else "never starts"
    why = f"is not reported {where}: the workflow {starts}"
    return _never(required, why, on, f"add `{events[0]}` to `on`", events[0])


def why_unreported(
    project: Project, index: int, workflows: list[Workflow], events: tuple[str, ...], branch: str
) -> Finding:
    required = project.settings.workflows.required[index]
    jobs = [job for workflow in workflows for job in workflow.jobs.values()]
    near = [job for job in jobs if _may_report(job, required.check) or job.id == required.check]
    for caller in jobs:
        callee = called_workflow(project, caller)
        near += [caller] if callee and any(job.workflow is callee for job in near) else []
    near.sort(
        key=lambda job: (
            job.workflow.events.keys().isdisjoint(PULL_REQUEST_EVENTS),
            "${{" in _written_name(job),
        )
    )
    if near:
        return _misnamed(project, required, near[0]) or _untriggered(
            required, near[0].workflow, events, branch
        )
    place = project.setting_place("workflows", "required", index, "check")
    fix = did_you_mean(required.check, map(_written_name, jobs)) or "add a workflow with a job of that name"
    return _never(required, "is never reported: no job has that name", place, fix, "name")
