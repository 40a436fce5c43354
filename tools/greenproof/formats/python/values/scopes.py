"""A module's scopes, with what each name is bound to. Every binding is put as an expression."""

from __future__ import annotations

import ast
import contextlib
import functools
import re
from collections import defaultdict
from typing import NamedTuple

from greenproof.core.finding import Unjudged
from greenproof.core.project import Project
from greenproof.formats.python.source import last_name, parse_python
from greenproof.formats.python.values.python2 import as_python3
from greenproof.formats.traced import source_of

Position = tuple[float, float]
Block = tuple[Position, Position]
END: Position = (float("inf"), 0)
EVERYWHERE: Block = ((0, 0), END)
NOWHERE: Block = (END, (0, 0))
Function = ast.FunctionDef | ast.AsyncFunctionDef
# Functions that call one of their arguments with those after it, and which one.
_CALLS_ARGUMENT = {"partial": 0, "to_thread": 0, "submit": 0, "run_sync": 0, "run_in_executor": 1}
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


class Imported(ast.expr):
    """A module, or a member of one. Leading dots make it relative."""

    def __init__(self, module: str, member: str = "") -> None:
        self.module, self.member = module, member


class Each(ast.expr):
    """Any one item of an iterable."""

    def __init__(self, iterable: ast.expr) -> None:
        self.iterable = iterable


class Binding(NamedTuple):
    value: ast.AST
    scope: Scope  # where the value is evaluated
    start: Position  # from where on it holds
    block: Block  # in here it hides earlier bindings


def start_of(node: ast.AST) -> Position:
    return getattr(node, "lineno", END[0]), getattr(node, "col_offset", 0)


def _end_of(node: ast.AST) -> Position:
    return getattr(node, "end_lineno", 0), getattr(node, "end_col_offset", 0)


class Scope:
    def __init__(self, module: Module, node: ast.AST, parent: Scope | None) -> None:
        self.module, self.node, self.parent = module, node, parent
        self.name: str = getattr(node, "name", "")
        self.bindings: dict[str, list[Binding]] = defaultdict(list)
        self.attributes: dict[str, list[Binding]] = defaultdict(list)  # of a class: `self.x = ...`
        self.stored: dict[tuple[str, object], list[ast.expr]] = defaultdict(list)  # `name[key] = ...`
        self.results: list[ast.expr] = []  # what a function returns or yields
        self.globals: set[str] = set()
        module.scopes[node] = self

    @property
    def owner(self) -> Scope | None:
        """The class of a method."""
        return self.parent if self.parent and isinstance(self.parent.node, ast.ClassDef) else None

    def visible(self, name: str, at: Position = END) -> list[Binding]:
        """The bindings in this scope that can be in force at a position."""
        found = []
        for binding in reversed(self.bindings.get(name, ())):
            if binding.start <= at:
                found.append(binding)
                if binding.block[0] <= at <= binding.block[1]:
                    break
        return found[::-1]

    def lookup(self, name: str, at: Position) -> list[Binding]:
        found, scope = self.visible(name, at), self.parent
        while not found and scope:
            found = [] if isinstance(scope.node, ast.ClassDef) else scope.visible(name)
            scope = scope.parent
        return found


def _parse(path: str, data: bytes) -> ast.Module:
    try:
        return parse_python(path, data, any_version=True)
    except Unjudged:
        with contextlib.suppress(Unjudged):
            return parse_python(path, as_python3(data))
        raise


class Module:
    def __init__(self, project: Project, path: str) -> None:
        self.path, self.tree = path, _parse(path, project.data(path))
        self.source = source_of(project, path)
        self.scopes: dict[ast.AST, Scope] = {}
        self.calls: list[tuple[ast.Call, Scope]] = []
        self.partials: set[ast.Call] = set()  # those of the calls that can get more arguments later
        self.starred: list[Imported] = []
        # By attribute, for `holder.attribute = value`.
        self.set_on_objects: dict[str, list[tuple[ast.expr, ast.expr, Scope]]] = defaultdict(list)
        self.top = Scope(self, self.tree, None)
        self._elsewhere: list[tuple[str, Binding]] = []  # what functions do to the module's names
        self._visit_all(self.tree.body, self.top, EVERYWHERE)
        for name, binding in self._elsewhere:
            self.top.bindings[name].append(binding)

    @functools.cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(match.end() for match in re.finditer(r"\r\n?|\n", self.source))]

    def offset(self, position: Position) -> int:
        """The syntax tree counts columns in bytes."""
        start, column = self._line_starts[int(position[0]) - 1], int(position[1])
        return start + len(self.source[start : start + column].encode()[:column].decode(errors="ignore"))

    def span(self, node: ast.AST) -> tuple[int, int]:
        return self.offset(start_of(node)), self.offset(_end_of(node))

    def _bind(self, target: ast.AST, binding: Binding) -> None:
        scope = binding.scope
        match target, binding.value:
            case ast.Name(name), _ if name in scope.globals:
                self._elsewhere.append((name, binding._replace(start=(0, 0), block=NOWHERE)))
            case ast.Name(name), _:
                scope.bindings[name].append(binding)
            case ast.Tuple(targets) | ast.List(targets), ast.expr() as value:
                for index, inner in enumerate(targets):
                    self._bind(inner, binding._replace(value=ast.Subscript(value, ast.Constant(index))))
            case ast.Attribute(ast.Name("self" | "cls"), name), _ if scope.owner:
                scope.owner.attributes[name].append(binding)
            case ast.Attribute(holder, name), ast.expr() as value:
                self.set_on_objects[name].append((holder, value, scope))
            case ast.Subscript(ast.Name(name), ast.Constant(key)), ast.expr() as value:
                scope.stored[name, key].append(value)
                self._add_to(name, ast.Dict([ast.Constant(key)], [value]), scope)

    def _add_to(self, name: str, container: ast.expr, scope: Scope) -> None:
        """What is put into a list or a dict later counts as another value of its name."""
        binding = Binding(container, scope, (0, 0), NOWHERE)
        if name not in scope.bindings:
            self._elsewhere.append((name, binding))
        elif not isinstance(scope.bindings[name][0].value, ast.arg):
            scope.bindings[name].append(binding)

    def _note_bindings(self, node: ast.AST, scope: Scope, block: Block) -> None:
        def bind(target: ast.AST, value: ast.AST, start: Position = END, within: Block = block) -> None:
            self._bind(target, Binding(value, scope, min(start, _end_of(node)), within))

        match node:
            case ast.Assign(targets, value):
                for target in targets:
                    bind(target, value)
            case ast.AnnAssign(target, _, ast.expr() as value) | ast.NamedExpr(target, value):
                bind(target, value)
            case ast.AugAssign(target, operator, value):
                bind(target, ast.copy_location(ast.BinOp(target, operator, value), node))
            case ast.For(target, iterable) | ast.AsyncFor(target, iterable):
                bind(target, Each(iterable), _end_of(iterable), (start_of(node), _end_of(node)))
            case ast.With(items) | ast.AsyncWith(items):
                for item in items:
                    if item.optional_vars:
                        bind(item.optional_vars, item.context_expr, _end_of(item.optional_vars))
            case ast.If(
                ast.UnaryOp(ast.Not(), ast.Name() as tested)
                | ast.Compare(ast.Name() as tested, [ast.Is()], [ast.Constant(None)]),
                [ast.Assign([ast.Name(name)], fallback)],
                [],
            ) if name == tested.id:
                bind(tested, ast.BoolOp(ast.Or(), [tested, fallback]))
            case ast.Global(names):
                scope.globals.update(names)
            case ast.Import(aliases):
                for alias in aliases:
                    module = alias.name if alias.asname else alias.name.partition(".")[0]
                    bind(ast.Name(alias.asname or module), Imported(module))
            case ast.ImportFrom(origin, aliases, level):
                for alias in aliases:
                    imported = Imported("." * level + (origin or ""), alias.name)
                    self.starred += [imported] if alias.name == "*" else []
                    bind(ast.Name(alias.asname or alias.name), imported)
            case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
                bind(ast.Name(name), node)
            case _ if isinstance(node, _COMPREHENSIONS):
                for loop in node.generators:
                    bind(loop.target, Each(loop.iter), start_of(node), (start_of(node), _end_of(node)))

    def _note_call(self, call: ast.Call, scope: Scope) -> None:
        self.calls.append((call, scope))
        if len(call.args) > (index := _CALLS_ARGUMENT.get(last_name(call), len(call.args))):
            inner = ast.copy_location(ast.Call(call.args[index], call.args[index + 1 :], call.keywords), call)
            self.calls.append((inner, scope))
            self.partials.update([inner] if last_name(call) == "partial" else [])
        match call:
            case ast.Call(ast.Attribute(ast.Name(name), "setdefault"), [ast.Constant(key), value]):
                scope.stored[name, key].append(value)
            case ast.Call(ast.Attribute(ast.Name(name), "append" | "add"), [value]):
                self._add_to(name, ast.List([value]), scope)
            case ast.Call(ast.Attribute(ast.Name(name), "extend" | "update"), [value]):
                self._add_to(name, value, scope)

    def _enter(self, node: Function | ast.Lambda | ast.ClassDef, parent: Scope) -> None:
        scope = Scope(self, node, parent)
        if not isinstance(node, ast.ClassDef):
            listed = node.args
            for arg in (*listed.posonlyargs, *listed.args, *listed.kwonlyargs, listed.vararg, listed.kwarg):
                if arg:
                    scope.bindings[arg.arg].append(Binding(arg, scope, (0, 0), EVERYWHERE))
        if isinstance(node, ast.Lambda):
            scope.results.append(node.body)
        self._visit_all([node.body] if isinstance(node, ast.Lambda) else node.body, scope, EVERYWHERE)

    def _visit_all(self, nodes: list[ast.stmt] | list[ast.expr], scope: Scope, block: Block) -> None:
        """In source order, and without recursion, as a sum can have thousands of terms."""
        pending: list[tuple[ast.AST, Block]] = [(node, block) for node in reversed(nodes)]
        while pending:
            node, block = pending.pop()
            if isinstance(node, ast.Call):
                self._note_call(node, scope)
            elif isinstance(node, ast.Return | ast.Yield):
                scope.results += [node.value] if node.value else []
            elif isinstance(node, (ast.stmt, ast.NamedExpr, *_COMPREHENSIONS)):
                self._note_bindings(node, scope, block)
            opens_scope = isinstance(node, Function | ast.Lambda | ast.ClassDef)
            if opens_scope:
                self._enter(node, scope)  # type: ignore[arg-type]
            for name in reversed(node._fields):
                child = None if opens_scope and name == "body" else getattr(node, name, None)
                if isinstance(child, list) and child:
                    is_block = isinstance(child[0], ast.stmt)
                    inner = (start_of(child[0]), _end_of(child[-1])) if is_block else block
                    pending += [(item, inner) for item in reversed(child) if isinstance(item, ast.AST)]
                elif isinstance(child, ast.AST) and not isinstance(child, ast.Name | ast.Constant):
                    pending.append((child, block))
