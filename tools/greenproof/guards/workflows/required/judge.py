"""Judging one required check, on each branch and event that it must hold for."""

from msgspec import structs

from greenproof.core.finding import Finding, Judgement, Problem, Related, Unjudged
from greenproof.core.project import Project
from greenproof.core.settings.workflows import RequiredCheck
from greenproof.formats.actions.filters import examples
from greenproof.formats.actions.footprint import main_branch
from greenproof.formats.actions.model import Job, Workflow
from greenproof.formats.actions.runs.events import PULL_REQUEST_EVENTS
from greenproof.guards.workflows.counterexample import jobs_are, search
from greenproof.guards.workflows.leaks import Check, leaks
from greenproof.guards.workflows.required.commands import judge_commands
from greenproof.guards.workflows.required.reporters import filtered_out, refused, reporters, why_unreported


def _ambiguity(checks: list[Check]) -> Finding | None:
    def identity(check: Check) -> object:
        return (
            check.run.event.workflow,
            check.job.name,
            check.job.call.caller and check.job.call.caller.label,
            check.leg and check.leg.label,
        )

    # A skipped matrix or call reports its bare name in place of its legs, never beside them.
    distinct = {identity(check): check for check in reversed(checks)}
    first, *others = reversed(
        [c for c in distinct.values() if c.leg or not any(o.leg and o.job is c.job for o in checks)]
    )
    if not others:
        return None
    job, other = first.job.job, others[0].job.job
    message = f"`{first.name}` is reported by more than one " + (
        "leg of this job" if other is job else f"job: here, and by `{job.id}` in {job.workflow.file}"
    )
    related = () if other is job else (Related(job.place_of("name"), "has the same name"),)
    fix = "give each its own name, or GitHub may count a pass of one over a failure of the other"
    return Finding("workflows/check-ambiguous", message, other.place_of("name"), fix, first.name, related)


def _absence(check: Check, same_run: list[Check], judgement: Judgement) -> Finding | None:
    """A run with nothing amiss in which the name does not appear."""
    logic = check.logic
    nothing_failed = [-s for job in check.ancestors for s in (job.fails, job.cancelled)]
    statement = logic.all(*(-other.reported for other in same_run), *nothing_failed)
    if not (found := search(check.run, statement, check.job.job.place, judgement)):
        return None
    job = check.job
    while job.call.caller and not found[job.call.starts]:
        job = job.call.caller.job
    skipped = not found[job.starts]
    cause = f"{jobs_are([job], 'skipped')} before it is expanded" if skipped else "the job has another name"
    fix = "require a job with a fixed name and no matrix, which needs this one and runs `always()`"
    story, place = f"{cause}, so `{check.name}` never arrives", job.job.place_of("if" if skipped else "name")
    return found.finding("check-not-reported", story, place, fix, key=f"{check.name}:absent", about=job)


def _false_passes(required: RequiredCheck, check: Check, judgement: Judgement) -> list[Finding]:
    rule = "failure-ignored"
    # A failure that the workflow itself allows is an error unless `runs` says what must hold in spite of it.
    failed, cancelled = check.faults(required.may_fail, plain=bool(required.runs))
    findings = [
        *leaks(check, failed, "failure", rule, judgement),
        *leaks(check, cancelled, "cancelled", rule, judgement),
    ]
    nothing_failed = check.logic.all(*(-fault for fault in (*failed.values(), *cancelled.values())))
    findings += judge_commands(required, check, nothing_failed, judgement)
    if required.runs and all(finding.only_warns for finding in findings):
        allowed = leaks(check, check.faults(required.may_fail, plain=False)[0], "failure", rule, Judgement())
        findings += [structs.replace(finding, only_warns=True) for finding in allowed]
    return findings


def _judge_on(
    project: Project,
    index: int,
    workflows: list[Workflow],
    events: tuple[str, ...],
    branch: str,
    judgement: Judgement,
) -> list[Check]:
    required = project.settings.workflows.required[index]
    # A push to the pull request's branch, or a review, reports on the same commit.
    besides = ("push", "pull_request_review") if events == PULL_REQUEST_EVENTS else ()
    maybe: list[Problem] = []
    runs = {
        (workflow, event): checks
        for event in (*events, *besides)
        for workflow in workflows
        if (checks := reporters(project, required, workflow, event, branch, maybe))
    }
    if not any(event in events for _, event in runs):
        for problem in maybe:
            raise Unjudged(problem.cause, problem.place, problem.fix)
        return []
    checks = [check for found in runs.values() for check in found]
    if ambiguity := _ambiguity(sorted(checks, key=lambda check: not check.ancestors)):
        judgement.findings.append(ambiguity)
        return checks
    if not any(check.leg for check in checks):
        return []
    for (workflow, event), found in runs.items():
        passes = [finding for check in found for finding in _false_passes(required, check, judgement)]
        judgement.findings += (
            [structs.replace(f, only_warns=True) for f in passes] if event == "push" else passes
        )
        if event in events:
            judgement.findings += filtered_out(required, workflow, event)
            judgement.findings += refused(project, required, workflow)
            judgement.findings += filter(None, [_absence(found[0], found, judgement)])
    return checks


def judge_required(
    project: Project, index: int, workflows: list[Workflow], judgement: Judgement, *, all_read: bool
) -> set[Job]:
    """The jobs that it covers. Unless `all_read`, a check that is not found may be in a broken file."""
    required, covered = project.settings.workflows.required[index], set[Job]()
    patterns = required.branches or [main_branch(project)]
    for branch in (name for p in patterns for name in (examples(p) if set(p) & set("*[") else [p])):
        for events in (PULL_REQUEST_EVENTS, ("merge_group",))[: 1 + required.merge_queue]:
            checks = _judge_on(project, index, workflows, events, branch, judgement)
            covered.update(job.job for check in checks for job in (check.job, *check.ancestors))
            if not checks and all_read:
                judgement.findings.append(why_unreported(project, index, workflows, events, branch))
    return covered
