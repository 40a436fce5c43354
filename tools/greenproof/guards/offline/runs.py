"""What the receipts say about isolation."""

from collections import Counter
from collections.abc import Iterator

from greenproof.core.evidence import Receipt, current_runs
from greenproof.core.finding import Finding, Judgement, Place, counted
from greenproof.core.globs import name_matches
from greenproof.core.project import Project
from greenproof.formats.steps import job_steps
from greenproof.formats.steps.offline import offline_jobs

_LEVELS = {"kernel": "the kernel layer", "python": "only the Python layer"}


def _workflow(project: Project, run: Receipt) -> Place | None:
    file, named, _ = (run.ci_job or "").partition(":")
    path = project.relative(project.top / ".github" / "workflows" / file)
    return Place(path) if named and project.is_file(path) else None


def _is_in_offline_job(project: Project, run: Receipt, runs: list[Receipt]) -> bool:
    if run.ci_job is None:
        return False
    for job in offline_jobs(project):  # in a called workflow, GitHub names the outer file and the inner job
        if any(run.ci_job == f"{job.workflow.file}:{step.job.id}" for step in job_steps(project, job)):
            return True
    if (jobs := project.settings.offline.jobs) is None:
        return any(other.mode == "guarded" and other.ci_job == run.ci_job for other in runs)
    return any(name_matches(name, job) for job in jobs for name in (run.ci_job, run.ci_job.partition(":")[2]))


def _breach(project: Project, run: Receipt) -> Finding:
    more = f" (and {len(run.breaches) - 1} more)" if run.breaches[1:] else ""
    return Finding(
        "offline/breach",
        f"the run of {run.label} broke isolation: {run.breaches[0]}{more}",
        project.setting_place("offline"),
        "mend the test, or allow this under [offline], then run the same command again",
        key=run.command,
    )


def _weak_isolation(project: Project, run: Receipt) -> Finding:
    return Finding(
        "offline/weak-isolation",
        f"{run.label} in the offline job {run.ci_job} had only the Python layer, which cannot see "
        "connections from C extensions or child programs",
        _workflow(project, run) or project.setting_place("offline"),
        'run the job on Linux, outside gVisor, or set accept-isolation = ["python"] under [offline]',
        key=run.ci_job or "",
    )


def _unguarded(project: Project, run: Receipt) -> Finding:
    return Finding(
        "offline/unguarded-receipt",
        f"{run.label} ran with --{run.mode} in the offline job {run.ci_job}",
        _workflow(project, run) or project.setting_place("offline"),
        f"remove --{run.mode}, move the run to another job, or add a waiver that says why it is needed",
        key=f"{run.ci_job} {run.mode}",
    )


def _findings(project: Project, runs: list[Receipt], seen: list[Finding]) -> Iterator[Finding]:
    for run in runs:
        if run.breaches:
            yield _breach(project, run)
        if not _is_in_offline_job(project, run, runs):
            continue
        if run.mode == "guarded":
            if run.isolation not in ("kernel", *project.settings.offline.accept_isolation):
                yield _weak_isolation(project, run)
        elif not any(finding.rule == f"offline/{run.mode}-run" for finding in seen):
            yield _unguarded(project, run)


def _notes(runs: list[Receipt]) -> Iterator[str]:
    for run in runs:
        where = f" in {run.ci_job}" if run.ci_job else ""
        tests = sum(outcome != "live" for session in run.sessions for outcome in session.outcomes.values())
        if run.mode != "guarded":
            yield f"{run.label}{where} ran with --{run.mode}, not isolated ({counted(tests, 'test')})"
        elif run.isolation != "kernel":
            yield f"{run.label}{where} had only the Python layer, blind to C code and other programs"


def judge_runs(project: Project, seen: list[Finding]) -> Judgement:
    """`seen` is what the workflows showed, so that a cause is not reported twice."""
    if not (runs := current_runs(project)):
        return Judgement("no recorded run", applicable=False)
    levels = Counter(_LEVELS.get(run.isolation, "no isolation") for run in runs)
    return Judgement(
        ", ".join(f"{counted(count, 'run')} with {level}" for level, count in sorted(levels.items())),
        list(_findings(project, runs, seen)),
        notes=list(dict.fromkeys(_notes(runs))),
        facts={"isolation": dict(sorted(Counter(run.isolation for run in runs).items()))},
    )
