"""The cassettes area: secrets and personal data in recorded traffic."""

from greenproof.core.finding import Rule

SECRET, PERSONAL, HEADER = "cassettes/secret", "cassettes/personal-data", "cassettes/header"

# No rule shows a line of a cassette, as any of them may hold a secret.
RULES: dict[str, Rule] = {
    "secret": Rule(shows_source=False, can_baseline=False),
    "personal-data": Rule(shows_source=False),
    "header": Rule(shows_source=False),
    "too-large": Rule(shows_source=False),
    "recording": Rule(),
    "schema": Rule(shows_source=False),
    "unreviewed": Rule("warning", shows_source=False),
    "review-stale": Rule(shows_source=False, can_baseline=False),
    "review-expired": Rule(shows_source=False, can_baseline=False),
}
