"""Structural contracts, permissions and secrets."""
# ruff: noqa: E501  (a case a line)

import pytest

from support.shell import CI, workflow

WORKFLOW = """
on:
  push: {branches: [main, dev]}
  pull_request:
permissions: read-all
env: {SHARED: "${{ secrets.SHARED }}"}
jobs:
  test:
    runs-on: [ubuntu-latest]
    strategy: {matrix: {python: [3.10, "3.12"], include: [{os: mac, x: 1}]}}
    env: {SHARED: ""}
    steps:
      - uses: actions/checkout@v7
        with: {persist-credentials: "false"}
      - name: Test
        run: |
          # never :latest
          echo docker push
          uv run pytest --cov=app ${{matrix.python}}
          coverage report
      - uses: ./.github/actions/upload
  publish:
    needs: test
    if: ${{ github.event_name=='push' }}
    environment: prod
    runs-on: ubuntu-latest
    permissions: {contents: read, packages: write, issues: none}
    steps:
      - id: login
        uses: Docker/login-action@v3
        with: {password: "${{ github.token }}", a.b: true, days: 7}
      - run: docker --config x push app:latest
        env: {SET: "${{ secrets.OTHER != '' }}"}
"""
ACTION = (
    "runs: {using: composite, steps: [{uses: actions/upload-artifact@v4}, {run: twine upload, shell: bash}]}"
)
TEST, PUBLISH = 'job = "test"\n', 'job = "pub*"\n'
LOGIN, PYTEST = PUBLISH + 'step = { id = "login" }\n', TEST + 'step = { runs = "pytest" }\n'


def judge(repo, contract, files=None):
    settings = f'[[workflows.contract]]\nname = "c"\nworkflow = "ci.yml"\n{contract}'
    repo.write({CI: WORKFLOW, ".github/actions/upload/action.yml": ACTION, "greenproof.toml": settings})
    return repo.write(files or {}).check("workflows", "--static")


@pytest.mark.parametrize(
    "contract",
    [
        'equals = { on = ["pull_request", "push"], "on.push.branches" = ["dev", "main"] }',
        'includes = { on = "push", "on.push.branches" = ["main"], jobs = "test" }\nabsent = ["on.schedule"]',
        'forbids = ["pull_request_target", "never"]\nincludes = ["packages: write", "uv .* pytest"]',
        'matches = { "jobs.*.steps.*.uses" = "@v|^\\\\./" }\nequals = { "jobs.test.steps[1].name" = "Test" }',
        TEST + 'equals = { runs-on = "ubuntu-latest", "strategy.matrix.python" = ["3.1", 3.12] }',
        TEST
        + 'includes = { "strategy.matrix.include" = { os = "mac" }, strategy = { matrix = { python = ["3.12"] } } }',
        TEST + 'secrets = []\nforbids = ":latest"',
        TEST
        + 'step = { uses = "actions/checkout" }\nequals = { "with.Persist-Credentials" = false, uses = "actions/checkout" }',
        TEST + 'step = { uses = "*/upload-*@v4" }\ncount = 1',
        TEST + 'step = { runs = "docker push" }\ncount = 0',
        PYTEST
        + 'includes = { run = ["--cov=app", "${{ matrix.python }}"] }\nbefore = { runs = "twine upload" }',
        PYTEST + 'before = { runs = "coverage report" }\nforbids = { run = ["--no-cov"], env = "x" }',
        PUBLISH
        + """equals = { needs = ["test"], if = "'push' == github.EVENT_NAME", environment = { name = "prod" } }""",
        PUBLISH + """includes = { if = "github.event_name == 'push'", needs = "test" }""",
        PUBLISH
        + 'permissions = { contents = "write", packages = "write" }\nsecrets = ["github_token", "SHARED"]',
        LOGIN + 'equals = { with = { password = "${{github.token}}", "a.b" = "true", days = "7" } }',
        LOGIN + 'before = { runs = "docker push" }\nmatches = { with = { password = "token" } }',
        PUBLISH + 'step = { runs = "docker push" }\nsecrets = ["SHARED"]',
        'job = "*"\ncount = 2',
    ],
)
def test_holds(repo, contract):
    result = judge(repo, contract)
    assert (result.code, result.findings) == (0, []), result.output


@pytest.mark.parametrize(
    ("contract", "rule", "line"),
    [
        ('equals = { on = "push" }', "value", 1),
        ('absent = ["on.pull_request"]', "value", 3),
        ('forbids = ["packages: write"]', "value", 26),
        ('forbids = ["coverage"]', "value", 19),
        ('includes = ["never :latest"]', "value", 1),
        (TEST + 'includes = { "strategy.matrix.python" = "3.10" }', "value", 9),
        (TEST + 'equals = { "strategy.fail-fast" = false }', "value", 9),
        (TEST + 'includes = { needs = "lint" }', "value", 7),
        (TEST + 'matches = { timeout-minutes = "." }', "value", 7),
        (TEST + 'step = { uses = "actions/*" }\nmatches = { uses = "@v4" }', "value", 12),
        (PUBLISH + 'includes = { needs = "tes" }', "value", 22),
        (PUBLISH + 'equals = { permissions = { contents = "read" } }', "value", 26),
        (PUBLISH + """equals = { if = "always() && github.event_name == 'push'" }""", "value", 23),
        (LOGIN + 'equals = { "with.a.b" = false }', "value", 30),
        ('job = "release"', "selection", 4),
        (TEST + 'step = { runs = "docker push" }', "selection", 7),
        (TEST + 'step = { uses = "actions/checkout@v6" }', "selection", 7),
        (TEST + 'step = { uses = "*" }\ncount = 1', "selection", 1),
        (PYTEST + 'before = { name = "Gone" }', "selection", 7),
        (PYTEST + 'before = { uses = "actions/checkout" }', "order", 15),
        (TEST + 'step = { runs = "coverage report" }\nbefore = { runs = "pytest" }', "order", 15),
        (TEST + 'permissions = { contents = "read" }', "permission", 4),
        (LOGIN + 'permissions = { contents = "read", packages = "read" }', "permission", 26),
        (PUBLISH + 'secrets = ["GITHUB_TOKEN"]', "secret", 5),
        (LOGIN + 'secrets = ["SHARED"]', "secret", 30),
    ],
)
def test_is_broken(repo, contract, rule, line):
    assert [(f["rule"], f["line"]) for f in judge(repo, contract).findings] == [
        (f"workflows/contract-{rule}", line)
    ]


MEANINGS = workflow(
    """
    timeout-minutes: 5
    if: github.event_name == 'push' && !(github.actor == 'bot')
    env: {TAG: latest}
    defaults: {run: {shell: bash}}
    strategy: {matrix: {py: [a, b], exclude: [py: b], include: [py: c]}}
    """,
    """
    - {id: lint, run: ruff check, background: true}
    - id: test
      run: |
        make test  # --no-cov
    - wait: lint
    - {id: push, uses: a/b@v1, with: {tags: "app:${{ env.TAG }}"}}
    """,
    more="other: {runs-on: x, steps: [run: ls]}",
)


@pytest.mark.parametrize(
    ("contract", "holds"),
    [
        (
            TEST
            + """equals = { if = "github.actor != 'bot' && github.event_name == 'push'", "permissions.contents" = "read" }""",
            True,
        ),
        (TEST + 'includes = { "strategy.matrix.py" = ["a", "c"] }', True),
        (TEST + 'includes = { "strategy.matrix.py" = "b" }', False),
        (
            PYTEST
            + 'equals = { shell = "bash", "env.TAG" = "latest" }\nincludes = { run = "--cov=app" }\nforbids = "--no-cov"',
            True,
        ),
        (PYTEST + 'forbids = { run = "--cov=app" }', False),
        (PYTEST + 'forbids = "uv run"', False),
        (PYTEST + 'absent = ["env.TAG"]', False),
        (TEST + 'absent = ["timeout_minutes"]', False),
        (TEST + 'step = { id = "push" }\nforbids = { "with.tags" = ":latest" }', False),
        (TEST + 'step = { id = "push" }\nequals = { "with.tags" = "app:latest" }', True),
        (TEST + 'step = { id = "lint" }\nbefore = { id = "push" }', True),
        (TEST + 'step = { id = "lint" }\nbefore = { id = "test" }', False),
        ('equals = { "jobs.*.timeout-minutes" = 5 }', False),
    ],
)
def test_judges_what_takes_effect(repo, contract, holds):
    result = judge(repo, contract, {CI: MEANINGS, "Makefile": "test:\n\tuv run pytest --cov=app"})
    assert (result.code, len(result.findings)) == ((0, 0) if holds else (1, 1)), result.output


CALLED = """
on: {workflow_call: {secrets: {key: {}, unused: {}}}}
jobs:
  test: {runs-on: x, steps: [{run: pytest, env: {A: "${{ secrets.key }}", B: "${{ secrets.unused }}"}}]}
"""


@pytest.mark.parametrize(
    ("call", "contract", "rules"),
    [
        ("secrets: {key: '${{ secrets.REAL }}'}", 'secrets = ["REAL"]', []),
        ("secrets: {key: '${{ secrets.REAL }}'}", 'secrets = ["key"]', ["secret"]),
        ("secrets: inherit", 'secrets = ["key", "unused"]', ["secret"]),
        ("permissions: {}", "permissions = {}", []),
        ("permissions: write-all", "permissions = {}", ["permission"]),
        ("name: x", 'permissions = { contents = "write" }', ["permission"]),
        ("name: x", 'step = { runs = "pytest" }\nsecrets = []', []),
    ],
)
def test_through_a_called_workflow(repo, call, contract, rules):
    caller = f"on: push\njobs:\n  test:\n    uses: ./.github/workflows/t.yml\n    {call}"
    result = judge(repo, TEST + contract, {CI: caller, ".github/workflows/t.yml": CALLED})
    assert result.rules == [f"workflows/contract-{rule}" for rule in rules]


@pytest.mark.parametrize(
    ("contract", "files", "cause"),
    [
        ('forbids = ["("]', {}, "not a regular expression"),
        ('before = { id = "a" }', {}, "needs `step`"),
        (PYTEST, {CI: workflow(steps="- run: if pytest")}, "cannot read the shell script"),
        (TEST + "permissions = {}", {CI: workflow("permissions: all")}, "`permissions` must be"),
        (TEST + "permissions = {}", {CI: workflow("permissions: {issues: yes}")}, "`issues` must be"),
        (TEST + 'absent = ["continue-on-eror"]', {}, "did you mean `continue-on-error`?"),
        (TEST, {CI: "on: ["}, "invalid YAML"),
    ],
)
def test_cannot_be_judged(repo, contract, files, cause):
    result = judge(repo, contract, files)
    assert (result.code, result.findings) == (2, [])
    assert cause in result.out


def test_a_missing_workflow_names_the_nearest(repo):
    (finding,) = judge(repo, "", {CI: None, ".github/workflows/ci.yaml": WORKFLOW}).findings
    assert (finding["path"], finding["fix"]) == ("greenproof.toml", "did you mean `ci.yaml`?")
