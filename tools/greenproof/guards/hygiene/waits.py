"""Real waits: a sleep of a positive constant."""

import ast
import operator
from collections.abc import Callable, Iterator

from greenproof.core.finding import Finding
from greenproof.formats.python_source import place_of
from greenproof.guards.hygiene.scopes import Scope, last_name, within

SLEEPS = frozenset({"time.sleep", "asyncio.sleep", "asyncio.tasks.sleep", "anyio.sleep"})
_ARITHMETIC: dict[type, Callable[[float, float], float]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
}
_MAX_DEPTH = 8
# An async sleep this long, in a task, stands for "until cancelled".
_FOREVER_SECONDS = 5
_TASKS = frozenset({"create_task", "ensure_future", "wait_for"})
_DEADLINES = frozenset({"timeout", "timeout_at", "fail_after", "move_on_after"})
_CANCELLERS = _DEADLINES | {"cancel", "wait_for"}


def _seconds(scope: Scope, node: object, depth: int = 0) -> float | None:
    """The value of a number, of a name that is bound once to one, or of arithmetic on those."""
    if depth > _MAX_DEPTH:
        return None
    match node:
        case ast.Constant(int() | float() as value):
            return float(min(value, 1e300))
        case ast.Name(name):
            owner, bindings = scope.lookup(name)
            return _seconds(owner, bindings[0], depth + 1) if len(bindings) == 1 else None
        case ast.Attribute(ast.Name("self" | "cls"), name) if name.isupper():
            owner = next((s for s in scope.outwards() if isinstance(s.node, ast.ClassDef)), scope)
            return _seconds(owner, owner.bindings.get(name, [None])[-1], depth + 1)
        case ast.BinOp(left, operation, right) if type(operation) in _ARITHMETIC:
            a, b = _seconds(scope, left, depth + 1), _seconds(scope, right, depth + 1)
            if a is not None and b is not None and (b or not isinstance(operation, ast.Div)):
                return _ARITHMETIC[type(operation)](a, b)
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


def _is_cut_short(scope: Scope, call: ast.Call) -> bool:
    """Whether a long async sleep is in a task or under a deadline, and so is there to be cancelled."""
    if any(call in outer.args and last_name(outer) in _TASKS for outer in scope.calls):
        return any(last_name(outer) in _CANCELLERS for outer in scope.calls)
    for guard in scope.guards:
        items = guard.items if isinstance(guard, ast.With | ast.AsyncWith) else []
        if within(call, guard.body) and any(last_name(item.context_expr) in _DEADLINES for item in items):
            return True
    return False


def _is_waited_for(function: Scope) -> bool:
    """Whether this module runs a coroutine to its end, as opposed to handing it to a task or a server."""
    *_, module = function.outwards()
    for scope in module.with_nested():
        runs = (call for call in scope.calls if last_name(call) in ("run", "run_until_complete"))
        if function.name in scope.awaited or any(function.name in map(last_name, run.args) for run in runs):
            return True
    return function.is_fixture


def real_waits(path: str, scope: Scope, is_test: bool) -> Iterator[Finding]:
    for call in scope.calls:
        if not 0 < len(call.args) + len(call.keywords) <= 3:
            continue
        if isinstance(call.func, ast.Attribute) and call.func.attr != "sleep":
            continue
        if not (sleeps := scope.meanings(call.func) & SLEEPS):
            continue
        sleep = min(sleeps)
        delay = next(iter([*call.args, *(k.value for k in call.keywords if k.arg == "delay")]), None)
        seconds = _seconds(scope, delay)
        if seconds is None or not seconds > 0 or _is_replaced(scope, call, sleep):
            continue
        is_long = sleep != "time.sleep" and seconds >= _FOREVER_SECONDS
        if is_long and _is_cut_short(scope, call):
            continue
        message = f"{sleep} waits in real time, for {seconds:g} s"
        fix = "wait for the event itself, or inject a clock (greenproof.testing.FakeClock)"
        may_be_cancelled = is_long and not is_test and not _is_waited_for(scope)
        if may_be_cancelled:
            message += " unless its task is cancelled"
            fix = "to hang until cancelled, write `await asyncio.Event().wait()`"
        place = place_of(path, call)
        yield Finding(
            "hygiene/real-wait", message, place, fix, scope.title or "-", only_warns=may_be_cancelled
        )
