"""One walk over a module, which sorts its nodes by function and binds names as Python does."""

import ast
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

from greenproof.formats.python.source import last_name

T = TypeVar("T")
Function = ast.FunctionDef | ast.AsyncFunctionDef
Definition = Function | ast.ClassDef
Block = ast.Try | ast.TryStar | ast.With | ast.AsyncWith
Loop = ast.For | ast.AsyncFor | ast.While
_MAX_ALIASES = 8
_NOT_CHILDREN = {
    "ctx",
    "op",
    "ops",
    "attr",
    "arg",
    "name",
    "type_comment",
    "conversion",
    "is_async",
    "simple",
}
_child_fields: dict[type, tuple[str, ...]] = {}


def within(node: ast.expr | ast.stmt, body: Sequence[ast.stmt]) -> bool:
    if not body:
        return False
    start, end = (body[0].lineno, body[0].col_offset), (body[-1].end_lineno, body[-1].end_col_offset)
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
        path: str,
        node: ast.Module | Definition,
        parent: "Scope | None" = None,
        *,
        as_script: bool = False,
    ) -> None:
        """What is under `if __name__ == "__main__"` is read only `as_script`."""
        self.path, self.node, self.parent, self._as_script = path, node, parent, as_script
        self.module: Scope = parent.module if parent else self
        self.name = "" if isinstance(node, ast.Module) else node.name
        self.decorators = [] if isinstance(node, ast.Module) else node.decorator_list
        self.is_function = isinstance(node, Function)
        self.title: str = f"{parent.title}::{self.name}" if parent and parent.parent else self.name
        self.children: list[Scope] = []
        self.parameters: list[str] = []
        # The dotted name of an import, an assigned value, a definition, or None for anything else.
        self.bindings: dict[str, list[str | ast.expr | Scope | None]] = {}
        self.stored: list[tuple[ast.Attribute, ast.expr]] = []  # `a.b = value`
        self.imports: list[str] = []  # dotted; a relative one begins with its dots
        self.starred: dict[str, int] = {}  # the modules of `from x import *`, with the line
        self.calls: list[ast.Call] = []
        self.asserts: list[ast.Assert] = []
        self.raises: list[ast.Raise] = []
        self.blocks: list[Block] = []
        self.loops: list[Loop] = []
        self.reads: list[ast.Name] = []
        self.awaited: set[str] = set()  # the names of what it calls and awaits at once
        self.yield_line = 0
        self.remembered: dict[object, Any] = {}
        if isinstance(node, Function):
            self.parameters = [
                a.arg for a in (*node.args.posonlyargs, *node.args.args, *node.args.kwonlyargs)
            ]
            self.bindings = {name: [None] for name in self.parameters}
        self._walk([*self.decorators, *node.body])

    @property
    def is_fixture(self) -> bool:
        names = map(last_name, self.decorators)
        return bool(self.decorators) and any("fixture" in name and name != "usefixtures" for name in names)

    def _bind(self, name: str, value: "str | ast.expr | Scope | None" = None) -> None:
        self.bindings.setdefault(name, []).append(value)

    def _walk(self, nodes: list[Any]) -> None:
        # This loop is most of a cold run, hence exact types and no visitor.
        name, attribute, constant, call, load = ast.Name, ast.Attribute, ast.Constant, ast.Call, ast.Load
        for node in nodes:
            kind = type(node)
            if kind is name:
                if type(node.ctx) is load:
                    self.reads.append(node)
                else:
                    self._bind(node.id)
            elif kind is constant:
                pass
            elif kind is attribute:
                nodes.append(node.value)
            elif kind is call:
                self.calls.append(node)
                nodes += (node.func, *node.args, *node.keywords)
            elif (note := _NOTES.get(kind)) and (rest := note(self, node)) is not None:
                nodes += rest
            else:
                if (fields := _child_fields.get(kind)) is None:
                    names = getattr(kind, "_fields", ())
                    fields = _child_fields[kind] = tuple(f for f in names if f not in _NOT_CHILDREN)
                for field in fields:
                    child = getattr(node, field)
                    if type(child) is list:
                        nodes += child
                    elif child is not None:
                        nodes.append(child)

    def _note_assignment(self, node: ast.Assign | ast.AnnAssign) -> list[ast.expr]:
        if not node.value:
            return []
        rest = [node.value]
        for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
            if isinstance(target, ast.Name):
                self._bind(target.id, node.value)
                continue
            if isinstance(target, ast.Attribute):
                self.stored.append((target, node.value))
            rest.append(target)
        return rest

    def _note_definition(self, node: Definition) -> list[ast.expr]:
        self.children.append(child := Scope(self.path, node, self))
        self._bind(node.name, child)
        return []

    def _note_import(self, node: ast.Import) -> list[ast.expr]:
        for alias in node.names:
            top = alias.name.partition(".")[0]
            self._bind(alias.asname or top, alias.name if alias.asname else top)
            self.imports.append(alias.name)
        return []

    def _note_import_from(self, node: ast.ImportFrom) -> list[ast.expr]:
        module = "." * node.level + (node.module or "")
        for alias in node.names:
            self.imports.append(dotted := member_of(module, alias.name))
            if alias.name == "*":
                self.starred[module] = node.lineno
            else:
                self._bind(alias.asname or alias.name, dotted)
        return []

    def _note_shared_names(self, node: ast.Global | ast.Nonlocal) -> None:
        """Another function can bind them again, so their first value says nothing."""
        outer = (
            [self.module] if isinstance(node, ast.Global) else [s for s in self.outwards() if s.is_function]
        )
        for scope in outer:
            for name in node.names:
                scope._bind(name)

    def with_nested(self) -> Iterator["Scope"]:
        yield self
        for child in self.children:
            yield from child.with_nested()

    def outwards(self) -> Iterator["Scope"]:
        scope: Scope | None = self
        while scope:
            yield scope
            scope = scope.parent

    def lookup(self, name: str) -> "tuple[Scope, list[str | ast.expr | Scope | None]]":
        """The scope that binds a name, and its bindings. A builtin has none."""
        scope = self
        while scope.parent and not (name in scope.bindings and (scope is self or scope.is_function)):
            scope = scope.parent
        return scope, scope.bindings.get(name, [])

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
            origins = (member_of(module, node.id) for module in (*scope.starred, "builtins"))
        elif isinstance(bindings[-1], str | ast.Constant):  # as in `except ImportError: numpy = None`
            origins = (binding for binding in bindings if isinstance(binding, str))
        elif isinstance(bindings[-1], ast.Name | ast.Attribute):
            origins = scope.meanings(bindings[-1], depth + 1)
        return {origin + attributes for origin in origins}


# What a scope keeps of each kind of node. One that returns a list has only those children walked.
_NOTES: dict[type, Callable[[Scope, Any], list[ast.expr] | None]] = {
    **dict.fromkeys((ast.Assign, ast.AnnAssign), Scope._note_assignment),
    **dict.fromkeys(Definition.__args__, Scope._note_definition),
    **dict.fromkeys((ast.Global, ast.Nonlocal), Scope._note_shared_names),
    **dict.fromkeys(Block.__args__, lambda scope, node: scope.blocks.append(node)),
    **dict.fromkeys(Loop.__args__, lambda scope, node: scope.loops.append(node)),
    ast.Import: Scope._note_import,
    ast.ImportFrom: Scope._note_import_from,
    ast.Assert: lambda scope, node: scope.asserts.append(node),
    ast.Raise: lambda scope, node: scope.raises.append(node),
    ast.Await: lambda scope, node: scope.awaited.add(last_name(node.value)),
    ast.Yield: lambda scope, node: setattr(scope, "yield_line", node.lineno),
    ast.If: lambda scope, node: [] if _is_main_guard(node) and not scope._as_script else None,
}


def member_of(module: str, name: str) -> str:
    return module + name if module.endswith(".") else f"{module}.{name}"


def listed_once(function: Callable[[Scope], Iterable[T]]) -> Callable[[Scope], list[T]]:
    """For what each test asks about its module, which would otherwise take quadratic time."""

    def remembering(scope: Scope) -> list[T]:
        if function not in scope.remembered:
            scope.remembered[function] = list(function(scope))
        found: list[T] = scope.remembered[function]
        return found

    return remembering
