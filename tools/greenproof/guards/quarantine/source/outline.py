"""The tests that a file defines, read from its source."""

import ast
from collections.abc import Iterator

from msgspec import Struct

from greenproof.formats.pytest_config import Naming, is_named
from greenproof.formats.python.source import last_name, parse_python
from greenproof.guards.quarantine.source.conditions import BLOCKS, Function, Names, assignment
from greenproof.guards.quarantine.source.facts import Outline, Test

Definition = Function | ast.ClassDef
MAX_CLASS_DEPTH = 20
_PLAIN_BASES = frozenset({"object", "ABC", "Generic", "TestCase", "IsolatedAsyncioTestCase"})


class Member(Struct):
    """A test with the definitions that lead to it: its classes, their bases, and last its function."""

    name: str
    chain: list[Definition]
    certain: bool


def statements(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    """Those of one namespace, under conditions too."""
    for statement in body:
        yield statement
        if not isinstance(statement, Definition):
            for block in BLOCKS:
                yield from statements(getattr(statement, block, []))


def is_fixture(function: Definition) -> bool:
    return any("fixture" in last_name(decorator) for decorator in function.decorator_list)


def own_marks(node: Definition | ast.Module) -> list[ast.expr]:
    marks = [] if isinstance(node, ast.Module) else list(node.decorator_list)
    pairs = [] if isinstance(node, Function) else filter(None, map(assignment, node.body))
    return marks + [value for name, value in pairs if name == "pytestmark"]


class Walker:
    def __init__(self, names: Names, naming: Naming) -> None:
        self.names, self.naming = names, naming
        self.classes = {s.name: s for s in statements(names.tree.body) if isinstance(s, ast.ClassDef)}
        self.bases = {last_name(base) for cls in self.classes.values() for base in cls.bases}
        self.open_ends: list[str] = []

    def _lineage(self, cls: ast.ClassDef) -> tuple[list[ast.ClassDef], list[str]]:
        """The class and its bases in this file, nearest first, and the names of its other bases."""
        lineage, foreign = [cls], []
        for member in lineage:
            for base in (base.value if isinstance(base, ast.Subscript) else base for base in member.bases):
                known = self.classes.get(base.id) if isinstance(base, ast.Name) else None
                if known is None or known is member:
                    foreign.append(last_name(base))
                elif known not in lineage:
                    lineage.append(known)
        return lineage, foreign

    def _in_class(
        self, cls: ast.ClassDef, prefix: str, chain: list[Definition], certain: bool
    ) -> Iterator[Member]:
        lineage, foreign = self._lineage(cls)
        prefix, is_open = f"{prefix}{cls.name}::", not _PLAIN_BASES.issuperset(foreign)
        is_test = is_named(cls.name, self.naming.classes) or any(
            name.endswith("TestCase") for name in foreign
        )
        if is_open or any(c.keywords or not all(map(self._is_mark, c.decorator_list)) for c in lineage):
            self.open_ends.append(prefix)
        if not (is_test or is_open) or prefix.count("::") > MAX_CLASS_DEPTH or cls in chain:
            return
        opted_out = any(
            pair[0] == "__test__" for c in lineage for pair in filter(None, map(assignment, c.body))
        )
        certain &= is_test and not (opted_out or is_open or "ABC" in foreign or cls.name in self.bases)
        body = [statement for member in reversed(lineage) for statement in member.body]
        yield from self.members(body, prefix, [*chain, *lineage], certain)

    def _is_mark(self, decorator: ast.expr) -> bool:
        return self.names.dotted(decorator).startswith(("pytest.mark.", "unittest.", "mock."))

    def members(
        self,
        body: list[ast.stmt],
        prefix: str = "",
        chain: list[Definition] | None = None,
        certain: bool = True,
    ) -> Iterator[Member]:
        defined: dict[str, Definition] = {}
        for statement in statements(body):
            if isinstance(statement, Definition):
                defined[statement.name] = statement
            elif pair := assignment(statement):
                defined.pop(pair[0], None)
                self.open_ends.append(prefix + pair[0])
            elif isinstance(statement, ast.Delete):
                defined = {k: v for k, v in defined.items() if k not in map(last_name, statement.targets)}
        unconditional = set(body)
        for name, node in defined.items():
            sure = certain and node in unconditional and all(map(self._is_mark, node.decorator_list))
            if isinstance(node, ast.ClassDef):
                yield from self._in_class(node, prefix, chain or [], sure)
            elif is_named(name, self.naming.functions) and not is_fixture(node):
                yield Member(prefix + name, [*(chain or []), node], sure)
                if any(last_name(d) in ("expand", "data", "parameterized") for d in node.decorator_list):
                    self.open_ends.append(prefix)  # ddt and parameterized make tests with other names


def _makes_names(names: Names) -> bool:
    calls = (
        node for s in statements(names.tree.body) if not isinstance(s, Definition) for node in ast.walk(s)
    )
    makers = ("globals", "locals", "vars", "setattr", "exec", "scenarios")
    return bool(names.imports.starred) or any(
        isinstance(n, ast.Call) and last_name(n) in makers for n in calls
    )


def read_outline(path: str, data: bytes, naming: Naming) -> Outline:
    names = Names(parse_python(path, data, any_version=True))
    walker, tests = Walker(names, naming), []
    for member in walker.members(names.tree.body):
        scopes: list[Definition | ast.Module] = [names.tree, *member.chain]
        marks = (node for scope in scopes for mark in own_marks(scope) for node in ast.walk(mark))
        live = b"live" in data and any(
            isinstance(node, ast.expr) and names.dotted(node) == "pytest.mark.live" for node in marks
        )
        tests.append(Test(member.name, member.chain[-1].lineno, live, member.certain))
    imported = [name for name in names.imports.names if is_named(name, naming.classes + naming.functions)]
    return Outline(tests, [""] if _makes_names(names) else walker.open_ends + imported)
