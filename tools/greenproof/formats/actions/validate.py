"""Faults for which GitHub would refuse a workflow, and which leave nothing to prove about it."""

from greenproof.core.finding import Unjudged
from greenproof.core.project import Project, once
from greenproof.formats.actions.expressions.syntax import CONTEXTS, parse_condition, parse_template
from greenproof.formats.actions.footprint import note_file
from greenproof.formats.actions.matrix import legs
from greenproof.formats.actions.model import LOCAL, Action, Job, Step, Workflow, called_workflow, local_action
from greenproof.formats.actions.symbolic.evaluate import located
from greenproof.formats.yaml_tree import Node

_IN_A_JOB_CONDITION = frozenset({"github", "inputs", "needs", "vars"})
_IN_A_STEP_CONDITION = CONTEXTS - {"secrets", "jobs"}


def _templates(root: Node | None) -> None:
    pending, seen = [root] if root else [], set()
    for node in pending:
        if isinstance(node.value, str):
            if "${{" in node.value:
                with located(node.place):
                    parse_template(node.value)
        elif node not in seen:
            seen.add(node)
            pending += node.items or [inner for key, inner in node.entries.items() if key != "description"]


def _condition(holder: Node, contexts: frozenset[str]) -> None:
    if (node := holder.get("if")) and not node.is_null:
        if node.text is None:
            raise Unjudged("`if` must be an expression", node.place)
        with located(node.place):
            parse_condition(node.text, contexts)


def _may_supply(step: Step, folder: str) -> bool:
    """Whether the step may put an action where the checkout has none."""
    if step.action == "actions/checkout":
        return any(map(step.input, ("path", "repository", "ref")))
    return not folder.startswith(".github/") or "artifact" in step.action or ".github" in (step.run or "")


def _steps(project: Project, steps: list[Step]) -> None:
    for step in steps:
        _condition(step.node, _IN_A_STEP_CONDITION)
        if step.action.startswith(LOCAL):
            for name in ("", "/action.yml", "/action.yaml"):
                note_file(project, (step.uses or "")[2:] + name)
        if action := local_action(project, step):
            _action(project, action)
        elif step.action.startswith(LOCAL) and isinstance(step.owner, Job):
            folder = (step.uses or "")[2:]
            if not (project.top / folder).exists() and not any(
                _may_supply(s, folder) for s in steps[: step.index]
            ):
                raise Unjudged(f"the action {step.uses} does not exist", step.place)


@once
def _action(project: Project, action: Action) -> None:
    _templates(action.node.get("runs"))
    _steps(project, action.steps)


@once
def validate(project: Project, workflow: Workflow) -> None:
    _templates(workflow.node)
    for job in workflow.jobs.values():
        _condition(job.node, _IN_A_JOB_CONDITION)
        if job.node.get("strategy"):
            legs(job)
        if callee := called_workflow(project, job):
            note_file(project, (job.uses or "")[2:])
            validate(project, callee)
        _steps(project, job.steps)
