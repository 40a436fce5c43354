"""Assertions that are always true."""

import ast
import re
from collections.abc import Iterator

from greenproof.core.finding import Finding
from greenproof.formats.python.constants import COMPARISONS
from greenproof.formats.python.scopes import Scope, listed_once, within
from greenproof.formats.python.source import last_name, place_of
from greenproof.formats.python.statements import statements
from greenproof.guards.hygiene.assertions import assertions, failures

_LITERALS = (ast.Constant, ast.UnaryOp, ast.Tuple, ast.List, ast.Set, ast.Dict)
_OPPOSITES = ({ast.Eq, ast.NotEq}, {ast.Is, ast.IsNot}, {ast.In, ast.NotIn})
_UNITTEST_COMPARISONS: dict[str, ast.cmpop] = {
    "assertEqual": ast.Eq(),
    "assertNotEqual": ast.NotEq(),
    "assertIs": ast.Is(),
    "assertIn": ast.In(),
    "assertGreaterEqual": ast.GtE(),
}
# Mock has no such methods. Before Python 3.12 it makes them up, and they return a true Mock.
_MADE_UP = frozenset({"called_once", "called_once_with", "called_with", "not_called", "has_calls"})
_MOCK_ASSERTION = re.compile(r"assert_(not_)?(called|awaited)\w*|assert_(any_call|has_calls)")
IDLE_MOCK_CHECK = rb"\.(?:assert_\w+\s*[#\n]|(?:called_|not_called|has_calls)\w*\()"
_ABOUT_EQUALITY = re.compile(r"(?<![a-z])(eq|ne|nan|cmp)(?![a-z])|equal|hash|compar|identity|ordering|reflex")


def _is_empty(node: ast.expr) -> bool:
    match node:
        case ast.Constant(value):
            return not value
        case ast.Tuple([]) | ast.List([]) | ast.Dict([]):
            return True
    return False


def _are_opposite(a: ast.expr, b: ast.expr) -> bool:
    match a, b:
        case _, ast.UnaryOp(ast.Not(), operand):
            same = ast.dump(a) == ast.dump(operand)
        case ast.Compare(x, [one], [y]), ast.Compare(p, [other], [q]) if {
            type(one),
            type(other),
        } in _OPPOSITES:
            same = (ast.dump(x), ast.dump(y)) == (ast.dump(p), ast.dump(q))
        case _:
            return False
    return same and not any(isinstance(part, ast.Call | ast.Await) for part in ast.walk(a))


def _why_compared(left: ast.expr, comparison: ast.cmpop, right: ast.expr) -> str | None:
    match (right, ast.GtE(), left) if isinstance(comparison, ast.LtE) else (left, comparison, right):
        case (ast.Call(ast.Name("len")), ast.GtE(), ast.Constant(0)) | (
            ast.Call(ast.Name("len")),
            ast.Gt() | ast.GtE(),
            ast.UnaryOp(ast.USub(), ast.Constant(1)),
        ):
            return "a length is never negative"
    if not (isinstance(left, _LITERALS) and isinstance(right, _LITERALS)):
        return None
    try:
        holds = COMPARISONS[type(comparison)](ast.literal_eval(left), ast.literal_eval(right))
    except (TypeError, ValueError):
        return None
    return "it compares two literals" if holds else None


def _why_mock_checks_nothing(node: ast.expr) -> str | None:
    match node:
        case ast.Call(ast.Attribute(_, name)) if name in _MADE_UP:
            return f"a Mock has no `{name}`; the method is `assert_{name}`"
        case ast.Attribute(_, name) if _MOCK_ASSERTION.fullmatch(name):
            return f"`{name}` is never called"
    return None


def why_true(node: ast.expr) -> str | None:
    """None for a condition that can be false. Baselines hold these texts, so they stay as they are."""
    match node:
        case ast.Compare(left, [comparison], [right]):
            return _why_compared(left, comparison, right)
        case ast.Constant(value) | ast.UnaryOp(ast.USub(), ast.Constant(value)) if value:
            return "it is a constant"
        case ast.UnaryOp(ast.Not(), operand) if _is_empty(operand):
            return "it is a constant"
        case ast.Tuple(items) | ast.List(items) | ast.Set(items):
            if not all(isinstance(item, ast.Starred) for item in items):
                return f"a {type(node).__name__.lower()} with items is true, whatever they are"
        case ast.Dict(keys) if any(keys):
            return "a dict with items is true, whatever they are"
        case ast.JoinedStr(parts) if any(isinstance(part, ast.Constant) and part.value for part in parts):
            return "a string with text in it is true"
        case ast.BinOp(ast.Constant(str() as text), ast.Mod()) | ast.Call(
            ast.Attribute(ast.Constant(str() as text), "format")
        ) if " " in text:
            return "a string with text in it is true"
        case ast.GeneratorExp():
            return "a generator is true, whatever it would give: all(...) is missing"
        case ast.Lambda():
            return "a function is true until it is called"
        case ast.BoolOp(ast.Or(), values):
            if any(map(why_true, values)) or _are_opposite(values[0], values[-1]):
                return "one side of its `or` always holds"
        case ast.BoolOp(ast.And(), values) if all(map(why_true, values)):
            return why_true(values[0])
        case ast.Call(ast.Name("bool"), [value]):
            return why_true(value)
        case ast.Call(ast.Name("isinstance"), [_, ast.Name("object")]):
            return "everything is an object"
    return _why_mock_checks_nothing(node)


def _claims(scope: Scope) -> Iterator[tuple[ast.stmt | ast.expr, ast.expr]]:
    """Each assertion with its condition. unittest's are rewritten as `assert` would have them."""
    for statement in scope.asserts:
        yield statement, statement.test
    for call in scope.calls:
        if type(call.func) is not ast.Attribute or not call.func.attr.startswith("assert"):
            continue
        match call.func.attr, call.args:
            case "assertTrue", [condition, *_]:
                yield call, condition
            case "assertFalse", [condition, *_]:
                yield call, ast.UnaryOp(ast.Not(), condition)
            case "assertIsNone" | "assertIsNotNone" as name, [value, *_]:
                yield (
                    call,
                    ast.Compare(value, [ast.IsNot() if "Not" in name else ast.Is()], [ast.Constant(None)]),
                )
            case name, [left, right, *_] if name in _UNITTEST_COMPARISONS:
                yield call, ast.Compare(left, [_UNITTEST_COMPARISONS[name]], [right])


def _compares_with_itself(scope: Scope, condition: ast.expr) -> bool:
    """`x == x`, where it is not there to try the `__eq__` of x. `x.a is x.a` tries a cache."""
    match condition:
        case ast.Compare(ast.Name() as left, [ast.Is()], [right]) | ast.Compare(
            ast.Name() | ast.Attribute() | ast.Subscript() as left, [ast.Eq()], [right]
        ) if type(left) is type(right) and last_name(left) == last_name(right):
            if scope.meanings(left):
                return False  # an import's attribute: the line shows that it exists
            if ast.dump(left) != ast.dump(right) or any(isinstance(n, ast.Call) for n in ast.walk(left)):
                return False
            return not (_ABOUT_EQUALITY.search(scope.title.lower()) or _contrasts(scope))
    return False


def _why_never_run(scope: Scope, condition: ast.expr) -> str | None:
    """For what is true in itself, and would have to be called, awaited or entered to check anything."""
    function = condition.func if isinstance(condition, ast.Call) else condition
    match scope.lookup(function.id)[1] if isinstance(function, ast.Name) else None:
        case [Scope(is_function=True, decorators=[])] if function is condition:
            return "a function is true until it is called"
        case [Scope(node=ast.AsyncFunctionDef(), decorators=[], yield_line=0)]:
            return "a coroutine is true until it is awaited"
    if (
        isinstance(condition, ast.Call)
        and len(condition.args) == 1
        and "pytest.raises" in scope.meanings(function)
    ):
        return "`pytest.raises` checks nothing outside a `with`"
    return None


@listed_once
def _contrasts(scope: Scope) -> Iterator[ast.expr]:
    for _, condition in _claims(scope):
        match condition:
            case ast.UnaryOp() | ast.Compare(_, [ast.NotEq() | ast.Lt() | ast.Gt(), *_]):
                yield condition


def _marks_the_good_branch(scope: Scope, node: ast.stmt | ast.expr) -> bool:
    """`except ValueError: assert True`, where the other way through fails."""
    if not failures(scope):
        return False
    branches = [
        block
        for statement in ast.walk(scope.node)
        if isinstance(statement, ast.If | ast.Try | ast.ExceptHandler)
        for block in (statement.body, getattr(statement, "orelse", []))
    ]
    return any(within(node, block) for block in branches)


def _tries_short_circuit(scope: Scope, condition: ast.expr) -> bool:
    """`True or explode`, where reaching the undefined name is the failure."""
    match condition:
        case ast.BoolOp(ast.Or(), [ast.Constant(), ast.Name(name)]):
            return not scope.lookup(name)[1]
    return False


def _is_filler(scope: Scope, why: str) -> bool:
    """The body of a stub that a test hands over, or the last line of a helper that has failed by then."""
    is_stub = scope.parent and scope.parent.is_function and len(scope.node.body) == 1
    return why in ("it is a constant", "it compares two literals") and bool(is_stub or failures(scope))


def _can_plainly_fail(comparison: ast.Compare) -> bool:
    """A quick answer for most assertions, such as `order.total == 3`."""
    left, right = type(comparison.left), type(comparison.comparators[0])
    return type(comparison.ops[0]) in (ast.Eq, ast.Is) and left is not right and left not in _LITERALS


def _never_reached(test: Scope) -> Iterator[Finding]:
    for statement in test.node.body[:-1]:
        if isinstance(statement, ast.Return) and any(a.lineno > statement.lineno for a in assertions(test)):
            message = "the assertions after this `return` are never reached, so they cannot fail"
            place = place_of(test.path, statement)
            yield Finding(
                "hygiene/always-true", message, place, "remove the `return`", f"{test.title} returns"
            )


def idle_mock_checks(scope: Scope) -> Iterator[Finding]:
    """`m.assert_called_once` and `m.called_once_with(1)`, as statements."""
    for node in statements(scope.node.body):
        if isinstance(node, ast.Expr) and (why := _why_mock_checks_nothing(node.value)):
            message, fix = f"this assertion cannot fail: {why}", "call the Mock's `assert_` method"
            yield Finding(
                "hygiene/always-true", message, place_of(scope.path, node), fix, f"{scope.title} {why}"
            )


def always_true(scope: Scope, is_test: bool) -> Iterator[Finding]:
    yield from _never_reached(scope) if is_test else ()
    for node, condition in _claims(scope):
        if type(condition) is ast.Compare and _can_plainly_fail(condition):
            continue
        why = why_true(condition)
        if not why and _compares_with_itself(scope, condition):
            why = "it compares a value with itself"
        why = why or _why_never_run(scope, condition)
        if not why or (isinstance(condition, ast.Constant) and _marks_the_good_branch(scope, node)):
            continue
        if _tries_short_circuit(scope, condition) or (not is_test and _is_filler(scope, why)):
            continue
        fix = "assert something that the code under test can get wrong"
        if isinstance(condition, ast.Tuple):
            fix = "remove the parentheses: `assert condition, message`"
        message = f"this assertion cannot fail: {why}"
        yield Finding("hygiene/always-true", message, place_of(scope.path, node), fix, f"{scope.title} {why}")
