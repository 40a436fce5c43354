"""The offline area."""

from greenproof.core.finding import Rule

RULES: dict[str, Rule] = {
    "breach": Rule(needs="run", can_baseline=False),
    "weak-isolation": Rule(needs="run", can_baseline=False),
    "unguarded-receipt": Rule(needs="run"),
}
