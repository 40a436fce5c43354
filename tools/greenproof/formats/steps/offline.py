"""Which jobs are the offline ones."""

from greenproof.core.globs import name_matches
from greenproof.core.project import Project, once
from greenproof.formats.actions.model import Job
from greenproof.formats.steps import (
    Chain,
    StepRun,
    all_jobs,
    all_steps,
    chain_steps,
    chains_to,
    run_mode,
    runs_here,
)


def names_job(pattern: str, job: Job) -> bool:
    """`test` or `ci.yml:test`."""
    file, _, name = pattern.lower().rpartition(":")
    in_file = name_matches(job.workflow.file.lower(), file.rpartition("/")[2] or "*")
    return in_file and name_matches(job.id.lower(), name)


@once
def offline_chains(project: Project) -> dict[Job, list[Chain]]:
    """The jobs that the settings name, or else each with a guarded `greenproof run` in this project.

    By default, a job of a called workflow is offline only for the calls that make it run that.
    """
    if (patterns := project.settings.offline.jobs) is not None:
        named = (job for job in all_jobs(project) if any(names_job(pattern, job) for pattern in patterns))
        return {job: chains_to(project, job) for job in named}
    found: dict[Job, dict[Chain, None]] = {}
    for run in all_steps(project):
        if any(run_mode(command) == "guarded" and runs_here(project, command) for command in run.commands):
            found.setdefault(run.job, {})[*run.callers, run.job] = None
    return {job: list(chains) for job, chains in found.items()}


def offline_jobs(project: Project) -> list[Job]:
    return list(offline_chains(project))


def offline_steps(project: Project, job: Job) -> list[StepRun]:
    return [run for chain in offline_chains(project)[job] for run in chain_steps(project, chain)]
