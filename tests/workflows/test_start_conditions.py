"""A contract's `only-on` and `after`."""

import pytest

from support.actions import job, judged, step, workflow

WRONG, SOON = "wrong-occasion", "starts-too-soon"
CONTRACT = '[[workflows.contract]]\nname = "c"\nworkflow = "ci.yml"\njob = "ship"\n'
MAIN, TAGS = '{ event = "push", branch = "main" }', '{ event = "push", tag = "v*" }'
ON = ["push", "pull_request"]
IS_MAIN = "github.ref == 'refs/heads/main'"
CALL = "./.github/workflows/lib.yml"


@pytest.mark.parametrize(
    ("on", "condition", "allowed", "says"),
    [
        (ON, IS_MAIN, MAIN, None),
        (ON, IS_MAIN.upper(), MAIN, None),
        (ON, "github.ref_name == 'main' && github.ref_type == 'branch'", MAIN, None),
        (ON, "github.ref == format('refs/heads/{0}', github.event.repository.default_branch)", MAIN, None),
        (ON, "!(github.event_name != 'push' || github.ref != 'refs/heads/main')", MAIN, None),
        (ON, """contains(fromJSON('["refs/heads/main"]'), github.ref)""", MAIN, None),
        (ON, "github.ref_name == 'main'", MAIN, "the tag `main`"),
        (ON, "startsWith(github.ref, 'refs/heads/main')", MAIN, "`mainx`"),
        (ON, "endsWith(github.ref, '/main')", MAIN, "main`"),
        (ON, "contains('refs/heads/main', github.ref)", MAIN, "the branch `m"),
        (ON, f"${{{{ {IS_MAIN} }}}}\n", MAIN, "`other`"),
        (ON, f"{IS_MAIN} || 'refs/heads/dev'", MAIN, "`other`"),
        (ON, f"{IS_MAIN} || vars.FORCE", MAIN, "vars.FORCE"),
        (ON, "github.ref_name == vars.BRANCH", MAIN, "on push"),
        (["push", "pull_request_target"], IS_MAIN, MAIN, "on pull_request_target"),
        (["push", "workflow_dispatch"], IS_MAIN, MAIN, "on workflow_dispatch"),
        (["push", "workflow_dispatch"], IS_MAIN, f'{MAIN}, {{ event = "workflow_dispatch" }}', None),
        ({"push": None, "schedule": [{"cron": "0 0 * * *"}]}, IS_MAIN, MAIN, "on schedule"),
        ({"pull_request": {"types": ["closed"]}}, IS_MAIN, MAIN, "was merged"),
        ({"push": {"branches": ["main"], "tags": ["v*"]}}, "true", MAIN, "the tag `vx`"),
        ({"push": {"branches": ["main"], "tags": ["v[0-9]+.*"]}}, "true", f"{MAIN}, {TAGS}", None),
        ({"push": {"branches-ignore": ["dev"]}}, "true", MAIN, "`other`"),
        ({"push": {"tags": ["*", "!rc*"]}}, "true", TAGS, "`other`"),
        ({"push": {"branches": ["release/**"]}}, "true", '{ event = "push", branch = "release/*" }', None),
        (ON, "startsWith(github.ref, 'refs/tags/v')", TAGS, None),
        (ON, "startsWith(github.ref, 'refs/tags/')", TAGS, "the tag `other`"),
        (ON, "startsWith(github.ref_name, 'v')", TAGS, "the branch `v"),
        (
            "release",
            "startsWith(github.event.release.tag_name, 'v')",
            '{ event = "release", tag = "v*" }',
            None,
        ),
        ("workflow_run", IS_MAIN, '{ event = "workflow_run", branch = "main" }', "head_branch == 'main'"),
        (
            "workflow_run",
            "github.event.workflow_run.head_branch == 'main'",
            '{ event = "workflow_run", branch = "main" }',
            None,
        ),
        ("pull_request", "github.base_ref == 'main'", '{ event = "pull_request", branch = "main" }', None),
        ("workflow_call", "true", MAIN, "on push"),
        ("workflow_call", "true", '{ event = "workflow_call" }', None),
        (
            {"push": None, "workflow_dispatch": {"inputs": {"go": {"type": "boolean"}}}},
            "inputs.go",
            '{ event = "workflow_dispatch" }',
            None,
        ),
    ],
)
def test_only_on(repo, on, condition, allowed, says):
    found, said = judged(
        repo, workflow(on, ship=job("x", when=condition)), f"{CONTRACT}only-on = [{allowed}]"
    )
    assert (found, (says or "") in said) == (WRONG if says else "pass", True), said


def shipping(ship, **jobs):
    return workflow("push", **{"test": job()} | jobs, ship=ship)


@pytest.mark.parametrize(
    ("files", "verdict", "says"),
    [
        (shipping(job("x", needs="test")), "pass", ""),
        (shipping(job("x", needs="a"), a=job("x", needs="test", when="always()")), "pass", ""),
        (shipping(job("x", needs="test", when="always() && needs.test.result == 'success'")), "pass", ""),
        (shipping(job("x")), SOON, "without waiting"),
        (shipping(job("x", needs="test", when="!cancelled()")), SOON, "`test` fails"),
        (
            shipping(job("x", needs="test", when="always() && needs.test.result != 'failure'")),
            SOON,
            "is cancelled",
        ),
        (
            shipping(job("x", needs="test", when="!failure() && !cancelled()"), test=job(when="vars.T")),
            SOON,
            "is skipped",
        ),
        (shipping(job("x", needs="test", when="!failure() && !cancelled()")), f"{SOON}?", "timeout"),
        (shipping(job("x", needs="test"), test=job(may_fail=True)), SOON, "remove `continue-on-error`"),
        (
            shipping(
                job("x", needs="a", when="always() && needs.a.result == 'success'"),
                a=job("x", needs="test", when="always()"),
            ),
            SOON,
            "add `test` to its needs",
        ),
        (workflow("push", tests=job(), ship=job("x", needs="tests")), "unjudged", "did you mean `tests`"),
    ],
)
def test_after(repo, files, verdict, says):
    found, said = judged(repo, files, f'{CONTRACT}after = ["test"]')
    assert (found, says in said) == (verdict, True), said


@pytest.mark.parametrize(
    ("steps", "verdict"),
    [
        ([step("pytest", id="t"), step("docker push a", when=IS_MAIN)], "pass"),
        ([step("pytest", id="t"), step("docker push a")], WRONG),
        ([step("pytest", id="t", background=True), step("docker push a", when=IS_MAIN)], SOON),
        (
            [
                step("pytest", id="t", background=True),
                step(wait_all=None),
                step("docker push a", when=IS_MAIN),
            ],
            "pass",
        ),
        ([step(parallel=[step("pytest", id="t"), step("docker push a", when=IS_MAIN)])], SOON),
        ([step(parallel=[step("pytest", id="t")]), step("docker push a", when=IS_MAIN)], "pass"),
        ([step("pytest", id="t"), step("docker push a", when=f"always() && {IS_MAIN}")], SOON),
        ([step("pytest", id="t", may_fail=True), step("docker push a", when=IS_MAIN)], SOON),
        ([step("docker push a", when=IS_MAIN), step("pytest", id="t")], SOON),
        ([step('[ "$GITHUB_REF" = refs/heads/main ]', id="t"), step("docker push a")], "pass"),
    ],
)
def test_a_step(repo, steps, verdict):
    settings = f'{CONTRACT}step = {{ runs = "docker push" }}\nonly-on = [{MAIN}]\nafter = ["t"]'
    found, said = judged(repo, workflow(ON, ship=job(*steps)), settings)
    assert found == verdict, said


@pytest.mark.parametrize(
    ("caller", "verdict"),
    [
        (job(uses=CALL, needs="test", given={"go": f"${{{{ {IS_MAIN} }}}}"}), "pass"),
        (job(uses=CALL, needs="test", given={"go": True}), WRONG),
        (job(uses=CALL, when=IS_MAIN, given={"go": True}), SOON),
    ],
)
def test_a_called_job_is_judged_through_its_callers(repo, caller, verdict):
    callee = workflow(
        {"workflow_call": {"inputs": {"go": {"type": "boolean"}}}}, ship=job("x", when="inputs.go")
    )
    settings = CONTRACT.replace("ci.yml", "lib.yml") + f'only-on = [{MAIN}]\nafter = ["test"]'
    found, said = judged(repo, {"ci.yml": workflow(ON, test=job(), call=caller), "lib.yml": callee}, settings)
    assert found == verdict, said


def test_a_workflow(repo):
    settings = CONTRACT.replace('job = "ship"\n', f"only-on = [{TAGS}]")
    assert judged(repo, workflow({"push": {"tags": ["v*"]}}, a=job()), settings)[0] == "pass"
    assert judged(repo, workflow("push", a=job()))[0] == WRONG


def test_a_job_can_set_an_output_and_then_fail(repo):
    build = job(
        step('echo "go=yes" >> "$GITHUB_OUTPUT"', id="s"), "make", outputs={"go": "${{ steps.s.outputs.go }}"}
    )
    ship = job("./ship", needs="build", when="always() && needs.build.outputs['go'] == 'yes'")
    assert judged(repo, workflow(build=build, ship=ship), f'{CONTRACT}after = ["build"]\n')[0] == SOON
