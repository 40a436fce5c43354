"""Flaky tests: the register, and every other way to keep a failing test from blocking."""

from greenproof.core.finding import Rule

# The register is itself a list of debts, so its faults cannot become debts in turn.
_REGISTER = Rule(can_baseline=False)

RULES: dict[str, Rule] = {
    "invalid-entry": _REGISTER,
    "duplicate": _REGISTER,
    "unknown-test": _REGISTER,
    "term-too-long": _REGISTER,
    "too-many-renewals": _REGISTER,
    "too-many-entries": _REGISTER,
    "expired": _REGISTER,
    "expiring": Rule("warning", can_baseline=False),
    "retry": Rule(),
    "passed-on-retry": Rule(needs="run", can_baseline=False),
    "unlisted-skip": Rule(),
    "unlisted-xfail": Rule(),
    "never-run": Rule(needs="run"),
}
