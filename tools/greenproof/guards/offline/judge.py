"""The offline area: what the workflows let a job reach, and what the recorded runs got."""

from greenproof.core.finding import Finding, Judgement, Unjudged
from greenproof.core.project import Project


def _runs(project: Project, seen: list[Finding]) -> Judgement:
    if project.static:
        return Judgement("recorded runs are left out by --static", applicable=False)
    from greenproof.guards.offline.runs import judge_runs

    try:
        return judge_runs(project, seen)
    except Unjudged as error:
        return Judgement(problems=[error.problem])


def judge(project: Project) -> Judgement:
    return _runs(project, [])
