"""No required check waits for a job that runs the live tests."""

import contextlib
import re
from collections.abc import Iterator

from greenproof.core.finding import Finding, Unjudged
from greenproof.core.globs import name_matches
from greenproof.core.project import Project
from greenproof.formats.actions.expressions.values import UNKNOWN
from greenproof.formats.actions.matrix import legs
from greenproof.formats.actions.model import Job
from greenproof.formats.actions.symbolic.evaluate import render
from greenproof.formats.steps import Chain, all_jobs, all_steps, callee_of
from greenproof.formats.steps.offline import offline_chains
from greenproof.guards.offline.jobs.runs import mode_of

_PULL_REQUEST_EVENTS = {"pull_request", "pull_request_target", "merge_group", "push"}


def _name_patterns(job: Job) -> set[str]:
    """What its check may be called. A name that is wholly unknown is taken for none."""
    written, contexts = job.node.text_at("name") or job.id, [dict[str, object]()]
    if "${{" in written:
        with contextlib.suppress(Unjudged):
            contexts = [{"matrix": leg} for leg in legs(job) or ()] or contexts
    names = {render(written, each).replace(UNKNOWN, "*") for each in contexts}
    names = {name for name in names if name.strip("* ")}
    return names | {f"{name} (*)" for name in names if job.node.get("strategy")}


def _awaited(project: Project, chain: Chain, check: str) -> Iterator[list[Chain]]:
    """The jobs that a check of this name waits for, if the chain's last job can report it, that job first."""
    job = chain[-1]
    patterns = _name_patterns(job)

    def before() -> list[Chain]:
        return [(*chain[:-1], ancestor) for ancestor in job.ancestors()]

    if any(name_matches(check, pattern) for pattern in patterns):
        yield [chain, *before()]
    if callee := callee_of(project, job):
        for slash in re.finditer(" / ", check):
            if any(name_matches(check[: slash.start()], pattern) for pattern in patterns):
                for inner in callee.jobs.values():
                    yield from (
                        each + before() for each in _awaited(project, (*chain, inner), check[slash.end() :])
                    )


def _live_chains(project: Project) -> set[Chain]:
    """With the jobs that call them. Offline jobs are left out, as their live runs are findings already."""
    offline = {chain for chains in offline_chains(project).values() for chain in chains}
    live: set[Chain] = set()
    for run in all_steps(project):
        if any(mode_of(command) == "live" for command in run.commands):
            chain = (*run.callers, run.job)
            above = {chain[: end + 1] for end in range(len(chain))}
            live |= above if above.isdisjoint(offline) else set()
    return live


def required_live_jobs(project: Project) -> Iterator[Finding]:
    if not project.settings.workflows.required or not (live := _live_chains(project)):
        return
    starting = [job for job in all_jobs(project) if job.workflow.events.keys() & _PULL_REQUEST_EVENTS]
    for check in (required.check for required in project.settings.workflows.required):
        for awaited in (each for job in starting for each in _awaited(project, (job,), check)):
            for job in (chain[-1] for chain in awaited if chain in live):
                needing = next((chain[-1] for chain in awaited if job in chain[-1].needs), None)
                message = f"the required check `{check}` waits for `{job.id}`, which runs the live tests"
                fix = f"remove `{job.id}` from `needs`" if needing else "move `--live` to a job of its own"
                place = needing.place_of("needs") if needing else job.place
                yield Finding("offline/live-job-required", message, place, fix, f"{check}|{job.id}")
