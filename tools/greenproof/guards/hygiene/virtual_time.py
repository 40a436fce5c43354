"""Event loops whose clock jumps ahead, so that an async sleep takes no time: trio's and looptime's."""

import ast
from collections.abc import Iterable

from greenproof.formats.python.constants import Constants
from greenproof.formats.python.scopes import Scope
from greenproof.formats.python.source import last_name

_BACKEND = "anyio_backend"


def _jumps(node: ast.AST) -> bool:
    return isinstance(node, ast.keyword) and node.arg == "autojump_threshold"


def _is_virtual(scope: Scope, marks: Iterable[object]) -> bool:
    for mark in (item for each in marks for item in getattr(each, "elts", [each])):
        for node in scope.lookup(mark.id)[1] if isinstance(mark, ast.Name) else [mark]:
            if isinstance(node, ast.expr):
                is_on = last_name(node) == "looptime" and not getattr(node, "args", ())
                if is_on or any(map(_jumps, ast.walk(node))):
                    return True
    return False


def _backend_jumps(constants: Constants, module: Scope) -> bool:
    """Whether the nearest fixture for anyio's backend, or one that it asks for, makes such a clock."""
    conftests = sorted(constants.conftests_with(_BACKEND.encode()), key=lambda each: -len(each.path))
    for holder in (module, *conftests):
        if isinstance(backend := holder.bindings.get(_BACKEND, [None])[-1], Scope):
            fixtures = (backend, *(each for each in holder.children if each.name in backend.parameters))
            return any(_jumps(part) for each in fixtures for call in each.calls for part in call.keywords)
    return False


def is_on_virtual_clock(constants: Constants, scope: Scope) -> bool:
    return any(
        "autojump_clock" in outer.parameters
        or _is_virtual(outer, [*outer.decorators, *outer.bindings.get("pytestmark", ())])
        for outer in scope.outwards()
    ) or _backend_jumps(constants, scope.module)
