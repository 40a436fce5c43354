"""Whether a job works on the pull request's code, or on code that the pull request does not change."""

import re

from greenproof.core.finding import Place
from greenproof.formats.actions.model import Step
from greenproof.formats.actions.runs.jobs import LegRun
from greenproof.formats.actions.runs.needs import scalars

_MOVES = re.compile(r"\bgit (?:-\S+ \S+ )*(?:fetch|pull|checkout|merge|switch|reset)\b")
_MAY_BE_HEAD = re.compile(
    r"head|merge|pull/|number|\b(?:outputs|inputs|env|matrix|vars)\b|\$\{?[A-Z]", re.IGNORECASE
)
_EVENT_COMMIT = re.compile(r"github\.(?:sha|ref)\b")


def _brings_head(step: Step, event: str) -> bool:
    if step.action != "actions/checkout":
        script = step.run or ""
        return "gh pr checkout" in script or bool(_MOVES.search(script) and _MAY_BE_HEAD.search(script))
    ref = "".join(scalars(step.input("ref"))).removeprefix("refs/heads/")
    if not ref or _EVENT_COMMIT.search(ref):
        return event != "pull_request_target" or bool(_MAY_BE_HEAD.search(ref))
    return "${{" in ref and bool(_MAY_BE_HEAD.search(ref))


def other_code(legs: list[LegRun], event: str) -> tuple[Place | None, str] | None:
    """Where and how to mend it, if none of the legs gets the pull request's code."""
    steps = [run.step for leg in legs for run in leg.steps]
    if any(_brings_head(step, event) for step in steps):
        return None
    if event == "pull_request_target":
        return None, "start on `pull_request`"
    refs = (
        step.input("ref")
        for step in steps
        if step.action == "actions/checkout" and not step.input("repository")
    )
    return next(((ref.place, "remove `ref`") for ref in refs if ref), None)
