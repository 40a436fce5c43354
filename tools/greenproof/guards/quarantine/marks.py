"""What a mark, a decorator or a statement does to a test: skip it, expect it to fail, or retry it."""

import ast
from collections.abc import Iterator
from typing import NamedTuple

from greenproof.formats.python.constants import Constants
from greenproof.formats.python.scopes import Scope, listed_once, within
from greenproof.formats.python.source import last_name
from greenproof.formats.python.statements import callee, keyword
from greenproof.guards.quarantine.facts import Kind

_SKIP_CALLS = frozenset({"pytest.skip", "pytest.skip.Exception", "unittest.SkipTest"})
_MARKS_BY_NAME: dict[object, Kind] = {"skip": "skip", "xfail": "default-xfail", "flaky": "retry"}
_RETRY_DECORATORS = frozenset(
    {"flaky", "rerun", "retry", "retry_test", "retry_flaky", "retry_on_failure", "retry_on_exception"}
    | {"retry_on_error", "on_exception"}
)
_LINUX = {
    "sys.platform": "linux",
    "os.name": "posix",
    "platform.system()": "Linux",
    "platform.python_implementation()": "CPython",
    "sys.implementation.name": "cpython",
}
# The oldest Python that greenproof runs on, and one past the newest.
_VERSIONS = ((3, 11, 0), (3, 99, 0))


class Effect(NamedTuple):
    kind: Kind
    node: ast.expr
    needs_run: bool = False


def _as_expression(condition: ast.expr) -> ast.expr:
    """pytest evaluates a mark's condition that is a string."""
    if not (isinstance(condition, ast.Constant) and isinstance(condition.value, str)):
        return condition
    try:
        return ast.parse(condition.value.strip(), mode="eval").body
    except (SyntaxError, ValueError):
        return ast.Name("")


@listed_once
def _flaky_marks(module: Scope) -> Iterator[ast.Call]:
    calls = ((scope, call) for scope in module.with_nested() for call in scope.calls)
    return (call for scope, call in calls if "pytest.mark.flaky" in scope.meanings(call.func))


@listed_once
def _tries_in_loops(decorator: Scope) -> Iterator[ast.Call]:
    """Where it calls what it was given in a loop, and catches the failure."""
    given = {name for scope in decorator.with_nested() if scope.children for name in scope.parameters}
    return (
        call
        for scope in decorator.with_nested()
        for call in scope.calls
        if isinstance(call.func, ast.Name) and call.func.id in given
        for block in scope.blocks
        if any(_catches_an_assertion(handler) for handler in getattr(block, "handlers", ()))
        for loop in scope.loops
        if isinstance(loop, ast.While) or last_name(loop.iter) == "range"
        if within(block, loop.body) and within(call, block.body)
    )


def _catches_an_assertion(handler: ast.ExceptHandler) -> bool:
    names = set(map(last_name, ast.walk(handler.type))) if handler.type else {"BaseException"}
    is_narrow = all(not name or name[0].isupper() for name in names)
    is_caught = not is_narrow or not names.isdisjoint({"AssertionError", "Exception", "BaseException"})
    return is_caught and not isinstance(handler.body[-1], ast.Raise)


class Marks:
    def __init__(self, constants: Constants) -> None:
        self._constants = constants
        self._on_linux = [constants.assuming(_LINUX | {"sys.version_info": v}) for v in _VERSIONS]
        self._known: dict[ast.expr | Scope, list[Effect]] = {}
        self._helpers: dict[Scope, list[Effect]] = {}

    def name_of(self, scope: Scope, node: ast.expr) -> str:
        """The dotted name of what is called or named, through imports and aliases."""
        owner, found = scope, callee(node)
        names = owner.meanings(found)
        if not any(name.startswith(("pytest.", "unittest.")) for name in names):
            owner, defined = self._constants.definition(scope, found)
            names = names if isinstance(defined, Scope) else owner.meanings(callee(defined))
        best = min(names, key=lambda name: (not name.startswith(("pytest.", "unittest.")), name), default="")
        return best.replace("unittest.case.", "unittest.")

    def truth(self, scope: Scope, condition: ast.expr) -> bool | None:
        return self._constants.truth(scope, _as_expression(condition))

    def _is_elsewhere(self, scope: Scope, condition: ast.expr, applies_if: bool = True) -> bool:
        return all(c.truth(scope, _as_expression(condition)) is (not applies_if) for c in self._on_linux)

    def _conditions(self, mark: ast.expr) -> list[ast.expr]:
        return [*getattr(mark, "args", ()), *filter(None, [keyword(mark, "condition")])]

    def _applies(self, scope: Scope, mark: ast.expr) -> bool | None:
        truths = {self.truth(scope, condition) for condition in self._conditions(mark)}
        return True if True in truths or not truths else None if None in truths else False

    def _xfail(self, scope: Scope, mark: ast.expr) -> Iterator[Effect]:
        applies, run, strict = self._applies(scope, mark), keyword(mark, "run"), keyword(mark, "strict")
        if applies is False or any(k.arg is None for k in getattr(mark, "keywords", ())):
            return
        if run and self.truth(scope, run) is False:
            yield from [Effect("skip", mark)] if applies else ()
        elif not strict or self.truth(scope, strict) is False:
            needs_run = not applies and all(self._is_elsewhere(scope, c) for c in self._conditions(mark))
            yield Effect("xfail" if strict else "default-xfail", mark, needs_run)

    def _of_mark(self, scope: Scope, node: ast.expr) -> Iterator[Effect]:
        if isinstance(node, ast.Call):
            owner, called = self._constants.definition(scope, node.func)
            if isinstance(called, ast.Call):  # an alias that is called again keeps its arguments
                yield from (e._replace(node=node) for e in self.of_value(owner, called))
                return
            if isinstance(called, Scope):
                yield from (e._replace(node=node) for e in self._returned_by(called))
                return
        match self.name_of(scope, node), getattr(node, "args", None):
            case "pytest.mark.skip" | "unittest.skip", _:
                yield Effect("skip", node)
            case "pytest.mark.skipif", list() if self._applies(scope, node):
                yield Effect("skip", node)
            case "unittest.skipIf" | "unittest.skipUnless" as name, [condition, *_]:
                if self._constants.truth(scope, condition) is name.endswith("If"):
                    yield Effect("skip", node)
            case "pytest.mark.xfail", _:
                yield from self._xfail(scope, node)

    def _returned_by(self, function: Scope) -> Iterator[Effect]:
        """As in `def broken(why): return pytest.mark.skip(reason=why)`."""
        for statement in self._constants.always_run(function, function.node.body):
            if isinstance(statement, ast.Return) and statement.value:
                yield from self.of_value(function, statement.value)

    def _of_choice(self, scope: Scope, choice: ast.IfExp) -> Iterator[Effect]:
        truth = self._constants.truth(scope, choice.test)
        for taken_if, branch in ((True, choice.body), (False, choice.orelse)):
            for effect in self.of_value(scope, branch):
                if truth is taken_if or (truth is None and effect.kind != "skip"):
                    needs_run = effect.needs_run or self._is_elsewhere(scope, choice.test, taken_if)
                    yield effect._replace(needs_run=needs_run)

    def of_value(self, scope: Scope, node: ast.expr) -> Iterator[Effect]:
        """The marks in a mark, a list of marks or a choice between them."""
        owner, value = self._constants.definition(scope, node)
        if value not in self._known:
            self._known[value] = []  # which ends a cycle
            self._known[value] = list(dict.fromkeys(self._of_definition(owner, value)))
        # An item of a list in this file is the line to edit. For any other alias, it is the use.
        keeps_place = value is node or (
            owner.module is scope.module and isinstance(value, ast.List | ast.Tuple)
        )
        yield from (effect if keeps_place else effect._replace(node=node) for effect in self._known[value])

    def _of_definition(self, owner: Scope, value: ast.expr | Scope) -> Iterator[Effect]:
        match value:
            case Scope():
                wrapped = (
                    self.of_body(value, value.node.body) if value.parent and value.parent.is_function else ()
                )
                yield from wrapped
                yield from self._returned_by(value)
            case ast.List(items) | ast.Tuple(items):
                yield from (e for item in items for e in self.of_value(owner, item))
            case ast.BinOp(left, ast.Add(), right):
                yield from (e for part in (left, right) for e in self.of_value(owner, part))
            case ast.Starred(inner):
                yield from self.of_value(owner, inner)
            case ast.IfExp():
                yield from self._of_choice(owner, value)
            case _:
                yield from self._of_mark(owner, value)

    def _has_no_rows(self, scope: Scope, mark: ast.expr) -> bool:
        rows = keyword(mark, "argvalues") or [None, *getattr(mark, "args", ())[1:2]][-1]
        return isinstance(rows, ast.List | ast.Tuple) and not rows.elts

    def of_decorator(self, scope: Scope, decorator: ast.expr) -> Iterator[Effect]:
        name = self.name_of(scope, decorator)
        if name == "pytest.mark.parametrize" and self._has_no_rows(scope, decorator):
            yield Effect("skip", decorator)
        if name.startswith("pytest.mark.") and not name.endswith(("skip", "skipif", "xfail")):
            return  # as most are. `flaky` is found wherever it is made.
        yield from self.of_value(scope, decorator)
        defined = self._constants.definition(scope, callee(decorator))[1]
        is_named_so = (name.rpartition(".")[2] or last_name(decorator)) in _RETRY_DECORATORS
        if isinstance(defined, Scope):
            is_read = defined.module is scope.module or defined.path.endswith("conftest.py")
            # Where it only applies pytest's mark, that is the one finding.
            is_named_so &= not (is_read and _flaky_marks(defined.module))
        if is_named_so or (isinstance(defined, Scope) and _tries_in_loops(defined)):
            yield Effect("retry", decorator)

    def of_call(self, scope: Scope, node: ast.expr) -> Iterator[Effect]:
        """Of what is called or raised."""
        match node:
            case ast.Call(ast.Attribute(ast.Name("self"), "skipTest")):
                yield Effect("skip", node)
            case ast.Call(ast.Attribute(_, "add_marker" | "applymarker"), [ast.Constant(name) as mark, *_]):
                yield from [Effect(_MARKS_BY_NAME[name], mark)] if name in _MARKS_BY_NAME else ()
            case ast.Call(ast.Attribute(_, "add_marker" | "applymarker"), [mark, *_]) | ast.Call(
                ast.Attribute(ast.Name("pytestmark"), "append" | "extend"), [mark]
            ):
                yield from self.of_value(scope, mark)
            case _:
                names = {name.replace("unittest.case.", "unittest.") for name in scope.meanings(callee(node))}
                if names & _SKIP_CALLS or "pytest.xfail" in names:
                    yield Effect("skip" if names & _SKIP_CALLS else "xfail", node)
                elif isinstance(node, ast.Call):
                    yield from (effect._replace(node=node) for effect in self._of_helper(scope, node.func))

    def _of_helper(self, scope: Scope, function: ast.expr) -> list[Effect]:
        """Another module is parsed only for a helper with a telling name."""
        is_near = isinstance(function, ast.Name) and isinstance(
            [None, *scope.lookup(function.id)[1]][-1], Scope
        )
        if not (is_near or "skip" in last_name(function)):
            return []
        helper = self._constants.definition(scope, function)[1]
        if not isinstance(helper, Scope) or helper.decorators or helper.parent is not helper.module:
            return []
        if helper not in self._helpers:
            self._helpers[helper] = []  # which ends a cycle
            self._helpers[helper] = list(self.of_body(helper, helper.node.body))[:1]
        return self._helpers[helper]

    def of_body(self, scope: Scope, body: list[ast.stmt]) -> Iterator[Effect]:
        """Of the statements that no real condition guards."""
        for statement in self._constants.always_run(scope, body):
            match statement:
                case (
                    ast.Expr(ast.Call() as node)
                    | ast.Return(ast.Call() as node)
                    | ast.Raise(ast.expr() as node)
                ):
                    yield from self.of_call(scope, node)
                case ast.Try(_, handlers):
                    for handler in handlers:
                        caught = map(last_name, getattr(handler.type, "elts", [handler.type]))
                        if "AssertionError" in caught:  # an xfail, made by hand
                            yield from (e._replace(kind="xfail") for e in self.of_body(scope, handler.body))
