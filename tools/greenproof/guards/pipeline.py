"""Running areas so that bad input in one does not silence the others."""

from collections.abc import Iterable
from importlib import import_module

from msgspec.structs import replace

from greenproof.core.finding import Judgement, Unjudged
from greenproof.core.project import Project
from greenproof.core.report import AreaReport, Report
from greenproof.core.suggest import did_you_mean
from greenproof.guards import all_rules
from greenproof.guards.grading import grade


def _refuse_unknown_rules(project: Project) -> None:
    named: list[tuple[str, tuple[str | int, ...]]] = [
        (rule, ("rules", rule)) for rule in project.settings.rules
    ]
    named += [(waiver.rule, ("waiver", i, "rule")) for i, waiver in enumerate(project.settings.waiver)]
    for rule, keys in named:
        if rule not in all_rules():
            raise Unjudged(
                f"unknown rule `{rule}`", project.setting_place(*keys), did_you_mean(rule, all_rules())
            )


def _redacted(judgement: Judgement) -> Judgement:
    """Messages quote users' files, and those can hold a secret."""
    if judgement.findings or judgement.problems:
        from greenproof.formats.secrets import redact

        judgement.problems = [
            replace(p, cause=redact(p.cause), fix=redact(p.fix)) for p in judgement.problems
        ]
        judgement.findings = [
            replace(
                finding,
                message=redact(finding.message),
                fix=redact(finding.fix),
                related=tuple(replace(other, message=redact(other.message)) for other in finding.related),
            )
            for finding in judgement.findings
        ]
    return judgement


def _judge_area(project: Project, area: str) -> AreaReport:
    module = import_module(f"greenproof.guards.{area}.judge")
    try:
        judgement = _redacted(module.judge(project))
        settings = module.governing_settings(project) if area == "policy" else project.settings
        return grade(project, area, judgement, settings)
    except Unjudged as error:
        return AreaReport(_redacted(Judgement(problems=[error.problem])))


def judge_project(project: Project, areas: Iterable[str]) -> Report:
    _refuse_unknown_rules(project)
    return Report({area: _judge_area(project, area) for area in areas})
