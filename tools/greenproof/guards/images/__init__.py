"""Container images are pinned by digest, and are the ones that compose runs."""

from greenproof.core.finding import Rule

RULES = {
    "unpinned": Rule(),
    "drift": Rule(),
    "invalid": Rule(),
    "unresolvable": Rule(),
    "empty-binding": Rule(can_baseline=False),
    "digest-breaks-module": Rule("warning"),
    "unpinned-frontend": Rule("off"),
}
