"""Real waits: a sleep of a positive constant."""

import ast
import contextlib
import math
import operator
from collections.abc import Callable, Iterator

from msgspec.structs import replace

from greenproof.core.finding import Finding
from greenproof.formats.python_source import place_of
from greenproof.guards.hygiene.scopes import Scope, last_name, within

SLEEPS = frozenset({"time.sleep", "asyncio.sleep", "asyncio.tasks.sleep", "anyio.sleep"})
_ARITHMETIC: dict[type, Callable[[float, float], float]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: math.pow,
}
_MAX_DEPTH = 8
# An async sleep this long, in a task, stands for "until cancelled".
_FOREVER_SECONDS = 5
_TASKS = frozenset({"create_task", "ensure_future", "wait_for"})
_DEADLINES = frozenset({"wait_for", "timeout", "timeout_at", "fail_after", "move_on_after"})


def seconds_of(scope: Scope, node: object, depth: int = 0) -> float | None:
    """The value of a number, of a name that is bound once to one, or of arithmetic on those."""
    if depth > _MAX_DEPTH:
        return None
    match node:
        case ast.Constant(int() | float() as value):
            return float(min(value, 1e300))
        case ast.Name(name):
            owner, bindings = scope.lookup(name)
            return seconds_of(owner, bindings[0], depth + 1) if len(bindings) == 1 else None
        case ast.Attribute(ast.Name("self" | "cls"), name) if name.isupper():
            owner = next((s for s in scope.outwards() if isinstance(s.node, ast.ClassDef)), scope)
            return seconds_of(owner, owner.bindings.get(name, [None])[-1], depth + 1)
        case ast.BinOp(left, operation, right) if type(operation) in _ARITHMETIC:
            a, b = seconds_of(scope, left, depth + 1), seconds_of(scope, right, depth + 1)
            if a is not None and b is not None:
                with contextlib.suppress(ArithmeticError, ValueError):
                    return _ARITHMETIC[type(operation)](a, b)
        case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, operand):
            number = seconds_of(scope, operand, depth + 1)
            return -number if number and isinstance(sign, ast.USub) else number
    return None


def _patches(scope: Scope, call: ast.Call, sleep: str) -> bool:
    if last_name(call) not in ("patch", "object", "setattr"):
        return False
    match call.args:
        case [ast.Constant(str() as target), *_]:
            return f".{target}".endswith(f".{sleep}")
        case [module, ast.Constant("sleep"), *_]:
            return sleep.removesuffix(".sleep") in {last_name(module), *scope.meanings(module)}
    return False


def _set_up_for(scope: Scope) -> Iterator[Scope]:
    """The fixtures and set-up methods in this module that run before a function."""
    asked = {name for outer in scope.outwards() for name in outer.parameters}
    for outer in scope.outwards():
        for other in outer.children:
            keywords = (k for d in other.decorators if isinstance(d, ast.Call) for k in d.keywords)
            if other.name in (*asked, "setUp", "setup_method") or any(k.arg == "autouse" for k in keywords):
                yield other


def _is_replaced(scope: Scope, call: ast.Call, sleep: str) -> bool:
    if not isinstance(call.func, ast.Attribute):
        return False  # `from time import sleep` keeps the real one
    for outer in scope.outwards():
        blocks = {
            item.context_expr: guard.body
            for guard in outer.guards
            if isinstance(guard, ast.With)
            for item in guard.items
        }
        for patch in outer.calls:
            if _patches(outer, patch, sleep) and (
                outer is not scope
                or (within(call, blocks[patch]) if patch in blocks else patch.lineno < call.lineno)
            ):
                return True
    return any(_patches(other, patch, sleep) for other in _set_up_for(scope) for patch in other.calls)


def _ends_before(scope: Scope, call: ast.expr, seconds: float) -> bool:
    if last_name(call) not in _DEADLINES or not isinstance(call, ast.Call):
        return False
    limits = (seconds_of(scope, node) for node in (*call.args, *(k.value for k in call.keywords)))
    return all(limit is None or limit < seconds for limit in limits)


def _is_cut_short(scope: Scope, call: ast.Call, seconds: float) -> bool:
    """Whether an async sleep is in a task that is cancelled, or under a shorter deadline."""
    if any(call in outer.args and last_name(outer) in _TASKS for outer in scope.calls):
        return any(
            last_name(outer) == "cancel" or _ends_before(scope, outer, seconds) for outer in scope.calls
        )
    blocks = (g for g in scope.guards if isinstance(g, ast.With | ast.AsyncWith) and within(call, g.body))
    return any(_ends_before(scope, item.context_expr, seconds) for block in blocks for item in block.items)


def _is_waited_for(function: Scope) -> bool:
    """Whether this module runs a coroutine to its end, as opposed to handing it to a task or a server."""
    *_, module = function.outwards()
    for scope in module.with_nested():
        runs = (call for call in scope.calls if last_name(call) in ("run", "run_until_complete"))
        if function.name in scope.awaited or any(function.name in map(last_name, run.args) for run in runs):
            return True
    return function.is_fixture


def _sleeps(scope: Scope) -> Iterator[tuple[ast.Call, str, ast.expr]]:
    for call in scope.calls:
        if isinstance(call.func, ast.Attribute) and call.func.attr != "sleep":
            continue
        if sleeps := scope.meanings(call.func) & SLEEPS:
            delays = [*call.args, *(keyword.value for keyword in call.keywords if keyword.arg == "delay")]
            if delays and not _is_replaced(scope, call, min(sleeps)):
                yield call, min(sleeps), delays[0]


def real_waits(path: str, scope: Scope, is_test: bool) -> Iterator[tuple[Finding, str | None]]:
    """Each finding, and the imported name that has to be a positive constant for it to stand."""
    for call, sleep, delay in _sleeps(scope):
        fix = "wait for the event itself, or inject a clock (greenproof.testing.FakeClock)"
        finding = Finding(
            "hygiene/real-wait", f"{sleep} waits in real time", place_of(path, call), fix, scope.title or "-"
        )
        seconds = seconds_of(scope, delay)
        if seconds is None:
            yield from ((finding, name) for name in sorted(scope.meanings(delay))[:1])
        elif sleep == "time.sleep" or seconds < _FOREVER_SECONDS:
            if seconds > 0:
                yield finding, None
        elif not _is_cut_short(scope, call, seconds):
            if not (is_test or _is_waited_for(scope)):
                message = f"{finding.message} unless its task is cancelled"
                fix = "to hang until cancelled, write `await asyncio.Event().wait()`"
                finding = replace(finding, message=message, fix=fix, only_warns=True)
            yield finding, None
