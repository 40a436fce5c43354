"""What an expression is wherever it runs, through names that are bound once and the project's imports."""

import ast
import contextlib
import functools
import math
import operator
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from greenproof.core.finding import Unjudged
from greenproof.formats.python.modules import Sources, last_part, may_be_local
from greenproof.formats.python.scopes import Scope, listed_once, member_of
from greenproof.formats.python.source import last_name, parse_python
from greenproof.formats.python.statements import statements

UNKNOWN: Any = object()
Located = tuple[Scope, ast.expr | Scope]  # an expression, a function or a class, after the scope that has it
COMPARISONS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Is: lambda a, b: type(a) is type(b) and a == b,
    ast.IsNot: lambda a, b: type(a) is not type(b) or a != b,
    ast.In: lambda a, b: a in b,
    ast.NotIn: lambda a, b: a not in b,
}
ARITHMETIC: dict[type, Callable[[float, float], float]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Pow: math.pow,
}
_TEXT_METHODS = ("lower", "upper", "startswith", "endswith")
_MAX_STEPS = 10


@functools.lru_cache(64)
def _parsed(path: str, data: bytes) -> Scope:
    return Scope(path, parse_python(path, data, any_version=True))


@listed_once
def _stored_attributes(module: Scope) -> Iterator[str]:
    return (target.attr for scope in module.with_nested() for target, _ in scope.stored)


def _sole_binding(scope: Scope, name: str) -> str | ast.expr | Scope | None:
    bindings = scope.bindings.get(name, [])
    if len(set(bindings)) != 1:
        return None
    if isinstance(bindings[0], ast.expr) and bindings[0].lineno < max(scope.starred.values(), default=0):
        return None  # as in `from local_settings import *` at the end of a file
    return bindings[0]


def _may_return(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.Expr | ast.Assign | ast.Assert):
        return False
    return any(isinstance(inner, ast.Return) for inner in statements([statement]))


class Constants:
    def __init__(self, sources: Sources, module: Scope, assumed: Mapping[str, object] = {}) -> None:
        """`assumed` has values for names and calls from outside, such as `sys.platform`."""
        self._sources, self._module, self._assumed = sources, module, assumed
        self._values: dict[ast.expr, Any] = {}
        self._truths: dict[ast.expr, bool | None] = {}
        self.consulted: set[str] = set()  # the names of the other modules on which the answers rest

    def assuming(self, assumed: Mapping[str, object]) -> "Constants":
        other = Constants(self._sources, self._module, assumed)
        other.consulted = self.consulted
        return other

    def conftests_with(self, word: bytes) -> list[Scope]:
        """Those above the module whose text has the word."""
        self.consulted.add("conftest")
        found = []
        for path in self._sources.named("conftest"):
            if self._module.path.startswith(path.removesuffix("conftest.py")) and word in self._sources.data(
                path
            ):
                with contextlib.suppress(Unjudged):
                    found.append(_parsed(path, self._sources.data(path)))
        return found

    def _is_changed_from_outside(self, owner: Scope, name: str) -> bool:
        """As by `flags.SLOW = True` in a conftest."""
        if name in _stored_attributes(self._module) or name in _stored_attributes(owner.module):
            return True
        self.consulted.add("conftest")
        change = re.compile(rf"""\.{name}\s*[|&+]?=[^=]|["'.]{name}["']\s*,""".encode())
        return any(change.search(self._sources.data(path)) for path in self._sources.named("conftest"))

    def _member(self, scope: Scope, names: list[str], steps: int) -> Located | None:
        name, *rest = names
        if name not in scope.bindings:
            origins = (".".join([member_of(module, name), *rest]) for module in scope.starred)
            return next(filter(None, (self._imported(scope, origin, steps + 1) for origin in origins)), None)
        match binding := _sole_binding(scope, name):
            case str():
                return self._imported(scope, ".".join([binding, *rest]), steps + 1)
            case Scope():
                return self._member(binding, rest, steps) if rest else (scope, binding)
            case ast.expr() if not rest:
                return None if self._is_changed_from_outside(scope, name) else (scope, binding)
        return None

    def _imported(self, importer: Scope, dotted: str, steps: int) -> Located | None:
        if steps > _MAX_STEPS or not may_be_local(dotted):
            return None
        parts = dotted.lstrip(".").split(".")
        dots = dotted[: len(dotted) - len(dotted.lstrip("."))]
        for end in range(len(parts) - 1, -1 if dots else 0, -1):
            name = dots + ".".join(parts[:end])
            self.consulted.add(last_part(importer.path, name))
            if path := self._sources.find(importer.path, name):
                with contextlib.suppress(Unjudged):
                    return self._member(_parsed(path, self._sources.data(path)), parts[end:], steps)
                break
        return None

    def _step(self, scope: Scope, node: ast.expr) -> Located | None:
        names: list[str] = []
        while isinstance(node, ast.Attribute):
            names, node = [node.attr, *names], node.value
        if not isinstance(node, ast.Name):
            return None
        owner, _ = scope.lookup(node.id)
        if isinstance(binding := _sole_binding(owner, node.id), ast.expr) and not names:
            return owner, binding
        return self._member(owner, [node.id, *names], 0)

    def definition(self, scope: Scope, node: ast.expr) -> Located:
        """What a name stands for, as far as that is certain. Any other expression is itself."""
        found: Located = scope, node
        for _ in range(_MAX_STEPS):
            if not (isinstance(found[1], ast.expr) and (further := self._step(found[0], found[1]))):
                break
            found = further
        return found

    def value(self, scope: Scope, node: ast.expr) -> Any:
        """A number, text, bool, None or a tuple of those; else UNKNOWN."""
        if isinstance(node, ast.Constant):
            return node.value
        if node not in self._values:
            self._values[node] = UNKNOWN  # which ends a cycle
            with contextlib.suppress(ArithmeticError, LookupError, TypeError, ValueError):
                self._values[node] = self._evaluate(scope, node)
        return self._values[node]

    def _known(self, scope: Scope, *nodes: ast.expr) -> tuple[Any, ...]:
        values = tuple(self.value(scope, node) for node in nodes)
        if any(value is UNKNOWN for value in values):
            raise ValueError
        return values

    def _of_name(self, scope: Scope, node: ast.expr) -> Any:
        owner, found = self.definition(scope, node)
        if isinstance(found, ast.Name | ast.Attribute):
            return self._assumed.get(min(owner.meanings(found), default=""), UNKNOWN)
        # Items may be added to a list that has a name.
        return UNKNOWN if isinstance(found, Scope | ast.List | ast.Set) else self.value(owner, found)

    def _of_call(self, scope: Scope, call: ast.Call) -> Any:
        match call:
            case ast.Call(ast.Name("bool"), [value]):
                return bool(*self._known(scope, value))
            case ast.Call(ast.Attribute(text, method), arguments) if method in _TEXT_METHODS:
                return getattr(str, method)(*self._known(scope, text, *arguments))
        if assumed := [name for name in scope.meanings(call.func) if f"{name}()" in self._assumed]:
            return self._assumed[f"{assumed[0]}()"]
        match self.definition(scope, call.func)[1]:
            case Scope(node=ast.FunctionDef(body=[*above, ast.Return(ast.expr() as result)])) as function:
                is_plain = all(isinstance(s, ast.Expr) and isinstance(s.value, ast.Constant) for s in above)
                return self.value(function, result) if is_plain and not function.decorators else UNKNOWN
        return UNKNOWN

    def _evaluate(self, scope: Scope, node: ast.expr) -> Any:
        match node:
            case ast.Name() | ast.Attribute():
                return self._of_name(scope, node)
            case ast.Call():
                return self._of_call(scope, node)
            case ast.Tuple(items) | ast.List(items) | ast.Set(items) if len(items) < 100:
                values = self._known(scope, *items)
                return UNKNOWN if any(isinstance(value, tuple) for value in values) else values
            case ast.Compare(left, [comparison], [right]):
                return COMPARISONS[type(comparison)](*self._known(scope, left, right))
            case ast.BinOp(left, operation, right):
                return ARITHMETIC[type(operation)](*(0.0 + n for n in self._known(scope, left, right)))
            case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, operand):
                number = self._known(scope, operand)[0]
                return -number if isinstance(sign, ast.USub) else +number
            case ast.Subscript(whole, ast.Slice(None, ast.Constant(end), None)):
                return self._known(scope, whole)[0][:end]
            case ast.UnaryOp(ast.Not(), operand) if (truth := self.truth(scope, operand)) is not None:
                return not truth
            case ast.BoolOp(operation, options):
                values, decisive = self._known(scope, *options), isinstance(operation, ast.Or)
                return next((value for value in values if bool(value) is decisive), values[-1])
        return UNKNOWN

    def truth(self, scope: Scope, node: ast.expr) -> bool | None:
        """None for a real condition: one that depends on where or how the code runs."""
        if node not in self._truths:
            self._truths[node] = None  # which ends a cycle
            value = self.value(scope, node)
            self._truths[node] = self._truth_alone(scope, node) if value is UNKNOWN else bool(value)
        return self._truths[node]

    def _truth_alone(self, scope: Scope, node: ast.expr) -> bool | None:
        """Of what has no known value, such as `x or 1` and a function that is not called."""
        match self.definition(scope, node):
            case owner, ast.BoolOp(operation, options):
                truths, decisive = (
                    {self.truth(owner, option) for option in options},
                    isinstance(operation, ast.Or),
                )
                return decisive if decisive in truths else None if None in truths else not decisive
            case _, Scope(is_function=True, decorators=[]):
                return True
        return None

    def always_run(self, scope: Scope, body: list[ast.stmt]) -> Iterator[ast.stmt]:
        """The statements that no real condition guards."""
        for statement in body:
            if isinstance(statement, ast.With | ast.AsyncWith):
                if not any(
                    last_name(i.context_expr) in ("raises", "test", "subTest") for i in statement.items
                ):
                    yield from self.always_run(scope, statement.body)
            elif isinstance(statement, ast.Try) and not statement.handlers:
                yield from self.always_run(scope, statement.body)
            elif isinstance(statement, ast.If) and (truth := self.truth(scope, statement.test)) is not None:
                yield from self.always_run(scope, statement.body if truth else statement.orelse)
            else:
                yield statement
            if _may_return(statement):
                return
