"""A Python file's skips, the conditions that they stand under, and its definitions by name."""

import ast
import linecache
from collections import defaultdict
from collections.abc import Iterator

Function = ast.FunctionDef | ast.AsyncFunctionDef
_CONDITIONAL = ("skipif", "skipIf", "skipUnless")
_UNCONDITIONAL = ("skip", "skipTest", "SkipTest")


def last_name(node: ast.AST) -> str:
    return node.attr if isinstance(node, ast.Attribute) else node.id if isinstance(node, ast.Name) else ""


def covers(node: ast.AST, line: int) -> bool:
    return getattr(node, "lineno", 0) <= line <= getattr(node, "end_lineno", 0)


def strings(node: ast.AST) -> list[str]:
    return [n.value for n in ast.walk(node) if isinstance(n, ast.Constant) and isinstance(n.value, str)]


def _returns(body: list[ast.stmt]) -> bool:
    return isinstance(body[-1], ast.Return)


def _targets(node: ast.AST) -> list[ast.AST]:
    if isinstance(node, ast.Assign | ast.AnnAssign | ast.AugAssign | ast.NamedExpr):
        return [part for part in ast.walk(node) if isinstance(getattr(part, "ctx", None), ast.Store)]
    return [node] if isinstance(node, Function | ast.ClassDef) else []


def root_name(node: ast.AST) -> str:
    """`a` of `a.b().c`."""
    while isinstance(node, ast.Attribute | ast.Call):
        node = node.func if isinstance(node, ast.Call) else node.value
    return last_name(node)


def is_fixture(node: ast.AST) -> bool:
    return isinstance(node, Function) and any("fixture" in ast.unparse(d) for d in node.decorator_list)


class Source:
    def __init__(self, path: str) -> None:
        self.path = path
        try:
            tree = ast.parse("".join(linecache.getlines(path)))
        except (SyntaxError, ValueError, RecursionError):
            tree = ast.Module([], [])
        self.parents = {child: node for node in ast.walk(tree) for child in ast.iter_child_nodes(node)}
        self.calls = [node for node in self.parents if isinstance(node, ast.Call)]
        self.skips = [call for call in self.calls if last_name(call.func) in (*_CONDITIONAL, *_UNCONDITIONAL)]
        self.local: dict[tuple[ast.AST | None, str], list[ast.AST]] = defaultdict(list)  # by function
        self.shared: dict[str, list[ast.AST]] = defaultdict(list)  # what other files can name
        self.imports: dict[str, str] = {}  # the dotted name behind each imported one
        for node in self.parents:
            self._index(node)

    def _index(self, node: ast.AST) -> None:
        if isinstance(node, ast.Import | ast.ImportFrom):
            base = f"{'.' * node.level}{node.module or ''}." if isinstance(node, ast.ImportFrom) else ""
            self.imports |= {a.asname or a.name.partition(".")[0]: base + a.name for a in node.names}
        for target in _targets(node):
            name = target.name if isinstance(target, Function | ast.ClassDef) else last_name(target)
            function = self.function_of(node)
            if isinstance(target, ast.Attribute) or function is None:
                self.shared[name].append(node)
            if not isinstance(target, ast.Attribute) and not isinstance(self.parents[node], ast.ClassDef):
                self.local[function, name].append(node)

    def ancestors(self, node: ast.AST) -> Iterator[ast.AST]:
        while node in self.parents:
            yield (node := self.parents[node])

    def function_of(self, node: ast.AST) -> ast.AST | None:
        """A decorator is outside the function that it decorates."""
        line = getattr(node, "lineno", 0)
        return next(
            (up for up in self.ancestors(node) if isinstance(up, Function) and up.lineno <= line), None
        )

    def conditions(self, node: ast.AST) -> Iterator[ast.AST]:
        """What decides whether `node` runs."""
        function, line = self.function_of(node), getattr(node, "lineno", 0)
        for up in self.ancestors(node):
            if isinstance(up, ast.If | ast.IfExp | ast.While):
                yield up.test
            elif isinstance(up, ast.BoolOp):
                yield from (value for value in up.values if node not in ast.walk(value))
            elif isinstance(up, ast.For):
                yield up.iter
            elif isinstance(up, ast.ExceptHandler):
                yield from getattr(self.parents[up], "body", [])
            elif up is function:
                break
        for other in getattr(function, "body", ()):
            if isinstance(other, ast.If | ast.Try) and other.lineno < line and _returns(other.body):
                yield from [other.test] if isinstance(other, ast.If) else other.body

    def grounds(self, skip: ast.Call) -> list[ast.AST]:
        found = list(self.conditions(skip))
        if last_name(skip.func) in _CONDITIONAL:
            found += [*skip.args[:1], *(word.value for word in skip.keywords if word.arg == "condition")]
        elif last_name(skip.func) not in _UNCONDITIONAL:  # another name for `skip`, or a library's helper
            found.append(skip)
        elif isinstance(assignment := self.parents[skip], ast.Assign):  # a mark that a hook adds later
            name = last_name(assignment.targets[0])
            uses = (node for node in self.parents if isinstance(node, ast.Name) and node.id == name)
            found += [condition for use in uses for condition in self.conditions(use)]
        return found


def gives_reason(skip: ast.Call, reason: str) -> bool:
    words = [word.value for word in skip.keywords if word.arg == "reason"]
    words += skip.args[1:2] if last_name(skip.func) in _CONDITIONAL else skip.args[:1]
    if not words:
        return reason in ("", "unconditional skip") or any(text in reason for text in strings(skip))
    if isinstance(words[0], ast.Constant):
        return words[0].value == reason
    return all(part in reason for part in strings(words[0]))
