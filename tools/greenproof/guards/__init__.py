"""A folder per area. Its `__init__` lists `RULES`, and its `judge.judge(project)` gives a `Judgement`."""

import functools
from importlib import import_module

from greenproof.core.finding import Rule
from greenproof.core.pages import WAIVER_RULES

AREAS = ("coverage", "images", "offline", "quarantine", "workflows", "cassettes", "hygiene", "policy")


@functools.cache
def all_rules() -> dict[str, Rule]:
    """Every rule that settings can name, by id."""
    return {
        f"{area}/{name}": rule
        for area in AREAS
        for name, rule in import_module(f"{__name__}.{area}").RULES.items()
    }


def rule_ids() -> list[str]:
    """Every rule that a report can name."""
    return [*all_rules(), *(f"{area}/{name}" for area in AREAS for name in WAIVER_RULES)]
