"""The rules for offline jobs, which are read off the workflows."""

from greenproof.core.finding import Rule

JOB_RULES = {
    "secret-in-job": Rule(),
    "checkout-token": Rule(),
    "write-permission": Rule(),
    "unguarded-run": Rule(),
    "live-run": Rule(),
    "live-job-required": Rule(),
}
