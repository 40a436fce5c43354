"""Which statements of a module differ from an earlier version, whatever a formatter did to them."""

import ast
import contextlib
import difflib
from collections.abc import Hashable, Iterator

from msgspec import Struct

from greenproof.core.finding import Unjudged
from greenproof.formats.python.source import parse_python

_BLOCKS = ("body", "handlers", "cases", "orelse", "finalbody")
_EXACT_DIFF_STATEMENTS = 3000  # past this, difflib skips the commonest statements to stay quick


class Statement(Struct, gc=False):
    """A simple statement, a decorator, or the header of a compound statement."""

    node: ast.AST
    block: tuple[int, str]  # its depth, and which block of its parent it is in
    line: int
    written: tuple[int, bytes]  # its column, and the lines that it is on
    start: int  # an earlier line, if it may continue that one, as in `if (a and\n b): return`


def _line_of(opening: bytes, below: int, lines: list[bytes]) -> int:
    """The tree has no position for `@` and `case`, only for what follows them."""
    return next((n for n in range(below, 0, -1) if lines[n - 1].lstrip().startswith(opening)), below)


def _children(node: ast.AST, depth: int) -> Iterator[tuple[ast.AST, tuple[int, str]]]:
    for block in _BLOCKS:
        for child in getattr(node, block, ()):
            if isinstance(child, ast.If) and child.col_offset == getattr(node, "col_offset", None):
                yield child, (depth, "elif")
            else:
                yield child, (depth + 1, block)


def _statements(data: bytes) -> Iterator[Statement]:
    lines, start = data.splitlines(), 1

    def statement(node: ast.AST, block: tuple[int, str], line: int, column: int, last: int) -> Statement:
        nonlocal start
        if not lines[line - 1][:column].strip() and not lines[line - 2].endswith(b"\\"):
            start = line
        return Statement(node, block, line, (column, b"\n".join(lines[line - 1 : last])), start)

    pending = list(_children(parse_python("", data), 0))[::-1]
    while pending:
        node, block = pending.pop()
        for decorator in getattr(node, "decorator_list", ()):
            yield statement(
                decorator, block, _line_of(b"@", decorator.lineno, lines), 0, decorator.end_lineno
            )
        if isinstance(node, ast.match_case):
            yield statement(
                node, block, _line_of(b"case", node.pattern.lineno, lines), 0, node.body[0].lineno
            )
        elif isinstance(node, ast.stmt | ast.excepthandler):
            header = node.subject if isinstance(node, ast.Match) else node
            last = node.body[0].lineno if hasattr(node, "body") else header.end_lineno or node.lineno
            yield statement(node, block, node.lineno, node.col_offset, last)
        pending += list(_children(node, block[0]))[::-1]


def _meaning(statement: Statement) -> Hashable:
    node = statement.node
    with contextlib.suppress(RecursionError):
        if isinstance(node, ast.expr):
            return ast.dump(node)
        parts = (value for name, value in ast.iter_fields(node) if name not in (*_BLOCKS, "decorator_list"))
        items = (item for part in parts for item in (*(part if isinstance(part, list) else [part]), None))
        return type(node).__name__, *(ast.dump(item) if isinstance(item, ast.AST) else item for item in items)
    return statement.written


def _shared_start(old: list[Hashable], new: list[Hashable]) -> int:
    differing = (index for index, (a, b) in enumerate(zip(old, new, strict=False)) if a != b)
    return next(differing, min(len(old), len(new)))


def _differences(old: list[Hashable], new: list[Hashable]) -> Iterator[tuple[slice, slice]]:
    head = _shared_start(old, new)
    tail = _shared_start(old[head:][::-1], new[head:][::-1])
    old, new = old[head : len(old) - tail], new[head : len(new) - tail]
    matcher = difflib.SequenceMatcher(None, old, new, autojunk=len(new) > _EXACT_DIFF_STATEMENTS)
    for tag, old_start, old_end, start, end in matcher.get_opcodes():
        if tag != "equal":
            yield slice(head + old_start, head + old_end), slice(head + start, head + end)


def _changed(old: list[Statement], new: list[Statement]) -> Iterator[Statement]:
    """By text first, as working out a meaning is slow."""
    for was, now in _differences([(s.block, s.written) for s in old], [(s.block, s.written) for s in new]):
        before, after = old[was], new[now]
        meanings: list[list[Hashable]] = [[(s.block, _meaning(s)) for s in side] for side in (before, after)]
        for _, changed in _differences(*meanings):
            yield from after[changed]


def changed_statements(before: bytes, after: bytes) -> list[int]:
    """The lines on which they start."""
    new = list(_statements(after))
    try:
        old = list(_statements(before))
    except Unjudged:
        old = []
    return sorted({line for statement in _changed(old, new) for line in (statement.start, statement.line)})
