"""Which jobs look like aggregate gates, by their text alone."""

import re

from greenproof.core.project import Project, once
from greenproof.formats.actions.model import Job, Step, called_workflow
from greenproof.formats.actions.runs.needs import weighs_results

_VERDICT_WORDS = re.compile(
    r"\b(?:gate(?:keeper)?|green|required|conclusion|success\w*|succeeded|pass(?:ed|es|ing)?|ok|mergeable|protection"
    r"|aggregat\w+|all (?:\w+ )?(?:checks?|jobs|tests|good|done))\b"
    r"|^(?:(?:ci|pr|final|overall|tests?|checks?|build) )*"
    r"(?:ci|checks?|status|results?|done|completed?|finish\w*)$"
)
_OTHER_PURPOSES = re.compile(r"notif|slack|alert|comment|report|summar|label|deploy|publish|clean|metric")
_ONLY_PRINTS = re.compile(r"(?:\s*(?:(?:echo|printf|true|exit 0|:|set -|#).*)?(?:\n|$))*+")


def _names(job: Job) -> list[str]:
    return [
        " ".join(re.findall(r"[a-z]+", name.lower())) for name in (job.id, job.node.text_at("name") or "")
    ]


def sounds_like_gate(job: Job) -> bool:
    names = _names(job)
    return any(map(_VERDICT_WORDS.search, names)) and not any(map(_OTHER_PURPOSES.search, names))


def only_prints(step: Step) -> bool:
    return step.run is not None and _ONLY_PRINTS.fullmatch(step.run) is not None


def may_be_gate(project: Project, job: Job) -> bool:
    if not job.needs or not job.steps or job.node.get("environment"):
        return False
    if weighs_results(project, job):
        return True
    if ".outputs." in (job.node.text_at("if") or ""):
        return False  # it stands in for jobs that have nothing to do
    idle = (only_prints(step) or re.search(r"\bexit 1\b|^false$", step.run or "") for step in job.steps)
    return sounds_like_gate(job) and all(idle)


@once
def holds_candidate(project: Project, job: Job) -> bool:
    """Whether it, or a job that it calls, may be a gate."""
    if callee := called_workflow(project, job):
        return any(holds_candidate(project, inner) for inner in callee.jobs.values())
    return may_be_gate(project, job)
