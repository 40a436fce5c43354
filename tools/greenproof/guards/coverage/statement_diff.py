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


def _line_of(opening: bytes, follower: ast.expr | ast.pattern, lines: list[bytes]) -> int:
    """The tree has no position for `@` and `case`, only for what follows them."""
    last = follower.lineno - (not lines[follower.lineno - 1][: follower.col_offset].strip())
    return next((n for n in range(last, 0, -1) if lines[n - 1].lstrip().startswith(opening)), follower.lineno)


def _children(node: ast.AST, depth: int) -> Iterator[tuple[ast.AST, tuple[int, str]]]:
    for block in _BLOCKS:
        children = getattr(node, block, [])
        is_elif = block == "orelse" and isinstance(node, ast.If) and list(map(type, children)) == [ast.If]
        yield from ((child, (depth, "elif") if is_elif else (depth + 1, block)) for child in children)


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
            yield statement(decorator, block, _line_of(b"@", decorator, lines), 0, decorator.end_lineno)
        if isinstance(node, ast.match_case):
            yield statement(node, block, _line_of(b"case", node.pattern, lines), 0, node.body[0].lineno)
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


def _shared_start(old: list[Statement], new: list[Statement]) -> int:
    pairs = enumerate(zip(old, new, strict=False))
    differing = (index for index, (a, b) in pairs if a.written != b.written or a.block != b.block)
    return next(differing, min(len(old), len(new)))


def _changed(old: list[Statement], new: list[Statement]) -> Iterator[Statement]:
    """Working out a meaning is slow, so it is done once for each text, and not for the untouched ends."""
    head = _shared_start(old, new)
    tail = _shared_start(old[head:][::-1], new[head:][::-1])
    old, new = old[head : len(old) - tail], new[head : len(new) - tail]
    meanings = {text: _meaning(s) for text, s in {s.written: s for s in (*old, *new)}.items()}
    before, after = ([(s.block, meanings[s.written]) for s in side] for side in (old, new))
    matcher = difflib.SequenceMatcher(None, before, after, autojunk=len(new) > _EXACT_DIFF_STATEMENTS)
    for tag, _, _, start, end in matcher.get_opcodes():
        if tag != "equal":
            yield from new[start:end]


def changed_statements(before: bytes, after: bytes) -> list[int]:
    """The lines on which they start."""
    new = list(_statements(after))
    try:
        old = list(_statements(before))
    except Unjudged:
        old = []
    return sorted({line for statement in _changed(old, new) for line in (statement.start, statement.line)})
