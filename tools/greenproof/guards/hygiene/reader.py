"""Running the rules over one file of test code."""

import ast
from collections.abc import Iterator

from greenproof.core.finding import Place
from greenproof.formats.python.scopes import Scope, listed_once
from greenproof.formats.python.source import last_name
from greenproof.formats.suite.collection import SuiteFile
from greenproof.guards.hygiene.assertions import assertions, asserts_directly, references
from greenproof.guards.hygiene.delays import Delays
from greenproof.guards.hygiene.facts import Facts, SilentTest
from greenproof.guards.hygiene.swallowed import swallowed_assertions
from greenproof.guards.hygiene.truth import IDLE_MOCK_CHECK, always_true, idle_mock_checks
from greenproof.guards.hygiene.waits import real_waits

_EXCUSES = frozenset({"skip", "skipTest", "xfail", "expectedFailure", "abstractmethod", "property"})
_TEARDOWNS = frozenset({"tearDown", "asyncTearDown", "teardown_method", "teardown_function"})


@listed_once
def _checking_teardowns(scope: Scope) -> Iterator[Scope]:
    return (child for child in scope.children if child.name in _TEARDOWNS and assertions(child))


def _is_excused(test: Scope) -> bool:
    """Whether it is checked at teardown or by doctest, or is not meant to run."""
    if _checking_teardowns(test.parent or test):
        return True
    if ">>> " in (ast.get_docstring(test.node, clean=False) or ""):
        return True
    marks = (decorator for scope in test.outwards() for decorator in scope.decorators)
    return any(last_name(node) in _EXCUSES for node in (*marks, *test.calls))


def _name_place(test: Scope) -> Place:
    node = test.node
    assert not isinstance(node, ast.Module)
    keyword = "async def " if isinstance(node, ast.AsyncFunctionDef) else "def "
    return Place(test.path, node.lineno, node.col_offset + len(keyword) + 1, len(test.name))


def _checks_at_teardown(fixture: Scope) -> bool:
    if fixture.yield_line:
        checks: tuple[ast.stmt | ast.expr, ...] = (
            *fixture.asserts,
            *(c for c in fixture.calls if last_name(c).startswith(("assert", "fail"))),
        )
        return any(check.lineno > fixture.yield_line for check in checks)
    has_finalizer = any(last_name(call) == "addfinalizer" for call in fixture.calls)
    return has_finalizer and any(map(asserts_directly, fixture.children))


def _installs_a_check(fixture: Scope) -> bool:
    """As in `Client(transport=MockTransport(handler))`, with a handler of its own that asserts."""
    given = {
        last_name(node) for call in fixture.calls for node in (*call.args, *(k.value for k in call.keywords))
    }
    return any(child.name in given and assertions(child) for child in fixture.children)


def _add_helper(found: Facts, function: Scope) -> None:
    names = [function.name]
    if function.name in ("__init__", "__call__", "__exit__", "__aexit__") and function.parent:
        names = [function.parent.name]
    if not function.is_fixture:
        asserts = asserts_directly(function)
    else:
        # What it asserts while setting up says nothing about the test, but it can hand over a checker.
        asserts = _checks_at_teardown(function) or _installs_a_check(function)
        if asserts:
            names.append(f"fixture {function.name}")
        asserts = asserts or any(map(asserts_directly, function.children))
    for name in names:
        if asserts:
            found.asserting.append(name)
        else:
            found.delegating.setdefault(name, []).extend(references(function))


def _is_asserting_class(scope: Scope, tests: set[Scope]) -> bool:
    """A handler or a fake that a test hands to the code, which then calls its methods."""
    return tests.isdisjoint(scope.children) and any(map(assertions, scope.children))


def read(file: SuiteFile) -> Facts:
    found, delays = Facts(), Delays(file.constants)
    tests = set() if file.role == "helper" else file.test_functions
    for scope in file.mentioning(IDLE_MOCK_CHECK):
        found.findings += idle_mock_checks(scope)
    may_sleep = b"sleep" in file.data
    for scope in file.scopes:
        is_test = scope in tests
        found.findings += real_waits(delays, scope, is_test) if may_sleep else ()
        found.findings += always_true(scope, is_test)
        found.findings += swallowed_assertions(scope, is_test) if scope.blocks else ()
        if scope.parent and not scope.parent.is_function:
            if scope.is_function:
                _add_helper(found, scope)
            elif tests and _is_asserting_class(scope, tests):
                found.asserting.append(scope.name)
        if is_test and not (asserts_directly(scope) or _is_excused(scope)):
            found.silent.append(SilentTest(scope.title, _name_place(scope), references(scope)))
    return found
