"""The offline area: what the workflows let a job reach, and what the recorded runs got."""

from greenproof.core.finding import Finding, Judgement, Unjudged
from greenproof.core.project import Project
from greenproof.guards.offline.jobs.judge import judge_jobs


def _runs(project: Project, seen: list[Finding]) -> Judgement:
    if project.static:
        return Judgement("recorded runs are left out by --static", applicable=False)
    from greenproof.guards.offline.runs import judge_runs

    try:
        return judge_runs(project, seen)
    except Unjudged as error:
        return Judgement(problems=[error.problem])


def judge(project: Project) -> Judgement:
    jobs = judge_jobs(project)
    runs = _runs(project, jobs.findings)
    parts = [part for part in (runs, jobs) if part.applicable]
    return Judgement(
        "; ".join(part.summary for part in parts or (runs, jobs) if part.summary),
        runs.findings + jobs.findings,
        runs.problems + jobs.problems,
        runs.notes + jobs.notes,
        runs.facts | jobs.facts,
        applicable=bool(parts),
    )
