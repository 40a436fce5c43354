"""The operators and functions of the expression language, on known values."""

import json
import operator
import re
from collections.abc import Callable
from typing import Any

from greenproof.formats.actions.expressions.syntax import ExpressionError
from greenproof.formats.actions.expressions.values import are_equal, comparable, fold, to_number, to_text

MAX_TEXT = 1 << 19  # GitHub allows an expression 1 MiB, at two bytes a character
MISSING: Any = object()
_PLACEHOLDER = re.compile(r"\{\{|\}\}|\{([0-9]{1,3})\}|[{}]")


def member(holder: Any, key: Any) -> Any:
    """An item or a property, else MISSING."""
    if isinstance(holder, list):
        position = to_number(key)
        return holder[int(position)] if 0 <= position < len(holder) else MISSING
    if not isinstance(holder, dict) or isinstance(key, list | dict):
        return MISSING
    if (name := to_text(key)) in holder:
        return holder[name]
    name = fold(name)
    return next((value for other, value in holder.items() if fold(other) == name), MISSING)


def _refuse_long(size: int) -> None:
    if size > MAX_TEXT:
        raise ExpressionError(f"it holds more than the limit of {MAX_TEXT:,} characters at once")


def _order(compare: Callable[[Any, Any], bool]) -> Callable[[Any, Any], bool]:
    return lambda left, right: compare(*comparable(left, right))


def _on_text(test: Callable[[str, str], bool]) -> Callable[[Any, Any], bool]:
    def on_text(whole: Any, part: Any) -> bool:
        scalars = not isinstance(whole, list | dict) and not isinstance(part, list | dict)
        whole, part = to_text(whole), to_text(part)
        _refuse_long(len(whole) + len(part))
        return scalars and test(fold(whole), fold(part))

    return on_text


def _contains(whole: Any, part: Any) -> bool:
    if isinstance(whole, list):
        return any(are_equal(item, part) for item in whole)
    return _on_text(operator.contains)(whole, part)


def format_text(pattern: Any, *args: Any) -> str:
    texts, size = [to_text(arg) for arg in args], 0

    def fill(match: re.Match[str]) -> str:
        nonlocal size
        if match[0] in ("{{", "}}"):
            return match[0][0]
        if not match[1] or int(match[1]) >= len(texts):
            raise ExpressionError(f"`format` cannot fill `{match[0]}`")
        size += len(texts[int(match[1])])
        _refuse_long(size)
        return texts[int(match[1])]

    return _PLACEHOLDER.sub(fill, to_text(pattern))


def _join(items: Any, separator: Any = ",") -> str:
    if not isinstance(items, list):
        return "" if isinstance(items, dict) else to_text(items)
    return ("," if isinstance(separator, list | dict) else to_text(separator)).join(map(to_text, items))


def to_json(value: Any, margin: str = "\n") -> str:
    inner = f"{margin}  "
    if isinstance(value, dict):
        rows, ends = [f"{to_json(key)}: {to_json(item, inner)}" for key, item in value.items()], "{}"
    elif isinstance(value, list):
        rows, ends = [to_json(item, inner) for item in value], "[]"
    elif isinstance(value, str):
        _refuse_long(len(value))
        return json.encoder.encode_basestring(value)
    else:
        return "null" if value is None else to_text(value)
    return f"{ends[0]}{inner}{f',{inner}'.join(rows)}{margin}{ends[1]}" if rows else ends


def from_json(text: Any) -> Any:
    try:
        return json.loads(to_text(text), parse_int=float)
    except (ValueError, RecursionError):
        raise ExpressionError("`fromJSON` is given text that is not JSON") from None


TESTS: dict[str, Callable[[Any, Any], bool]] = {
    "==": are_equal,
    "<": _order(operator.lt),
    ">": _order(operator.gt),
    "contains": _contains,
    "startswith": _on_text(str.startswith),
    "endswith": _on_text(str.endswith),
}
CONVERSIONS: dict[str, Callable[..., Any]] = {
    "format": format_text,
    "join": _join,
    "tojson": to_json,
    "fromjson": from_json,
}
