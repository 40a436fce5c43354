"""What counts as an assertion."""

import ast
import re
from collections.abc import Iterator

from greenproof.formats.python.scopes import Scope, listed_once
from greenproof.formats.python.source import last_name
from greenproof.guards.hygiene.facts import Reference

# These raise an exception that `except Exception` does not catch.
PYTEST_FAILURES = frozenset({"pytest.fail", "pytest.raises", "pytest.warns", "pytest.deprecated_call"})
_ASSERTION = re.compile(r"_*assert.*|fail(If|Unless).*|fail")
# For code that we cannot read, such as a library's, the name has to tell.
_CHECKING_NAME = re.compile(
    r"(?i:assert|snapshot|fnmatch_line|re_match_line|^_*(check|verify|expect|should|must))"
    r"|^(fail|raises|warns|deprecated_call|Raises(Group|Exc)|raise_for_status|benchmark|ExpectLog|Script"
    r"|AsyncScript|wait_for|fail_after|ScriptedTransport|ok_|eq_)$"
)
_CHECKING_CALLBACK = re.compile(r"(^|_)assert|^_*(check|verify)_")
_SURE = Reference("a check", True)  # no function has this name
_UNITTEST_PLUMBING = frozenset(
    {"subTest", "addCleanup", "addAsyncCleanup", "enterContext", "enterAsyncContext", "id", "settings"}
)
_CHECKING_FIXTURES = frozenset({"script", "benchmark", "httpx_mock"})


def is_assertion(scope: Scope, call: ast.Call) -> bool:
    """A call that is surely an assertion, as `self.assertEqual` and `pytest.raises` are."""
    name = last_name(call)
    if name == "fail":
        return isinstance(call.func, ast.Name) or last_name(getattr(call.func, "value", call)) in (
            "self",
            "pytest",
        )
    if isinstance(call.func, ast.Attribute) and name not in ("raises", "warns", "deprecated_call"):
        return _ASSERTION.fullmatch(name) is not None
    return bool(_ASSERTION.fullmatch(name) or scope.meanings(call.func) & PYTEST_FAILURES)


@listed_once
def assertions(scope: Scope) -> Iterator[ast.stmt | ast.expr]:
    yield from scope.asserts
    yield from (node for node in scope.raises if node.exc and last_name(node.exc) == "AssertionError")
    yield from (call for call in scope.calls if is_assertion(scope, call))


@listed_once
def failures(scope: Scope) -> Iterator[ast.stmt | ast.expr]:
    """What fails whenever it is reached."""
    yield from scope.raises
    yield from (a for a in scope.asserts if isinstance(a.test, ast.Constant) and not a.test.value)
    for call in scope.calls:
        match last_name(call), call.args:
            case ("fail", _) | ("assertTrue", [ast.Constant(False), *_]):
                yield call


def asserts_directly(function: Scope) -> bool:
    """A `raise` counts in the function itself. In a nested one it is more often a fake's fault."""
    if function.asserts or function.raises or assertions(function):
        return True
    used = {read.id for scope in function.with_nested() for read in scope.reads}
    reached = (c for c in function.children if c.name in used or c.decorators or not c.is_function)
    return any(assertions(scope) for child in reached for scope in child.with_nested())


def _reference(scope: Scope, node: ast.expr) -> Reference:
    if isinstance(node, ast.Name) and isinstance(
        bound := [None, *scope.lookup(node.id)[1]][-1], ast.Attribute
    ):
        node = bound  # as in `eq = self.assertEqual`
    name = last_name(node)
    if isinstance(node, ast.Name):
        name = min(scope.meanings(node), default=name).rpartition(".")[2]
    owner = last_name(node.value) if isinstance(node, ast.Attribute) else ""
    if owner == "super" and name == scope.name:
        return Reference(f"inherited {name}", True)
    if isinstance(node, ast.Name) and name.startswith("test_") and scope.meanings(node):
        return Reference(name, True)  # a test that is imported from the docs, say
    inherited = owner in ("self", "super") and name not in _UNITTEST_PLUMBING
    return Reference(name, inherited or _CHECKING_NAME.search(name) is not None)


def _asks_to_fail(call: ast.Call) -> bool:
    """`check=True`, or a filter that turns warnings into errors."""
    match last_name(call), call.args:
        case "simplefilter" | "filterwarnings", [ast.Constant(str() as action), *_]:
            return action.startswith("error")
    return any(k.arg == "check" and getattr(k.value, "value", None) is True for k in call.keywords)


def _is_from_an_assertion_library(scope: Scope, node: ast.expr) -> bool:
    """As with `expect(page).to_have_title(...)`, or a method of `assertions.Template(...)`."""
    if isinstance(node, ast.Name) and isinstance(bound := [None, *scope.lookup(node.id)[1]][-1], ast.Call):
        return any("assert" in name for name in scope.meanings(bound.func))
    return False


def _references_in(scope: Scope) -> Iterator[Reference]:
    yield from (_reference(scope, node) for node in scope.decorators if not isinstance(node, ast.Call))
    for read in scope.reads:  # a callback, wherever it is put
        owner, bindings = scope.lookup(read.id)
        if not owner.parent or isinstance(bindings[-1], str):
            name = _reference(scope, read).name
            yield Reference(name, _CHECKING_CALLBACK.search(name) is not None)
    for call in scope.calls:
        yield _reference(scope, call.func)
        if isinstance(call.func, ast.Attribute):
            holder = last_name(call.func.value)
            if _CHECKING_NAME.search(holder):
                yield Reference(holder, True)
            if _is_from_an_assertion_library(scope, call.func.value):
                yield _SURE
        for argument in (*call.args, *(keyword.value for keyword in call.keywords)):
            if isinstance(argument, ast.Attribute):
                yield Reference(argument.attr, argument.attr.startswith("assert"))
            elif isinstance(argument, ast.Name) and argument.id in scope.parameters:
                yield Reference(argument.id, False)  # a fixture that may hand over a checker
            elif last_name(call) == "usefixtures" and isinstance(argument, ast.Constant):
                yield Reference(f"fixture {argument.value!s}", False)
        if _asks_to_fail(call):
            yield _SURE
    for _, value in scope.stored:  # as in `send.side_effect = self.check_request`
        yield from [Reference(value.attr, False)] if isinstance(value, ast.Attribute) else ()


def references(function: Scope) -> list[Reference]:
    """The fixtures that a function takes, what it calls, and what it hands to others to call."""
    found = [Reference(f"fixture {name}", name in _CHECKING_FIXTURES) for name in function.parameters]
    found += (reference for scope in function.with_nested() for reference in _references_in(scope))
    return [reference for reference in dict.fromkeys(found) if reference.name]
