"""A change cannot quietly weaken the gate that judges it."""

from greenproof.core.finding import Rule

RULES = {
    "loosened": Rule(needs="base", can_baseline=False),
    "quarantined": Rule("warning", needs="base", can_baseline=False),
    "unowned": Rule("warning"),
}
