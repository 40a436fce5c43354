"""The tests that pytest would collect from a file, worked out from its source."""

import ast
import bisect
import re
from collections.abc import Iterator
from typing import NamedTuple

from greenproof.formats.pytest_config import Naming, is_named
from greenproof.formats.python.constants import Constants
from greenproof.formats.python.modules import Sources
from greenproof.formats.python.scopes import Scope
from greenproof.formats.python.source import last_name, parse_python
from greenproof.formats.python.statements import assignment, callee, statements, texts_in
from greenproof.formats.suite.outline import Outline, Role, Test

_MAX_CLASS_DEPTH = 20  # of nesting, and of bases in one file
_PLAIN_BASES = frozenset({"object", "ABC", "Generic", "TestCase", "IsolatedAsyncioTestCase"})
_NAME_MAKERS = frozenset({"globals", "locals", "vars", "setattr", "exec", "scenarios"})
_TEST_MAKERS = frozenset({"expand", "data", "parameterized"})  # ddt's and parameterized's


class Member(NamedTuple):
    """A test with the definitions that lead to it: its classes, their bases, and last its function."""

    name: str
    chain: list[Scope]
    certain: bool = True  # pytest collects it wherever the file is imported
    likely: bool = True  # not just a method with such a name, in a class with a base that we cannot see
    has_id: bool = True  # False in a mixin, whose tests run under the names of other classes


def _base_nodes(cls: Scope) -> list[ast.expr]:
    return [
        base.value if isinstance(base, ast.Subscript) else base for base in getattr(cls.node, "bases", ())
    ]


def _has_only_marks(definition: Scope) -> bool:
    """Any other decorator may put something in its place that pytest does not collect."""
    if not definition.decorators:
        return True
    names = (min(definition.meanings(callee(d)), default="") for d in definition.decorators)
    return all(name.startswith(("pytest.mark.", "unittest.", "mock.")) for name in names)


def _is_live(scope: Scope) -> bool:
    marks = [*scope.decorators, *(v for v in scope.bindings.get("pytestmark", ()) if isinstance(v, ast.expr))]
    parts = (part for mark in marks for part in ast.walk(mark) if isinstance(part, ast.Name | ast.Attribute))
    return any("pytest.mark.live" in scope.meanings(part) for part in parts)


class SuiteFile:
    """One parsed file of test code, as each area's reader gets it."""

    def __init__(self, sources: Sources, path: str, data: bytes, role: Role, naming: Naming) -> None:
        self.path, self.data, self.role, self._naming = path, data, role, naming
        self.module = Scope(path, parse_python(path, data, any_version=True))
        self.scopes = list(self.module.with_nested())
        self.constants = Constants(sources, self.module)
        self.test_functions: set[Scope] = set()
        self._classes = {child.name: child for child in self.module.children if not child.is_function}
        self._bases = {last_name(base) for scope in self.scopes for base in _base_nodes(scope)}
        self._open_ends: list[str] = []
        self._replaced: dict[Scope, Test] = {}
        prefixes = naming.functions if role == "module" else ()
        self.members = list(self._members([self.module], Member("", []), prefixes))

    def mentioning(self, pattern: bytes) -> list[Scope]:
        """The scopes whose text has a match, so that a rare rule looks at no others."""
        lines, line, position = [], 1, 0
        for match in re.finditer(pattern, self.data):
            line, position = (
                line + len(self.data[position : match.start() + 1].splitlines()) - 1,
                match.start(),
            )
            lines.append(line)

        def has_one(scope: Scope) -> bool:
            first = min(getattr(node, "lineno", 0) for node in (scope.node, *scope.decorators))
            return bisect.bisect_left(lines, first) < bisect.bisect(
                lines, getattr(scope.node, "end_lineno", line)
            )

        return list(filter(has_one, self.scopes)) if lines else []

    def close(self) -> None:
        """Scopes refer to each other, and to free them at once is much quicker than the garbage collector."""
        for scope in self.scopes:
            vars(scope).clear()

    def _lineage(self, cls: Scope) -> tuple[list[Scope], list[str]]:
        """The class and its bases in this file, nearest first, and the names of its other bases."""
        lineage, foreign = [cls], []
        for member in lineage:
            for base in _base_nodes(member):
                known = self._classes.get(base.id) if isinstance(base, ast.Name) else None
                if known is None or known is member or len(lineage) > _MAX_CLASS_DEPTH:
                    foreign.append(last_name(base))
                elif known not in lineage:
                    lineage.append(known)
        return lineage, foreign

    def _in_class(self, cls: Scope, outer: Member) -> Iterator[Member]:
        lineage, foreign = self._lineage(cls)
        prefix, is_open = f"{outer.name}{cls.name}::", not _PLAIN_BASES.issuperset(foreign)
        if is_open or any(getattr(c.node, "keywords", ()) or not _has_only_marks(c) for c in lineage):
            self._open_ends.append(prefix)
        bases = "".join(map(last_name, _base_nodes(cls))) + "".join(foreign)
        is_test = is_named(cls.name, self._naming.classes) or any(n.endswith("TestCase") for n in foreign)
        likely = is_test or "Test" in cls.name + bases or "Mixin" in cls.name
        if not (likely or is_open) or prefix.count("::") > _MAX_CLASS_DEPTH or cls in outer.chain:
            return
        is_base = (
            "ABC" in foreign or cls.name in self._bases or any("__test__" in c.bindings for c in lineage)
        )
        inner = Member(
            prefix,
            [*outer.chain, *lineage],
            outer.certain and is_test and not (is_open or is_base),
            outer.likely and likely,
            outer.has_id and (is_test or is_open),
        )
        yield from self._members(lineage[::-1], inner, self._naming.functions + ("test",) * ("Test" in bases))

    def _definitions(self, scopes: list[Scope], prefix: str) -> Iterator[Scope]:
        """The functions and classes that keep their names, where each scope overrides those before it."""
        defined: dict[str, Scope] = {}
        for scope in scopes:
            children = {child.node: child for child in scope.children}
            for statement in statements(scope.node.body):
                if child := children.get(statement):  # type: ignore[call-overload]
                    defined[child.name] = child
                elif pair := assignment(statement):
                    defined.pop(pair[0], None)
                    self._open_ends.append(prefix + pair[0])
                elif isinstance(statement, ast.Delete):
                    for target in statement.targets:
                        defined.pop(last_name(target), None)
        yield from defined.values()

    def _note_replaced(self, last: Scope) -> None:
        """Earlier definitions of a test's name never run, unless something took them before that."""
        assert last.parent
        bindings, body = last.parent.bindings[last.name], last.parent.node.body
        if len(bindings) > 1 and last.node in body and not any(r.id == last.name for r in last.parent.reads):
            for earlier in bindings[: bindings.index(last)]:
                if isinstance(earlier, Scope) and earlier.node in body and _has_only_marks(earlier):
                    self._replaced[earlier] = Test(
                        earlier.title, getattr(earlier.node, "lineno", 0), False, True
                    )

    def _members(self, scopes: list[Scope], outer: Member, prefixes: tuple[str, ...]) -> Iterator[Member]:
        functions = (child for scope in scopes for child in scope.children if child.is_function)
        tests = {
            function
            for function in functions
            if is_named(function.name, prefixes) and not function.is_fixture
        }
        self.test_functions.update(tests if outer.likely else ())
        unconditional = {statement for scope in scopes for statement in scope.node.body}
        for child in self._definitions(scopes, outer.name):
            certain = outer.certain and child.node in unconditional and _has_only_marks(child)
            if child in tests:
                yield Member(
                    outer.name + child.name, [*outer.chain, child], certain, outer.likely, outer.has_id
                )
                if not _TEST_MAKERS.isdisjoint(map(last_name, child.decorators)):
                    self._open_ends.append(outer.name)
                is_likely = outer.likely
            else:
                members = (
                    [] if child.is_function else list(self._in_class(child, outer._replace(certain=certain)))
                )
                yield from members
                is_likely = any(member.likely for member in members)
            if is_likely:
                self._note_replaced(child)

    def _ignores(self) -> Iterator[tuple[str, bool]]:
        module = self.module
        unconditional = set(self.constants.always_run(module, module.node.body))
        for statement in statements(module.node.body):
            if not isinstance(statement, ast.Assign | ast.AugAssign | ast.AnnAssign | ast.Expr):
                continue
            nodes = list(ast.walk(statement))
            if any(isinstance(node, ast.Name) and node.id.startswith("collect_ignore") for node in nodes):
                yield from ((text, statement not in unconditional) for text in texts_in(statement))
                for node in nodes:
                    if isinstance(node, ast.IfExp) and self.constants.truth(module, node.test) is None:
                        yield from ((text, True) for text in texts_in(node))

    def outline(self) -> Outline:
        module, prefixes = self.module, self._naming.classes + self._naming.functions
        live = {s for s in self.scopes if _is_live(s)} if b"live" in self.data else set()
        tests = [
            Test(
                m.name,
                getattr(m.chain[-1].node, "lineno", 0),
                not live.isdisjoint((module, *m.chain)),
                m.certain,
            )
            for m in self.members
            if m.has_id
        ]
        makes_names = module.starred or not _NAME_MAKERS.isdisjoint(map(last_name, module.calls))
        imported = [
            n for n, bound in module.bindings.items() if isinstance(bound[-1], str) and is_named(n, prefixes)
        ]
        plugins = (
            value for value in module.bindings.get("pytest_plugins", ()) if isinstance(value, ast.expr)
        )
        switches = {name: cls.bindings.get("__test__", [None])[-1] for name, cls in self._classes.items()}
        return Outline(
            tests=tests,
            functions=len(self.test_functions),
            open_ends=[""] if makes_names else self._open_ends + imported,
            replaced=list(self._replaced.values()),
            opted_out=[
                name for name, on in switches.items() if isinstance(on, ast.Constant) and not on.value
            ],
            bases=sorted(self._bases),
            imports=sorted({name for scope in self.scopes for name in scope.imports}),
            plugins=[text for value in plugins for text in texts_in(value)],
            ignores=dict(self._ignores()) if b"collect_ignore" in self.data else {},
        )
