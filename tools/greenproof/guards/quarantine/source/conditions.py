"""What a test module's names stand for, and which of its conditions are real."""

import ast
import builtins
import contextlib
import functools
import operator
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

from greenproof.formats.python.source import Imports, last_name

Function = ast.FunctionDef | ast.AsyncFunctionDef
BLOCKS = ("body", "orelse", "finalbody", "handlers", "cases")
MAX_ALIAS_DEPTH = 10
_COMPARISONS: dict[type[ast.cmpop], Callable[[Any, Any], Any]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Is: operator.eq,
    ast.IsNot: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}


def assignment(statement: ast.AST) -> tuple[str, ast.expr] | None:
    match statement:
        case ast.Assign([ast.Name(name), *_], value) | ast.AugAssign(ast.Name(name), _, value):
            return name, value
        case ast.AnnAssign(ast.Name(name), _, ast.expr() as value):
            return name, value
    return None


def callee(node: ast.expr) -> ast.expr:
    while isinstance(node, ast.Call):
        node = node.func
    return node


def keyword(node: ast.expr, name: str) -> ast.expr | None:
    return (
        next((k.value for k in node.keywords if k.arg == name), None) if isinstance(node, ast.Call) else None
    )


class Names:
    def __init__(self, tree: ast.Module) -> None:
        self.tree, self.imports = tree, Imports(tree)
        self._assigned = dict(filter(None, map(assignment, tree.body)))

    @functools.cached_property
    def _bindings(self) -> Counter[str]:
        """Walks statements only, as the expressions of a large file are most of its nodes."""
        names = list(self.imports.names)
        pending: list[tuple[ast.AST, bool]] = [(self.tree, True)]
        for node, is_top in pending:
            targets = [*getattr(node, "targets", ()), *filter(None, [getattr(node, "target", None)])]
            if is_top:
                names += [n.id for target in targets for n in ast.walk(target) if isinstance(n, ast.Name)]
            if isinstance(node, ast.Global):
                names += node.names
            elif isinstance(node, Function):
                names += [argument.arg for argument in node.args.args]
            stays_top = is_top and not isinstance(node, Function | ast.ClassDef)
            pending += [(child, stays_top) for block in BLOCKS for child in getattr(node, block, ())]
        return Counter(names)

    def value(self, node: ast.expr) -> ast.expr:
        """The expression behind a name that is bound once, at the top of the module."""
        for _ in range(MAX_ALIAS_DEPTH):
            if not (
                isinstance(node, ast.Name) and node.id in self._assigned and self._bindings[node.id] == 1
            ):
                break
            node = self._assigned[node.id]
        return node

    def dotted(self, node: ast.expr) -> str:
        """What a call or a name refers to, through imports and aliases such as `mark = pytest.mark`."""
        attributes: list[str] = []
        for _ in range(MAX_ALIAS_DEPTH):
            node = self.value(callee(node))
            if isinstance(node, ast.Attribute):
                attributes.insert(0, node.attr)
                node = node.value
            elif not isinstance(node, ast.Call):
                break
        origin = self.imports.qualified(node)
        if not origin and isinstance(node, ast.Name):
            starred = [module for module in self.imports.starred if module in ("pytest", "unittest")]
            origin = ".".join([*starred[:1], node.id])
        return ".".join([origin or "?", *attributes])

    def truth(self, node: ast.expr, depth: int = 0) -> bool | None:
        """None for a real condition: one that depends on where or how the tests run."""
        match self.value(node) if depth < MAX_ALIAS_DEPTH else None:
            case ast.Constant(value):
                return bool(value)
            case ast.UnaryOp(ast.Not(), operand):
                inner = self.truth(operand, depth + 1)
                return None if inner is None else not inner
            case ast.BoolOp(op, values):
                truths, decisive = {self.truth(value, depth + 1) for value in values}, isinstance(op, ast.Or)
                return decisive if decisive in truths else None if None in truths else not decisive
            case ast.Compare(left, [op], [right]):
                with contextlib.suppress(ValueError, TypeError, KeyError):
                    return bool(
                        _COMPARISONS[type(op)](*(ast.literal_eval(self.value(n)) for n in (left, right)))
                    )
        return None

    def mark_truth(self, node: ast.expr) -> bool | None:
        """As `truth`, but pytest evaluates a mark's condition that is a string."""
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            try:
                node = ast.parse(node.value.strip(), mode="eval").body
            except (SyntaxError, ValueError):
                return None
        return self.truth(node)

    def always_run(self, body: list[ast.stmt]) -> Iterator[ast.stmt]:
        """The statements that no real condition guards."""
        for statement in body:
            if isinstance(statement, ast.With | ast.AsyncWith):
                if not any(
                    last_name(item.context_expr) in ("raises", "test", "subTest") for item in statement.items
                ):
                    yield from self.always_run(statement.body)
            elif isinstance(statement, ast.If) and (truth := self.truth(statement.test)) is not None:
                yield from self.always_run(statement.body if truth else statement.orelse)
            else:
                yield statement
            if _may_return(statement):
                return

    def asks_only_about_tests(self, hook: Function) -> bool:
        """Whether a hook picks tests by their names and marks alone, so in the same way everywhere."""
        nodes = list(ast.walk(hook))
        loops = [node for node in nodes if isinstance(node, ast.For | ast.comprehension)]
        local = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
        known = local | {"item", "items", "pytest", *vars(builtins)} - {"open", "__import__"}
        values = [pair[1] for pair in map(assignment, nodes) if pair] + [loop.iter for loop in loops]
        values += [node.test for node in nodes if isinstance(node, ast.If | ast.IfExp)]
        for node in (node for value in values for node in ast.walk(value)):
            if isinstance(node, ast.Attribute) and node.attr == "config":
                return False
            if isinstance(node, ast.Name) and node.id not in known and not self._is_literal(node):
                return False
        return not any(isinstance(node, ast.Try) for node in nodes)

    def _is_literal(self, name: ast.Name) -> bool:
        inner = (node for node in ast.walk(self.value(name)) if isinstance(node, ast.Name))
        return all(node.id in ("set", "frozenset", "pytest") for node in inner)


def _may_return(node: ast.AST) -> bool:
    if isinstance(
        node, (ast.Expr, ast.Assign, ast.Assert, ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
    ):
        return False
    inner = (child for block in BLOCKS for child in getattr(node, block, ()))
    return isinstance(node, ast.Return) or any(map(_may_return, inner))
