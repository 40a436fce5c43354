"""Whether a hook of pytest picks its tests in the same way everywhere."""

import ast
from collections.abc import Iterator

from greenproof.formats.python.constants import Constants
from greenproof.formats.python.scopes import Scope
from greenproof.formats.python.statements import assignment

HOOKS = ("pytest_collection_modifyitems", "pytest_itemcollected", "pytest_runtest_setup")
# Enough to match names, and to read a list of them from a file of the project.
_STEADY_MODULES = frozenset({"builtins", "pytest", "re", "fnmatch", "pathlib", "json", "yaml", "tomllib"})
_ASKS_THE_MACHINE = frozenset({"config", "__import__", "exists", "is_file", "is_dir", "home", "hasattr"})


def _choices(function: Scope) -> Iterator[ast.expr]:
    """The expressions that decide what it does."""
    for node in ast.walk(function.node):
        if isinstance(node, ast.If | ast.IfExp):
            yield node.test
        elif isinstance(node, ast.For | ast.comprehension):
            yield node.iter
        elif isinstance(node, ast.withitem):
            yield node.context_expr
        elif isinstance(node, ast.Return) and node.value:
            yield node.value
        elif pair := assignment(node):
            yield pair[1]


def _is_local(scope: Scope, name: str) -> bool:
    owner, bindings = scope.lookup(name)
    return owner.is_function and not isinstance(bindings[-1], str)


def picks_alike_everywhere(constants: Constants, hook: Scope) -> bool:
    """By the names and marks of tests, and by constants, helpers and files of the project."""
    pending: list[tuple[Scope, ast.expr | Scope]] = [(hook, hook)]
    seen: set[ast.expr | Scope] = {hook}
    for scope, part in pending:
        if isinstance(part, Scope):
            if any(isinstance(block, ast.Try) for block in part.blocks):
                return False
            pending += ((part, choice) for choice in _choices(part))
            continue
        own = {n.id for n in ast.walk(part) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
        for node in ast.walk(part):
            if getattr(node, "attr", getattr(node, "id", "")) in _ASKS_THE_MACHINE:
                return False
            if not isinstance(node, ast.Name) or node.id in own or _is_local(scope, node.id):
                continue
            if {name.partition(".")[0] for name in scope.meanings(node)} & _STEADY_MODULES:
                continue
            owner, defined = constants.definition(scope, node)
            if defined is node:
                return False
            if defined not in seen:
                seen.add(defined)
                pending.append((owner, defined))
    return True
