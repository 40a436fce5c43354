"""The rules of `[[workflows.contract]]` that are read off the workflow's text."""

from greenproof.core.finding import Rule

CONTRACT_RULES = {
    "contract-selection": Rule(can_baseline=False),
    "contract-value": Rule(),
    "contract-order": Rule(),
    "contract-permission": Rule(),
    "contract-secret": Rule(),
}
