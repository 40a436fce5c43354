"""What is taken for a constant is what Python computes, and what can vary is never taken for one."""

import ast
import random
from pathlib import Path

import pytest

from greenproof.formats.python.constants import Constants
from greenproof.formats.python.modules import Sources
from greenproof.formats.python.scopes import Scope

ATOMS = ["0", "1", "2.5", "True", "False", "None", "''", "'a'", "()", "('a', 1)", "FIXED", "free", "TWICE"]
FORMS = ["not {}", "-{}", "bool({})", "{}.lower()", "{}[:1]", "{}.startswith({})", "({}, {})"]
FORMS += [f"{{}} {word} {{}}" for word in ("and", "or", "==", "!=", "<", ">=", "in", "+", "-", "*", "/")]


def expression(dice, depth):
    if not depth or dice.random() < 0.2:
        return f"({dice.choice(ATOMS)})"
    return f"({dice.choice(FORMS).format(expression(dice, depth - 1), expression(dice, depth - 1))})"


def truth(source):
    module = Scope("a.py", ast.parse(source))
    return Constants(Sources(Path(), []), module).truth(module, module.node.body[-1].value)


@pytest.mark.filterwarnings("ignore::SyntaxWarning")
def test_a_known_truth_is_pythons_whatever_the_free_name_is(rounds=400):
    dice, known = random.Random(1), 0
    for _ in range(rounds):
        source = f"FIXED = 3\nTWICE = 1\nTWICE = free\nresult = {expression(dice, 3)}"
        if (claimed := truth(source)) is None:
            continue
        known += 1
        for free in (0, 1, "a", None):
            names = {"free": free}
            try:
                exec(compile(ast.parse(source), "a.py", "exec"), names)
            except (TypeError, AttributeError, ZeroDivisionError):
                continue
            assert bool(names["result"]) is claimed, source
    assert known > rounds // 10


def test_names_that_double_or_go_round_end_at_once():
    doubling = "".join(f"N{n + 1} = N{n} or N{n}\n" for n in range(60))
    assert truth(f"N0 = 0\n{doubling}result = N60") is False
    assert (truth("result = free or 2"), truth("result = (free or 2) == True")) == (True, None)
    assert truth("A = B\nB = A\nresult = A") is None
