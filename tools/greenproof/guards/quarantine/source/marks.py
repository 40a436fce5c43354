"""The skips, expected failures and retries that are written in a file."""

import ast
from collections.abc import Iterator

from greenproof.formats.pytest_config import Naming
from greenproof.formats.python.source import last_name, parse_python, place_of
from greenproof.guards.quarantine.source.conditions import Function, Names, assignment, callee, keyword
from greenproof.guards.quarantine.source.facts import Kind, Mark, Marks
from greenproof.guards.quarantine.source.outline import Definition, Member, Walker, is_fixture, statements

_SKIP_CALLS = ("pytest.skip", "pytest.skip.Exception", "unittest.SkipTest", "unittest.case.SkipTest")
_SETUPS = ("setUp", "setUpClass", "setUpModule", "asyncSetUp", "setup_method", "setup_class", "setup_module")
_RETRY_DECORATORS = frozenset(
    {"flaky", "rerun", "retry", "retry_test", "retry_flaky", "retry_on_failure", "retry_on_exception"}
    | {"retry_on_error", "on_exception"}
)
_HOOKS = ("pytest_collection_modifyitems", "pytest_itemcollected", "pytest_runtest_setup")


class Reader:
    def __init__(self, path: str, names: Names, imported: dict[str, Kind]) -> None:
        self.path, self.names, self.imported = path, names, imported

    def _condition(self, node: ast.expr) -> bool | None:
        given = [*getattr(node, "args", ()), *filter(None, [keyword(node, "condition")])]
        truths = {self.names.mark_truth(condition) for condition in given}
        return True if True in truths or not given else None if None in truths else False

    def _xfail(self, node: ast.expr) -> Kind | None:
        applies, run, strict = self._condition(node), keyword(node, "run"), keyword(node, "strict")
        if applies is False or any(k.arg is None for k in getattr(node, "keywords", ())):
            return None
        if run and self.names.truth(run) is False:
            return "skip" if applies else None
        return "default-xfail" if strict is None else "xfail" if self.names.truth(strict) is False else None

    def kind(self, node: ast.expr) -> Kind | None:
        """What a decorator or a mark does."""
        name = self.names.dotted(node).replace("unittest.case.", "unittest.")
        if isinstance(node, ast.Call) and isinstance(self.names.value(node.func), ast.Call):
            node = node.func  # an alias that is called again keeps its arguments
        node = self.names.value(node)
        if name in ("pytest.mark.skip", "unittest.skip"):
            return "skip"
        if name == "pytest.mark.skipif" and isinstance(node, ast.Call):
            return "skip" if self._condition(node) else None
        if name in ("unittest.skipIf", "unittest.skipUnless") and isinstance(node, ast.Call) and node.args:
            return "skip" if self.names.truth(node.args[0]) is name.endswith("If") else None
        if name == "pytest.mark.xfail":
            return self._xfail(node)
        return self.imported.get(".".join(name.split(".")[-2:]))

    def in_value(self, node: ast.expr, guarded: bool = False) -> Iterator[tuple[Kind, ast.expr]]:
        """The marks in a mark, a list of marks or a choice between them."""
        value = self.names.value(node)
        if isinstance(value, ast.List | ast.Tuple):
            for element in value.elts:
                if not isinstance(self.names.value(element), ast.List | ast.Tuple):
                    yield from self.in_value(element, guarded)
        elif isinstance(node, ast.IfExp):
            truth = self.names.truth(node.test)
            for branch in {True: [node.body], False: [node.orelse], None: [node.body, node.orelse]}[truth]:
                yield from self.in_value(branch, guarded or truth is None)
        elif (kind := self.kind(node)) and not (guarded and kind == "skip"):
            yield kind, node

    def _done_by(self, statement: ast.stmt) -> Iterator[tuple[Kind, ast.expr]]:
        node = statement.exc if isinstance(statement, ast.Raise) else None
        node = statement.value if isinstance(statement, ast.Expr | ast.Return) else node
        if node is None or not (isinstance(node, ast.Call) or isinstance(statement, ast.Raise)):
            return
        name = self.names.dotted(node)
        if name in _SKIP_CALLS or name == "self.skipTest":
            yield "skip", node
        elif name == "pytest.xfail":
            yield "xfail", node
        elif isinstance(node, ast.Call) and last_name(node) in ("add_marker", "applymarker") and node.args:
            yield from self.in_value(node.args[0])

    def in_body(self, body: list[ast.stmt]) -> Iterator[tuple[Kind, ast.expr]]:
        for statement in self.names.always_run(body):
            yield from self._done_by(statement)
            for handler in statement.handlers if isinstance(statement, ast.Try) else ():
                if handler.type and last_name(handler.type) == "AssertionError":  # an xfail, made by hand
                    yield from (("xfail", node) for _, node in self.in_body(handler.body))

    def in_scope(self, scope: Definition | ast.Module) -> Iterator[tuple[Kind, ast.expr]]:
        """What applies to every test in a file or a class, or to one function."""
        for decorator in getattr(scope, "decorator_list", ()):
            yield from self.in_value(decorator)
            name = self.names.dotted(decorator)
            if name.rpartition(".")[2] in _RETRY_DECORATORS and "pytest." not in name:
                yield "retry", decorator
        yield from self.in_body(scope.body)
        for statement in () if isinstance(scope, Function) else self.names.always_run(scope.body):
            if (pair := assignment(statement)) and pair[0] == "pytestmark":
                yield from self.in_value(pair[1])
            elif isinstance(statement, Function) and _runs_for_each_test(statement):
                yield from self.in_body(statement.body)

    def on_parameters(self, node: ast.AST, guarded: bool = False) -> Iterator[tuple[Kind, ast.expr]]:
        if isinstance(node, ast.Call) and (marks := keyword(node, "marks")):
            yield from self.in_value(marks, guarded)
        guarded |= isinstance(node, ast.If | ast.IfExp | ast.Try | ast.ListComp | ast.GeneratorExp)
        for child in ast.iter_child_nodes(node):
            if not isinstance(child, Definition):
                yield from self.on_parameters(child, guarded)

    def mark(
        self, found: tuple[Kind, ast.expr], subject: str, tests: list[str], parameter: bool = False
    ) -> Mark:
        return Mark(found[0], place_of(self.path, found[1]), subject, tuple(tests), parameter)


def _runs_for_each_test(function: Function) -> bool:
    return function.name in _SETUPS or any(keyword(d, "autouse") for d in function.decorator_list)


def _on_tests(reader: Reader, members: list[Member], data: bytes) -> Iterator[Mark]:
    data = data.replace(b"marks =", b"marks=")
    tree, everything = reader.names.tree, [member.name for member in members]
    tests_of: dict[Definition, list[str]] = {}
    for member in members:
        for definition in member.chain:
            tests_of.setdefault(definition, []).append(member.name)
    if members:
        yield from (reader.mark(found, "", everything) for found in reader.in_scope(tree))
    for definition, tests in tests_of.items():
        subject = tests[0] if isinstance(definition, Function) and len(tests) == 1 else definition.name
        yield from (reader.mark(found, subject, tests) for found in reader.in_scope(definition))
        for decorator in definition.decorator_list if b"marks=" in data else ():
            yield from (reader.mark(found, subject, tests, True) for found in reader.on_parameters(decorator))
    if members and b"marks=" in data:
        fixtures = [s for s in statements(tree.body) if isinstance(s, Function) and is_fixture(s)]
        for source in [tree, *(decorator for fixture in fixtures for decorator in fixture.decorator_list)]:
            yield from (reader.mark(found, "", everything, True) for found in reader.on_parameters(source))


def _in_fixtures(reader: Reader, members: list[Member]) -> Iterator[Mark]:
    """A class can override a fixture of its module, which then only stands for "none was given"."""
    functions = [node for node in reader.names.tree.body if isinstance(node, Function)]
    for fixture in (node for node in functions if is_fixture(node) and not _runs_for_each_test(node)):
        for found in reader.in_body(fixture.body):
            takers = {node for node in functions if any(a.arg == fixture.name for a in node.args.args)}
            if tests := [member.name for member in members if member.chain[-1] in takers]:
                yield reader.mark(found, fixture.name, tests)


def _flaky_marks(reader: Reader, node: ast.AST, subject: str = "") -> Iterator[Mark]:
    """Wherever the mark is made, as a hook or an alias can put it on any test."""
    if isinstance(node, ast.Call | ast.Attribute) and last_name(node) == "flaky":
        counts = [keyword(node, name) for name in ("reruns", "retries", "condition")] + getattr(
            node, "args", []
        )
        is_off = any(count and reader.names.mark_truth(count) is False for count in counts)
        if reader.names.dotted(callee(node)) == "pytest.mark.flaky" and not is_off:
            yield reader.mark(("retry", node), subject, [])
        return
    for child in ast.iter_child_nodes(node):
        yield from _flaky_marks(reader, child, node.name if isinstance(node, Definition) else subject)


def _in_hooks(reader: Reader) -> Iterator[Mark]:
    for hook in reader.names.tree.body:
        if isinstance(hook, Function) and hook.name in _HOOKS and reader.names.asks_only_about_tests(hook):
            callees = {node.func for node in ast.walk(hook) if isinstance(node, ast.Call)}
            for node in ast.walk(hook):
                if (
                    isinstance(node, ast.Call | ast.Name | ast.Attribute)
                    and node not in callees
                    and (kind := reader.kind(node))
                ):
                    yield reader.mark((kind, node), hook.name, [])
                elif isinstance(node, ast.Call) and reader.names.dotted(node) in (
                    *_SKIP_CALLS,
                    "pytest.xfail",
                ):
                    yield reader.mark(("skip", node), hook.name, [])


def _ignored_on_condition(names: Names) -> Iterator[str]:
    unconditional = set(names.always_run(names.tree.body))
    for statement in statements(names.tree.body):
        if isinstance(statement, ast.Assign | ast.AugAssign | ast.AnnAssign | ast.Expr):
            nodes = list(ast.walk(statement))
            choices = [n for n in nodes if isinstance(n, ast.IfExp) and names.truth(n.test) is None]
            if any(isinstance(n, ast.Name) and n.id.startswith("collect_ignore") for n in nodes):
                nodes = [n for c in choices for n in ast.walk(c)] if statement in unconditional else nodes
                yield from (
                    n.value for n in nodes if isinstance(n, ast.Constant) and isinstance(n.value, str)
                )


def read_marks(path: str, data: bytes, naming: Naming | None, imported: dict[str, Kind]) -> Marks:
    """`naming` is None for a helper. `imported` has the helpers' aliases, as `module.name`."""
    names = Names(parse_python(path, data, any_version=True))
    reader = Reader(path, names, imported)
    found = Marks(list(_flaky_marks(reader, names.tree)) if b".flaky" in data else [])
    if naming:
        members = list(Walker(names, naming).members(names.tree.body))
        found.marks += (*_on_tests(reader, members, data), *_in_fixtures(reader, members))
        return found
    for node in names.tree.body if path.endswith("conftest.py") else ():
        if isinstance(node, Function) and _runs_for_each_test(node):
            found.marks += (reader.mark(each, node.name, []) for each in reader.in_body(node.body))
    for name, value in filter(None, map(assignment, names.tree.body)):
        if names.value(ast.Name(name)) is value and (kind := reader.kind(value)):
            found.aliases[name] = kind
    found.hooks = list(_in_hooks(reader))
    found.ignored_on_condition = list(_ignored_on_condition(names))
    return found
