"""The rules' pages."""

from importlib.resources import files

from greenproof.guards import AREAS, all_rules
from greenproof.guards.grading import WAIVER_RULES


def rule_ids() -> list[str]:
    return [*all_rules(), *(f"{area}/{name}" for area in AREAS for name in WAIVER_RULES)]


def page(rule: str) -> str:
    area, name = rule.split("/")
    folder = "any" if name in WAIVER_RULES else area
    return (files("greenproof_checks") / folder / f"{name}.md").read_text(encoding="utf-8")


def summary(rule: str) -> str:
    """The page's first paragraph."""
    return " ".join(page(rule).split("\n\n")[1].split())
