# Flaky tests that still run but do not block. Edit with `greenproof quarantine add`, `renew` and `release`.
version: 1
tests: []
