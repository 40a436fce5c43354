"""Real waits: a sleep that the source shows to be longer than zero."""

import ast
from collections.abc import Iterator

from msgspec.structs import replace

from greenproof.core.finding import Finding
from greenproof.formats.python.constants import Constants
from greenproof.formats.python.scopes import Scope, listed_once, within
from greenproof.formats.python.source import last_name, place_of
from greenproof.guards.hygiene.delays import Delays
from greenproof.guards.hygiene.polling import DEADLINES, paces_a_poll
from greenproof.guards.hygiene.virtual_time import is_on_virtual_clock

SLEEPS = frozenset({"time.sleep", "asyncio.sleep", "asyncio.tasks.sleep", "anyio.sleep", "trio.sleep"})
# An async sleep this long, in a task, stands for "until cancelled".
_FOREVER_SECONDS = 5
_TASKS = frozenset({"create_task", "ensure_future", "wait_for"})
# These call their first argument with the rest.
_RUNNERS = frozenset({"to_thread", "run_sync", "partial", "submit"})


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
    blocks = (block for block in scope.blocks if isinstance(block, ast.With))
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


def _is_replaced(constants: Constants, scope: Scope, call: ast.Call, sleep: str) -> bool:
    for name, patch, block in _patches(scope):
        if name == sleep and (within(call, block) if block else patch.lineno < call.lineno):
            return True
    _, *around = scope.outwards()
    conftests = constants.conftests_with(b"sleep")
    before = [
        other
        for outer in (*around, *conftests)
        for other in _patching_functions(outer)
        if _runs_before(other, scope)
    ]
    return any(name == sleep for other in (*around, *before) for name, _, _ in _patches(other))


def _ends_before(delays: Delays, scope: Scope, call: ast.expr, seconds: float) -> bool:
    if last_name(call) not in DEADLINES or not isinstance(call, ast.Call):
        return False
    return all(
        delays.seconds(scope, node) < seconds for node in (*call.args, *(k.value for k in call.keywords))
    )


def _is_cut_short(delays: Delays, scope: Scope, call: ast.Call, seconds: float) -> bool:
    """Whether an async sleep is in a task that is cancelled, or under a shorter deadline."""
    if any(call in outer.args and last_name(outer) in _TASKS for outer in scope.calls):
        return any(
            last_name(outer) == "cancel" or _ends_before(delays, scope, outer, seconds)
            for outer in scope.calls
        )
    blocks = (g for g in scope.blocks if isinstance(g, ast.With | ast.AsyncWith) and within(call, g.body))
    return any(
        _ends_before(delays, scope, item.context_expr, seconds) for block in blocks for item in block.items
    )


@listed_once
def _awaited(module: Scope) -> Iterator[str]:
    for scope in module.with_nested():
        yield from scope.awaited
        runs = (call for call in scope.calls if last_name(call) in ("run", "run_until_complete"))
        yield from (last_name(argument) for run in runs for argument in run.args)


def _is_waited_for(function: Scope) -> bool:
    """Whether this module runs a coroutine to its end, as opposed to handing it to a task or a server."""
    return function.is_fixture or function.name in _awaited(function.module)


def _sleeps(constants: Constants, scope: Scope) -> Iterator[tuple[ast.Call, str, ast.expr]]:
    for call in scope.calls:
        function, arguments = call.func, call.args
        name = last_name(function)
        if name == "run_in_executor" and arguments[1:]:
            _, function, *arguments = arguments
        elif name in _RUNNERS and arguments:
            function, *arguments = arguments
        elif name != "sleep" and not isinstance(function, ast.Name):
            continue
        sleep = min(scope.meanings(function) & SLEEPS, default=None)
        lengths = [*arguments, *(k.value for k in call.keywords if k.arg in ("delay", "seconds"))]
        if not (sleep and lengths) or paces_a_poll(scope, call):
            continue
        if sleep != "time.sleep" and is_on_virtual_clock(constants, scope, sleep):
            continue
        # `from time import sleep` keeps the real one, whatever is patched later.
        if isinstance(function, ast.Name) or not _is_replaced(constants, scope, call, sleep):
            yield call, sleep, lengths[0]


def _finding(scope: Scope, call: ast.Call, sleep: str) -> Finding:
    fix = "wait for the event itself, or inject a clock (greenproof.testing.FakeClock)"
    if any(isinstance(loop, ast.While) and within(call, loop.body) for loop in scope.loops):
        fix += "; a loop that polls needs a condition and a deadline"
    message = f"{sleep} waits in real time"
    return Finding("hygiene/real-wait", message, place_of(scope.path, call), fix, scope.title or "-")


def real_waits(delays: Delays, scope: Scope, is_test: bool) -> Iterator[Finding]:
    for call, sleep, length in _sleeps(delays.constants, scope):
        seconds = delays.seconds(scope, length)
        is_forever = sleep != "time.sleep" and seconds >= _FOREVER_SECONDS
        if not seconds or (is_forever and _is_cut_short(delays, scope, call, seconds)):
            continue
        finding = _finding(scope, call, sleep)
        if is_forever and not (is_test or _is_waited_for(scope)):
            message = f"{finding.message} unless its task is cancelled"
            fix = "to hang until cancelled, write `await asyncio.Event().wait()`"
            finding = replace(finding, message=message, fix=fix, only_warns=True)
        yield finding
