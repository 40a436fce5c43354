"""Aggregate gates: jobs of a pull-request workflow that turn their needs' results into one verdict."""

import functools
import re
from collections.abc import Iterator

from msgspec import structs

from greenproof.core.finding import Judgement
from greenproof.core.project import Project
from greenproof.formats.actions.filters import distinguishing_names, patterns_of
from greenproof.formats.actions.footprint import main_branch
from greenproof.formats.actions.model import Job, Workflow
from greenproof.formats.actions.runs.events import (
    PULL_REQUEST_EVENTS,
    Event,
    activity_types,
    refs_for,
)
from greenproof.formats.actions.runs.gate_actions import gate_inputs
from greenproof.formats.actions.runs.jobs import JobRun, Run
from greenproof.formats.actions.runs.needs import READS_RESULTS
from greenproof.formats.actions.runs.steps import StepRun
from greenproof.formats.actions.symbolic.solver import FALSE
from greenproof.guards.workflows.gate_candidates import (
    holds_candidate,
    may_be_gate,
    only_prints,
    sounds_like_gate,
)
from greenproof.guards.workflows.judging import judging
from greenproof.guards.workflows.leaks import Check, leaks


def _does_other_work(job: JobRun) -> bool:
    steps = [run for leg in job.legs for run in leg.steps if run.parent is None]
    return any(
        not (run.sees_results or run.decides or only_prints(run.step))
        and not re.search(r"checkout|harden-runner", run.step.action)
        for run in steps
    )


def _refuses(job: JobRun, run: StepRun) -> bool:
    """Whether the step is seen to fail on purpose because of a result."""
    if run.ok == FALSE:
        conditions = [holder.node.text_at("if") or "" for holder in (job.job, run.step)]
        return any(READS_RESULTS.search(text) or "failure()" in text for text in conditions)
    return (
        run.sees_results
        and not run.is_guessed
        and (run.script.depends_on_input if run.script else run.decides)
    )


def _is_gate(job: JobRun) -> bool:
    if "github." in (job.job.node.text_at("if") or "") and job.scope.logic.find(job.starts) is None:
        return False  # it is there for other events
    steps = [run for leg in job.legs for run in leg.steps]
    if any(gate_inputs(run.step) for run in steps):
        return True
    writes_summary = any("GITHUB_STEP_SUMMARY" in (run.step.run or "") for run in steps)
    refuses = any(_refuses(job, run) for run in steps)
    signs = (
        sounds_like_gate(job.job),
        refuses,
        not _does_other_work(job) and (refuses or not writes_summary),
    )
    return sum(signs) >= 2


def pull_request_events(project: Project, workflow: Workflow) -> Iterator[Event]:
    for name in PULL_REQUEST_EVENTS:
        if name in workflow.events:
            names = [
                main_branch(project),
                *distinguishing_names(patterns_of(workflow.events[name], "branches"), []),
            ]
            refs = refs_for(project, workflow, name, names)[:1]
            types = [kind for kind in activity_types(workflow, name) if kind != "closed"]
            if refs and types:
                yield Event(project, workflow, name, refs, types)


def judge_gates(
    project: Project, workflow: Workflow, candidates: list[Job], judgement: Judgement
) -> list[Job]:
    """The gates that it found among the candidates."""
    gates: dict[Job, None] = {}
    for event in pull_request_events(project, workflow):
        run, guarded = Run(event, functools.partial(holds_candidate, project)), set[Job]()
        # Any failure inside a call fails its caller, so a gate in there matters only with none above it.
        for job in (job for job in reversed(candidates) if not (job.uses and job in guarded)):
            with judging(judgement, job.place):
                inner = [each for each in run.top.job(job).inner() if may_be_gate(project, each.job)]
                # Its own repository is the one that a workflow names, and no reason to ask for settings.
                run.logic.constraints += [
                    -node for node, doubt in run.logic.doubts.items() if doubt.place is None
                ]
                for gate in filter(_is_gate, inner):
                    gates[gate.job] = None
                    guarded.update(gate.job.ancestors())
                    _judge_gate(Check(gate, gate.name), judgement)
    return list(gates)


def _judge_gate(check: Check, judgement: Judgement) -> None:
    failed, cancelled = check.faults([])
    findings = list(leaks(check, failed, "failure", "leaky-gate", judgement))
    if not findings:
        certain = (
            f for f in leaks(check, cancelled, "cancelled", "leaky-gate", judgement) if not f.only_warns
        )
        findings = [structs.replace(finding, only_warns=True) for finding in certain]
    judgement.findings += findings
