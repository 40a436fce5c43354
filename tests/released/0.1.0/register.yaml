# Flaky tests that still run but do not block. Edit with `greenproof quarantine add`, `renew` and `release`.
version: 1
tests:
  - id: tests/test_app.py::test_double
    owner: "@platform"
    reason: Depends on the hash seed
    cause: random
    first-seen: fd30ca5f00b1
    evidence:
      seed: 7
      cassette: tests/cassettes/chat.yaml
      trace: tests/test_app.py
    repro: GREENPROOF_UNMASK=1 PYTHONHASHSEED=7 GREENPROOF_SEED=7 pytest tests/test_app.py::test_double
    added: 2027-01-02
    expires: 2027-01-16
    renewals:
      - date: 2027-01-02
        reason: Fix in review
        was: 2027-01-09
