"""Gates over more results than can all be tried: proved, refuted or not judged, but never taken on trust."""

import contextlib
import itertools
import random
import re

import pytest

from greenproof.core.finding import Unjudged
from greenproof.formats.actions.expressions.syntax import parse_condition
from greenproof.formats.actions.runs.needs import RESULTS, result_of
from greenproof.formats.actions.runs.wide_scripts.shell_uses import Reader
from greenproof.formats.actions.runs.wide_scripts.uses import VALUE, Uses
from greenproof.formats.actions.symbolic.combinations import mark
from greenproof.formats.actions.symbolic.evaluate import Scope
from greenproof.formats.actions.symbolic.logic import Logic
from support.actions import gate, job, judged, on_needs, step, workflow

LEAKS = "leaky-gate"
NAMES = [f"j{number}" for number in range(6)]
LIST = "${{ join(needs.*.result, ' ') }}"
FAILED = """n=$(jq '[.[] | select(.result == "failure" or .result == "cancelled")] | length' <<<"$NEEDS")\n"""


def jq(program, options="-e"):
    return f"jq {options} '{program}' <<<\"$NEEDS\""


def each(text, separator="\n"):
    return separator.join(text.replace("RESULT", "${{ needs.JOB.result }}").replace("JOB", n) for n in NAMES)


def verdict(repo, *steps, names=NAMES, files=None):
    steps = [on_needs(each) if isinstance(each, str) else each for each in steps]
    jobs = {name: job(when=f"vars.{name} == 'x'") for name in names}
    return judged(repo, {"ci.yml": workflow(**jobs, gate=gate(*steps, needs=names)), **(files or {})})


SOUND = {
    "jq": jq('all(.result == "success")'),
    "jq lists the bad ones": 'bad=$({})\nif [ -n "$bad" ]; then echo "${{bad:0:99}}"; exit 1; fi'.format(
        jq(r'to_entries[] | select(.value.result != "success") | "\(.key): \(.value.result)"', "-r")
    ),
    "jq with one exception": jq('.j0.result == "success" and all(.result | IN("success", "skipped"))'),
    "jq looks each up": each(f'[ "$({jq(".JOB.result", "-r")})" = success ] || exit 1'),
    "grep": 'if echo "$NEEDS" | grep -qE "failure|cancelled"; then exit 1; fi',
    "a count": FAILED + '[ "$n" -lt 1 ]',
    "a loop that counts": f"n=0; for r in {LIST}; do [ $r = success ] || n=$((n + 1)); done; exit $n",
    "a written list": f'! echo "{each("RESULT", " ")}" | tr " " "\\n" | grep -qvE "success|skipped"',
    "by name": f'bad=0\n{each("[ RESULT = success ] || bad=1")}\nexit "$bad"',
    "by name, with a message": f'bad=""\n{each("[ RESULT = success ] || bad=$bad,JOB")}\n[ -z "$bad" ]',
    "after a table": each('echo "JOB: RESULT" | sed s/^/-/') + "\n" + jq('all(.result == "success")'),
}
LEAKY = {
    "keeps the last": jq('.[].result == "success"'),
    "skips the last": jq('[.[]][:-1] | all(.result == "success")'),
    "misses one": jq('.j4.result = "success" | all(.result == "success")'),
    "all alike": jq("[.[].result] | unique | length == 1"),
    "three failures": FAILED + '[ "$n" -eq 0 ] || [ "$n" -eq 3 ]',
    "a status that wraps": FAILED + "exit $((n % 4))",
    "a list compared with one": "b=$({})\n[ \"$b\" != failure ] && ! grep -qE 'cancel|skip' <<<$b".format(
        jq('.[].result | select(. != "success")', "-r")
    ),
    "two named ones": jq(
        'all(.result == "success") or (.j2.result == "failure" and .j5.result == "skipped")'
    ),
    "a skip resets": f"for r in {LIST}; do case $r in fail*|canc*) b=1;; skipped) b=0;; esac; done; exit $b",
    "a flag that toggles": f"b=0; for r in {LIST}; do [ $r = success ] || b=$((1 - b)); done; exit $b",
    "by name, two cancel out": f"n=0\n{each('[ RESULT = success ] || n=$((n + 1))')}\nexit $((n % 2))",
    "by name, one twice": f'bad=0\n{each("[ RESULT = success ] || bad=1").replace("j4", "j3")}\nexit "$bad"',
    "by name, but on a switch": f"bad=0\n{each('[ RESULT = success ] || bad=1')}\n"
    + '[ "${{ github.event.pull_request.draft }}" = true ] || exit "$bad"',
}


@pytest.mark.parametrize("name", SOUND)
def test_a_sound_script_is_proved(repo, name):
    found, said = verdict(repo, SOUND[name])
    assert found == "pass", said


@pytest.mark.parametrize("name", LEAKY)
def test_a_leak_is_found_on_any_mix(repo, name):
    found, said = verdict(repo, LEAKY[name])
    assert found == LEAKS, said


def test_what_is_neither_proved_nor_refuted_is_not_a_pass(repo, monkeypatch):
    monkeypatch.setattr("greenproof.formats.actions.runs.wide_scripts.refiner.MAX_SINGLES", 9)
    found, said = verdict(repo, jq('[.[].result | select(. != "success")] | nth(0) == null'))
    assert (found, "`nth` in it may tell the results apart" in said) == ("unjudged", True), said


@pytest.mark.parametrize(
    ("summary", "file", "refusal", "jobs"),
    [
        ('join(",")', "OUTPUT", "steps.s.outputs.bad != ''", 6),
        ('join(",")', "ENV", "env.bad", 6),
        ("length", "OUTPUT", "steps.s.outputs.bad > 0", 4),
    ],
)
def test_a_later_step_can_act_on_a_summary(repo, summary, file, refusal, jobs):
    bad = jq(f'[to_entries[] | select(.value.result != "success").key] | {summary}', "-r")
    first = on_needs(f'echo "bad=$({bad})" >> "$GITHUB_{file}"') | {"id": "s"}
    assert verdict(repo, first, step("exit 1", when=refusal), names=NAMES[:jobs])[0] == "pass"


@pytest.mark.parametrize(("last", "expected"), [("j3", "pass"), ("j2", LEAKS)])
def test_each_result_is_read_with_its_own_switch(repo, last, expected):
    line = 'if [ "${{{{ vars.{} }}}}" = x ] && [ ${{{{ needs.{}.result }}}} != success ]; then exit 1; fi'
    script = "\n".join(map(line.format, [*NAMES[:3], last], NAMES))
    found, said = verdict(repo, script, names=NAMES[:4])
    assert found == expected, said


def test_jobs_that_it_picks_by_part_of_their_names_are_told_apart(repo):
    script = jq('with_entries(select(.key | startswith("unit"))) | all(.result == "success")')
    found, said = verdict(repo, script, names=[*(f"unit-{n}" for n in range(7)), "lint-a", "unit-z"])
    assert (found, "`lint-a` fails" in said) == (LEAKS, True), said


def test_a_job_that_only_a_script_file_names_is_told_apart(repo):
    found, said = verdict(repo, "bash ci/gate.sh", files={"ci/gate.sh": LEAKY["misses one"]})
    assert (found, "`j4` fails" in said) == (LEAKS, True), said


def test_a_few_jobs_stand_for_many(repo, monkeypatch):
    monkeypatch.setattr("greenproof.formats.actions.runs.wide_scripts.refiner.MAX_TRIES", 80)
    assert verdict(repo, SOUND["a loop that counts"], names=[f"j{n}" for n in range(40)])[0] == "pass"


@pytest.mark.parametrize(
    "condition",
    [
        "contains(join(needs.*.result), 'E,SK')",
        'contains(toJSON(needs), \'"result": "cancelled"\')',
        "startsWith(join(needs.*.result, ''), 'successs')",
        "endsWith(join(needs.*.result), 'ed,failure')",
        "join(needs.*.result, '') == 'successskippedfailure'",
    ],
)
def test_a_search_in_joined_results_is_exact(condition):
    logic, tree = Logic(), parse_condition(f"always() && {condition}")
    picks = {name: logic.pick(RESULTS) for name in "abc"}
    statements = {name: {r: logic.where(pick, r.__eq__) for r in RESULTS} for name, pick in picks.items()}
    needs = {name: {"result": result_of(name, statements[name])} for name in picks}
    holds = Scope(logic, {"needs": needs}).holds(tree)
    for results in itertools.product(RESULTS, repeat=3):
        plain = {name: {"result": result} for name, result in zip(picks, results, strict=True)}
        scenario = logic.find(*(statements[name][plain[name]["result"]] for name in picks))
        assert scenario[holds] == scenario[Scope(logic, {"needs": plain}).holds(tree)], results


def test_any_script_is_read_or_refused(rounds=300):
    rng, scripts = random.Random(5), [*SOUND.values(), *LEAKY.values()]
    for _ in range(rounds):
        script, other = (
            re.sub(r"\$\{\{.*?\}\}", lambda _: mark(rng.randrange(4)), rng.choice(scripts)) for _ in "ab"
        )
        cut, uses = rng.randrange(len(script)), Uses()
        with contextlib.suppress(Unjudged):
            reader = Reader(uses, {"NEEDS": VALUE}, {mark(0), mark(1), mark(2)}, lambda path: None)
            reader.script(script[:cut] + other[rng.randrange(len(other)) :][:20] + script[cut:])
        assert all(position < 4 for positions in uses.lists for position in positions)
