"""What an offline job may reach, and how it must run its tests."""
# ruff: noqa: E501  (a case a line)

import pytest

from support.shell import CI, workflow

SETTINGS = '[offline]\njobs = ["ci.yml:test"]\nallow-secrets = ["CODECOV_TOKEN"]\n'
RUN, KEY, ALLOWED = "- run: greenproof run -- pytest", "${{ secrets.KEY }}", "${{ secrets.codecov_token }}"
UPLOAD = f"- uses: codecov/codecov-action@v5\n  with:\n    token: {ALLOWED}"
FILES = {
    "Makefile": "live:\n\tgreenproof run --live -- pytest\n",
    ".github/actions/t/action.yml": "runs: {using: composite, steps: [{run: pytest, shell: bash}]}",
    ".github/actions/c/action.yml": "runs: {using: composite, steps: [uses: actions/checkout@v7]}",
    "export.sh": 'echo "T=$A" >> "$GITHUB_ENV"',
    "both/action.yml": """
        inputs: {t: {}, keep: {default: "false"}}
        runs:
          using: composite
          steps:
            - {uses: actions/checkout@v7, with: {persist-credentials: "${{ inputs.keep }}"}}
            - {run: greenproof run -- pytest, shell: bash}
            - {uses: codecov/codecov-action@v5, with: {token: "${{ inputs.t }}"}}
    """,
    ".github/actions/d/action.yml": "inputs: {t: {default: '${{ github.token }}'}}\nruns: {using: node20}",
}


def judge(repo, ci, settings=SETTINGS, files=FILES):
    return repo.write({CI: ci, "greenproof.toml": settings, **files}).check("offline", "--static")


def env(value, name="A"):
    return f'env: {{{name}: "{value}"}}'


@pytest.mark.parametrize(
    "ci",
    [
        workflow(steps="- run: uv run pytest"),
        workflow(steps="- run: greenproof run -- python -m unittest --live"),
        workflow(steps=f"{RUN}\n{UPLOAD}"),
        workflow(steps=f"{RUN}\n- run: ./upload.sh\n  {env(ALLOWED)}"),
        workflow(env(ALLOWED), f"{RUN}\n  {env('')}\n- run: codecov"),
        workflow(env("dummy"), top=f"permissions: {{}}\n{env(KEY)}"),
        workflow(env("${{ secrets.KEY != '' }} secrets.KEY ${{ vars.secrets }}")),
        workflow("permissions: read-all", top="permissions: write-all"),
        workflow(steps=f"- uses: actions/checkout@v7\n  with: {{persist-credentials: 'False'}}\n{RUN}"),
        workflow(steps=f"{RUN} # --live\n- run: echo greenproof run --live"),
        workflow(more=f"live: {{runs-on: x, {env(KEY)}, steps: [run: make live]}}"),
        workflow(f"container: {{image: a, credentials: {{password: '{ALLOWED}'}}}}"),
        workflow(steps=f"- uses: ./both\n  with: {{t: '{ALLOWED}'}}"),
        workflow(steps=f"- run: pip install -i $A x; echo B=$(date) >> $GITHUB_ENV\n  {env(ALLOWED)}\n{RUN}"),
        workflow(
            steps=f"{RUN}\n- run: pytest -V; npx up -f test.xml; bash <(curl a); echo $A > f\n  {env(ALLOWED)}"
        ),
    ],
)
def test_passes(repo, ci):
    result = judge(repo, ci)
    assert (result.area("offline")["status"], result.findings) == ("pass", []), result.output


@pytest.mark.parametrize(
    ("rule", "ci"),
    [
        ("secret-in-job", workflow(env("${{ toJSON(secrets) }}"))),
        ("secret-in-job", workflow(env("${{ SECRETS[format('{0}', matrix.key)] }}"))),
        ("secret-in-job", workflow(env("${{ vars.A && secrets['KEY'] || '' }}"))),
        ("secret-in-job", workflow(env("${{ fromJSON(secrets.KEY).a }}"))),
        ("secret-in-job", workflow(env("${{ toJSON(github) }}"))),
        ("secret-in-job", workflow("env: ${{ secrets }}")),
        ("secret-in-job", workflow(env(ALLOWED))),
        ("secret-in-job", workflow("environment: staging")),
        ("secret-in-job", workflow(f"services: {{db: {{image: a, {env(KEY)}}}}}")),
        ("secret-in-job", workflow(steps=f"{RUN}\n- run: curl -H {KEY}")),
        ("secret-in-job", workflow(steps=f"{RUN}\n  {env(ALLOWED)}")),
        ("secret-in-job", workflow(steps=f"{RUN}\n- run: nox\n  {env(ALLOWED)}")),
        ("secret-in-job", workflow(steps=f"- run: echo T=$A >> $GITHUB_ENV\n  {env(ALLOWED)}\n{RUN}")),
        (
            "secret-in-job",
            workflow(
                steps=f"- id: s\n  run: echo t={ALLOWED} >> $GITHUB_OUTPUT\n{RUN} ${{{{ steps.s.outputs.t }}}}"
            ),
        ),
        ("secret-in-job", workflow(steps=f"- uses: ./.github/actions/t\n  with: {{t: '{ALLOWED}'}}")),
        ("secret-in-job", workflow(steps=f"- uses: ./.github/actions/d\n{RUN}")),
        *(
            ("secret-in-job", workflow(steps=f"- {first}\n  {env(ALLOWED)}\n{RUN}"))
            for first in (
                "run: sh export.sh",
                "run: printenv >> $GITHUB_ENV",
                "run: echo $A | base64 -d > key.json",
                "run: go test ./...",
                "run: f() { sign $1; }; f $A > a; f b >&2; f c > b",
                "uses: aws-actions/configure-aws-credentials@v4",
                "uses: nick-fields/retry@v3\n  with: {command: pytest}",
            )
        ),
        ("secret-in-job", workflow(env(ALLOWED), f"{RUN}\n  {env('${{ env.A }}')}")),
        (
            "secret-in-job",
            workflow(
                steps=f"- {{id: a, uses: a/b@v1, with: {{k: '{ALLOWED}'}}}}\n{RUN} ${{{{ steps.a.outputs.token }}}}"
            ),
        ),
        ("live-run", workflow(steps=f"{RUN}\n- run: retry 3 greenproof run --live -- pytest")),
        ("live-run", workflow(steps="- run: greenproof run ${{ vars.A && '--live' || '' }} -- pytest")),
        ("unguarded-run", workflow(steps="- run: uvx pytest")),
        ("checkout-token", workflow(steps="- uses: ./both\n  with: {keep: true}")),
        ("checkout-token", workflow(steps=f"- uses: ./.github/actions/c\n{RUN}")),
        (
            "checkout-token",
            workflow(
                steps=f"- uses: actions/checkout@v7\n  with:\n    persist-credentials: ${{{{ vars.A }}}}\n{RUN}"
            ),
        ),
        ("write-permission", workflow(top="")),
        ("write-permission", workflow("permissions: {id-token: write}")),
        ("write-permission", workflow(top="permissions: write-all")),
        ("live-run", workflow(steps="- run: make live")),
        (
            "live-run",
            workflow(
                "strategy: {matrix: {f: ['', --live]}}", "- run: greenproof run ${{ matrix.f }} -- pytest"
            ),
        ),
        ("live-run", workflow(env("--live"), "- run: python -m greenproof run $A -- pytest")),
        ("unguarded-run", workflow(steps="- run: greenproof run --unguarded -- pytest")),
        ("unguarded-run", workflow(steps=f"{RUN}\n- run: python manage.py test")),
        ("unguarded-run", workflow(env("-p no:greenproof", "PYTEST_ADDOPTS"), "- run: pytest")),
        ("unguarded-run", workflow(env("1", "PYTEST_DISABLE_PLUGIN_AUTOLOAD"), "- run: pytest")),
    ],
)
def test_fails(repo, rule, ci):
    assert judge(repo, ci).rules == [f"offline/{rule}"]


@pytest.mark.parametrize(
    ("ci", "cause"),
    [
        (workflow().replace("test:", "tests:"), "did you mean `ci.yml:tests`?"),
        (workflow(steps="- run: nox"), "runs tests through `nox`"),
        (workflow(steps=f"{RUN}\n- run: nox -s lint\n- run: nox -s tests"), "through `nox -s tests`"),
        (workflow(steps="- run: if pytest"), "cannot read the shell script"),
        (workflow(steps="- run: greenproof run ${{ vars.FLAGS }} -- pytest"), "vars.FLAGS"),
        (workflow(steps="- run: greenproof run ${{ vars.FLAGS }} pytest"), "vars.FLAGS"),
        ("on: push\npermissions: {}\njobs: {test: {uses: a/b/.github/workflows/t.yml@v1}}", "cannot be read"),
        ("on: [", "invalid YAML"),
    ],
)
def test_cannot_be_judged(repo, ci, cause):
    result = judge(repo, ci)
    assert result.code == 2
    assert cause in result.out


@pytest.mark.parametrize("settings", [SETTINGS, ""])
@pytest.mark.parametrize(
    ("call", "lines"), [("name: a", []), ("secrets: inherit", [6]), (f"secrets: {{k: '{KEY}'}}", [6])]
)
def test_a_called_workflow_has_what_its_caller_passes(repo, settings, call, lines):
    caller = f"on: push\npermissions: {{}}\njobs:\n  test:\n    uses: ./.github/workflows/t.yml\n    {call}"
    called = workflow(env("${{ secrets.k }}") * ("inherit" not in call), top="").replace(
        "pull_request", "workflow_call"
    )
    result = judge(repo, caller, settings, {".github/workflows/t.yml": called})
    assert [(finding["path"], finding["line"]) for finding in result.findings] == [
        (CI, line) for line in lines
    ]


@pytest.mark.parametrize(
    ("settings", "rules"), [("", []), ('offline.jobs = ["t.yml:test"]', ["live-run", "secret-in-job"])]
)
def test_each_call_of_a_workflow_is_judged_with_its_own_inputs(repo, settings, rules):
    caller = f"""
        on: push
        permissions: {{}}
        jobs:
          plain: {{uses: ./.github/workflows/t.yml}}
          live: {{uses: ./.github/workflows/t.yml, with: {{mode: --live}}, secrets: {{k: '{KEY}'}}}}
    """
    called = workflow(env("${{ secrets.k }}"), "- run: greenproof run ${{ inputs.mode }} -- pytest", top="")
    called = called.replace("pull_request", "{workflow_call: {inputs: {mode: {type: string}}}}")
    result = judge(repo, caller, settings, {".github/workflows/t.yml": called})
    assert (result.code, sorted(result.rules)) == (bool(rules), [f"offline/{rule}" for rule in rules])


def test_pytests_settings_can_switch_the_plugin_off(repo):
    files = {"pytest.ini": "[pytest]\naddopts = -p no:greenproof"}
    assert judge(repo, workflow(steps="- run: pytest"), files=files).rules == ["offline/unguarded-run"]


@pytest.mark.parametrize(
    ("check", "waits"),
    [("ci", True), ("second", True), ("Live (a)", True), ("call / test", True), ("test", False)],
)
def test_no_required_check_waits_for_a_live_job(repo, check, waits):
    more = """
        live: {name: Live, strategy: {matrix: {x: [a]}}, runs-on: x, steps: [run: make live]}
        call: {needs: live, uses: ./.github/workflows/t.yml}
        gate: {name: "${{ matrix.n }}", strategy: {matrix: {n: [ci, second]}}, needs: [test, call], runs-on: x, steps: [run: echo]}
    """
    files = {**FILES, ".github/workflows/t.yml": workflow().replace("pull_request", "workflow_call")}
    result = judge(repo, workflow(more=more), f'[[workflows.required]]\ncheck = "{check}"', files)
    assert result.rules == ["offline/live-job-required"] * waits


def test_without_settings_plain_pytest_is_not_guarded(repo):
    repo.write({CI: workflow(steps=f"{RUN}\n- run: pytest docs"), ".github/workflows/other.yml": "on: ["})
    result = repo.check("offline", "--static")
    assert (result.code, result.rules) == (1, ["offline/unguarded-run"])


def test_does_not_apply_without_an_offline_job(repo):
    assert judge(repo, workflow(env(KEY), "- run: pytest"), "").area("offline")["status"] == "not-applicable"


def test_actions_that_multiply_are_refused(repo):
    uses = [f"uses: ./a{level}" for level in range(8)]
    files = {
        f"a{n}/action.yml": f"runs: {{using: composite, steps: [{', '.join([uses[n + 1]] * 9)}]}}"
        for n in range(7)
    }
    result = judge(repo, workflow(steps=f"{RUN}\n- {uses[0]}"), files=files)
    assert (result.code, "limit of 10,000" in result.out) == (2, True)


def test_secrets_for_a_remote_workflow_are_a_finding_and_not_a_doubt(repo):
    result = judge(repo, "on: push\npermissions: {}\njobs: {test: {uses: a/b/c.yml@v1, secrets: inherit}}")
    assert (result.code, result.rules) == (1, ["offline/secret-in-job"])


def test_a_script_that_cannot_be_read_does_not_hide_its_job(repo):
    assert judge(repo, workflow(steps="- run: coproc x { greenproof run -- pytest; }"), "").code == 2
