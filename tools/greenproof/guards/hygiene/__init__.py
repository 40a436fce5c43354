"""Tests that prove something: no real waits, assertions that can fail, bans, required tests and metrics."""

from greenproof.core.finding import Rule

RULES: dict[str, Rule] = {
    "real-wait": Rule(),
    "always-true": Rule(),
    "swallowed-assertion": Rule(),
    "no-assertion": Rule("warning"),
    "banned-api": Rule(),
    "banned-text": Rule(shows_source=False),  # the banned text can be a secret
    "unproven-row": Rule(needs="run", can_baseline=False),
    "metric-out-of-bounds": Rule(needs="run", can_baseline=False),
}
