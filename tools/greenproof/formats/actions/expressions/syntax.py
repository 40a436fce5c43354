"""Parsing GitHub's expressions: alone, inside `${{ }}`, and as a condition."""

from __future__ import annotations

import functools
import math
import re
from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from greenproof.formats.actions.expressions.values import parse_number

MAX_DEPTH, MAX_LENGTH = 50, 21_000  # GitHub's own limits
CONTEXTS = frozenset(
    {"env", "github", "inputs", "job", "jobs", "matrix", "needs", "runner", "secrets", "steps"}
    | {"strategy", "vars"}
)
STATUS_FUNCTIONS = frozenset({"success", "failure", "cancelled", "always"})
_ARITY = {
    **dict.fromkeys(("contains", "startswith", "endswith"), (2, 2)),
    **dict.fromkeys(("tojson", "fromjson"), (1, 1)),
    **dict.fromkeys(("format", "hashfiles"), (1, 255)),
    **dict.fromkeys(("success", "failure"), (0, 255)),
    **dict.fromkeys(("always", "cancelled"), (0, 0)),
    "join": (1, 2),
    "case": (3, 255),
}
_KEYWORDS = {"null": None, "true": True, "false": False, "NaN": math.nan, "Infinity": math.inf}
_LEVELS = (("||",), ("&&",), ("==", "!="), ("<", "<=", ">", ">="))
_WORD_END = r"\s()\[\],!<>=&|"
_TOKEN = re.compile(
    rf"'(?:[^']|'')*+'|[!<>=]=|&&|\|\||[()\[\],!<>*]|(?:[-+0-9]|\.[0-9])[^{_WORD_END}]*|\.|\S[^{_WORD_END}.]*"
)
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_-]*")
_BRACES = re.compile(r"\$\{\{((?:'[^']*+'|[^'}]|\}(?!\}))*+)(\}\})?")


class ExpressionError(ValueError):
    """A malformed expression, or one that GitHub would fail to evaluate."""


class Expr(Struct, frozen=True):
    """`op` is `literal`, `context`, `index`, `*`, an operator, or a function's name in lower case."""

    op: str
    args: tuple[Expr, ...] = ()
    value: Any = None  # of a literal, or a context's name in lower case
    depth: int = 1

    def walk(self) -> Iterator[Expr]:
        yield self
        for arg in self.args:
            yield from arg.walk()


def _node(op: str, *args: Expr) -> Expr:
    depth = 1 + max((arg.depth for arg in args), default=0)
    if depth > MAX_DEPTH:
        raise ExpressionError(f"it is nested deeper than the limit of {MAX_DEPTH}")
    return Expr(op, args, None, depth)


class _Parser:
    def __init__(self, text: str, contexts: frozenset[str]) -> None:
        self.tokens = ["", *reversed(_TOKEN.findall(text))]
        self.contexts, self.nesting = contexts, 0

    def accept(self, *tokens: str) -> str:
        return self.tokens.pop() if self.tokens[-1] in tokens else ""

    def unexpected(self) -> ExpressionError:
        return ExpressionError(f"unexpected `{self.tokens[-1]}`" if self.tokens[-1] else "it ends too soon")

    def expect(self, token: str) -> None:
        if not self.accept(token):
            raise self.unexpected()

    def expression(self) -> Expr:
        self.nesting += 1
        if self.nesting > MAX_DEPTH + 1:
            raise ExpressionError(f"it is nested deeper than the limit of {MAX_DEPTH}")
        tree = self.binary(0)
        self.nesting -= 1
        return tree

    def binary(self, level: int) -> Expr:
        if level == len(_LEVELS):
            return self.unary()
        operands = [self.binary(level + 1)]
        while op := self.accept(*_LEVELS[level]):
            operands.append(self.binary(level + 1))
            if op not in ("&&", "||"):
                operands = [_node(op, *operands)]
        return _node(_LEVELS[level][0], *operands) if operands[1:] else operands[0]

    def unary(self) -> Expr:
        negations = 0
        while self.accept("!"):
            negations += 1
        tree = self.primary()
        while opener := self.accept(".", "["):
            if self.accept("*"):
                tree = _node("*", tree)
            else:
                key = self.expression() if opener == "[" else Expr("literal", value=self.name())
                tree = _node("index", tree, key)
            if opener == "[":
                self.expect("]")
        for _ in range(negations):
            tree = _node("!", tree)
        return tree

    def name(self) -> str:
        if not _NAME.fullmatch(self.tokens[-1]):
            raise self.unexpected()
        return self.tokens.pop()

    def primary(self) -> Expr:
        token = self.tokens[-1]
        if self.accept("("):
            tree = self.expression()
            self.expect(")")
            return tree
        if token[:1] == "'" and token.count("'") % 2 == 0:
            return Expr("literal", value=self.tokens.pop()[1:-1].replace("''", "'"))
        if token in _KEYWORDS or not math.isnan(parse_number(token)):
            return Expr("literal", value=_KEYWORDS.get(self.tokens.pop(), parse_number(token)))
        name = self.name()
        if self.accept("("):
            return self.call(name)
        if name.lower() not in self.contexts:
            raise ExpressionError(f"`{name}` is not a context that GitHub offers here")
        return Expr("context", value=name.lower())

    def call(self, name: str) -> Expr:
        if name.lower() not in _ARITY:
            raise ExpressionError(f"there is no function `{name}`")
        args: list[Expr] = []
        while not self.accept(")"):
            if args:
                self.expect(",")
            args.append(self.expression())
        fewest, most = _ARITY[name.lower()]
        if not fewest <= len(args) <= most or (name.lower() == "case" and len(args) % 2 == 0):
            raise ExpressionError(f"`{name}` does not take {len(args)} argument{'s' * (len(args) != 1)}")
        return _node(name.lower(), *args)


@functools.lru_cache(maxsize=8192)
def parse_expression(text: str, contexts: frozenset[str] = CONTEXTS) -> Expr:
    if len(text) > MAX_LENGTH:
        raise ExpressionError(f"it is longer than the limit of {MAX_LENGTH:,} characters")
    parser = _Parser(text, contexts)
    tree = parser.expression() if text.strip() else Expr("literal")
    if parser.tokens[-1]:
        raise parser.unexpected()
    return tree


@functools.lru_cache(maxsize=8192)
def parse_template(text: str, contexts: frozenset[str] = CONTEXTS) -> Expr:
    """Text with `${{ }}` in it. Anything beside the braces, even a newline, makes the value a string."""
    args: list[Expr] = []
    pattern, end = "", 0
    for match in _BRACES.finditer(text):
        if not match[2] or not match[1].strip():
            raise ExpressionError("`${{ }}` is empty" if match[2] else "`${{` is never closed")
        pattern += f"{_escaped(text[end : match.start()])}{{{len(args)}}}"
        args.append(parse_expression(match[1], contexts))
        end = match.end()
    pattern += _escaped(text[end:])
    if not args or pattern == "{0}":
        return args[0] if args else Expr("literal", value=text)
    return Expr("format", (Expr("literal", value=pattern), *args))


def embedded(text: str) -> list[str]:
    """What is inside each `${{ }}`."""
    return [match[1] for match in _BRACES.finditer(text)]


def _escaped(text: str) -> str:
    return text.replace("{", "{{").replace("}", "}}")


@functools.lru_cache(maxsize=8192)
def parse_condition(text: str, contexts: frozenset[str] = CONTEXTS) -> Expr:
    """An `if`. Without a status function, it holds only with `success()`."""
    tree = parse_template(text, contexts)
    if tree.op == "literal" and isinstance(tree.value, str):
        if not tree.value.strip():
            return Expr("success")
        tree = parse_expression(tree.value, contexts)
    return tree if calls_status(tree) else Expr("&&", (Expr("success"), tree), depth=tree.depth + 1)


def calls_status(tree: Expr) -> bool:
    return any(node.op in STATUS_FUNCTIONS for node in tree.walk())


def references(tree: Expr) -> Iterator[tuple[str, ...]]:
    """The context paths that it reads, as written, such as `("secrets", "KEY")`. A computed key is `*`."""
    keys: list[str] = []
    while tree.op in ("index", "*"):
        key = tree.args[-1]
        keys.append(str(key.value) if tree.op == "index" and key.op == "literal" else "*")
        if tree.op == "index":
            yield from references(key)
        tree = tree.args[0]
    if tree.op == "context":
        yield (tree.value, *reversed(keys))
    for arg in tree.args:
        yield from references(arg)
