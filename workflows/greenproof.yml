# Make the check `ci` a required status check.
name: greenproof

on:
  pull_request:
  merge_group:
  push:
    branches: [main]

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

env:
  # Where greenproof is installed from. Name a commit.
  GREENPROOF_URL: git+https://github.com/OWNER/greenproof@COMMIT

defaults:
  run:
    shell: bash
    working-directory: .

jobs:
  test:
    name: offline tests
    runs-on: ubuntu-latest
    timeout-minutes: 30
    strategy:
      matrix:
        shard: [1, 2]
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: "3.15"
      - name: Install the project
        run: pip install --editable .
      - run: pip install "$GREENPROOF_URL" pytest-split
      - run: greenproof run --shard "$SHARD/$SHARDS" -- pytest --splits "$SHARDS" --group "$SHARD"
        env:
          SHARD: ${{ matrix.shard }}
          SHARDS: ${{ strategy.job-total }}
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: greenproof-${{ matrix.shard }}
          path: ./.greenproof
          include-hidden-files: true
          if-no-files-found: error
          overwrite: true

  ci:
    name: ci
    needs: test
    # GitHub counts a skipped check as passed, so this job must run whatever happened before it.
    if: always()
    runs-on: ubuntu-latest
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          fetch-depth: 0
          persist-credentials: false
      - name: Require the tests
        run: test "$RESULT" = success
        env:
          RESULT: ${{ needs.test.result }}
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: "3.15"
      - run: pip install "$GREENPROOF_URL"
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: greenproof-*
          path: ./.greenproof
          merge-multiple: true
      - run: greenproof check
