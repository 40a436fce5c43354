"""Aggregate gates, found with no settings."""

import pytest

from support.actions import DENY, alls_green, detector, gate, job, judged, lenient, on_needs, step, workflow

LEAKS = "leaky-gate"
RESULT = {"R": "${{ needs.test.result }}"}
CHANGED = "needs.changes.outputs.code == 'true'"
TWO = {"needs": ["lint", "test"]}
CALL = "./.github/workflows/lib.yml"
LEAKY_LIBRARY = workflow("workflow_call", test=job(), x=job(alls_green(), needs="test"))


def with_test(**jobs):
    return workflow(**{"test": job(), "lint": job("ruff")} | jobs)


CASES = {
    "sound": (with_test(x=gate()), "pass", 1),
    "skipped with its needs": (with_test(x=job(alls_green(), needs="test")), LEAKS, 1),
    "does nothing": (with_test(all_checks=job("echo fine", needs="test")), LEAKS, 1),
    "only prints": (with_test(ci=gate(step("echo $R", env=RESULT))), LEAKS, 1),
    "step's own failure()": (with_test(ci_ok=gate(step("exit 1", when="failure()"))), LEAKS, 1),
    "forgets one": (with_test(x=gate(step('[ "$R" = success ]', env=RESULT), **TWO)), LEAKS, 1),
    "calls one optional": (
        with_test(x=gate(step('echo "lint is advisory"\n[ "$R" = success ]', env=RESULT), **TWO)),
        "pass",
        1,
    ),
    "filters one out": (
        with_test(x=gate(on_needs("""jq -e 'del(.lint) | all(.result == "success")' <<<"$NEEDS\""""), **TWO)),
        "pass",
        1,
    ),
    "only misses cancellation": (with_test(x=gate(step('[ "$R" != failure ]', env=RESULT))), f"{LEAKS}?", 1),
    "not cancelled": (with_test(x=gate(when="!cancelled()")), "pass", 1),
    "own repository": (with_test(x=gate(when="always() && github.repository_owner == 'a'")), "pass", 1),
    "inverted": (with_test(x=gate("exit 1", when=f"always() && ({DENY})")), "pass", 1),
    "inverted, no status": (with_test(required=gate("exit 1", when=DENY)), LEAKS, 1),
    "as a command": (with_test(x=gate(f"${{{{ ({DENY}) && 'false' || 'true' }}}}")), "pass", 1),
    "job that may fail": (with_test(test=job(may_fail=True), x=gate(**TWO)), "pass", 1),
    "allowed failure": (with_test(x=gate(alls_green(allowed_failures="test"), **TWO)), "pass", 1),
    "feeds an allowed failure": (
        with_test(a=job("x"), test=job(needs="a"), x=gate(alls_green(allowed_failures="test"), **TWO)),
        "pass",
        1,
    ),
    "leg that may fail": (
        with_test(test=job(matrix={"n": [0, 1]}, may_fail="${{ matrix.n == 1 }}"), x=gate()),
        "pass",
        1,
    ),
    "detector left out": (
        with_test(changes=detector(), test=job(needs="changes", when=CHANGED), x=lenient()),
        LEAKS,
        1,
    ),
    "detector's failure read as no change": (
        with_test(
            changes=detector(),
            test=job(needs="changes", when=CHANGED),
            gate=gate(
                step(
                    '[ "$C" = true ] || exit 0\n[ "$R$L" = successsuccess ]',
                    env=RESULT | {"C": "${{ needs.changes.outputs.code }}", "L": "${{ needs.lint.result }}"},
                ),
                needs=["changes", "lint", "test"],
            ),
        ),
        LEAKS,
        1,
    ),
    "computed skips": (
        with_test(
            changes=detector(),
            test=job(needs="changes", when=CHANGED),
            x=gate(
                alls_green(allowed_skips=f"${{{{ !({CHANGED}) && 'test' || '' }}}}, lint"),
                needs=["changes", "test"],
            ),
        ),
        "pass",
        1,
    ),
    "unknown skips": (with_test(x=gate(alls_green(allowed_skips="${{ vars.SKIPS }}"))), "pass", 1),
    "unread": (with_test(gate=gate(on_needs("python gate.py"))), "unjudged", 1),
    "notice": (with_test(notify=gate(on_needs("python tell.py"))), "pass", 0),
    "notice that needs a secret": (
        with_test(tell=gate(on_needs('[ -n "$(cat hook)" ] || exit 1\necho "$NEEDS"'))),
        "pass",
        0,
    ),
    "summary": (with_test(summary=gate(step('echo "$R" >> "$GITHUB_STEP_SUMMARY"', env=RESULT))), "pass", 0),
    "deployment": (
        with_test(ship=gate("./ship", when="always() && needs.test.result == 'success'")),
        "pass",
        0,
    ),
    "stands in for idle jobs": (
        with_test(changes=detector(), none_required=job("echo none", needs="changes", when=f"!({CHANGED})")),
        "pass",
        0,
    ),
    "ordinary job": (with_test(check=job("mypy", needs="test")), "pass", 0),
    "for the merge queue": (
        with_test(x=gate(when="always() && github.event_name == 'merge_group'")),
        "pass",
        0,
    ),
    "in a called workflow": ({"ci.yml": workflow(a=job(uses=CALL)), "lib.yml": LEAKY_LIBRARY}, LEAKS, 1),
    "called, below another": (
        {"ci.yml": workflow(test=job(uses=CALL), x=gate()), "lib.yml": LEAKY_LIBRARY},
        "pass",
        1,
    ),
    "not on pull requests": (workflow("push", test=job(), ci=job(alls_green(), needs="test")), "pass", 0),
}


@pytest.mark.parametrize("name", CASES)
def test_verdicts(repo, name):
    files, verdict, gates = CASES[name]
    found, said = judged(repo, files)
    assert (found, len(repo.check("workflows").area("workflows")["facts"]["gates"])) == (verdict, gates), said


def test_each_job_left_out_is_named(repo):
    files = with_test(a=job("x"), b=job("x"), test=job(needs="a"), lint=job("x", needs="b"), x=lenient(**TWO))
    fixes = [
        finding["fix"]
        for finding in repo.write({".github/workflows/ci.yml": files}).check("workflows").findings
    ]
    assert sorted(fixes) == ["add `a` to its needs", "add `b` to its needs"]


def test_a_search_past_its_limit_is_not_green(repo, monkeypatch):
    monkeypatch.setattr("greenproof.formats.actions.symbolic.solver.MAX_STEPS", 1)
    found, said = judged(repo, with_test(x=lenient()))
    assert (found, "reached its limit" in said) == ("unjudged", True)


def test_no_workflows(repo):
    assert repo.check("workflows").area("workflows")["status"] == "not-applicable"
