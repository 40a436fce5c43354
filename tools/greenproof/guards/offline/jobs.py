"""The offline jobs, as the workflows describe them."""

import contextlib
from collections.abc import Iterator

from greenproof.core.finding import Finding, Judgement, Place, Problem, Unjudged, counted
from greenproof.core.project import Project
from greenproof.core.suggest import did_you_mean
from greenproof.formats.actions.model import Job, called_workflow, load_workflows, local_action
from greenproof.formats.steps import all_jobs, job_steps, names_job, offline_jobs, run_mode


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


def _unknown_names(project: Project) -> Iterator[Problem]:
    jobs = all_jobs(project)
    for index, pattern in enumerate(project.settings.offline.jobs or ()):
        if not any(names_job(pattern, job) for job in jobs):
            fix = did_you_mean(pattern, (repr(job) if ":" in pattern else job.id for job in jobs))
            place = project.setting_place("offline", "jobs", index)
            yield Problem(
                f"no workflow has the offline job `{pattern}`", place, fix or "remove it from `offline.jobs`"
            )


def _require_visible(project: Project, job: Job) -> None:
    """Raise where the job may run tests that cannot be seen."""
    steps = job_steps(project, job)
    for run in steps:
        local_action(project, run.step)
        if run.problem:
            raise Unjudged(run.problem.cause, run.problem.place, run.problem.fix)
    callers = [job]
    for caller in callers:
        if callee := called_workflow(project, caller):
            callers += callee.jobs.values()
        elif caller.uses:
            cause = f"the offline job `{job.id}` calls {caller.uses}, whose steps cannot be read"
            raise Unjudged(
                cause,
                caller.place_of("uses"),
                "call a workflow of this repository, or remove the job from `offline.jobs`",
            )
    commands = [command for run in steps for command in run.commands]
    for command in commands:
        for layer in command.wrappers:
            if "greenproof" in layer[0] and any(
                word.startswith("$") for word in layer[1:] if layer[layer.index(word) - 1] != "--shard"
            ):
                raise Unjudged(
                    f"cannot tell whether `{' '.join(layer)}` is guarded",
                    command.place,
                    "write its options out",
                )
        if (
            run_mode(command)
            and command.opaque
            and command.argv[0].startswith("$")
            and "--" not in command.wrappers[-1]
        ):
            raise Unjudged(
                f"cannot tell whether `{command.argv[0]}` is `--live`",
                command.place,
                "write the options of `greenproof run` out",
            )
    if not any(command.is_test or run_mode(command) for command in commands):
        for command in (command for command in commands if command.opaque):
            cause = f"cannot tell whether the offline job `{job.id}` runs tests through `{command}`"
            raise Unjudged(cause, command.place, "run it as `greenproof run -- COMMAND`")


def judge_jobs(project: Project) -> Judgement:
    jobs, problems = offline_jobs(project), list(_unreadable_workflows(project))
    problems = problems or list(_unknown_names(project))
    found: list[Finding] = []
    if jobs or project.settings.workflows.required:
        from greenproof.guards.offline.job_runs import guarded_runs, required_live_jobs
        from greenproof.guards.offline.job_secrets import reachable_secrets

        found += required_live_jobs(project, jobs)
        for job in jobs:
            try:
                found += guarded_runs(project, job)
                found += reachable_secrets(project, job)
                _require_visible(project, job)
            except Unjudged as error:
                problems.append(error.problem)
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
