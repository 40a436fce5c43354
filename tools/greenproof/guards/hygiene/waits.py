"""Real waits: a sleep of a positive constant."""

import ast
import contextlib
import math
import operator
from collections.abc import Callable, Iterator

from msgspec.structs import replace

from greenproof.core.finding import Finding
from greenproof.formats.python.source import last_name, place_of
from greenproof.guards.hygiene.scopes import Scope, listed_once, within

SLEEPS = frozenset({"time.sleep", "asyncio.sleep", "asyncio.tasks.sleep", "anyio.sleep", "trio.sleep"})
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
        case ast.IfExp(_, one, other):
            a, b = seconds_of(scope, one, depth + 1), seconds_of(scope, other, depth + 1)
            return None if a is None or b is None else min(a, b)
        case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, operand):
            number = seconds_of(scope, operand, depth + 1)
            return -number if number and isinstance(sign, ast.USub) else number
    return None


def _patched_name(scope: Scope, call: ast.Call) -> str:
    match last_name(call) in ("patch", "object", "setattr") and call.args:
        case [ast.Constant(str() as target), *_]:
            return ".".join(target.split(".")[-2:])
        case [module, ast.Constant("sleep"), *_]:
            return f"{min(scope.meanings(module), default=last_name(module))}.sleep"
    return ""


@listed_once
def _patches(scope: Scope) -> Iterator[tuple[str, ast.Call, list[ast.stmt] | None]]:
    """Each sleep that is patched, by which call, and for which `with` block."""
    blocks = (guard for guard in scope.guards if isinstance(guard, ast.With))
    bodies = {item.context_expr: block.body for block in blocks for item in block.items}
    for call in scope.calls:
        if (name := _patched_name(scope, call)) in SLEEPS:
            yield name, call, bodies.get(call)


@listed_once
def _patching_functions(scope: Scope) -> Iterator[Scope]:
    return filter(_patches, scope.children)


def _runs_before(other: Scope, function: Scope) -> bool:
    keywords = (k for d in other.decorators if isinstance(d, ast.Call) for k in d.keywords)
    asked = (name for outer in function.outwards() for name in outer.parameters)
    return other.name in (*asked, "setUp", "setup_method") or any(k.arg == "autouse" for k in keywords)


def _is_replaced(scope: Scope, call: ast.Call, sleep: str) -> bool:
    if not isinstance(call.func, ast.Attribute):
        return False  # `from time import sleep` keeps the real one
    for name, patch, block in _patches(scope):
        if name == sleep and (within(call, block) if block else patch.lineno < call.lineno):
            return True
    _, *around = scope.outwards()
    before = [other for outer in around for other in _patching_functions(outer) if _runs_before(other, scope)]
    return any(name == sleep for other in (*around, *before) for name, _, _ in _patches(other))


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


@listed_once
def _awaited(module: Scope) -> Iterator[str]:
    for scope in module.with_nested():
        yield from scope.awaited
        runs = (call for call in scope.calls if last_name(call) in ("run", "run_until_complete"))
        yield from (last_name(argument) for run in runs for argument in run.args)


def _is_waited_for(function: Scope) -> bool:
    """Whether this module runs a coroutine to its end, as opposed to handing it to a task or a server."""
    *_, module = function.outwards()
    return function.is_fixture or function.name in _awaited(module)


def _sleeps(scope: Scope) -> Iterator[tuple[ast.Call, str, ast.expr]]:
    for call in scope.calls:
        if isinstance(call.func, ast.Attribute) and call.func.attr == "to_thread" and call.args:
            call = ast.copy_location(ast.Call(call.args[0], call.args[1:], []), call)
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
