- id: greenproof
  name: greenproof
  description: The guardrails that need no test run.
  entry: greenproof check --static
  language: python
  pass_filenames: false
  always_run: true
  stages: [pre-commit, pre-push, manual]
