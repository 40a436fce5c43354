"""The shell's integer expressions."""

import operator
import re
from collections.abc import Callable

_TOKEN = re.compile(r"\w+(?:#\w+)?|\+\+|--|&&|\|\||\*\*|(?:<<|>>|[-+*/%&|^<>=!])=?|\S")
_LEVELS = "|| ; && ; | ; ^ ; & ; == != ; < > <= >= ; << >> ; + - ; * / % ; **"
_PRECEDENCE = {name: level for level, names in enumerate(_LEVELS.split(";"), 1) for name in names.split()}


def _divide(left: int, right: int) -> int:
    return abs(left) // abs(right) * (1 if (left < 0) == (right < 0) else -1)


_BINARY: dict[str, Callable[[int, int], int]] = {
    "||": lambda a, b: bool(a or b), "&&": lambda a, b: bool(a and b),
    "|": operator.or_, "^": operator.xor, "&": operator.and_, "==": operator.eq, "!=": operator.ne,
    "<": operator.lt, ">": operator.gt, "<=": operator.le, ">=": operator.ge,
    "<<": lambda a, b: a << b % 64, ">>": lambda a, b: a >> b % 64, "+": operator.add, "-": operator.sub,
    "*": operator.mul, "/": _divide, "%": lambda a, b: a - b * _divide(a, b),
    "**": lambda a, b: pow(a, b, 2**64),
}  # fmt: skip
_UNARY: dict[str, Callable[[int], int]] = {
    "-": operator.neg, "+": operator.pos, "~": operator.invert, "!": lambda a: int(not a),
}  # fmt: skip


def _apply(name: str, left: int, right: int) -> int:
    return (_BINARY[name](left, right) + 2**63) % 2**64 - 2**63


class Calculator:
    """Raises ValueError or ZeroDivisionError for what has no known value."""

    def __init__(self, text: str, read: Callable[[str], str]) -> None:
        self.tokens, self.read = _TOKEN.findall(text)[::-1], read
        self.assigned: dict[str, str] = {}

    def result(self) -> int:
        value = self.expression() if self.tokens else 0
        while self.take(","):
            value = self.expression()
        if self.tokens:
            raise ValueError(self.tokens[-1])
        return value

    def take(self, *tokens: str) -> str:
        return self.tokens.pop() if self.tokens and self.tokens[-1] in tokens else ""

    def value_of(self, name: str) -> int:
        return int(self.assigned.get(name, self.read(name)).strip() or "0")

    def store(self, name: str, value: int) -> int:
        self.assigned[name] = str(value)
        return value

    def only_if(self, needed: object, operand: Callable[[], int]) -> int:
        before, value = dict(self.assigned), operand()
        self.assigned = self.assigned if needed else before
        return value

    def expression(self) -> int:
        if len(self.tokens) > 1 and re.fullmatch(r"(<<|>>|[-+*/%&|^])?=", self.tokens[-2]):
            name, sign, value = self.tokens.pop(), self.tokens.pop()[:-1], self.expression()
            return self.store(name, _apply(sign, self.value_of(name), value) if sign else value)
        condition = self.binary(1)
        if not self.take("?"):
            return condition
        then = self.only_if(condition, self.expression)
        self.take(":")
        otherwise = self.only_if(not condition, self.expression)
        return then if condition else otherwise

    def binary(self, level: int) -> int:
        left = self.operand()
        while self.tokens and _PRECEDENCE.get(self.tokens[-1], 0) >= level:
            name = self.tokens.pop()
            needed = {"&&": left, "||": not left}.get(name, True)
            tighter = _PRECEDENCE[name] + (name != "**")
            left = _apply(name, left, self.only_if(needed, lambda: self.binary(tighter)))  # noqa: B023
        return left

    def operand(self) -> int:
        token = self.tokens.pop() if self.tokens else ""
        if token in _UNARY:
            return _UNARY[token](self.operand())
        if token in ("++", "--") and self.tokens and self.tokens[-1].isidentifier():
            name = self.tokens.pop()
            return self.store(name, _apply(token[0], self.value_of(name), 1))
        if token == "(":
            value = self.expression()
            self.take(")")
            return value
        if token.isidentifier():
            value = self.value_of(token)
            if step := self.take("++", "--"):
                self.store(token, _apply(step[0], value, 1))
            return value
        base, _, digits = token.rpartition("#")
        return int(
            digits, int(base) if base else 16 if digits[:2] == "0x" else 8 if digits[:1] == "0" else 10
        )
