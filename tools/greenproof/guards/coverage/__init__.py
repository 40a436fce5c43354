"""Line and branch coverage on the true denominator: floors, changed code and a ratchet."""

from greenproof.core.finding import Rule

RULES = {
    "below-floor": Rule(needs="run", can_baseline=False),
    "changed-uncovered": Rule(needs="base", can_baseline=False),
    "regression": Rule(needs="run", can_baseline=False),
    "baseline-slack": Rule("warning", needs="run", can_baseline=False),
    "exclusion": Rule("warning", needs="run"),
    "unused-path": Rule(can_baseline=False),
}
