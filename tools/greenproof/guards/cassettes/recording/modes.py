"""Where a module leaves vcrpy's or Betamax's record mode on."""

import ast
import contextlib
from collections.abc import Iterator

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
_TAKE_A_MODE = frozenset({"VCR", "vcr", "use_cassette", "update", "dict"})
_SCRATCH_FIXTURES = frozenset({"tmp_path", "tmpdir", "tmp_path_factory", "tmpdir_factory"})
_Function = ast.FunctionDef | ast.AsyncFunctionDef


class _Scope(Struct):
    """What is known at one point of a module or function."""

    names: Names
    # What each object's mode was set to, where, and whether for certain. A later line can set it again.
    modes: dict[object, list[tuple[ast.expr, Values, bool]]]
    returns: set[object]
    in_test: bool = False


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


class ModeFinder:
    def __init__(self, tree: ast.Module, invocation: Invocation) -> None:
        self.tree, self.invocation = tree, invocation
        self.found: list[tuple[ast.expr, Values, bool]] = []

    def recording(self) -> Iterator[tuple[ast.expr, bool]]:
        """Each expression that may leave recording on, and whether it certainly does."""
        marks = _marks(
            [
                s.value
                for s in self.tree.body
                if isinstance(s, ast.Assign) and last_name(s.targets[0]) == "pytestmark"
            ]
        )
        if not marks & {"live", "skip"}:
            with contextlib.suppress(RecursionError):
                self._scope(
                    self.tree.body, _Scope({"__name__": frozenset({""})}, {}, set()), "skipif" not in marks
                )
        # pytest-vcr lets its option overrule the code. pytest-recording does not.
        overruled = "none" in self.invocation.option("vcr_record", UNKNOWN)
        for node, values, is_certain in self.found:
            if not values.isdisjoint(_RECORDING) and not overruled:
                yield node, is_certain and values <= _RECORDING

    def _scope(self, body: list[ast.stmt], scope: _Scope, is_certain: bool) -> None:
        definitions: list[tuple[_Function | ast.ClassDef, bool]] = []
        self._block(body, scope, is_certain, definitions)
        self.found += (mode for modes in scope.modes.values() for mode in modes)
        # The first time learns what the functions return and the options' defaults, whatever their order.
        for is_final in (False, True) if body is self.tree.body else (True,):
            before = len(self.found)
            for node, is_reached in definitions:
                self._definition(node, scope, is_reached)
            if not is_final:
                del self.found[before:]

    def _definition(self, node: _Function | ast.ClassDef, outer: _Scope, is_certain: bool) -> None:
        marks = _marks(node.decorator_list)
        arguments = [] if isinstance(node, ast.ClassDef) else [*node.args.args, *node.args.kwonlyargs]
        parameters = {argument.arg for argument in arguments}
        # A recording into a temporary folder is of a local server, and no cassette of the project's.
        if marks & {"live", "skip"} or parameters & _SCRATCH_FIXTURES or node.name == "main":
            return
        in_test = outer.in_test or node.name.startswith("test")
        scope = _Scope(outer.names | dict.fromkeys(parameters, UNKNOWN), {}, set(), in_test)
        is_certain = is_certain and not marks & {"skipif", "skipIf", "skipUnless"}
        for decorator in node.decorator_list:
            self._note(decorator, list(_written_modes(decorator, in_test=True)), scope, is_certain)
        self._scope(node.body, scope, is_certain)
        outer.names[f"{node.name}()"] = returns = frozenset(scope.returns) or UNKNOWN
        outer.names |= {name: default for name, default in scope.names.items() if name.startswith("--")}
        if node.name == KEY and "fixture" in marks:  # it replaces pytest-recording's
            self.found.append((node.decorator_list[0], returns, is_certain))

    def _block(
        self,
        body: list[ast.stmt],
        scope: _Scope,
        is_certain: bool,
        definitions: list[tuple[_Function | ast.ClassDef, bool]],
    ) -> set[bool]:
        """Whether the block runs to its end: one answer, or both if that is not known."""
        ends = {True}
        for node in body:
            is_reached = is_certain and ends == {True}
            if isinstance(node, _Function | ast.ClassDef):
                definitions.append((node, is_reached))
                continue
            if isinstance(node, ast.If):
                taken = truths(Evaluator(self.invocation, scope.names)(node.test))
                blocks = [node.body if truth else node.orelse for truth in sorted(taken)]
            else:
                self._statement(node, scope, is_reached)
                blocks = [[*getattr(node, "body", ()), *getattr(node, "orelse", ())]]
                blocks += (
                    part.body for part in (*getattr(node, "handlers", ()), *getattr(node, "cases", ()))
                )
            is_only = len(blocks) == 1 or isinstance(node, ast.Try)
            results = {
                end
                for index, block in enumerate(blocks)
                for end in self._block(block, scope, is_reached and is_only and not index, definitions)
            }
            if isinstance(node, ast.Return | ast.Raise) or results == {False}:
                return {False}
            ends |= results
        return ends

    def _statement(self, node: ast.stmt, scope: _Scope, is_certain: bool) -> None:
        evaluate = Evaluator(self.invocation, scope.names)
        if isinstance(node, ast.With | ast.AsyncWith):
            for item in node.items:
                self._note(item, list(_written_modes(item, in_test=True)), scope, is_certain)
        if not isinstance(node, ast.Assign | ast.AnnAssign | ast.Expr | ast.Return) or node.value is None:
            return
        value, written = node.value, list(_written_modes(node.value, scope.in_test))
        target = node.targets[0] if isinstance(node, ast.Assign) else getattr(node, "target", None)
        if (isinstance(target, ast.Subscript) and _is_key(target.slice)) or getattr(
            target, "attr", ""
        ) == KEY:
            written = [value]
        updated = value if last_name(value) == "update" else target
        self._note(_owner(updated) if updated else node, written, scope, is_certain)
        if isinstance(target, ast.Name):
            earlier = () if is_certain else scope.names.get(target.id, ())
            scope.names[target.id] = evaluate(value).union(earlier)
        elif isinstance(node, ast.Return) or isinstance(value, ast.Yield):
            scope.returns |= evaluate(value.value if isinstance(value, ast.Yield) else value)
        elif isinstance(value, ast.Call) and last_name(value) == "addoption" and value.args:
            keywords = {keyword.arg: evaluate(keyword.value) for keyword in value.keywords}
            default = keywords.get(
                "default", frozenset({False if "store_true" in keywords.get("action", ()) else None})
            )
            for name in keywords.get("dest", frozenset()) | evaluate(value.args[0]):
                scope.names[f"--{option_name(str(name))}"] = default

    def _note(self, owner: object, written: list[ast.expr], scope: _Scope, is_certain: bool) -> None:
        if written:
            evaluate = Evaluator(self.invocation, scope.names)
            earlier = (
                []
                if is_certain
                else [(node, values, False) for node, values, _ in scope.modes.get(owner, ())]
            )
            scope.modes[owner] = earlier + [
                (node, evaluate(node), is_certain and len(written) == 1) for node in written
            ]
