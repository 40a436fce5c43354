"""What a contract speaks of: workflows, jobs or steps."""

from greenproof.core.globs import name_matches
from greenproof.core.project import Project
from greenproof.core.settings.contracts import Contract, StepSelector
from greenproof.formats.actions.model import Job, Step, Workflow, load_workflows
from greenproof.formats.shell.results import Command
from greenproof.formats.steps import StepRun, job_steps, within


def names_workflow(contract: Contract, path: str) -> bool:
    return name_matches(path.rpartition("/")[2], contract.workflow.rpartition("/")[2])


def workflows_of(project: Project, contract: Contract) -> list[Workflow]:
    return [workflow for workflow in load_workflows(project)[0] if names_workflow(contract, workflow.path)]


def jobs_of(project: Project, contract: Contract) -> list[Job]:
    jobs = (job for workflow in workflows_of(project, contract) for job in workflow.jobs.values())
    return [job for job in jobs if name_matches(job.id.lower(), (contract.job or "*").lower())]


def _is_named(step: Step, selector: StepSelector) -> bool:
    uses = step.uses and (step.uses.lower() if "@" in (selector.uses or "") else step.action)
    pairs = (
        (selector.id, step.id),
        (selector.name, step.name),
        (selector.uses and selector.uses.lower(), uses),
    )
    return all(
        wanted is None or (actual is not None and name_matches(actual, wanted)) for wanted, actual in pairs
    )


def commands_of(steps: list[StepRun], index: int) -> list[Command]:
    return [command for run in within(steps, index) for command in run.commands]


def steps_of(project: Project, job: Job, selector: StepSelector) -> list[StepRun]:
    """Only `uses` looks into local actions. A step that uses one runs the commands that the action does."""
    steps = job_steps(project, job)
    return [
        run
        for index, run in enumerate(steps)
        if (selector.uses or not run.via)
        and _is_named(run.step, selector)
        and (selector.runs is None or any(each.matches(selector.runs) for each in commands_of(steps, index)))
    ]


def selected_steps(project: Project, contract: Contract) -> list[tuple[Job, StepRun]]:
    """Each with the selected job that it is part of. A step of a called workflow comes once."""
    jobs = jobs_of(project, contract) if contract.step else []
    found = ((job, run) for job in jobs for run in steps_of(project, job, contract.step or StepSelector()))
    return list({(run.via, run.step): (job, run) for job, run in found}.values())


def select(project: Project, contract: Contract) -> list[Workflow | Job | Step]:
    """For what happens at run time. A step of a local action is given as the job's step that uses it."""
    if contract.step:
        return list(dict.fromkeys((*run.via, run.step)[0] for _, run in selected_steps(project, contract)))
    return [*jobs_of(project, contract)] if contract.job else [*workflows_of(project, contract)]
