"""Assertions whose failure is caught and dropped."""

import ast
import bisect
from collections.abc import Iterable, Iterator

from greenproof.core.finding import Finding, Place, Related
from greenproof.formats.python.scopes import Block, Loop, Scope, listed_once, within
from greenproof.formats.python.source import last_name, place_of
from greenproof.guards.hygiene.assertions import PYTEST_FAILURES, assertions, failures, is_assertion
from greenproof.guards.hygiene.truth import why_true

Check = ast.stmt | ast.expr
_LOGGING = frozenset(
    {"print", "pprint", "debug", "info", "warn", "warning", "error", "exception", "critical", "log", "write"}
    | {"str", "repr", "format", "type", "skip", "skipTest", "xfail", "print_exception", "opt", "bind"}
)
_RECORDING = frozenset(
    {"append", "add", "extend", "put", "put_nowait", "set", "set_exception", "set_result", "exit", "_exit"}
)
_SKIPS = frozenset({"SkipTest", "Skipped"})


def _catches(scope: Scope, caught: list[ast.expr], check: Check) -> bool:
    named = (value for node in caught if isinstance(node, ast.Name) for value in scope.lookup(node.id)[1])
    caught = [*caught, *(value for value in named if isinstance(value, ast.Tuple))]
    names = {last_name(part) for node in caught for part in getattr(node, "elts", [node])}
    if isinstance(check, ast.Call) and scope.meanings(check.func) & PYTEST_FAILURES:
        return "BaseException" in names
    return not names.isdisjoint({"BaseException", "Exception", "AssertionError"})


def _passes_on(scope: Scope, block: Block, handler: ast.ExceptHandler, node: ast.AST, is_test: bool) -> bool:
    """Whether this part of a handler fails the test, or keeps the failure for something else to see."""
    match node:
        case ast.Raise(error):
            return not (error and last_name(error) in _SKIPS)
        case ast.Assert(condition):
            return not why_true(condition)
        case ast.Return(value) if value and not is_test:
            return True
        case ast.Name(name, ast.Store()):
            return name not in scope.bindings or _is_read_elsewhere(scope, name, block)
        case ast.Attribute(ctx=ast.Store()) | ast.Subscript(ctx=ast.Store()):
            return True
        case ast.Call(ast.Attribute(ast.Name(name), "append")) if _is_new_list(scope, name):
            return _is_read_elsewhere(scope, name, block)
        case ast.Call() if is_assertion(scope, node) or last_name(node) in _RECORDING:
            return True
        case ast.Call() if last_name(node) not in _LOGGING and not last_name(node).endswith("Warning"):
            given = (n for argument in (*node.args, *node.keywords) for n in ast.walk(argument))
            takes_error = any(isinstance(n, ast.Name) and n.id == handler.name for n in given)
            return takes_error or "fail" in last_name(node).lower()
    return False


def _is_new_list(scope: Scope, name: str) -> bool:
    return [type(binding) for binding in scope.bindings.get(name, ())] == [ast.List]


def _is_read_elsewhere(scope: Scope, name: str, block: Block) -> bool:
    cleanup = getattr(block, "finalbody", [])
    inner = (child for child in scope.with_nested() if name not in child.bindings)
    reads = (read for other in (*scope.outwards(), *inner) for read in other.reads if read.id == name)
    return any(within(read, cleanup) or not within(read, [block]) for read in reads)


def _leaves(body: list[ast.stmt], after: int = 0) -> bool:
    parts = (part for statement in body for part in ast.walk(statement))
    return any(
        isinstance(part, ast.Return | ast.Break | ast.Continue) and part.lineno >= after for part in parts
    )


def _outcome_is_judged(scope: Scope, block: Block, check: Check, handler: list[ast.stmt]) -> bool:
    """Whether a failure is expected, or tried again, and the other outcome fails the test."""
    otherwise = getattr(block, "orelse", [])
    if otherwise and any(within(failure, otherwise) for failure in failures(scope)):
        return True
    end = block.end_lineno or 0
    if _leaves(handler) and any(failure.lineno > end for failure in failures(scope)):
        return True
    later = (node for nodes in (assertions(scope), scope.raises) for node in nodes if node.lineno > end)
    if _leaves([*block.body, *otherwise], check.lineno):
        loops = (loop for loop in scope.loops if within(block, loop.body))
        return any(later) or any(_ends_only_by_failing(scope, loop, block) for loop in loops)
    # As in `passed = True` after the assertion, and `assert passed` after the block.
    last = [*block.body, *otherwise][-1]
    stored = ast.walk(last) if isinstance(last, ast.Assign | ast.AugAssign) else ()
    flags = {n.id for n in stored if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
    return bool(flags) and any(line > end and name in flags for name, line in _checked_names(scope))


@listed_once
def _checked_names(scope: Scope) -> Iterable[tuple[str, int]]:
    """Each name that an assertion reads, with the last line that does."""
    checks = sorted((*assertions(scope), *scope.raises), key=lambda check: check.lineno)
    return {n.id: c.lineno for c in checks for n in ast.walk(c) if isinstance(n, ast.Name)}.items()


def _ends_only_by_failing(scope: Scope, loop: Loop, block: Block) -> bool:
    endless = isinstance(loop, ast.While) and why_true(loop.test)
    checks = (*assertions(scope), *scope.raises)
    return bool(endless) or any(within(c, loop.body) and c.lineno < block.lineno for c in checks)


def _dropped_by(scope: Scope, block: Block, check: Check, is_test: bool) -> tuple[int, int, str] | None:
    """The line, column and name of what drops the failure of `check`."""
    if isinstance(block, ast.With | ast.AsyncWith):
        for item in block.items:
            call = item.context_expr
            if not isinstance(call, ast.Call) or not _catches(scope, call.args, check):
                continue
            meanings = scope.meanings(call.func)
            if "contextlib.suppress" in meanings and not _outcome_is_judged(scope, block, check, []):
                return call.lineno, call.col_offset, "suppress"
            expects_anything = not (call.keywords or item.optional_vars or "AssertionError" in ast.dump(call))
            if "pytest.raises" in meanings and expects_anything and check.lineno > block.body[0].lineno:
                return call.lineno, call.col_offset, "pytest.raises"
        return None
    for statement in block.finalbody:
        if isinstance(statement, ast.Return):
            return statement.lineno, statement.col_offset, "return"
    for handler in block.handlers:
        if _catches(scope, [handler.type or ast.Name("BaseException")], check):
            parts = (part for statement in handler.body for part in ast.walk(statement))
            if any(_passes_on(scope, block, handler, part, is_test) for part in parts):
                return None
            judged = _outcome_is_judged(scope, block, check, handler.body)
            return None if judged else (handler.lineno, handler.col_offset, "except")
    return None


def _may_catch(block: Block) -> bool:
    if isinstance(block, ast.Try | ast.TryStar):
        return bool(block.handlers) or any(isinstance(node, ast.Return) for node in block.finalbody)
    given = (node for item in block.items for node in getattr(item.context_expr, "args", ()))
    return any(last_name(node) in ("BaseException", "Exception", "AssertionError") for node in given)


@listed_once
def _asserting_functions(scope: Scope) -> Iterator[str]:
    return (child.name for child in scope.children if child.is_function and assertions(child))


def _helper_calls(scope: Scope) -> list[Check]:
    helpers = [name for outer in scope.outwards() for name in _asserting_functions(outer)]
    statements = (node.value for node in ast.walk(scope.node) if isinstance(node, ast.Expr))
    calls = (value.value if isinstance(value, ast.Await) else value for value in statements)
    return [call for call in calls if call in scope.calls and last_name(call) in helpers]


def swallowed_assertions(scope: Scope, is_test: bool) -> Iterator[Finding]:
    if not (blocks := list(filter(_may_catch, scope.blocks))):
        return
    # A helper can be mere clean-up, so it is taken for the assertion only where there is no other.
    checks = assertions(scope) or (_helper_calls(scope) if is_test else [])
    checks = sorted(checks, key=lambda check: check.lineno)
    lines = [check.lineno for check in checks]
    for block in blocks:
        for check in checks[
            bisect.bisect_left(lines, block.lineno) : bisect.bisect(lines, block.end_lineno or 0)
        ]:
            if within(check, block.body) and (dropped := _dropped_by(scope, block, check, is_test)):
                line, column, what = dropped
                yield Finding(
                    "hygiene/swallowed-assertion",
                    f"this `{what}` drops the failure of an assertion, so the test passes either way",
                    Place(scope.path, line, column + 1, len(what) if what in ("except", "return") else 0),
                    "move the assertion out of the block, or catch only the error that you expect",
                    scope.title or "-",
                    (Related(place_of(scope.path, check), "the assertion"),),
                )
                break
