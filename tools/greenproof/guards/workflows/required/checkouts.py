"""Whether a job works on the pull request's code, or on code that the pull request does not change."""

import re

from greenproof.core.finding import Place
from greenproof.core.project import Project
from greenproof.formats.actions.footprint import repository_name
from greenproof.formats.actions.model import Step, scalars
from greenproof.formats.actions.runs.jobs import LegRun
from greenproof.formats.yaml_tree import Node

_MOVES = re.compile(r"\bgit (?:-\S+ \S+ )*(?:fetch|pull|checkout|merge|switch|reset)\b")
_MAY_BE_HEAD = re.compile(
    r"head|merge|pull/|number|\b(?:outputs|inputs|env|matrix|vars)\b|\$\{?[A-Z]", re.IGNORECASE
)
_BASE = r"""["']?(?:origin/)?(?:main|master|\$\{?GITHUB_BASE_REF\}?|\$\{\{ *github\.base_ref *\}\})["']?"""
_MOVES_TO_BASE = re.compile(rf"git (?:checkout|switch|reset --hard)(?: -[qf]| --detach)* {_BASE}\s*")
_EVENT_COMMIT = re.compile(r"github\.(?:sha|ref)\b")


def _other_repository(project: Project, step: Step) -> Node | None:
    node = step.input("repository")
    name = (node and node.text) or "${{"
    return node if "${{" not in name and name.lower() != repository_name(project).lower() else None


def _brings_head(project: Project, step: Step, event: str) -> bool:
    if step.action != "actions/checkout":
        script = step.run or ""
        return "gh pr checkout" in script or bool(_MOVES.search(script) and _MAY_BE_HEAD.search(script))
    if _other_repository(project, step):
        return False
    ref = "".join(scalars(step.input("ref"))).removeprefix("refs/heads/")
    if not ref or _EVENT_COMMIT.search(ref):
        return event != "pull_request_target" or bool(_MAY_BE_HEAD.search(ref))
    return "${{" in ref and bool(_MAY_BE_HEAD.search(ref))


def moved_to_base(leg: LegRun, last: Step, goal: str) -> Place | None:
    """Where git puts the base in the tree, if that is the last that it does before `last` runs the goal."""
    steps = [run.step for run in leg.steps]
    for step in steps[steps.index(last) :: -1]:
        script = step.run or ""
        if step is last and goal.split()[0] in script:
            script = script.partition(goal.split()[0])[0]
        moves = re.findall(r"(?m)^.*\b(?:git|gh|cd) .*", script)
        if moves or step.action == "actions/checkout":
            is_plain = not ({"if", "working-directory"} & step.node.entries.keys() or "cd " in script)
            is_before = step is not last or script != step.run
            return (
                step.place
                if moves and is_plain and is_before and _MOVES_TO_BASE.fullmatch(moves[-1])
                else None
            )
    return None


def other_code(project: Project, legs: list[LegRun], event: str) -> tuple[str, Place | None, str] | None:
    """If none of the legs gets the pull request's code: whose they get, and where and how to mend that."""
    steps = list(dict.fromkeys(run.step for leg in legs for run in leg.steps))
    if any(_brings_head(project, step, event) for step in steps):
        return None
    if event == "pull_request_target":
        return "the base's", None, "start on `pull_request`"
    for step in (step for step in steps if step.action == "actions/checkout"):
        if other := _other_repository(project, step):
            if not any("download-artifact" in each.action for each in steps):
                return "another repository's", other.place, "check this repository out too"
        elif ref := step.input("ref"):
            return "the base's", ref.place, "remove `ref`"
    return None
