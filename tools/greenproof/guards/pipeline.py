"""Running areas so that bad input in one does not silence the others."""

from collections.abc import Iterable
from importlib import import_module

from greenproof.core.finding import Judgement, Problem, Unjudged
from greenproof.core.project import Project
from greenproof.core.report import AreaReport, Report
from greenproof.core.suggest import did_you_mean
from greenproof.guards import all_rules
from greenproof.guards.grading import grade
from greenproof.guards.masking import mask


def _refuse_unknown_rules(project: Project) -> None:
    named: dict[str, tuple[str | int, ...]] = {rule: ("rules", rule) for rule in project.settings.rules}
    named |= {waiver.rule: ("waiver", index, "rule") for index, waiver in enumerate(project.settings.waiver)}
    for rule, keys in named.items():
        if rule not in all_rules():
            fix = did_you_mean(rule, all_rules())
            raise Unjudged(f"unknown rule `{rule}`", project.setting_place(*keys), fix)


def unjudged_area(problem: Problem) -> AreaReport:
    return mask(AreaReport(Judgement(problems=[problem])))


def _judge_area(project: Project, area: str) -> AreaReport:
    module = import_module(f"greenproof.guards.{area}.judge")
    try:
        judgement = module.judge(project)
        settings = module.governing_settings(project) if area == "policy" else project.settings
        return mask(grade(project, area, judgement, settings))
    except Unjudged as error:
        return unjudged_area(error.problem)


def judge_project(project: Project, areas: Iterable[str]) -> Report:
    _refuse_unknown_rules(project)
    return Report({area: _judge_area(project, area) for area in areas})
