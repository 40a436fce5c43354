"""Small questions about statements and calls."""

import ast
from collections.abc import Iterator

from greenproof.formats.python.scopes import Definition

_BODIES = ("body", "handlers", "orelse", "finalbody", "cases")


def statements(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    """Those of one scope in their order, under conditions too."""
    for statement in body:
        yield statement
        if not isinstance(statement, Definition) and (
            hasattr(statement, "body") or hasattr(statement, "cases")
        ):
            for name in _BODIES:
                yield from statements(getattr(statement, name, []))


def assignment(statement: ast.AST) -> tuple[str, ast.expr] | None:
    match statement:
        case ast.Assign([ast.Name(name), *_], value) | ast.AugAssign(ast.Name(name), _, value):
            return name, value
        case ast.AnnAssign(ast.Name(name), _, ast.expr() as value):
            return name, value
    return None


def keyword(call: ast.expr, name: str) -> ast.expr | None:
    return next((k.value for k in getattr(call, "keywords", ()) if k.arg == name), None)


def callee(node: ast.expr) -> ast.expr:
    """`a.b` for `a.b`, `a.b()` and `a.b()()`."""
    while isinstance(node, ast.Call):
        node = node.func
    return node


def texts_in(node: ast.AST) -> list[str]:
    return [n.value for n in ast.walk(node) if isinstance(n, ast.Constant) and isinstance(n.value, str)]
