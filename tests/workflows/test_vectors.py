"""GitHub's own cases for its expression language, when they lie beside the checkout."""

import json
import math
from pathlib import Path

import pytest

from greenproof.formats.actions.expressions.syntax import ExpressionError, parse_expression
from greenproof.formats.actions.symbolic.evaluate import Scope
from greenproof.formats.actions.symbolic.logic import Logic

VECTORS = Path(__file__).parents[3] / "shared" / "vectors" / "github-expressions"


def typed(value):
    """Python holds that 1 equals True."""
    if isinstance(value, list):
        return [typed(item) for item in value]
    if isinstance(value, dict):
        return {key: typed(item) for key, item in value.items()}
    if isinstance(value, bool):
        return ("boolean", value)
    return "NaN" if isinstance(value, float) and math.isnan(value) else value


def outcome(case):
    contexts = {name.lower(): value for name, value in case.get("contexts", {}).items()}
    try:
        tree = parse_expression(case["expr"], frozenset(contexts))
    except ExpressionError:
        return "malformed"
    try:
        return [typed(Scope(Logic(), contexts).evaluate(tree))]
    except ExpressionError:
        return "fails"


def expected(case):
    if "err" in case:
        return "fails" if case["err"]["kind"] == "evaluation" else "malformed"
    return [typed(case["result"].get("value"))]


@pytest.mark.skipif(not VECTORS.is_dir(), reason="GitHub's cases are not beside this checkout")
def test_githubs_cases():
    files = [json.loads(path.read_bytes()) for path in sorted(VECTORS.glob("*.json"))]
    cases = [case for groups in files for group in groups.values() for case in group]
    assert len(cases) == 1020
    assert [(c["expr"], outcome(c), expected(c)) for c in cases if outcome(c) != expected(c)] == []
