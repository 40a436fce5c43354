"""`[[workflows.required]]`: each way for a check to be falsely green, beside its harmless twin."""

import pytest
import yaml

from support.actions import (
    DENY,
    REQUIRED,
    alls_green,
    detector,
    gate,
    job,
    judged,
    lenient,
    on_needs,
    step,
    workflow,
)

IGNORED, UNPROVED, ABSENT = "failure-ignored", "command-not-proved", "check-not-reported"
CALL = "./.github/workflows/lib.yml"
CHANGED = "needs.changes.outputs.code == 'true'"
EXPERIMENTS = {"py": ["3.12"], "new": [False], "include": [{"py": "3.15", "new": True}]}
SYSTEMS = {"os": ["ubuntu-latest", "windows-latest"]}
HEAD = "github.event.pull_request.head.repo"
ASSUME = '[[workflows.assume]]\nreason = "read by a person"\n'


def behind(check, **jobs):
    return workflow(**{"test": job()} | jobs, ci=check)


def alone(*steps, on="pull_request", **options):
    return workflow(on, ci=job(*steps, **options))


def mergify(action):
    return step(uses="Mergifyio/gha-mergify-ci@v53", given={"action": action, "jobs": "${{ toJSON(needs) }}"})


def composite(*steps, **more):
    action = {
        "runs": {"using": "composite", "steps": [s | {"shell": "bash"} if "run" in s else s for s in steps]}
    }
    return {".github/actions/x/action.yml": yaml.safe_dump(action | more)}


def called(on=None, **jobs):
    return {"lib.yml": workflow({"workflow_call": on}, **jobs)}


def checkout(**inputs):
    return step(uses="actions/checkout@v7", given=inputs)


def case(files, verdict, says="", more=""):
    return files, verdict, says, REQUIRED + more


X = "./.github/actions/x"
RESULT = {"R": "${{ needs.test.result }}"}
RESULTS = "${{ join(needs.*.result, ' ') }}"
RETRY = "nick-fields/retry@v3"
DOCS = job(when="vars.DOCS == '1'")
CASES = {
    # Leave to skip
    "leave for one job is not leave for another": case(
        behind(lenient(["docs", "test"]), docs=DOCS, test=job(when="vars.TEST == '1'")),
        UNPROVED,
        "`test` is skipped",
        'may-skip = ["docs"]',
    ),
    "a job for other events needs no leave": case(
        behind(lenient(["docs", "test"]), docs=DOCS, test=job(when="github.event_name == 'schedule'")),
        "pass",
        more='may-skip = ["docs"]',
    ),
    # What every run on GitHub has
    "not under act": case(
        alone(step(uses="a/b@v1"), step("pytest", when="!env.ACT"), when="!github.event.act"), "pass"
    ),
    "a push's flag": case(alone(when="!github.event.deleted"), "pass"),
    "the processor": case(alone(step("pytest", when="runner.arch == 'X64'")), "pass"),
    "another processor": case(alone(step("pytest", when="runner.arch == 'ARM64'")), UNPROVED),
    "switched off": case(alone(on=[]), ABSENT, "never starts"),
    "every file": case(alone(on={"pull_request": {"paths": ["**/*"]}}), "pass"),
    # Actions that run a command
    "a retry that gives up quietly": case(
        alone(step(uses=RETRY, given={"command": "pytest", "continue_on_error": True})),
        UNPROVED,
        "remove `continue_on_error`",
    ),
    "given to an action": case(alone(step(uses="a/setup-x@v1", given={"run": "pytest"})), "unjudged"),
    "the likeliest unread code": case(
        behind(gate(needs=["docs", "test"]), docs=job("nox -s docs"), test=job("nox -s unit")),
        "unjudged",
        "nox -s unit",
    ),
    "another repository's tests": case(
        alone(checkout(repository="a/b"), "pytest"), UNPROVED, "another repository's"
    ),
    # Gates
    "fails in Python": case(
        behind(gate(step("import sys\nsys.exit(1)", shell="python", when="needs.test.result != 'success'"))),
        "pass",
    ),
    "strict": case(behind(gate()), "pass"),
    "no condition": case(behind(job(alls_green(), needs="test")), IGNORED, "add `if: always()`"),
    "condition without status": case(behind(gate(when="true")), IGNORED, "is skipped, which counts"),
    "not cancelled": case(behind(gate(when="!cancelled()")), f"{IGNORED}?", "does not document"),
    "success or failure": case(behind(gate(when="success() || failure()")), f"{IGNORED}?"),
    "failure() in a step": case(behind(gate(step("exit 1", when="failure()"))), IGNORED, "own steps"),
    "only failure": case(behind(gate(step('[ "$R" != failure ]', env=RESULT))), IGNORED, "is cancelled"),
    "shell keeps case": case(behind(gate(step('[ "$R" != FAILURE ]', env=RESULT))), IGNORED, "fails"),
    "expression ignores case": case(
        behind(gate(step("exit 1", when="NEEDS.Test.result != 'SUCCESS'"))), "pass"
    ),
    "misspelt need": case(behind(gate(step("exit 1", when="needs.tests.result == 'failure'"))), IGNORED),
    "gate step may fail": case(
        behind(gate(alls_green() | {"continue-on-error": True})), IGNORED, "remove `cont"
    ),
    "inverted": case(behind(gate("exit 1", when=f"always() && ({DENY})")), "pass"),
    "inverted, half": case(behind(gate("exit 1", when="failure()")), f"{IGNORED}?", "make it run, and fail"),
    "both fail alike": case(
        behind(
            gate('test "${{ needs.a.result }}" = "${{ needs.test.result }}"', needs=["a", "test"]), a=job("x")
        ),
        IGNORED,
    ),
    "any success": case(
        behind(
            gate(step("exit 1", when="!contains(needs.*.result, 'success')"), needs=["a", "test"]), a=job("x")
        ),
        IGNORED,
    ),
    "joined": case(
        behind(
            gate(step("exit 1", when="join(needs.*.result) != 'success,success'"), needs=["a", "test"]),
            a=job("x"),
        ),
        "pass",
    ),
    "verdict in an output": case(
        behind(
            gate(
                step('[ "$R" = success ] && echo ok=1 >> "$GITHUB_OUTPUT" || true', env=RESULT, id="v"),
                step("exit 1", when="steps.v.outputs.ok != 1"),
            )
        ),
        "pass",
    ),
    "verdict in the environment": case(
        behind(
            gate(
                step('echo BAD=1 >> "$GITHUB_ENV"', when="needs.test.result != 'success'"),
                '[ "${{ env.BAD }}" != 1 ]',
            )
        ),
        "pass",
    ),
    "jq without -e": case(behind(gate(on_needs('jq "all(.result == 1)" <<<"$NEEDS"'))), IGNORED, "add `-e`"),
    "text beside the braces": case(
        behind(
            gate(
                step("true", id="a", when="${{ needs.test.result }} == 'success'"),
                step("exit 1", when="steps.a.outcome != 'success'"),
            )
        ),
        IGNORED,
        "always true",
    ),
    "done-action": case(
        behind(gate(step(uses="matrix-org/done-action@v3", given={"needs": "${{ toJSON(needs) }}\n"}))),
        "pass",
    ),
    "Mergify's gate": case(behind(gate(mergify("wait-jobs"))), "pass"),
    "Mergify's gate allows every skip": case(
        behind(gate(mergify("wait-jobs")), test=job(when="vars.T")), UNPROVED, "vars.T"
    ),
    "another action of Mergify's": case(behind(gate(mergify("scopes"))), "unjudged"),
    "all may fail": case(behind(gate(alls_green(allowed_failures="${{ toJSON(needs) }}"))), UNPROVED),
    "skips as JSON": case(
        behind(gate(alls_green(allowed_skips='["test"]')), test=job(when="vars.T")), UNPROVED, "vars.T"
    ),
    "no jobs for the action": case(
        behind(gate(alls_green(jobs="${{ vars.JOBS }}"))), "unjudged", "not known"
    ),
    "github-script fails": case(
        behind(
            gate(step(uses="actions/github-script@v8", when=DENY, given={"script": "core.setFailed('no')"}))
        ),
        "pass",
    ),
    "unknown gate action": case(
        behind(gate(step(uses="a/b@v1", given={"j": "${{ toJSON(needs) }}"}))), "unjudged", "accepts"
    ),
    "stated gate action": case(
        behind(gate(step(uses="a/b@v1", given={"j": "${{ toJSON(needs) }}"}))),
        "pass",
        more=ASSUME + 'uses = "a/b"\naccepts = ["success"]',
    ),
    "only a notice": case(
        behind(gate(step(uses="a/slack@v1", given={"j": "${{ toJSON(needs) }}"}))), IGNORED
    ),
    "python gate": case(behind(gate(on_needs("python gate.py"))), "unjudged", "gate.py"),
    "stated python gate": case(
        behind(gate(on_needs("python gate.py"))),
        "pass",
        more=ASSUME + 'command = "python gate.py"\naccepts = ["success"]',
    ),
    "stated, then ignored": case(
        behind(gate(on_needs("python gate.py || true"))),
        IGNORED,
        more=ASSUME + 'command = "python gate.py"\naccepts = ["success"]',
    ),
    "gate in a composite": case(
        {"ci.yml": behind(gate(step(uses=X, given={"all": "${{ toJSON(needs) }}"})))}
        | composite(alls_green(jobs="${{ inputs.all }}"), inputs={"all": {}}),
        "pass",
    ),
    "two gates deep": case(behind(gate(needs="mid"), mid=gate()), "pass"),
    "a job between forgets": case(
        behind(gate(needs="mid"), mid=gate("coverage report")), IGNORED, "add `test`"
    ),
    "lint is not looked at": case(
        behind(gate(step('[ "$R" = success ]', env=RESULT), needs=["lint", "test"]), lint=job("ruff check")),
        IGNORED,
        "`lint` fails",
    ),
    "lint is allowed to fail": case(
        behind(gate(needs=["lint", "test"]), lint=job("ruff", may_fail=True)), f"{IGNORED}?"
    ),
    "lint is stated to": case(
        behind(gate(needs=["lint", "test"]), lint=job("ruff", may_fail=True)),
        "pass",
        more='may-fail = ["lint"]',
    ),
    "tests are not waited for": case(
        behind(gate(needs="lint"), lint=job("ruff")), UNPROVED, "add `test` to its needs"
    ),
    "called tests are not waited for": case(
        {"ci.yml": behind(gate(needs="lint"), lint=job("ruff"), test=job(uses=CALL))} | called(t=job()),
        UNPROVED,
        "add `test` to",
    ),
    "needs without a gate": case(workflow(lint=job("ruff"), ci=job(needs="lint")), IGNORED, "is skipped"),
    # Skips
    "undeclared skip": case(
        behind(lenient(["changes", "test"]), changes=detector(), test=job(needs="changes", when=CHANGED)),
        UNPROVED,
        "may-skip",
    ),
    "declared skip": case(
        behind(lenient(["changes", "test"]), changes=detector(), test=job(needs="changes", when=CHANGED)),
        "pass",
        more='may-skip = ["test"]',
    ),
    "skip by a failure": case(
        behind(lenient(), changes=detector(), test=job(needs="changes", when=CHANGED)),
        IGNORED,
        "`changes` fails, so `test` is skipped, and `ci` passes add `changes` to its needs",
        'may-skip = ["test"]',
    ),
    "skip by a tolerated failure": case(
        behind(
            lenient(["changes", "test"]),
            changes=detector() | {"continue-on-error": True},
            test=job(needs="changes", when=CHANGED),
        ),
        UNPROVED,
        "`changes` does not succeed",
        'may-skip = ["test"]',
    ),
    "skip by another's condition": case(
        behind(lenient(["a", "test"]), a=job("x", when="vars.A"), test=job(needs="a")),
        UNPROVED,
        "`a` and `test`",
        'may-skip = ["test"]',
    ),
    "skipped grandparent": case(
        behind(
            lenient(["a", "b", "test"]),
            a=job("x", when="false"),
            b=job("x", needs="a", when="always()"),
            test=job(needs="b"),
        ),
        UNPROVED,
    ),
    "always skipped": case(
        behind(lenient(), test=job(when="false")), f"{UNPROVED}?", "never runs", 'may-skip = ["test"]'
    ),
    "either of two jobs": case(
        behind(lenient(["a", "test"]), a=job(when="vars.A == 'x'"), test=job(when="!(vars.a == 'X')")), "pass"
    ),
    "output that is always set": case(
        behind(
            lenient(["changes", "test"]),
            changes=job(
                step('echo code=true >> "$GITHUB_OUTPUT"', id="f"),
                outputs={"code": "${{ steps.f.outputs.code }}"},
            ),
            test=job(needs="changes", when=CHANGED),
        ),
        "pass",
    ),
    "output of an unread script": case(
        alone(step("python plan.py", id="p"), step("pytest", when="!steps.p.outputs.skip")),
        UNPROVED,
        "steps.p.outputs.skip",
    ),
    "script with many switches": case(
        alone(" ".join(["pytest", *(f"${{{{ vars.V{n} && '-q' || '' }}}}" for n in range(9))])), "pass"
    ),
    "stated variable": case(
        alone(when="vars.T == 'on'"), "pass", more='[workflows]\nknown = { "vars.T" = "on" }'
    ),
    "unknown repository": case(alone(when="github.repository == 'a/b'"), "unjudged", "github.repository"),
    "fork": case(
        alone(when="github.event.pull_request.head.repo.full_name == github.repository"),
        UNPROVED,
        "from a fork",
    ),
    "fork or not": case(
        alone(when=f"{HEAD}.fork || {HEAD}.full_name == github.repository"),
        "pass",
    ),
    "bot": case(alone(when="github.actor != 'dependabot[bot]'"), UNPROVED, "dependabot"),
    "label": case(alone(when="!contains(github.event.pull_request.labels.*.name, 'wip')"), UNPROVED, "wip"),
    "edited run": case(
        alone(
            on={"pull_request": {"types": ["opened", "synchronize", "edited"]}},
            when="github.event.action != 'edited'",
        ),
        UNPROVED,
        "(edited)",
    ),
    "closed run": case(
        alone(
            on={"pull_request": {"types": ["opened", "synchronize", "closed"]}},
            when="github.event.action != 'closed'",
        ),
        "pass",
    ),
    "push run skips": case(
        alone(on=["push", "pull_request"], when="github.event_name != 'push'"), f"{UNPROVED}?"
    ),
    # Steps
    "contexts that are known": case(
        alone(
            step("pytest", when="job.status == 'success' && strategy.job-index == 0 && !github.event.label")
        ),
        "pass",
    ),
    "variable that nothing sets": case(alone(step("pytest", when="!env.SKIP")), "pass"),
    "variable that an action may set": case(
        alone(step(uses="a/b@v1"), step("pytest", when="!env.SKIP")), UNPROVED, "env.SKIP"
    ),
    "status with arguments": case(
        behind(lenient(["a", "test"]), a=job("x"), test=job(needs="a", when="success('a')")), f"{UNPROVED}?"
    ),
    "needs a secret": case(
        alone(step("pytest", when="env.K != ''"), env={"K": "${{ secrets.K }}"}), UNPROVED, "secrets.K"
    ),
    "cache hit": case(
        alone(
            step(uses="actions/cache@v4", id="c"), step("pytest", when="steps.c.outputs.cache-hit != 'true'")
        ),
        UNPROVED,
        "cache-hit",
    ),
    "string false is true": case(
        alone(step("pytest", may_fail="${{ env.X }}"), env={"X": "false"}), UNPROVED
    ),
    "may not fail": case(alone(step("pytest", may_fail="${{ github.event_name == 'push' }}")), "pass"),
    "outcome checked": case(
        alone(step("pytest", id="t", may_fail=True), step("exit 1", when="steps.t.outcome == 'failure'")),
        "pass",
    ),
    "conclusion checked": case(
        alone(step("pytest", id="t", may_fail=True), step("exit 1", when="steps.t.conclusion == 'failure'")),
        UNPROVED,
    ),
    "retried step": case(
        alone(step("pytest", id="t", may_fail=True), step("pytest", when="steps.t.outcome == 'failure'")),
        "pass",
    ),
    "background": case(alone(step("pytest", id="t", background=True), "x", step(wait="t")), "pass"),
    "background, cancelled": case(
        alone(step("pytest", id="t", background=True), step(cancel="t")), UNPROVED, "cancelled"
    ),
    "parallel": case(alone(step(parallel=[step("ruff"), step("pytest")])), "pass"),
    "retried command": case(alone("pytest || pytest --last-failed"), "pass"),
    "second run masked": case(alone("pytest unit", "pytest slow | tee log"), UNPROVED, "pipe"),
    "early exit": case(alone("git diff --quiet HEAD~ src && exit 0\npytest"), UNPROVED, "ends well"),
    "hollow by environment": case(alone(env={"PYTEST_ADDOPTS": "--collect-only"}), UNPROVED, "hollow"),
    "a number that is always above 0": case(
        alone("pytest", when="github.event.pull_request.number > 0"), "pass"
    ),
    "a number that may be above 9": case(alone("pytest", when="github.event.number > 9"), UNPROVED),
    "a matrix from JSON inside unknown JSON": case(
        behind(gate(), test=job(matrix={"b": "${{ fromJSON(fromJSON(vars.A).b) }}"})), "pass"
    ),
    "a matrix from an empty input, in a job that does not start": case(
        behind(
            lenient(["docs", "test"]),
            docs=job(when="inputs.a != ''", matrix={"b": "${{ fromJSON(fromJSON(inputs.a).b) }}"}),
        ),
        "pass",
    ),
    "only mentioned": case(alone("pip install pytest", "echo pytest"), UNPROVED, "neither it nor"),
    "command from the matrix": case(
        behind(gate(), test=job("${{ matrix.c }}", matrix={"c": ["ruff", "pytest"]})), "pass"
    ),
    "second run masked on purpose": case(alone("pytest", "pytest slow || true"), f"{UNPROVED}?", "this run"),
    "every run masked on purpose": case(alone("pytest unit || :", "pytest slow || true"), UNPROVED),
    "second status saved and forgotten": case(alone("pytest", "pytest slow || s=$?\necho $s"), UNPROVED),
    "retry loop": case(alone("for n in 1 2; do pytest && exit 0; done\nexit 1"), "pass"),
    "retry loop that runs out": case(alone("for n in 1 2; do pytest && break; done\necho"), UNPROVED),
    "loop over suites": case(alone("set +e\nfor d in a b; do pytest $d; done"), UNPROVED),
    "own Windows runner": case(alone("pytest\ncoverage xml", runs_on=["self-hosted", "win11"]), UNPROVED),
    "runner of any system": case(alone("pytest\ncoverage xml", runs_on="big"), "unjudged", "shell: bash"),
    "runner of any system, tests last": case(alone("pip list\npytest", runs_on="big"), "pass"),
    "runner that has bash": case(alone("sudo true", "pytest\ncoverage xml", runs_on="big"), "pass"),
    "runner of containers": case(alone("pytest\ncoverage xml", runs_on="big", container="x"), "pass"),
    "callee asks for more": case(
        {"ci.yml": behind(gate(), test=job(uses=CALL, permissions="read-all"))}
        | called(t=job(permissions={"checks": "write"})),
        ABSENT,
        "does not grant `checks: write`",
    ),
    "callee asks for less": case(
        {"ci.yml": behind(gate(), test=job(uses=CALL, permissions={"checks": "write"}))}
        | called(t=job(permissions={"checks": "read"})),
        "pass",
    ),
    "retry action": case(alone(step(uses="nick-fields/retry@v3", given={"command": "pytest"})), "pass"),
    "opaque": case(alone("nox -s tests"), "unjudged", "workflows.assume"),
    "stated command": case(
        alone("nox -s tests"), "pass", more=ASSUME + 'command = "nox -s tests"\nruns = ["pytest"]'
    ),
    "stated, then masked": case(
        alone("nox -s tests || true"), UNPROVED, more=ASSUME + 'command = "nox"\nruns = ["pytest"]'
    ),
    "action that may run it": case(alone(step(uses="a/pytest-action@v1")), "unjudged", "a/pytest-action"),
    "stated step": case(
        alone(step(uses="a/b@v1", name="Test")), "pass", more=ASSUME + 'step = "Test"\nruns = ["pytest -q"]'
    ),
    "workspace": case(
        {
            "ci.yml": alone(
                step("bash ${{ github.workspace }}/ci/t.sh", working_directory="${{ github.workspace }}")
            ),
            "ci/t.sh": "bash ci/u.sh",
            "ci/u.sh": "pytest",
        },
        "pass",
    ),
    "composite": case({"ci.yml": alone(step(uses=X))} | composite(step("pytest")), "pass"),
    "composite is off": case(
        {"ci.yml": alone(step(uses=X))}
        | composite(step("pytest", when="inputs.t == 'true'"), inputs={"t": {"default": False}}),
        UNPROVED,
        "action.yml",
    ),
    "composite may fail": case(
        {"ci.yml": alone(step(uses=X, may_fail=True))} | composite(step("pytest")), UNPROVED, "ci.yml"
    ),
    "composite's script": case(
        {"ci.yml": alone(step(uses=X)), ".github/actions/x/t.sh": "pytest\necho done"}
        | composite(step('bash "${{ github.action_path }}/t.sh"')),
        UNPROVED,
        "t.sh",
    ),
    # Matrices
    "experimental leg": case(
        behind(gate(), test=job(matrix=EXPERIMENTS, may_fail="${{ matrix.new }}")), "pass"
    ),
    "every leg experimental": case(
        behind(gate(), test=job(matrix={"new": [True]}, may_fail="${{ matrix.new }}")), UNPROVED
    ),
    "windows leg": case(
        behind(gate(), test=job("pytest\npip list", matrix=SYSTEMS, runs_on="${{ matrix.os }}")),
        UNPROVED,
        "(windows-latest)",
    ),
    "one leg runs it": case(
        behind(
            gate(),
            test=job(step("pytest", when="runner.os == 'Linux'"), matrix=SYSTEMS, runs_on="${{ matrix.os }}"),
        ),
        "pass",
    ),
    "no leg runs it": case(
        behind(gate(), test=job(step("pytest", when="matrix.py == '3.10'"), matrix={"py": ["3.1"]})), UNPROVED
    ),
    "computed matrix": case(behind(gate(), test=job(matrix="${{ fromJSON(vars.M) }}")), "pass"),
    "computed axis": case(behind(gate(), test=job(matrix={"n": "${{ fromJSON(vars.N) }}"})), "pass"),
    "computed exclusion": case(
        behind(
            gate(),
            test=job(
                step("pytest", when="matrix.n == 1"),
                matrix={"n": [1, 2], "exclude": [{"n": "${{ vars.N }}"}]},
            ),
        ),
        "unjudged",
    ),
    "computed matrix decides": case(
        behind(gate(), test=job(step("pytest", when="matrix.t"), matrix="${{ fromJSON(vars.M) }}")),
        "unjudged",
        "computed",
    ),
    # Calls
    "call": case({"ci.yml": behind(gate(), test=job(uses=CALL))} | called(t=job()), "pass"),
    "inner job skipped": case(
        {"ci.yml": behind(gate(), test=job(uses=CALL))} | called(t=job(when="inputs.go"), u=job("x")),
        UNPROVED,
        "`test / t` is skipped",
    ),
    "inner job may skip": case(
        {"ci.yml": behind(gate(), test=job(uses=CALL))} | called(t=job(when="vars.GO"), u=job("x")),
        "pass",
        more='may-skip = ["t"]',
    ),
    "caller may skip": case(
        {"ci.yml": behind(lenient(), test=job(uses=CALL, when="vars.GO"))} | called(t=job()),
        "pass",
        more='may-skip = ["test"]',
    ),
    "inner job may fail": case(
        {"ci.yml": behind(gate(), test=job(uses=CALL))} | called(t=job(may_fail=True)), UNPROVED, "lib.yml"
    ),
    "env does not cross": case(
        {"ci.yml": workflow(top={"env": {"GO": "1"}}, test=job(uses=CALL), ci=gate())}
        | called(t=job(step("pytest", when="env.GO == 1"))),
        UNPROVED,
    ),
    "output of a call": case(
        {
            "ci.yml": behind(
                lenient(["changes", "test"]), changes=job(uses=CALL), test=job(needs="changes", when=CHANGED)
            )
        }
        | called(
            {"outputs": {"code": {"value": "${{ jobs.t.outputs.c }}"}}}, t=job("x", outputs={"c": "true"})
        ),
        "pass",
    ),
    "remote": case(behind(gate(), test=job(uses="a/b/.github/workflows/t.yml@v1")), "unjudged", "t.yml"),
    "stated remote": case(
        behind(gate(), test=job(uses="a/b/.github/workflows/t.yml@v1")),
        "pass",
        more=ASSUME + 'uses = "a/b/*"\nruns = ["pytest"]',
    ),
    "remote beside the tests": case(
        behind(gate(needs=["r", "test"]), r=job(uses="a/b/.github/workflows/t.yml@v1")), "pass"
    ),
    # Arrival
    "a name that might be the same": case(workflow(ci=job(), a=job("x", name="${{ vars.N }}")), "pass"),
    "renamed": case(alone(name="CI"), ABSENT, "reports `CI`"),
    "named": case(workflow(build=job(name="ci")), "pass"),
    "no such job": case(workflow(cj=job()), ABSENT, "did you mean `cj`"),
    "name varies": case(
        alone(name="${{ github.event.pull_request.draft && 'draft' || 'ci' }}"), ABSENT, "is a draft"
    ),
    "name is unknown": case(alone(name="${{ vars.NAME }}"), "unjudged", "only known when"),
    "caller's name": case({"ci.yml": workflow(ci=job(uses=CALL))} | called(t=job()), ABSENT, "`ci / t`"),
    "callee's name": case({"ci.yml": workflow(a=job(uses=CALL))} | called(ci=job()), ABSENT, "`a / ci`"),
    "skipped matrix": case(alone(matrix={"py": [1, 2]}, when="vars.A"), ABSENT, "`ci (1)`"),
    "push only": case(alone(on="push"), ABSENT, "add `pull_request`"),
    "other branch": case(alone(on={"pull_request": {"branches": ["dev"]}}), ABSENT, "for `main`"),
    "negated branch": case(alone(on={"pull_request": {"branches": ["**", "!ma*"]}}), ABSENT),
    "second branch": case(
        alone(on={"pull_request": {"branches": ["main"]}}),
        ABSENT,
        "release/x",
        'branches = ["main", "release/*"]',
    ),
    "ignored paths": case(alone(on={"pull_request": {"paths-ignore": ["docs/**"]}}), ABSENT, "changes only"),
    "every path": case(alone(on={"pull_request": {"paths": ["**"]}}), "pass"),
    "no synchronize": case(alone(on={"pull_request": {"types": ["opened"]}}), ABSENT, "`synchronize`"),
    "no merge group": case(alone(), ABSENT, "`merge_group`", "merge-queue = true"),
    "merge group": case(alone(on=["pull_request", "merge_group"]), "pass", more="merge-queue = true"),
    "merge group skips": case(
        alone(on=["pull_request", "merge_group"], when="github.event.pull_request"),
        UNPROVED,
        "on merge_group",
        "merge-queue = true",
    ),
    "base's code": case(alone(on="pull_request_target"), UNPROVED, "base's code"),
    "base is fetched": case(alone("git fetch origin main", "pytest", on="pull_request_target"), UNPROVED),
    "base is checked out": case(alone(checkout(ref="${{ github.base_ref }}"), "pytest"), UNPROVED, "`ref`"),
    "main is checked out": case(alone(checkout(ref="main"), "pytest"), UNPROVED),
    "git moves to main": case(alone(checkout(), "git checkout -q origin/main", "pytest"), UNPROVED, "base's"),
    "git resets to the base": case(alone("git reset --hard origin/${{ github.base_ref }}\npytest"), UNPROVED),
    "git moves to main and back": case(alone("git switch main", "git switch -", "pytest"), "pass"),
    "git moves to main afterwards": case(alone("pytest\ngit checkout main"), "pass"),
    "git takes a file from main": case(alone("git checkout main -- tox.ini", "pytest"), "pass"),
    "both sides are tested": case(alone("pytest", "git checkout main", "pytest"), "pass"),
    "main is checked out beside": case(alone(checkout(), checkout(ref="main", path="old"), "pytest"), "pass"),
    "head's code": case(
        alone(
            step(uses="actions/checkout@v7", given={"ref": "${{ github.event.pull_request.head.sha }}"}),
            "pytest",
            on="pull_request_target",
        ),
        "pass",
    ),
    "push and pull request": case(alone(on=["push", "pull_request"]), "pass"),
    "twin on push": case({"ci.yml": alone(), "b.yml": alone("true", on="push")}, "check-ambiguous", "b.yml"),
    "twin on main": case(
        {"ci.yml": alone(), "b.yml": alone("true", on={"push": {"branches": ["main"]}})}, "pass"
    ),
    "twin legs": case(alone(name="${{ 'ci' }}", matrix={"py": [1, 2]}), "check-ambiguous", "one leg"),
    "broken neighbour": case(
        {"ci.yml": alone("pytest || true"), "b.yml": "on: [\n"}, f"{UNPROVED} unjudged", "b.yml"
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_verdicts(repo, name):
    files, verdict, says, settings = CASES[name]
    found, said = judged(repo, files, settings)
    assert (found, says in said) == (verdict, True), said


@pytest.mark.parametrize(
    ("check", "files", "verdict"),
    [
        ("t (3.1, a)", workflow(t=job(matrix={"py": [3.10, 3.2], "o": [{"k": "a"}]})), "pass"),
        ("t (2)", workflow(t=job(step("pytest", when="matrix.n == 1"), matrix={"n": [1, 2]})), UNPROVED),
        ("t (1)", workflow(t=job(matrix={"n": [1]}, when="vars.A")), ABSENT),
        ("on 1", workflow(t=job(name="on ${{ matrix.n }}", matrix={"n": [1, 2]})), "pass"),
        ("a / t", {"ci.yml": workflow(a=job(uses=CALL))} | called(t=job()), "pass"),
        ("a / t", {"ci.yml": workflow(a=job(uses=CALL, when="vars.A"))} | called(t=job()), ABSENT),
        ("a / t", {"ci.yml": workflow(a=job(uses=CALL))} | called(b=job("x"), t=job(needs="b")), IGNORED),
        ("a / t", workflow(a=job(uses="o/r/.github/workflows/x.yml@v1")), "unjudged"),
    ],
)
def test_names_of_legs_and_called_jobs(repo, check, files, verdict):
    found, said = judged(repo, files, REQUIRED.replace('"ci"', f'"{check}"'))
    assert found == verdict, said


def test_without_runs_an_allowed_failure_is_an_error(repo):
    files = behind(gate(alls_green(allowed_failures="test")))
    found, said = judged(repo, files, '[[workflows.required]]\ncheck = "ci"')
    assert (found, "out of `allowed-failures`" in said) == (IGNORED, True)


def test_the_repository_is_read_from_its_remote(git_repo):
    git_repo.git("remote", "add", "origin", "git@github.com:a/b.git")
    assert judged(git_repo, alone(when="github.repository == 'a/b'"), REQUIRED)[0] == "pass"
    git_repo.git("remote", "add", "upstream", "https://github.com/c/b")
    assert git_repo.check("workflows").rules == [f"workflows/{UNPROVED}"]


def test_a_kept_verdict_follows_the_files_behind_it(repo):
    files = {"ci.yml": alone(step(uses=X)), "ci/t.sh": "pytest"} | composite(step("bash ci/t.sh"))
    assert judged(repo, files, REQUIRED)[0] == judged(repo, {})[0] == "pass"
    assert judged(repo, {"ci/t.sh": "pytest || true"})[0] == UNPROVED
    assert judged(repo, composite(step("pytest")))[0] == "pass"
    assert judged(repo, {"b.yml": alone()})[0] == "check-ambiguous"


def test_a_kept_verdict_follows_a_script_that_a_later_step_only_looks_for(repo):
    files = {"ci.yml": alone("bash ci/test.sh", "[ -f ci/test.sh ]"), "ci/test.sh": "pytest"}
    assert judged(repo, files, REQUIRED)[0] == "pass"
    assert judged(repo, {"ci/test.sh": "pytest | tee log"})[0] == UNPROVED


@pytest.mark.parametrize(
    ("script", "says"),
    [("pytest ${{ vars.ARGS }}", "is taken not to make `pytest` hollow"), ("pytest -k ${{ vars.K }}", "")],
)
def test_an_unknown_argument_is_shown(repo, script, says):
    assert judged(repo, alone(script), REQUIRED)[0] == "pass"
    notes = repo.check("workflows").area("workflows").get("notes", [])
    assert [says in note for note in notes] == [True] * bool(says)


def test_pytests_own_settings_can_make_it_hollow(repo):
    assert judged(repo, alone(), REQUIRED)[0] == "pass"
    repo.write({"pytest.ini": "[pytest]\naddopts = -q --co"})
    found, said = judged(repo, {})
    assert (found, said.startswith("pytest.ini:2:")) == (UNPROVED, True)
    assert judged(repo, alone("pytest -c ci.ini"))[0] == "pass"


def test_workflows_below_the_top_are_said_not_to_count(git_repo):
    git_repo.write({"api/greenproof.toml": REQUIRED, "api/.github/workflows/ci.yml": alone()})
    result = git_repo.cli("check", "workflows", cwd="api")
    assert (result.code, "only the one at the top" in result.out) == (1, True)


def test_a_project_in_a_monorepo(git_repo):
    git_repo.write(
        {"api/greenproof.toml": REQUIRED, ".github/workflows/ci.yml": behind(job(alls_green(), needs="test"))}
    )
    [finding] = git_repo.check("workflows", cwd="api").findings
    assert finding["path"] == "../.github/workflows/ci.yml"
    assert 'j0["test: failure"]' in git_repo.cli("check", "workflows", "--format", "markdown", cwd="api").out


@pytest.mark.parametrize(
    ("test", "above", "code"),
    [
        (step("pytest", working_directory="api"), True, 0),
        (step("pytest api/tests"), True, 0),
        (step("pytest"), False, 0),
        (step("pytest"), True, 1),
        (step("cd web && pytest"), False, 1),
    ],
)
def test_another_projects_tests_do_not_count(git_repo, test, above, code):
    git_repo.write({"api/greenproof.toml": REQUIRED, "web/a.py": "", ".github/workflows/ci.yml": alone(test)})
    result = git_repo.write({"greenproof.toml": ""} if above else {}).check("workflows", cwd="api")
    assert result.code == code, result.output
