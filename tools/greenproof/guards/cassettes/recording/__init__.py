"""Recording is opt-in: an offline job must only replay."""

from greenproof.core.finding import Finding, Place, Problem
from greenproof.core.project import Project
from greenproof.formats.steps import run_mode, runs_here
from greenproof.formats.steps.offline import offline_jobs, offline_steps
from greenproof.guards.cassettes.recording.commands import judge_command
from greenproof.guards.cassettes.recording.suite import judge_suite


def judge_recording(project: Project) -> tuple[int, list[Finding | Problem]]:
    """How many offline jobs there are, and what is wrong with them: once for each place."""
    jobs, by_place = offline_jobs(project), dict[Place | None, Finding | Problem]()
    for job in jobs:
        for command in (command for run in offline_steps(project, job) for command in run.commands):
            may_test = command.is_test or run_mode(command) or command.opaque
            if may_test and not command.followed and runs_here(project, command):
                found = list(judge_command(project, job.id, command))
                if command.is_test and not found:  # or the code may only be passing the same value on
                    found += judge_suite(project, job.id, command)
                for each in found:
                    known = by_place.get(each.place)
                    if known is None or (isinstance(known, Finding) and known.only_warns):
                        by_place[each.place] = each
    return len(jobs), list(by_place.values())
