"""Workflows: required checks, aggregate gates and contracts."""

from greenproof.core.finding import Rule
from greenproof.guards.workflows.contracts import CONTRACT_RULES

RULES: dict[str, Rule] = {
    "check-not-reported": Rule(),
    "check-ambiguous": Rule(),
    "failure-ignored": Rule(),
    "command-not-proved": Rule(),
    "leaky-gate": Rule(),
    "wrong-occasion": Rule(),
    "starts-too-soon": Rule(),
    **CONTRACT_RULES,
}
