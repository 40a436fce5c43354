"""Where a file of test code skips, xfails or retries tests, and which tests that covers."""

import ast
import re
from collections.abc import Iterator

from greenproof.formats.python.scopes import Definition, Scope
from greenproof.formats.python.source import last_name, place_of
from greenproof.formats.python.statements import assignment, callee, keyword, texts_in
from greenproof.formats.suite.collection import SuiteFile
from greenproof.guards.quarantine.facts import Facts, Mark
from greenproof.guards.quarantine.hooks import HOOKS, picks_alike_everywhere
from greenproof.guards.quarantine.marks import Effect, Marks

_SETUPS = frozenset(
    {"setUp", "setUpClass", "setUpModule", "asyncSetUp", "setup_method", "setup_class", "setup_module"}
    | {"setup_function"}
)
_RETRY_OPTIONS = frozenset({"reruns", "force_reruns", "retries", "rerun_class_max", "force_flaky"})
_MAY_ACT = re.compile(rb"skip(?!if)|Skip|xfail|_marker|applymarker|pytestmark")


class _Reader:
    def __init__(self, file: SuiteFile) -> None:
        self.file, self.module, self.constants = file, file.module, file.constants
        self.marks = Marks(file.constants)
        self.may_act = _MAY_ACT.search(file.data) is not None  # else no statement needs a look
        self.may_xfail = b"xfail" in file.data

    def mark(self, effect: Effect, subject: str, tests: list[str], on_a_parameter: bool = False) -> Mark:
        place = place_of(self.file.path, effect.node)
        return Mark(effect.kind, place, subject, tuple(tests), on_a_parameter, effect.needs_run)

    def _runs_for_each_test(self, function: Scope) -> bool:
        switches = filter(None, (keyword(decorator, "autouse") for decorator in function.decorators))
        return function.name in _SETUPS or any(
            self.constants.truth(self.module, s) is not False for s in switches
        )

    def _in_body(self, scope: Scope) -> Iterator[Effect]:
        if not self.may_act:
            return
        effects = {effect.node: effect for effect in self.marks.of_body(scope, scope.node.body)}
        yield from effects.values()
        for call in scope.calls if self.may_xfail and scope.is_function else ():
            for effect in self.marks.of_call(scope, call):
                if effect.kind.endswith("xfail") and effect.node not in effects:
                    yield effect._replace(needs_run=True)

    def _in_setups(self, scope: Scope) -> Iterator[tuple[Scope, Effect]]:
        unconditional = set(self.constants.always_run(scope, scope.node.body)) if self.may_act else ()
        for child in scope.children:
            if child.node in unconditional and self._runs_for_each_test(child):
                yield from ((child, effect) for effect in self._in_body(child))

    def _in_scope(self, scope: Scope) -> Iterator[Effect]:
        """What applies to every test in a file or a class, or to one function."""
        for decorator in scope.decorators:
            yield from self.marks.of_decorator(scope.parent or scope, decorator)
        yield from self._in_body(scope)
        if not scope.is_function:
            yield from (effect for _, effect in self._in_setups(scope))
        body = scope.node.body if "pytestmark" in scope.bindings else []
        for name, value in filter(None, map(assignment, self.constants.always_run(scope, body))):
            yield from self.marks.of_value(scope, value) if name == "pytestmark" else ()

    def _on_parameters(self, node: ast.AST, is_guarded: bool = False) -> Iterator[Effect]:
        if isinstance(node, ast.Call) and (marks := keyword(node, "marks")):
            effects = self.marks.of_value(self.module, marks)
            yield from (effect for effect in effects if not (is_guarded and effect.kind == "skip"))
        is_guarded |= isinstance(node, ast.If | ast.IfExp | ast.Try | ast.ListComp | ast.GeneratorExp)
        for child in ast.iter_child_nodes(node):
            if not isinstance(child, Definition):
                yield from self._on_parameters(child, is_guarded)

    def on_tests(self) -> Iterator[Mark]:
        members, module = self.file.members, self.module
        everything, has_parameters = [m.name for m in members], re.search(rb"marks ?=", self.file.data)
        tests_of: dict[Scope, list[str]] = {module: everything} if members else {}
        for member in members:
            for scope in member.chain:
                tests_of.setdefault(scope, []).append(member.name)
        for scope, tests in tests_of.items():
            if scope.is_function and not (scope.decorators or self.may_act):
                continue  # as most tests are
            subject = tests[0] if scope.is_function and len(tests) == 1 else scope.name
            yield from (self.mark(effect, subject, tests) for effect in self._in_scope(scope))
            for decorator in scope.decorators if has_parameters else ():
                yield from (self.mark(e, subject, tests, True) for e in self._on_parameters(decorator))
        if members and has_parameters:
            for source in [module.node, *(d for s in module.children if s.is_fixture for d in s.decorators)]:
                yield from (self.mark(e, "", everything, True) for e in self._on_parameters(source))

    def in_fixtures(self) -> Iterator[Mark]:
        """A class can override a fixture of its module, which then only stands for "none was given"."""
        overridden = {
            child.name for scope in self.module.children for child in scope.children if child.is_fixture
        }
        for fixture in self.module.children:
            if fixture.is_fixture and not self._runs_for_each_test(fixture):
                for effect in self._in_body(fixture):
                    takers = (m for m in self.file.members if fixture.name in m.chain[-1].parameters)
                    tests = [m.name for m in takers if len(m.chain) == 1 or fixture.name not in overridden]
                    yield self.mark(effect, fixture.name, tests)

    def in_autouse_fixtures(self) -> Iterator[Mark]:
        return (self.mark(effect, fixture.name, []) for fixture, effect in self._in_setups(self.module))

    def _flaky_marks(self, scope: Scope, node: ast.AST) -> Iterator[Effect]:
        if isinstance(node, ast.Call | ast.Attribute) and last_name(node) == "flaky":
            counts = [
                *getattr(node, "args", ()),
                *(keyword(node, n) for n in ("reruns", "retries", "condition")),
            ]
            is_off = any(count and self.marks.truth(scope, count) is False for count in counts)
            if "pytest.mark.flaky" in scope.meanings(callee(node)) and not is_off:
                yield Effect("retry", node)
        elif last_name(node) == "add_marker" and isinstance(node, ast.Call) and "flaky" in texts_in(node):
            yield from (effect for effect in self.marks.of_call(scope, node) if effect.kind == "retry")
        elif node is scope.node or not isinstance(node, Definition):
            for child in ast.iter_child_nodes(node):
                yield from self._flaky_marks(scope, child)

    def _retry_options(self, scope: Scope) -> Iterator[Effect]:
        """As in `config.option.reruns = 2`. A recorded run shows the other ways."""
        for target, value in scope.stored:
            is_option = target.attr in _RETRY_OPTIONS and last_name(target.value) == "option"
            if is_option and self.marks.truth(scope, value) is not False:
                yield Effect("retry", target)

    def retries(self) -> Iterator[Mark]:
        """Wherever they are made, as a hook or an alias can put them on any test."""
        for scope in self.file.mentioning(rb"flaky(?:(?<=\.flaky)\b|(?<=[\"']flaky)[\"']\))"):
            yield from (self.mark(effect, scope.name, []) for effect in self._flaky_marks(scope, scope.node))
        for scope in self.file.scopes if self.file.role == "helper" else ():
            yield from (self.mark(effect, "", []) for effect in self._retry_options(scope))

    def in_hooks(self) -> Iterator[Mark]:
        for hook in (child for child in self.module.children if child.name in HOOKS):
            for effect in (effect for call in hook.calls for effect in self.marks.of_call(hook, call)):
                if effect.kind != "skip" or picks_alike_everywhere(self.constants, hook):
                    yield self.mark(effect, hook.name, [])


def read(file: SuiteFile) -> Facts:
    reader = _Reader(file)
    found = Facts([*reader.retries(), *reader.on_tests()])
    if file.role != "helper":
        found.marks += (mark for mark in reader.in_fixtures() if mark.tests)
        return found
    if file.path.endswith("conftest.py"):
        found.marks += reader.in_autouse_fixtures()
        found.fixtures += reader.in_fixtures()
    found.hooks += reader.in_hooks()
    return found
