"""The expression language, on known values and on unknown ones."""

import itertools
import random

import pytest

from greenproof.formats.actions.expressions.syntax import (
    ExpressionError,
    parse_condition,
    parse_expression,
    parse_template,
    references,
)
from greenproof.formats.actions.expressions.values import UNKNOWN, is_truthy, scalar
from greenproof.formats.actions.symbolic.evaluate import Scope, render
from greenproof.formats.actions.symbolic.logic import Logic
from greenproof.formats.actions.symbolic.unknowns import equals
from greenproof.formats.actions.symbolic.values import Unknown
from greenproof.formats.yaml_tree import parse_yaml

KNOWN = {"env": {"Py": "3.10", "list": [{"n": 1}, {"n": "b"}, {}], "none": None}}


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("ENV.py", "3.10"),
        ("env.py == 3.1", "true"),
        ("env.py == '3.1'", "false"),
        ("'true' == true", "false"),
        ("env.missing.more == false", "true"),
        ("!'false'", "false"),
        ("!0 == 2", "false"),
        ("'' || 0 || 'it''s'", "it's"),
        ("'a' && 0x10", "16"),
        ("'a' < 'B' && 2 >= '2' && !(NaN <= NaN)", "true"),
        ("'ß' == 'SS'", "false"),
        ("join(env.list.*.n, '+')", "1+b"),
        ("env.list[1]['N']", "b"),
        ("contains(env.list.*.n, 'B') && !contains(env.list.*.n, '')", "true"),
        ("startsWith('Main', 'ma') && endsWith(10, 0)", "true"),
        ("format('{{{0}}} {1}', 1e21, env)", "{1E+21} Object"),
        ("toJSON(fromJSON('{\"a\": [1, null]}'))", '{\n  "a": [\n    1,\n    null\n  ]\n}'),
        ("case(false, 1, true, 2, 3)", "2"),
        ("env == env && env.list != fromJSON('[]')", "true"),
        ("vars.X", UNKNOWN),
        ("vars.X && false || 'b'", "b"),
        ("hashFiles('x')", UNKNOWN),
        ("format('a{0}', vars.X)", f"a{UNKNOWN}"),
        ("fromJSON('{')", UNKNOWN),
    ],
)
def test_values(text, value):
    assert render(f"${{{{ {text} }}}}", KNOWN) == value


@pytest.mark.parametrize(
    "text",
    [
        "a",
        "env.",
        "1 2",
        "'open",
        "env.a = 1",
        '"a"',
        "nope()",
        "join()",
        "case(1, 2, 3, 4)",
        "(" * 999,
        "!" * 60 + "1",
        "1" * 30000,
    ],
    ids=lambda text: text[:12],
)
def test_malformed(text):
    with pytest.raises(ExpressionError):
        parse_expression(text)


def test_templates_and_conditions():
    assert render("{${{ '}}' }}} ${{1}}", {}) == "{}}} 1"
    assert parse_condition("true") == parse_condition("${{ success() && true }}")
    assert parse_condition("!Cancelled()") == parse_expression("!cancelled()")
    assert parse_condition("${{ false }}\n").args[1].op == "format"
    assert list(references(parse_template("${{ secrets[env.A] }} ${{ toJSON(needs) }}"))) == [
        ("env", "A"),
        ("secrets", "*"),
        ("needs",),
    ]


def test_yaml_scalars_follow_version_1_2():
    [node] = parse_yaml("x", "[on, yes, 010, 0o10, 1_000, 1:30, 1e3, 3.10, '3.10', TRUE, ~, 2027-01-02]")
    expected = ["on", "yes", 10, 8, "1_000", "1:30", 1000, 3.1, "3.10", True, None, "2027-01-02"]
    assert [scalar(item) for item in node.items] == expected


def random_expression(rng, depth):
    if depth == 0:
        return rng.choice(["vars.a", "vars.b", "'x'", "'xy'", "''", "true", "null"])
    form = rng.choice(
        [
            "!{}",
            "({} && {})",
            "({} || {})",
            "({} == {})",
            "({} != {})",
            "contains({}, {})",
            "startsWith({}, {})",
            "format('{{0}}y', {})",
            "case(!{}, {}, {})",
        ]
    )
    return form.format(*(random_expression(rng, rng.randrange(depth)) for _ in range(3)))


def test_an_unknown_never_rules_out_what_a_real_value_gives(rounds=250):
    rng = random.Random(4)
    for _ in range(rounds):
        tree = parse_expression(random_expression(rng, 4))
        logic, a, b = Logic(), Unknown("a"), Unknown("b")
        holds = Scope(logic, {"vars": {"a": a, "b": b}}).holds(tree)
        for first, second in itertools.product(["", "x", "xy"], repeat=2):
            real = is_truthy(Scope(Logic(), {"vars": {"a": first, "b": second}}).evaluate(tree))
            assert logic.find(holds if real else -holds, equals(logic, a, first), equals(logic, b, second))


def test_any_text_is_parsed_or_refused(rounds=3000):
    rng, parsed = random.Random(5), 0
    pieces = [
        *"()[].,!*'1 ",
        "&&",
        "||",
        "==",
        "<",
        "env",
        "a",
        "join(",
        "fromJSON(",
        "format(",
        "'{0}'",
        "${{",
        "}}",
        "é",
        "-",
        "0x",
    ]
    for _ in range(rounds):
        text = "".join(rng.choices(pieces, k=rng.randint(1, 7)))
        try:
            Scope(Logic(), KNOWN, {"success": 1}).holds(parse_condition(text))
        except ExpressionError:
            continue
        parsed += 1
    assert parsed > rounds // 100
