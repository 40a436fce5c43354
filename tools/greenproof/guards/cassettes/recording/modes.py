"""Where a module leaves vcrpy's or Betamax's record mode on."""

import ast
import contextlib
from collections.abc import Iterator
from typing import NamedTuple

from msgspec import Struct

from greenproof.formats.python.source import last_name
from greenproof.guards.cassettes.recording.values import (
    UNKNOWN,
    Evaluator,
    Invocation,
    Names,
    Values,
    option_name,
    truths,
)

KEY = "record_mode"
_RECORDING = frozenset({"all", "any", "new_episodes", "once", "rewrite"})
_TAKE_A_MODE = frozenset({"VCR", "vcr", "use_cassette", "update", "dict", "frozendict"})
_SCRATCH_FIXTURES = frozenset({"tmp_path", "tmpdir", "tmp_path_factory", "tmpdir_factory"})
_NEVER_RUN = frozenset({"live", "skip"})
_MAY_SKIP = frozenset({"skipif", "skipIf", "skipUnless"})
_Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef


class _Mode(NamedTuple):
    node: ast.expr
    values: Values
    is_certain: bool  # the job reaches it, and nothing may set it again


class _Scope(Struct):
    """What is known at one point of a module, class or function."""

    names: Names
    in_test: bool = False
    modes: dict[object, list[_Mode]] = {}  # by the object that has the mode, as a later line can set it again
    returns: set[object] = set()
    definitions: list[tuple[_Definition, bool]] = []  # each with whether it is certainly reached


def _is_key(node: ast.expr | None) -> bool:
    return isinstance(node, ast.Constant) and node.value == KEY


def _owner(node: ast.expr) -> str:
    """`config` for `config.options["x"]`."""
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Call):
        node = node.func if isinstance(node, ast.Call) else node.value
    return last_name(node)


def _written_modes(node: ast.AST, in_test: bool) -> Iterator[ast.expr]:
    """A dictionary inside a test is as likely to be the test's data."""
    for part in ast.walk(node):
        if isinstance(part, ast.Dict) and not in_test:
            yield from (value for key, value in zip(part.keys, part.values, strict=True) if _is_key(key))
        elif isinstance(part, ast.Call) and (name := last_name(part)) in _TAKE_A_MODE:
            keys = (KEY, "record") if name == "use_cassette" else (KEY,)
            yield from (keyword.value for keyword in part.keywords if keyword.arg in keys)


def _marks(nodes: list[ast.expr]) -> set[str]:
    items = (item for node in nodes for item in getattr(node, "elts", [node]))
    return set(map(last_name, items))


def _module_marks(tree: ast.Module) -> set[str]:
    assignments = (node for node in tree.body if isinstance(node, ast.Assign))
    return _marks([node.value for node in assignments if last_name(node.targets[0]) == "pytestmark"])


def _option_defaults(call: ast.Call, evaluate: Evaluator) -> Names:
    """For `parser.addoption(...)`."""
    given = {keyword.arg: evaluate(keyword.value) for keyword in call.keywords}
    unset = False if "store_true" in given.get("action", ()) else None
    names = evaluate(call.args[0]).union(given.get("dest", ()))
    return {f"--{option_name(str(name))}": given.get("default", frozenset({unset})) for name in names}


class ModeFinder:
    """Follows a module's statements in order, and both ways where a condition is not known."""

    def __init__(self, tree: ast.Module, invocation: Invocation) -> None:
        self.tree, self.invocation = tree, invocation
        self.found: list[_Mode] = []

    def recording(self) -> Iterator[tuple[ast.expr, bool]]:
        """Each expression that may leave recording on, and whether it certainly does."""
        marks = _module_marks(self.tree)
        # pytest-vcr lets its option overrule the code. pytest-recording does not.
        if marks & _NEVER_RUN or "none" in self.invocation.option("vcr_record", UNKNOWN):
            return
        names: Names = {"__name__": frozenset({""})}
        for _ in range(2):  # the first time learns what functions return, whatever their order
            self.found = []
            with contextlib.suppress(RecursionError):
                self._scope(self.tree.body, _Scope(names), not marks & _MAY_SKIP)
        for node, values, is_certain in self.found:
            if not values.isdisjoint(_RECORDING):
                yield node, is_certain and values <= _RECORDING

    def _scope(self, body: list[ast.stmt], scope: _Scope, is_certain: bool) -> None:
        self._block(body, scope, is_certain)
        self.found += (mode for modes in scope.modes.values() for mode in modes)
        for node, is_reached in scope.definitions:
            self._definition(node, scope, is_reached)

    def _definition(self, node: _Definition, outer: _Scope, is_certain: bool) -> None:
        marks = _marks(node.decorator_list)
        if marks & _NEVER_RUN or node.name == "main":
            return
        is_certain = is_certain and not marks & _MAY_SKIP
        arguments = [] if isinstance(node, ast.ClassDef) else [*node.args.args, *node.args.kwonlyargs]
        parameters = {argument.arg: UNKNOWN for argument in arguments}
        scope = _Scope(outer.names | parameters, outer.in_test or node.name.startswith("test"))
        for decorator in node.decorator_list:
            self._note(decorator, list(_written_modes(decorator, in_test=True)), scope, is_certain)
        # A recording in a temporary folder is none of the project's cassettes.
        is_scratch = node.name != "vcr_config" and not _SCRATCH_FIXTURES.isdisjoint(parameters)
        self._scope([] if is_scratch else node.body, scope, is_certain)
        outer.names[f"{node.name}()"] = returns = frozenset(scope.returns) or UNKNOWN
        outer.names |= {name: default for name, default in scope.names.items() if name.startswith("--")}
        if node.name == KEY and "fixture" in marks:  # it replaces pytest-recording's
            self.found.append(_Mode(node.decorator_list[0], returns, is_certain))

    def _block(self, body: list[ast.stmt], scope: _Scope, is_certain: bool) -> set[bool]:
        """Whether the block runs to its end: one answer, or both if that is not known."""
        ends = {True}
        for node in body:
            results = self._statement(node, scope, is_certain and ends == {True})
            if results == {False}:
                return results
            ends |= results
        return ends

    def _statement(self, node: ast.stmt, scope: _Scope, is_certain: bool) -> set[bool]:
        if isinstance(node, _Definition):
            scope.definitions.append((node, is_certain))
            return {True}
        if isinstance(node, ast.If):
            taken = truths(Evaluator(self.invocation, scope.names)(node.test))
            blocks = [node.body if truth else node.orelse for truth in sorted(taken)]
            return {
                end for block in blocks for end in self._block(block, scope, is_certain and len(taken) == 1)
            }
        if isinstance(node, ast.Assign | ast.AnnAssign | ast.Expr | ast.Return) and node.value:
            self._simple(node, node.value, scope, is_certain)
        for item in getattr(node, "items", ()):
            self._note(item, list(_written_modes(item, in_test=True)), scope, is_certain)
        ends = self._block([*getattr(node, "body", ()), *getattr(node, "orelse", ())], scope, is_certain)
        for part in (*getattr(node, "handlers", ()), *getattr(node, "cases", ())):
            ends |= self._block(part.body, scope, False)
        return {False} if isinstance(node, ast.Return | ast.Raise) else ends

    def _simple(self, node: ast.stmt, value: ast.expr, scope: _Scope, is_certain: bool) -> None:
        evaluate = Evaluator(self.invocation, scope.names)
        target = node.targets[0] if isinstance(node, ast.Assign) else getattr(node, "target", None)
        sets_mode = _is_key(getattr(target, "slice", None)) or getattr(target, "attr", "") == KEY
        written = [value] if sets_mode else list(_written_modes(value, scope.in_test))
        updated = value if last_name(value) == "update" else target
        self._note(_owner(updated) if updated else node, written, scope, is_certain)
        if isinstance(target, ast.Name):
            earlier = () if is_certain else scope.names.get(target.id, ())
            scope.names[target.id] = evaluate(value).union(earlier)
        elif isinstance(node, ast.Return) or isinstance(value, ast.Yield):
            scope.returns |= evaluate(value.value if isinstance(value, ast.Yield) else value)
        elif isinstance(value, ast.Call) and last_name(value) == "addoption" and value.args:
            scope.names |= _option_defaults(value, evaluate)

    def _note(self, owner: object, written: list[ast.expr], scope: _Scope, is_certain: bool) -> None:
        if not written:
            return
        evaluate = Evaluator(self.invocation, scope.names)
        earlier = [] if is_certain else scope.modes.get(owner, [])
        scope.modes[owner] = [mode._replace(is_certain=False) for mode in earlier]
        scope.modes[owner] += (
            _Mode(node, evaluate(node), is_certain and len(written) == 1) for node in written
        )
