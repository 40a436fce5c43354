"""The images area."""

from greenproof.core.finding import Rule

RULES: dict[str, Rule] = {}
