"""Loops that wait for a condition and give up in the end. Their sleep sets a pace, and guesses nothing."""

import ast
import re
from collections.abc import Iterator

from greenproof.formats.python.scopes import Loop, Scope, within
from greenproof.formats.python.source import last_name
from greenproof.formats.python.statements import statements

DEADLINES = frozenset({"wait_for", "timeout", "timeout_at", "fail_after", "move_on_after"})
_CLOCK = re.compile(r"(time|monotonic|perf_counter)(_ns)?|now|utcnow|current_time")
_LIMIT = re.compile(r"(?i)time_?out|deadline|elapsed|attempt|tries|retry|remaining")


def _is_about_a_limit(condition: ast.expr, counters: set[str]) -> bool:
    return any(
        _CLOCK.fullmatch(name) if isinstance(node, ast.Call) else name in counters or _LIMIT.search(name)
        for node in ast.walk(condition)
        if (name := last_name(node))
    )


def _leaves(body: list[ast.stmt]) -> bool:
    return any(isinstance(node, ast.Break | ast.Return | ast.Raise) for node in statements(body))


def _exit_conditions(loop: Loop) -> Iterator[ast.expr]:
    tests = [loop.test] if isinstance(loop, ast.While) else []
    for node in statements(loop.body):
        if isinstance(node, ast.If):
            fails = any(isinstance(s, ast.Expr) and last_name(s.value) == "fail" for s in node.body)
            tests += [node.test] if fails or _leaves([node]) else []
        elif isinstance(node, ast.Assert) and _is_about_a_limit(node.test, set()):
            tests.append(node.test)
    for test in tests:
        if isinstance(test, ast.BoolOp):
            tests += test.values
        elif not isinstance(test, ast.Constant):
            yield test


def _is_under_a_deadline(scope: Scope, loop: Loop) -> bool:
    blocks = (block for block in scope.blocks if within(loop, block.body))
    if any(
        last_name(item.context_expr) in DEADLINES for block in blocks for item in getattr(block, "items", ())
    ):
        return True
    if any(last_name(mark) == "timeout" for outer in scope.outwards() for mark in outer.decorators):
        return True
    limited = (call for call in (scope.parent or scope).calls if last_name(call) in DEADLINES)
    return any(last_name(node) == scope.name for call in limited for node in call.args)


def _polls(scope: Scope, loop: Loop) -> bool:
    body = list(statements(loop.body))
    counters = {last_name(node.target) for node in body if isinstance(node, ast.AugAssign)}
    counters.update([last_name(loop.target)] if isinstance(loop, ast.For) else [])
    limits = [_is_about_a_limit(condition, counters) for condition in _exit_conditions(loop)]
    tries = any(
        isinstance(node, ast.Try) and node.handlers and _leaves(node.body + node.orelse) for node in body
    )
    suppressed = (node for node in body if isinstance(node, ast.With) and _leaves(node.body))
    if all(limits) and not tries and not any(suppressed):
        return False  # only time or a count ends it
    is_counted = isinstance(loop, ast.For) and last_name(loop.iter) == "range"
    return is_counted or any(limits) or _is_under_a_deadline(scope, loop)


def paces_a_poll(scope: Scope, sleep: ast.Call) -> bool:
    around = [loop for loop in scope.loops if within(sleep, loop.body)]
    return bool(around) and _polls(scope, max(around, key=lambda loop: loop.lineno))
