"""Event loops whose clock jumps ahead, so that an async sleep takes no time: trio's and looptime's."""

import ast
from collections.abc import Iterable, Iterator

from greenproof.formats.python.constants import Constants
from greenproof.formats.python.scopes import Scope
from greenproof.formats.python.source import last_name

_BACKEND = "anyio_backend"


def _marks(scope: Scope) -> Iterator[ast.expr]:
    """The nearest first, as that one wins."""
    for outer in scope.outwards():
        for each in (*outer.decorators, *outer.bindings.get("pytestmark", ())):
            for mark in getattr(each, "elts", [each]):
                meant = outer.lookup(mark.id)[1] if isinstance(mark, ast.Name) else [mark]
                yield from (node for node in meant if isinstance(node, ast.expr))


def _words(nodes: Iterable[ast.AST]) -> set[object]:
    """The constants in them, and the names of keyword arguments."""
    parts = (
        part for node in nodes for part in ast.walk(node) if isinstance(part, ast.Constant | ast.keyword)
    )
    return {part.value if isinstance(part, ast.Constant) else part.arg for part in parts}


def _backend(constants: Constants, scope: Scope) -> list[ast.AST]:
    """The mark that chooses anyio's backend, or else the nearest fixture and those that it asks for."""
    if mark := next((mark for mark in _marks(scope) if _BACKEND in _words([mark])), None):
        return [mark]
    conftests = sorted(constants.conftests_with(_BACKEND.encode()), key=lambda each: -len(each.path))
    for holder in (*scope.outwards(), *conftests):
        if isinstance(fixture := holder.bindings.get(_BACKEND, [None])[-1], Scope):
            return [
                each.node for each in holder.children if each is fixture or each.name in fixture.parameters
            ]
    return []


def is_on_virtual_clock(constants: Constants, scope: Scope, sleep: str) -> bool:
    if mark := next((mark for mark in _marks(scope) if last_name(mark) == "looptime"), None):
        return not getattr(mark, "args", ())
    if sleep.startswith("asyncio"):
        return False
    if any("autojump_clock" in outer.parameters for outer in scope.outwards()):
        return True
    words = _words(_backend(constants, scope))
    return "autojump_threshold" in words and "asyncio" not in words
