"""The offline jobs, as the workflows describe them."""

import contextlib
import re
from collections.abc import Iterator

from greenproof.core.finding import Finding, Judgement, Place, Problem, Unjudged, counted
from greenproof.core.project import Project
from greenproof.core.suggest import did_you_mean
from greenproof.formats.actions.model import Job, load_workflows
from greenproof.formats.steps import Chain, all_jobs, all_steps, callee_of, chain_steps, obstacle, run_mode
from greenproof.formats.steps.offline import names_job, offline_chains
from greenproof.guards.offline.jobs.runs import guarded_runs, open_option

# Beside a guarded run, these still start tests where the plugin is not installed.
_TESTS_IN_OWN_ENVIRONMENT = re.compile(r"nox|(?:nox|hatch) (?:.*[ =_-])?tests?\b.*")


def _unreadable_workflows(project: Project) -> Iterator[Problem]:
    """Those that may hold an offline job."""
    patterns = project.settings.offline.jobs
    for problem in load_workflows(project)[1]:
        path, may_hold = problem.place.path if problem.place else "", project.settings_file.text is not None
        if patterns is not None:
            may_hold = any(
                ":" not in each or "*" in each or path.endswith(each.partition(":")[0]) for each in patterns
            )
        elif not may_hold:
            with contextlib.suppress(Unjudged):
                may_hold = b"greenproof" in project.data(path)
        if may_hold:
            yield problem


def _unreadable_scripts(project: Project) -> Iterator[Problem]:
    """Those that may make their job an offline one."""
    if project.settings.offline.jobs is None:
        yield from (
            run.problem for run in all_steps(project) if run.problem and "greenproof" in (run.step.run or "")
        )


def _unknown_names(project: Project) -> Iterator[Problem]:
    jobs = all_jobs(project)
    for index, pattern in enumerate(project.settings.offline.jobs or ()):
        if not any(names_job(pattern, job) for job in jobs):
            fix = did_you_mean(pattern, (repr(job) if ":" in pattern else job.id for job in jobs))
            place = project.setting_place("offline", "jobs", index)
            yield Problem(
                f"no workflow has the offline job `{pattern}`", place, fix or "remove it from `offline.jobs`"
            )


def _closed_calls(project: Project, job: Job) -> Iterator[Problem]:
    if callee := callee_of(project, job):
        for inner in callee.jobs.values():
            yield from _closed_calls(project, inner)
    elif job.uses:
        cause = f"the offline job `{job.id}` calls {job.uses}, whose steps cannot be read"
        fix = "call a workflow of this repository, or remove the job from `offline.jobs`"
        yield obstacle(project, job) or Problem(cause, job.place_of("uses"), fix)


def _hidden(project: Project, chain: Chain) -> Iterator[Problem]:
    """Where the job may run tests in a way that cannot be seen."""
    job, steps = chain[-1], chain_steps(project, chain)
    commands = [command for run in steps for command in run.commands]
    yield from (run.problem for run in steps if run.problem)
    for command in commands:
        if (option := open_option(command)) and not re.search("--live|--unguarded", option):
            cause = f"cannot tell whether `{option}` is `--live`"
            yield Problem(cause, command.place, "write the options out")
    opaque = [command for command in commands if command.opaque]
    if any(command.is_test or run_mode(command) for command in commands):
        opaque = [c for c in opaque if not run_mode(c) and _TESTS_IN_OWN_ENVIRONMENT.fullmatch(str(c))]
    if opaque:
        cause = f"cannot tell whether the offline job `{job.id}` runs tests through `{opaque[0]}`"
        yield Problem(cause, opaque[0].place, "run it as `greenproof run -- COMMAND`")


def _judge_job(project: Project, chain: Chain, found: list[Finding], problems: list[Problem]) -> None:
    from greenproof.guards.offline.jobs.secrets import reachable_secrets

    try:
        found += guarded_runs(project, chain)
        found += (reachable := list(reachable_secrets(project, chain)))
        problems += _hidden(project, chain)
        if not any(finding.rule == "offline/secret-in-job" for finding in reachable):
            problems += _closed_calls(project, chain[-1])  # a secret settles it, whatever the call does
    except Unjudged as error:
        problems.append(error.problem)


def judge_jobs(project: Project) -> Judgement:
    jobs, problems = offline_chains(project), list(_unreadable_workflows(project))
    problems = (problems or list(_unknown_names(project))) + list(_unreadable_scripts(project))
    found: list[Finding] = []
    if project.settings.workflows.required:
        from greenproof.guards.offline.jobs.live import required_live_jobs

        found += required_live_jobs(project)
    for chain in (chain for chains in jobs.values() for chain in chains):
        _judge_job(project, chain, found, problems)
    first: dict[tuple[str, Place], Finding] = {}
    for finding in found:  # one line to edit, however many jobs it serves
        first.setdefault((finding.rule, finding.place), finding)
    if not (jobs or found or problems):
        return Judgement("no workflow job runs `greenproof run`", applicable=False)
    names = [repr(job) for job in jobs]
    summary = f"{counted(len(jobs), 'offline job')} ({', '.join(names[:3])}{', …' * (len(jobs) > 3)})"
    return Judgement(
        summary.removesuffix(" ()"),
        list(first.values()),
        list(dict.fromkeys(problems)),
        facts={"jobs": names},
    )
