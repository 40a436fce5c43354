"""What a workflow, a job or a step leads to, through calls and local actions."""

from greenproof.core.project import Project, once
from greenproof.formats.actions.model import Action, Job, Step, Workflow, called_workflow, local_action

Part = Workflow | Job | Step | Action


@once
def parts_of(project: Project, part: Part) -> frozenset[Part]:
    """Itself, and every workflow, job, action and step below it."""
    below: list[Part | None]
    if isinstance(part, Workflow):
        below = [*part.jobs.values()]
    elif isinstance(part, Step):
        below = [local_action(project, part)]
    else:
        below = [*part.steps, called_workflow(project, part) if isinstance(part, Job) else None]
    return frozenset([part]).union(*(parts_of(project, inner) for inner in below if inner))


@once
def jobs_holding(project: Project, workflow: Workflow) -> dict[Part, list[Job]]:
    """For each part below the workflow, those of its own jobs that lead to it."""
    holders: dict[Part, list[Job]] = {}
    for job in workflow.jobs.values():
        for part in parts_of(project, job):
            holders.setdefault(part, []).append(job)
    return holders
