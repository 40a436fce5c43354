"""The two kinds of code that cannot run, and so are not counted. They go by syntax, not by pattern."""

import ast
import re
from collections.abc import Iterator

from msgspec import Struct

from greenproof.formats.python.source import parse_python

FLAG = "TYPE_CHECKING"
_ENDS_IN_DOTS = re.compile(rb"\.\.\.[ \t;]*(?:[#\r\n]|$)")
_TYPING = ("typing", "typing_extensions")
_Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef


class Exempt(Struct):
    statements: set[int] = set()
    branches: set[int] = set()  # those, and the lines whose only choice is to enter them


def _statements(tree: ast.Module) -> list[ast.AST]:
    found: list[ast.AST] = list(tree.body)
    for node in found:
        for block in ("body", "orelse", "finalbody", "handlers", "cases"):
            found += getattr(node, block, ())
    return found


def _nodes_in_reach(tree: ast.Module, lines: list[bytes]) -> Iterator[ast.AST]:
    """All but the insides of functions and classes that do not mention the flag."""
    pending: list[ast.AST] = [tree]
    for node in pending:
        yield node
        if not isinstance(node, _Definition) or FLAG.encode() in b"".join(
            lines[node.lineno - 1 : node.end_lineno]
        ):
            pending += ast.iter_child_nodes(node)


def _bindings(tree: ast.Module, lines: list[bytes]) -> Iterator[tuple[str, str]]:
    """Each name that is bound, with what it is imported from, or "" if it is not."""
    for node in _nodes_in_reach(tree, lines):
        if isinstance(node, ast.Import):
            for alias in node.names:
                yield (alias.asname, alias.name) if alias.asname else (alias.name.partition(".")[0],) * 2
        elif isinstance(node, ast.ImportFrom):
            for alias in node.names:
                name = FLAG if alias.name == "*" and node.module in _TYPING else alias.name
                yield alias.asname or name, f"{'.' * node.level}{node.module}.{name}"
        elif isinstance(node, ast.Name | ast.Attribute):
            if not isinstance(node.ctx, ast.Load):
                yield node.id if isinstance(node, ast.Name) else f".{node.attr}", ""
        elif isinstance(node, ast.arg):
            yield node.arg, ""
        elif isinstance(node, _Definition | ast.MatchAs):
            yield node.name or "", ""


def _real_flags(tree: ast.Module, lines: list[bytes]) -> set[str]:
    """The spellings that can only mean `typing.TYPE_CHECKING` in this module."""
    origins: dict[str, set[str]] = {}
    for name, origin in _bindings(tree, lines):
        origins.setdefault(name, set()).add(origin)
    flags = {f"{module}.{FLAG}" for module in _TYPING}
    direct = {name for name, found in origins.items() if found <= flags}
    dotted = {f"{name}.{FLAG}" for name, found in origins.items() if found <= set(_TYPING)}
    return set() if f".{FLAG}" in origins else direct | dotted


def _spelling(node: ast.expr) -> str:
    if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name):
        return f"{node.value.id}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else ""


def _lines(block: list[ast.stmt]) -> set[int]:
    if not block:
        return set()
    first = min([block[0].lineno, *(node.lineno for node in getattr(block[0], "decorator_list", ()))])
    return set(range(first, (block[-1].end_lineno or first) + 1))


def _for_type_checkers(node: ast.If, flags: set[str]) -> set[int] | None:
    if isinstance(node.test, ast.UnaryOp) and isinstance(node.test.op, ast.Not):
        return _lines(node.orelse) if _spelling(node.test.operand) in flags else None
    return _lines(node.body) if _spelling(node.test) in flags else None


def _is_constant(node: ast.stmt, kind: type) -> bool:
    return (
        isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant) and type(node.value.value) is kind
    )


def _is_stub(body: list[ast.stmt]) -> bool:
    rest = body[1:] if _is_constant(body[0], str) else body
    return len(rest) == 1 and _is_constant(rest[0], type(...))


def find_exempt(path: str, data: bytes, executed: set[int]) -> Exempt:
    exempt = Exempt()
    if FLAG.encode() not in data and not _ENDS_IN_DOTS.search(data):
        return exempt
    tree = parse_python(path, data)
    lines = data.splitlines()
    flags = _real_flags(tree, lines) if FLAG.encode() in data else set()
    for node in _statements(tree):
        if isinstance(node, ast.If) and (block := _for_type_checkers(node, flags)) is not None:
            block -= set(range(node.lineno, (node.test.end_lineno or 0) + 1))
            if not block & executed:  # or something made the flag true
                exempt.statements |= {node.lineno, *block}
        elif isinstance(node, _Definition) and _is_stub(node.body):
            dots = node.body[-1]
            if not lines[dots.lineno - 1][: dots.col_offset].strip():
                exempt.statements.add(dots.lineno)
            elif node.body[0] is dots:  # on the `def` line, which runs and stays
                exempt.branches.add(node.lineno)
    exempt.branches |= exempt.statements
    return exempt
