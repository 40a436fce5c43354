"""Running the rules over one file of test code."""

import ast
from collections.abc import Iterator

from greenproof.core.finding import Place, Unjudged
from greenproof.formats.pytest_config import Naming, is_named
from greenproof.formats.python.source import last_name, parse_python
from greenproof.guards.hygiene.assertions import assertions, asserts_directly, leads
from greenproof.guards.hygiene.scanned import Scan, Silent
from greenproof.guards.hygiene.scopes import Scope, listed_once
from greenproof.guards.hygiene.swallowed import swallowed_assertions
from greenproof.guards.hygiene.truth import always_true
from greenproof.guards.hygiene.waits import real_waits, seconds_of

_EXCUSES = frozenset({"skip", "skipTest", "xfail", "expectedFailure", "abstractmethod", "property"})
_TEARDOWNS = frozenset({"tearDown", "asyncTearDown", "teardown_method", "teardown_function"})


def _tests(scope: Scope, naming: Naming, certain: bool = True) -> Iterator[tuple[Scope, bool]]:
    """Each test, and whether pytest surely collects it under its own title."""
    match scope.bindings.get("__test__"):
        case [*_, ast.Constant(False)]:
            certain = False
    unconditional = set(scope.node.body)
    for child in scope.children:
        plain = certain and child.node in unconditional
        if isinstance(child.node, ast.ClassDef):
            bases = "".join(map(last_name, child.node.bases))
            collected = is_named(child.name, naming.classes) and "__init__" not in child.bindings
            if collected or "Test" in child.name + bases or "Mixin" in child.name:
                surely = (collected and "ABC" not in bases) or bases.endswith("TestCase")
                inner = Naming(naming.classes, (*naming.functions, "test")) if "Test" in bases else naming
                yield from _tests(child, inner, plain and surely)
        elif is_named(child.name, naming.functions) and not child.is_fixture:
            yield child, plain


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


def _name_place(path: str, test: Scope) -> Place:
    node = test.node
    assert not isinstance(node, ast.Module)
    keyword = "async def " if isinstance(node, ast.AsyncFunctionDef) else "def "
    return Place(path, node.lineno, node.col_offset + len(keyword) + 1, len(test.name))


def _checks_at_teardown(fixture: Scope) -> bool:
    if fixture.yield_line:
        checks: tuple[ast.stmt | ast.expr, ...] = (
            *fixture.asserts,
            *(c for c in fixture.calls if last_name(c).startswith(("assert", "fail"))),
        )
        return any(check.lineno > fixture.yield_line for check in checks)
    has_finalizer = any(last_name(call) == "addfinalizer" for call in fixture.calls)
    return has_finalizer and any(map(asserts_directly, fixture.children))


def _add_helper(found: Scan, function: Scope) -> None:
    names = [function.name]
    if function.name in ("__init__", "__call__", "__exit__", "__aexit__") and function.parent:
        names = [function.parent.name]
    if not function.is_fixture:
        asserts = asserts_directly(function)
    else:
        # What it asserts while setting up says nothing about the test, but it can hand over a checker.
        asserts = _checks_at_teardown(function)
        if asserts:
            names.append(f"fixture {function.name}")
        asserts = asserts or any(map(asserts_directly, function.children))
    for name in names:
        if asserts:
            found.asserting.append(name)
        else:
            found.delegating.setdefault(name, []).extend(leads(function))


def _ignores(module: Scope) -> list[str]:
    values = [value for name in ("collect_ignore", "collect_ignore_glob") for value in module.lookup(name)[1]]
    for call in module.calls:
        if isinstance(call.func, ast.Attribute) and last_name(call.func.value).startswith("collect_ignore"):
            values += call.args
    parts = (part for value in values if isinstance(value, ast.expr) for part in ast.walk(value))
    return [part.value for part in parts if isinstance(part, ast.Constant) and isinstance(part.value, str)]


def _plugins(module: Scope) -> Iterator[str]:
    for value in module.bindings.get("pytest_plugins", ()):
        for part in ast.walk(value) if isinstance(value, ast.expr) else ():
            if isinstance(part, ast.Constant) and isinstance(part.value, str):
                yield part.value


def _scan_module(path: str, module: Scope, naming: Naming | None) -> Scan:
    found = Scan(imports=sorted({*module.imported(), *_plugins(module)}), ignores=_ignores(module))
    tests = dict(_tests(module, naming)) if naming else {}
    for scope in module.with_nested():
        is_test = scope in tests
        for finding, imported in real_waits(path, scope, is_test):
            if imported:
                found.borrowed_waits.append((finding, imported))
            else:
                found.findings.append(finding)
        found.findings += always_true(path, scope, is_test)
        found.findings += swallowed_assertions(path, scope, is_test)
        if scope.is_function and scope.parent and not scope.parent.is_function:
            _add_helper(found, scope)
        if is_test and not (asserts_directly(scope) or _is_excused(scope)):
            found.silent.append(Silent(scope.title, _name_place(path, scope), leads(scope)))
    found.tests = [test.title for test, certain in tests.items() if certain]
    found.delays = [name for name in module.bindings if (seconds_of(module, ast.Name(name)) or 0) > 0]
    found.inherited = len(tests) - len(found.tests)
    return found


def scan_source(path: str, data: bytes, naming: Naming | None) -> Scan:
    tree = parse_python(path, data, any_version=True)
    try:
        return _scan_module(path, Scope(tree), naming)
    except RecursionError:
        raise Unjudged("is nested too deeply", Place(path)) from None
