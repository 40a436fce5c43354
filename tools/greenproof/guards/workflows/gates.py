"""Aggregate gates: jobs of a pull-request workflow that turn their needs' results into one verdict."""

import functools
import re
from collections.abc import Iterator

from msgspec import structs

from greenproof.core.finding import Judgement
from greenproof.core.project import Project
from greenproof.formats.actions.filters import distinguishing_names, patterns_of
from greenproof.formats.actions.footprint import main_branch
from greenproof.formats.actions.model import Job, Step, Workflow, called_workflow
from greenproof.formats.actions.runs.events import (
    PULL_REQUEST_EVENTS,
    Event,
    activity_types,
    refs_for,
)
from greenproof.formats.actions.runs.gate_actions import GATE_ACTIONS
from greenproof.formats.actions.runs.jobs import JobRun, Run
from greenproof.formats.actions.runs.needs import READS_RESULTS, weighs_results
from greenproof.formats.actions.runs.steps import StepRun
from greenproof.formats.actions.symbolic.solver import FALSE
from greenproof.guards.workflows.counterexample import judging
from greenproof.guards.workflows.leaks import Check, leaks

_VERDICT_WORDS = re.compile(
    r"\b(?:gate(?:keeper)?|green|required|conclusion|success\w*|succeeded|pass(?:ed|es|ing)?|ok|mergeable|protection"
    r"|aggregat\w+|all (?:\w+ )?(?:checks?|jobs|tests|good|done))\b"
    r"|^(?:(?:ci|pr|final|overall|tests?|checks?|build) )*"
    r"(?:ci|checks?|status|results?|done|completed?|finish\w*)$"
)
_OTHER_PURPOSES = re.compile(r"notif|slack|alert|comment|report|summar|label|deploy|publish|clean|metric")
_ONLY_TALKS = re.compile(r"(?:\s*(?:(?:echo|printf|true|exit 0|:|set -|#).*)?(?:\n|$))*+")


def _names(job: Job) -> list[str]:
    return [
        " ".join(re.findall(r"[a-z]+", name.lower())) for name in (job.id, job.node.text_at("name") or "")
    ]


def _sounds_like_gate(job: Job) -> bool:
    names = _names(job)
    return any(map(_VERDICT_WORDS.search, names)) and not any(map(_OTHER_PURPOSES.search, names))


def _only_talks(step: Step) -> bool:
    return step.run is not None and _ONLY_TALKS.fullmatch(step.run) is not None


def _may_be_gate(project: Project, job: Job) -> bool:
    if not job.needs or not job.steps or job.node.get("environment"):
        return False
    if weighs_results(project, job):
        return True
    if ".outputs." in (job.node.text_at("if") or ""):
        return False  # it stands in for jobs that have nothing to do
    idle = (_only_talks(step) or re.search(r"\bexit 1\b|^false$", step.run or "") for step in job.steps)
    return _sounds_like_gate(job) and all(idle)


def _does_other_work(job: JobRun) -> bool:
    steps = [run for leg in job.legs for run in leg.steps if run.parent is None]
    return any(
        not (run.sees_results or run.decides or _only_talks(run.step))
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
    if any(run.step.action in GATE_ACTIONS for run in steps):
        return True
    writes_summary = any("GITHUB_STEP_SUMMARY" in (run.step.run or "") for run in steps)
    refuses = any(_refuses(job, run) for run in steps)
    signs = (
        _sounds_like_gate(job.job),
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


def judge_gates(project: Project, workflow: Workflow, covered: set[Job], judgement: Judgement) -> list[Job]:
    """The gates that it found. Those in `covered` are judged as part of a required check."""

    @functools.cache
    def holds_candidate(job: Job) -> bool:
        callee = called_workflow(project, job)
        return any(map(holds_candidate, callee.jobs.values())) if callee else _may_be_gate(project, job)

    candidates = [job for job in workflow.jobs.values() if job not in covered and holds_candidate(job)]
    gates: dict[Job, None] = {}
    for event in pull_request_events(project, workflow) if candidates else []:
        run, guarded = Run(event, holds_candidate), set[Job]()
        # Any failure inside a call fails its caller, so a gate in there matters only with none above it.
        for job in (job for job in reversed(candidates) if not (job.uses and job in guarded)):
            with judging(judgement, job.place):
                inner = [each for each in run.top.job(job).inner() if _may_be_gate(project, each.job)]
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
