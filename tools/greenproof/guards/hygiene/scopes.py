"""One walk over a module, which sorts what the rules read by function and binds names as Python does."""

import ast
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

from greenproof.formats.python.source import last_name

T = TypeVar("T")
Function = ast.FunctionDef | ast.AsyncFunctionDef
Guard = ast.Try | ast.TryStar | ast.With | ast.AsyncWith
# What a name is bound to: the dotted name of an import, an assigned value, or None for anything else.
Binding = str | ast.expr | None
_MAX_ALIASES = 8
_LEAVES = frozenset({ast.Constant, type(None), str})
_NO_CHILDREN = frozenset(
    {"ctx", "op", "ops", "attr", "arg", "name", "type_comment", "conversion", "is_async", "simple", "str"}
)
_child_fields: dict[type, tuple[str, ...]] = {}


def within(node: ast.expr | ast.stmt, block: Sequence[ast.stmt]) -> bool:
    if not block:
        return False
    start, end = (block[0].lineno, block[0].col_offset), (block[-1].end_lineno, block[-1].end_col_offset)
    return start <= (node.lineno, node.col_offset) < end


def _is_main_guard(node: ast.If) -> bool:
    match node.test:
        case ast.Compare(ast.Name("__name__"), [ast.Eq()], [ast.Constant("__main__")]):
            return True
    return False


class Scope:
    """A module, class or function. Its lists leave out what belongs to a nested one."""

    def __init__(
        self,
        node: ast.Module | ast.ClassDef | Function,
        parent: "Scope | None" = None,
        *,
        with_main: bool = False,
    ) -> None:
        self.node, self.parent = node, parent
        self._with_main = with_main  # what is under `if __name__ == "__main__"` is no part of a test
        self.name = "" if isinstance(node, ast.Module) else node.name
        self.decorators = [] if isinstance(node, ast.Module) else node.decorator_list
        self.is_function = isinstance(node, Function)
        self.title: str = f"{parent.title}::{self.name}" if parent and parent.parent else self.name
        self.children: list[Scope] = []
        self.parameters: list[str] = []
        self.bindings: dict[str, list[Binding]] = {}
        self.starred: list[str] = []
        self.calls: list[ast.Call] = []
        self.asserts: list[ast.Assert] = []
        self.raises: list[ast.Raise] = []
        self.guards: list[Guard] = []
        self.reads: list[ast.Name] = []
        self.awaited: set[str] = set()  # the names of what it calls and awaits at once
        self.yield_line = 0
        self.remembered: dict[object, Any] = {}
        if isinstance(node, Function):
            self._add_parameters(node.args)
        self._walk([*self.decorators, *node.body])

    def _bind(self, name: str, value: Binding = None) -> None:
        self.bindings.setdefault(name, []).append(value)

    def _add_parameters(self, arguments: ast.arguments) -> None:
        for parameter in (*arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs):
            self.parameters.append(parameter.arg)
            self._bind(parameter.arg)

    def _add_import(self, node: ast.Import | ast.ImportFrom) -> None:
        for alias in node.names:
            if isinstance(node, ast.Import):
                top = alias.name.partition(".")[0]
                self._bind(alias.asname or top, alias.name if alias.asname else top)
                self._bind(f"import {alias.name}", alias.name)  # keeps `a.b` of `import a.b`
            elif alias.name == "*":
                self.starred.append(node.module or "")
            else:
                self._bind(alias.asname or alias.name, f"{node.module or ''}.{alias.name}")

    def _walk(self, nodes: list[Any]) -> None:
        # This loop is most of a cold run, hence exact types and no visitor.
        for node in nodes:
            kind = type(node)
            if kind is ast.Name:
                if type(node.ctx) is ast.Load:
                    self.reads.append(node)
                else:
                    self._bind(node.id)
            elif kind is ast.Attribute:
                nodes.append(node.value)
            elif kind is ast.Call:
                self.calls.append(node)
                nodes += (node.func, *node.args, *node.keywords)
            elif kind not in _LEAVES and self._note(kind, node, nodes):
                if (fields := _child_fields.get(kind)) is None:
                    names = getattr(kind, "_fields", ())
                    fields = _child_fields[kind] = tuple(f for f in names if f not in _NO_CHILDREN)
                for field in fields:
                    child = getattr(node, field)
                    nodes += child if type(child) is list else (child,)

    def _note(self, kind: type, node: Any, pending: list[Any]) -> bool:
        """Record a node. Returns whether its children are still to be walked."""
        if kind is ast.Assert:
            self.asserts.append(node)
        elif kind is ast.Assign or kind is ast.AnnAssign:
            target = node.target if kind is ast.AnnAssign else node.targets[0]
            if type(target) is ast.Name and node.value:
                self._bind(target.id, node.value)
                pending += (node.value, *getattr(node, "targets", ())[1:])
                return False
        elif kind in (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef):
            self._bind(node.name)
            self.children.append(Scope(node, self))
            return False
        elif kind in (ast.Try, ast.TryStar, ast.With, ast.AsyncWith):
            self.guards.append(node)
        elif kind is ast.Raise:
            self.raises.append(node)
        elif kind is ast.Import or kind is ast.ImportFrom:
            self._add_import(node)
            return False
        elif kind is ast.Await:
            self.awaited.add(last_name(node.value))
        elif kind is ast.Yield:
            self.yield_line = node.lineno
        return self._with_main or not (kind is ast.If and _is_main_guard(node))

    @property
    def is_fixture(self) -> bool:
        return any(last_name(decorator).endswith("fixture") for decorator in self.decorators)

    def with_nested(self) -> Iterator["Scope"]:
        yield self
        for child in self.children:
            yield from child.with_nested()

    def outwards(self) -> Iterator["Scope"]:
        scope: Scope | None = self
        while scope:
            yield scope
            scope = scope.parent

    def lookup(self, name: str) -> tuple["Scope", list[Binding]]:
        for scope in self.outwards():
            if name in scope.bindings and (scope is self or not isinstance(scope.node, ast.ClassDef)):
                return scope, scope.bindings[name]
        return scope, []

    def meanings(self, node: ast.expr, depth: int = 0) -> set[str]:
        """The dotted names that `a.b.c` can stand for, through imports, `*` and `nap = time.sleep`."""
        attributes = ""
        while isinstance(node, ast.Attribute):
            attributes, node = f".{node.attr}{attributes}", node.value
        if not isinstance(node, ast.Name) or depth > _MAX_ALIASES:
            return set()
        scope, bindings = self.lookup(node.id)
        origins: Iterable[str] = ()
        if not bindings:
            origins = (f"{module}.{node.id}" for module in (*scope.starred, "builtins"))
        elif isinstance(bindings[-1], str):
            origins = (binding for binding in bindings if isinstance(binding, str))
        elif bindings[-1]:
            origins = scope.meanings(bindings[-1], depth + 1)
        return {origin + attributes for origin in origins}

    def imported(self) -> set[str]:
        scopes = list(self.with_nested())
        bound = (binding for scope in scopes for bindings in scope.bindings.values() for binding in bindings)
        return {b for b in bound if isinstance(b, str)}.union(*(scope.starred for scope in scopes))


def listed_once(function: Callable[[Scope], Iterable[T]]) -> Callable[[Scope], list[T]]:
    """For what each test asks about its module, which would otherwise take quadratic time."""

    def remembering(scope: Scope) -> list[T]:
        if function not in scope.remembered:
            scope.remembered[function] = list(function(scope))
        found: list[T] = scope.remembered[function]
        return found

    return remembering
