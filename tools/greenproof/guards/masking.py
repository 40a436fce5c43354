"""Starring out secrets, as messages quote users' files and those can hold one."""

from msgspec.structs import replace

from greenproof.core.finding import Finding, Problem
from greenproof.core.report import AreaReport


def masked(text: str) -> str:
    from greenproof.formats.secrets import redact  # a run with nothing to say does without its patterns

    return redact(text)


def masked_problem(problem: Problem) -> Problem:
    return replace(problem, cause=masked(problem.cause), fix=masked(problem.fix))


def _masked_finding(finding: Finding) -> Finding:
    related = tuple(replace(other, message=masked(other.message)) for other in finding.related)
    return replace(finding, message=masked(finding.message), fix=masked(finding.fix), related=related)


def mask(area: AreaReport) -> AreaReport:
    """Waived and baselined findings are only counted, and stay as they are."""
    area.open = [replace(graded, finding=_masked_finding(graded.finding)) for graded in area.open]
    area.judgement.problems = list(map(masked_problem, area.judgement.problems))
    area.judgement.notes = list(map(masked, area.judgement.notes))
    return area
