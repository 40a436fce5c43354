# What needs the network or the calendar, and so must not block a pull request.
name: greenproof scheduled

on:
  schedule:
    - cron: "23 5 * * 1-5"
  workflow_dispatch:

permissions:
  contents: read

env:
  # Where greenproof is installed from. Name a commit.
  GREENPROOF_URL: git+https://github.com/OWNER/greenproof@COMMIT

defaults:
  run:
    shell: bash
    working-directory: .

jobs:
  live:
    name: live tests
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: "3.15"
      - name: Install the project
        run: pip install --editable .
      - run: pip install "$GREENPROOF_URL"
      # Give this step the provider's key under `env`. Remove the job if no test is marked `live`.
      - run: greenproof run --live -- pytest

  upkeep:
    name: images and quarantine
    runs-on: ubuntu-latest
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: "3.15"
      - run: pip install "$GREENPROOF_URL"
      - name: Show entries that are about to expire
        run: greenproof check quarantine --static
      - name: See that digests exist and tags have not moved
        if: ${{ !cancelled() }}
        run: greenproof images verify
