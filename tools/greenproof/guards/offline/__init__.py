"""The offline area."""

from greenproof.core.finding import Rule
from greenproof.guards.offline.jobs import JOB_RULES

RULES: dict[str, Rule] = {
    **JOB_RULES,
    "breach": Rule(needs="run", can_baseline=False),
    "weak-isolation": Rule(needs="run", can_baseline=False),
    "unguarded-receipt": Rule(needs="run"),
}
