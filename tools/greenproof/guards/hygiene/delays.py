"""How long a sleep is, as far as the source shows."""

import ast
import contextlib
from collections.abc import Iterator

from greenproof.formats.python.constants import ARITHMETIC, Constants
from greenproof.formats.python.scopes import Function, Scope, listed_once
from greenproof.formats.python.source import last_name
from greenproof.formats.python.statements import keyword, texts_in

Origins = Iterator[tuple[Scope, ast.expr]]
_SHORT = 1e-3  # stands for a time that is only known to be positive
_RANDOM = frozenset({"random.random", "random.uniform", "random.randint", "random.randrange"})
_DEFAULTED = frozenset({"os.getenv", "os.environ.get"})
_UNITS = {
    "days": 86_400,
    "hours": 3600,
    "minutes": 60,
    "seconds": 1,
    "milliseconds": 1e-3,
    "microseconds": 1e-6,
}


def _items(constants: Constants, scope: Scope, node: ast.expr) -> Origins:
    owner, found = constants.definition(scope, node)
    return ((owner, item) for item in getattr(found, "elts", ()))


@listed_once
def _calls_by_name(module: Scope) -> Iterator[dict[str, list[tuple[Scope, ast.Call]]]]:
    calls: dict[str, list[tuple[Scope, ast.Call]]] = {}
    for scope in module.with_nested():
        for call in scope.calls:
            calls.setdefault(last_name(call), []).append((scope, call))
    yield calls


def _parametrized(constants: Constants, function: Scope, name: str) -> Origins:
    for mark in (decorator for scope in function.outwards() for decorator in scope.decorators):
        if isinstance(mark, ast.Call) and last_name(mark) == "parametrize" and mark.args[1:]:
            names = ",".join(texts_in(mark.args[0])).replace(" ", "").split(",")
            for scope, row in _items(constants, function.module, mark.args[1]) if name in names else ():
                cells = row.args if isinstance(row, ast.Call) else getattr(row, "elts", [row])
                yield from ((scope, cell) for cell in cells[names.index(name) :][:1])


def _arguments(function: Scope, name: str) -> Origins:
    """What the calls in its module give a parameter. Without one, its default."""
    assert isinstance(function.node, Function) and function.parent
    listed, owner = function.node.args, function.parent
    positional = [arg.arg for arg in (*listed.posonlyargs, *listed.args)]
    defaults = dict(zip(positional[::-1], listed.defaults[::-1], strict=False))
    defaults |= {
        arg.arg: value for arg, value in zip(listed.kwonlyargs, listed.kw_defaults, strict=True) if value
    }
    positional = [each for each in positional if each not in ("self", "cls")]
    calls = _calls_by_name(function.module)[0].get(
        owner.name if function.name == "__init__" else function.name
    )
    for scope, call in calls or ():
        if given := keyword(call, name) or dict(zip(positional, call.args, strict=False)).get(name):
            yield scope, given
        elif name in defaults:
            yield owner, defaults[name]
    if not calls and name in defaults:
        yield owner, defaults[name]


def _attributes(scope: Scope, name: str) -> Origins:
    """What a class and its methods give `self.name`."""
    cls = next((outer for outer in scope.outwards() if isinstance(outer.node, ast.ClassDef)), scope)
    yield from ((cls, value) for value in cls.bindings.get(name, ()) if isinstance(value, ast.expr))
    for method in cls.children:
        yield from ((method, value) for target, value in method.stored if target.attr == name)


class Delays:
    def __init__(self, constants: Constants) -> None:
        self.constants = constants
        self._known: dict[ast.expr, float] = {}

    def seconds(self, scope: Scope, node: ast.expr) -> float:
        """What it is at least, on some call. 0 where the source does not show that it is positive."""
        if node not in self._known:
            self._known[node] = 0  # which ends a cycle
            with contextlib.suppress(ArithmeticError, ValueError):
                self._known[node] = max(self._seconds(scope, node), 0)
        return self._known[node]

    def _longest(self, sources: Origins) -> float:
        return max((self.seconds(*source) for source in sources), default=0)

    def _seconds(self, scope: Scope, node: ast.expr) -> float:
        if isinstance(value := self.constants.value(scope, node), int | float | str):
            return float(value)
        match node:
            case ast.Attribute(ast.Name("self" | "cls"), name):
                return self._longest(_attributes(scope, name))
            case ast.Name() | ast.Attribute():
                return self._longest(self._values_of(scope, node))
            case ast.IfExp(_, one, other):
                return min(self.seconds(scope, one), self.seconds(scope, other))
            case ast.BoolOp(ast.Or(), [*_, last]):
                return self.seconds(scope, last)
            case ast.BinOp(left, ast.Add() | ast.Mult() | ast.Div() | ast.Pow() as operation, right):
                a, b = self.seconds(scope, left), self.seconds(scope, right)
                return ARITHMETIC[type(operation)](a, b) if a or isinstance(operation, ast.Add) else 0
            case ast.Call():
                return self._of_call(scope, node)
        return 0

    def _values_of(self, scope: Scope, node: ast.Name | ast.Attribute) -> Origins:
        owner, found = self.constants.definition(scope, node)
        if found is not node:
            yield from [(owner, found)] if isinstance(found, ast.expr) else ()
        elif isinstance(node, ast.Name):
            owner, bindings = scope.lookup(node.id)
            if node.id in owner.parameters:
                yield from _parametrized(self.constants, owner, node.id)
                yield from _arguments(owner, node.id)
            elif owner.is_function:  # as with `delay = 0.1`, then `delay *= 2`
                yield from ((owner, value) for value in bindings if isinstance(value, ast.expr))
            for loop in owner.loops:
                if isinstance(loop, ast.For) and last_name(loop.target) == node.id:
                    is_range = isinstance(loop.iter, ast.Call) and last_name(loop.iter) == "range"
                    yield from (
                        [(owner, ast.Constant(1))] if is_range else _items(self.constants, owner, loop.iter)
                    )

    def _of_call(self, scope: Scope, call: ast.Call) -> float:
        meanings, arguments = scope.meanings(call.func), [self.seconds(scope, node) for node in call.args]
        if meanings & _RANDOM:
            return min(filter(None, arguments), default=0) if arguments else _SHORT
        if meanings & _DEFAULTED:
            return sum(arguments[1:2])
        if "datetime.timedelta" in meanings:
            return sum(self.seconds(scope, k.value) * _UNITS.get(k.arg or "", 0) for k in call.keywords)
        match call.func:
            case ast.Name("float" | "int" | "abs" | "max") if arguments:
                return int(arguments[0]) if last_name(call) == "int" else max(arguments)
            case ast.Name("min") if arguments:
                return min(arguments)
            case ast.Attribute(duration, "total_seconds"):
                return self.seconds(scope, duration)
        match self.constants.definition(scope, call.func)[1]:
            case Scope(node=ast.FunctionDef(body=[ast.Return(ast.expr() as result)])) as function:
                return self.seconds(function, result)
        return 0
