"""GitHub's values: JSON's kinds, how they convert and compare, and how YAML spells them."""

import math
import re
from typing import Any

from greenproof.formats.yaml_tree import Node

UNKNOWN = "\ue000"  # stands for unknown text inside a string

_DECIMAL = re.compile(r"[-+]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?|Infinity)")
_RADIX = re.compile(r"0x[0-9a-fA-F]{1,200}|0o[0-7]{1,200}")
_YAML_WORDS: dict[str, Any] = {
    spelling: value
    for word, value in [("true", True), ("false", False), (".inf", math.inf), (".nan", math.nan)]
    for spelling in (word, word.upper(), word.title())
}


def parse_number(text: str) -> float:
    """NaN for what is not a number."""
    if _DECIMAL.fullmatch(text):
        return float(text)
    return float(int(text, 0)) if _RADIX.fullmatch(text) else math.nan


def to_number(value: Any) -> float:
    if isinstance(value, str):
        return parse_number(value.strip() or "0")
    return math.nan if isinstance(value, list | dict) else float(value or 0)


def to_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    if value is None or isinstance(value, bool):
        return "" if value is None else str(value).lower()
    if isinstance(value, list | dict):
        return "Array" if isinstance(value, list) else "Object"
    return f"{value + 0.0:.15G}".replace("INF", "Infinity").replace("NAN", "NaN")


def is_truthy(value: Any) -> bool:
    return isinstance(value, list | dict) or (bool(value) and value == value)


def fold(text: str) -> str:
    """.NET's ordinal upper case: a character never becomes two, nor ASCII."""
    if text.isascii():
        return text.upper()
    return "".join(c if len(u := c.upper()) > 1 or u.isascii() != c.isascii() else u for c in text)


def comparable(left: Any, right: Any) -> tuple[Any, Any]:
    if isinstance(left, str) and isinstance(right, str):
        return fold(left), fold(right)
    return to_number(left), to_number(right)


def are_equal(left: Any, right: Any) -> bool:
    if isinstance(left, list | dict):
        return left is right
    first, second = comparable(left, right)
    return bool(first == second)


def scalar(node: Node) -> Any:
    """By YAML 1.2's core schema, in which `on`, `yes` and `1_000` are text and `3.10` is 3.1."""
    text = node.text
    if text is None or node.style:
        return text
    if text in _YAML_WORDS:
        return _YAML_WORDS[text]
    number = parse_number(text)
    return number if math.isfinite(number) else text
