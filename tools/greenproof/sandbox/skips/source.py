"""A Python file's skips, the conditions that they stand under, and its definitions by name."""

import ast
import linecache
import re
from collections import defaultdict
from collections.abc import Iterator

Function = ast.FunctionDef | ast.AsyncFunctionDef
_CONDITIONAL = ("skipif", "skipIf", "skipUnless")
_SKIPS = (*_CONDITIONAL, "skip", "skipTest", "SkipTest", "xfail")
_IS_UNSET = r"not os\.(?:getenv|environ\.get)\('(\w+)'\)|'(\w+)' not in os\.environ"


def last_name(node: ast.AST) -> str:
    return node.attr if isinstance(node, ast.Attribute) else node.id if isinstance(node, ast.Name) else ""


def lines_of(node: ast.AST) -> range:
    return range(getattr(node, "lineno", 0), getattr(node, "end_lineno", 0) + 1)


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


def is_xfail(skip: ast.Call) -> bool:
    return last_name(skip.func) == "xfail"


def _takes_a_condition(skip: ast.Call) -> bool:
    return last_name(skip.func) in _CONDITIONAL or ast.unparse(skip.func).endswith("mark.xfail")


def _argument(call: ast.Call, position: int, keyword: str) -> list[ast.expr]:
    """Empty if it is left out."""
    return [word.value for word in call.keywords if word.arg == keyword] or call.args[position : position + 1]


def _reason(skip: ast.Call) -> list[ast.expr]:
    return _argument(skip, int(_takes_a_condition(skip)), "reason")


class Source:
    def __init__(self, path: str) -> None:
        self.path = path
        try:
            tree = ast.parse("".join(linecache.getlines(path)))
        except (SyntaxError, ValueError, RecursionError):
            tree = ast.Module([], [])
        self.parents = {child: node for node in ast.walk(tree) for child in ast.iter_child_nodes(node)}
        self.calls = [node for node in self.parents if isinstance(node, ast.Call)]
        self.skips = [call for call in self.calls if last_name(call.func) in _SKIPS]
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

    def variables_of_setting(self, node: ast.AST) -> set[str]:
        """The names, in capitals, that can fill a field of pydantic-settings, which reads all at once."""
        owner = self.parents.get(node)
        if not isinstance(node, ast.AnnAssign) or not isinstance(owner, ast.ClassDef):
            return set()
        if not any("Settings" in last_name(base) for base in owner.bases):
            return set()
        prefixed = (prefix + last_name(node.target) for prefix in ("", *strings(owner)))
        return {name.upper() for name in (*prefixed, *strings(node))}  # the latter for its aliases

    def grounds(self, skip: ast.Call) -> list[ast.AST]:
        """The conditions on which the call skips."""
        found = list(self.conditions(skip))
        if _takes_a_condition(skip):
            found += _argument(skip, 0, "condition")
        elif last_name(skip.func) not in _SKIPS:  # another name for `skip`, or a library's helper
            found.append(skip)
        elif isinstance(assignment := self.parents[skip], ast.Assign):  # a mark that a hook adds later
            name = last_name(assignment.targets[0])
            uses = (node for node in self.parents if isinstance(node, ast.Name) and node.id == name)
            found += [condition for use in uses for condition in self.conditions(use)]
        return found


def has_fixed_reason(skip: ast.Call) -> bool:
    return all(isinstance(reason, ast.Constant) for reason in _reason(skip))


def spelled_out(skip: ast.Call) -> int:
    """How much of its reason is literal text."""
    return sum(len(text) for reason in _reason(skip) for text in strings(reason))


def gives_reason(skip: ast.Call, reason: str) -> bool:
    if not (written := _reason(skip)):
        return reason in ("", "unconditional skip") or any(text in reason for text in strings(skip))
    if isinstance(written[0], ast.Constant):
        return written[0].value == reason
    return all(part in reason for part in strings(written[0]))


def demanded_variables(skip: ast.Call) -> Iterator[str]:
    """Those that each must be set for the test to run, as in `not os.getenv("A") or not os.getenv("B")`."""
    for condition in _argument(skip, 0, "condition") if last_name(skip.func) in ("skipif", "skipIf") else ():
        if isinstance(condition, ast.BoolOp) and isinstance(condition.op, ast.Or):
            matches = (re.fullmatch(_IS_UNSET, ast.unparse(value)) for value in condition.values)
            yield from (match[1] or match[2] for match in matches if match)
