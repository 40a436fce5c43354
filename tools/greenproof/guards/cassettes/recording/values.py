"""What a simple Python expression can be, given a job's variables and a command's options."""

import ast
import operator
from collections.abc import Callable
from itertools import product, zip_longest
from typing import Any

from msgspec import Struct

from greenproof.formats.python.source import last_name
from greenproof.formats.shell.results import Word

Values = frozenset[Any]
Names = dict[str, Values]
UNKNOWN = frozenset({...})  # `...` stands for any value
_MOST_VALUES = 16
_ON_RUNNERS = {"CI": "true", "GITHUB_ACTIONS": "true"}
_PLUGIN_OPTIONS = ("record_mode", "vcr_record", "vcr_record_mode")  # None unless they are given
_COMPARISONS: dict[type, Callable[[Any, Any], bool]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Is: operator.eq,
    ast.IsNot: operator.ne,
    ast.In: lambda item, among: item in among,
    ast.NotIn: lambda item, among: item not in among,
}
_FUNCTIONS: dict[str, Callable[[Any], Any]] = {"bool": bool, "int": int, "str": str, "RecordMode": str}
_METHODS: dict[str, Callable[[Any], Any]] = {"lower": str.lower, "upper": str.upper, "strip": str.strip}


def _apply(function: Callable[..., Any], *arguments: Values) -> Values:
    try:
        found = frozenset(... if ... in each else function(*each) for each in product(*arguments))
    except (TypeError, ValueError):
        return UNKNOWN
    return found if len(found) <= _MOST_VALUES else UNKNOWN


def truths(values: Values) -> set[bool]:
    return {True, False} if ... in values else set(map(bool, values))


def option_name(text: str) -> str:
    return text.lstrip("-").replace("-", "_")


class Invocation(Struct):
    """How the tests are started."""

    env: dict[str, Word]
    words: list[Word]

    def variable(self, name: str, default: Values) -> Values:
        if word := self.env.get(name):
            return frozenset({word.text}) if word.known else UNKNOWN
        if name in _ON_RUNNERS:
            return frozenset({_ON_RUNNERS[name]})
        return UNKNOWN if name.startswith(("GITHUB_", "RUNNER_", "PYTEST_")) else default

    def option(self, name: str, default: Values) -> Values:
        found = frozenset({None}) if name in _PLUGIN_OPTIONS and default is UNKNOWN else default
        for word, following in zip_longest(self.words, self.words[1:]):
            option, equals, value = word.text.partition("=")
            if option.startswith("--") and option_name(option) == name:
                if default == {False}:
                    found = frozenset({True})
                elif source := word if equals else following:
                    found = frozenset({value if equals else source.text}) if source.known else UNKNOWN
        return found


class Evaluator:
    """Among the names, `f()` stands for what a function returns, and `--name` for an option's default."""

    def __init__(self, invocation: Invocation, names: Names) -> None:
        self.invocation, self.names = invocation, names

    def __call__(self, node: ast.expr | None) -> Values:
        match node:
            case None:
                return frozenset({None})
            case ast.Constant(value):
                return frozenset({value})
            case ast.Name(name):
                return self.names.get(name, UNKNOWN)
            case ast.Attribute(owner, "value"):
                return self(owner)
            case ast.Attribute(owner, member) if last_name(owner) in ("RecordMode", "mode"):
                return frozenset({member.lower()})
            case ast.Attribute(owner, name) if last_name(owner) == "option":
                return self._option(name)
            case ast.Subscript(owner, key) if last_name(owner) == "environ":
                return self._variable(key, UNKNOWN)
            case ast.Tuple(items) | ast.List(items) | ast.Set(items) if len(items) <= _MOST_VALUES:
                values = list(map(self, items))
                return _apply(lambda *each: each, *values) if all(len(v) == 1 for v in values) else UNKNOWN
            case ast.UnaryOp(ast.Not(), operand):
                return _apply(operator.not_, self(operand))
            case ast.IfExp(test, body, orelse):
                return frozenset().union(*(self(body if truth else orelse) for truth in truths(self(test))))
            case ast.BoolOp(kind, operands):
                return self._either(operands, ends_on=isinstance(kind, ast.Or))
            case ast.Compare(key, [ast.In() | ast.NotIn() as kind], [right]) if last_name(right) == "environ":
                found = self._variable(key, self(None))
                return _apply(lambda value: (value is None) == isinstance(kind, ast.NotIn), found)
            case ast.Compare(left, [kind], [right]) if type(kind) in _COMPARISONS:
                return _apply(_COMPARISONS[type(kind)], self(left), self(right))
            case ast.Call():
                return self._call(node)
        return UNKNOWN

    def _either(self, operands: list[ast.expr], ends_on: bool) -> Values:
        found: Values = frozenset()
        for values in map(self, operands[:-1]):
            found |= {value for value in values if value is ... or bool(value) == ends_on}
            if truths(values) == {ends_on}:
                return found
        last = self(operands[-1])
        is_settled = ... in found and last <= {None, False, True} and truths(last) == {ends_on}
        return last if is_settled else found | last

    def _variable(self, key: ast.expr, default: Values) -> Values:
        names = self(key)
        return frozenset().union(
            *(self.invocation.variable(n, default) if isinstance(n, str) else UNKNOWN for n in names)
        )

    def _option(self, name: str) -> Values:
        return self.invocation.option(option_name(name), self.names.get(f"--{option_name(name)}", UNKNOWN))

    def _call(self, node: ast.Call) -> Values:
        name, owner = last_name(node), getattr(node.func, "value", None)
        arguments = [*node.args, *(keyword.value for keyword in node.keywords)]
        match arguments:
            case [key, *rest] if name == "getenv" or (
                name == "get" and owner and last_name(owner) == "environ"
            ):
                return self._variable(key, self(rest[0] if rest else None))
            case [ast.Constant(str(option)), *_] if name == "getoption":
                return self._option(option)
            case [argument] if name in _FUNCTIONS:
                return _apply(_FUNCTIONS[name], self(argument))
            case [] if name in _METHODS and owner:
                return _apply(_METHODS[name], self(owner))
        return UNKNOWN if owner else self.names.get(f"{name}()", UNKNOWN)
