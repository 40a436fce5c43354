"""Which of the jobs behind a check their author plainly allows to fail."""

import re
from collections import defaultdict

from greenproof.core.globs import name_matches
from greenproof.core.project import Project
from greenproof.formats.actions.model import Job
from greenproof.formats.actions.runs.jobs import JobRun
from greenproof.formats.actions.symbolic.solver import FALSE, TRUE

_OPTIONAL = re.compile(
    r"non-?.?blocking|not (?:block|requir|gat|enforc)|n't (?:block|fail)|optional|advisory|informational"
    r"|allowed.to.fail|may fail|can fail|::warning|best.effort",
    re.IGNORECASE,
)
_LEFT_OUT = re.compile(
    r"""(?:\bdel\(|\.key\s*!=)([^)|]*)|\[\s*"?\$\w+"?\s*==?([^\]]*)\]+\s*(?:&&|;\s*then)\s*continue"""
)


def is_listed(job: JobRun, patterns: list[str]) -> bool:
    """By its id, or as `caller / id`."""
    return any(name_matches(name.lower(), p.lower()) for p in patterns for name in (job.job.id, job.name))


def _called_optional(project: Project, gate: Job) -> set[str]:
    """The needs that a gate's script or comments call optional, or filter out by name."""
    source = project.text(gate.workflow.path)[gate.node.start : gate.node.end]
    lines = [line for line in source.splitlines() if _OPTIONAL.search(line)]
    lines += [first or second for first, second in _LEFT_OUT.findall(source)]
    return set(re.findall(r"[\w-]+", " ".join(lines).lower()))


def _excused_by(gate: JobRun) -> dict[str, int]:
    logic, steps = gate.scope.logic, [step for leg in gate.legs for step in leg.steps]
    excused = {name: holds for step in steps for name, holds in step.may_fail.items()}
    if not excused and any(step.decides and step.sees_results for step in steps):
        optional = _called_optional(gate.call.run.project, gate.job)
        named = [need for need in gate.needs if need.job.id.lower() in optional]
        for need in named if len(named) < len(gate.needs) else []:
            # Words alone excuse nothing: the gate must really let this one failure through.
            if logic.find(gate.succeeds, need.reads("failure")):
                excused[need.job.id] = TRUE
    return excused


def allowed_failures(
    check: JobRun, ancestors: list[JobRun], *, stated: list[str], plain: bool
) -> dict[JobRun, int]:
    """For each job, the statement that it may fail: by the settings or, with `plain`, by the workflow.

    A job that only feeds such jobs may fail too.
    """
    logic = check.scope.logic
    excused, told = {check: FALSE}, defaultdict[JobRun, list[int]](list)
    dependants = defaultdict[JobRun, list[int]](list)
    for job in (check, *reversed(ancestors)):
        if job is not check:
            own = [logic.all(*(leg.tolerated for leg in job.legs)), *told[job]] if plain else []
            feeds = logic.all(*dependants[job]) if dependants[job] else FALSE
            excused[job] = TRUE if is_listed(job, stated) else logic.any(*own, feeds)
            for inner in list(job.inner())[1:]:
                tolerated = logic.all(*(leg.tolerated for leg in inner.legs)) if plain else FALSE
                assert inner.call.caller
                outer = excused[inner.call.caller.job]
                excused[inner] = TRUE if is_listed(inner, stated) else logic.any(outer, tolerated)
        named = _excused_by(job) if plain and job.needs else {}
        for need in job.needs:
            dependants[need].append(excused[job])
            told[need].append(named.get(need.job.id, FALSE))
    del excused[check]
    return excused
