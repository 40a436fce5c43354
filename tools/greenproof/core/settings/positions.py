"""Where a key is written in a TOML document, which tomli does not say."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

import tomli

Keys = tuple[str | int, ...]


def _statements(text: str) -> Iterator[tuple[int, list[str], dict[str, Any]]]:
    """Each header and each assignment is a valid document of its own."""
    pending: list[str] = []
    for number, line in enumerate(text.split("\n"), 1):
        pending.append(line)
        if len(pending) > 1 and not re.search(r"[\]}]|'''|\"\"\"", line):
            continue
        try:
            value = tomli.loads("\n".join(pending) + "\n")
        except tomli.TOMLDecodeError:
            continue
        if value:
            yield number - len(pending) + 1, pending, value
        pending = []


def _header_keys(value: Any, arrays: Counter[Keys]) -> Keys:
    keys: Keys = ()
    while value and isinstance(value, dict):
        ((name, value),) = value.items()
        keys += (name,)
        if isinstance(value, list):
            arrays[keys] += 1
        if arrays[keys]:
            keys += (arrays[keys] - 1,)
    return keys


def _descend(value: Any, keys: Keys) -> tuple[int, list[str]]:
    """How many of the keys the value has, and texts that lead to the deepest when searched for in turn."""
    landmarks: list[str] = []
    for depth, key in enumerate(keys):
        if isinstance(value, dict) and key in value:
            landmarks.append(str(key))
        elif isinstance(value, list) and isinstance(key, int) and key < len(value):
            landmarks += [
                "{" if isinstance(item, dict) else json.dumps(item, default=str).strip('"')
                for item in value[: key + 1]
            ]
        else:
            return depth, landmarks
        value = value[key]
    return len(keys), landmarks


def line_of(text: str, keys: Keys) -> int:
    """The line of the deepest part of `keys` that is written, or 0."""
    best_depth = best_line = 0
    table: Keys = ()
    arrays: Counter[Keys] = Counter()
    for line, lines, value in _statements(text):
        if lines[0].lstrip().startswith("["):
            table = _header_keys(value, arrays)
            shared = [a == b for a, b in zip(table, keys, strict=False)]
            depth = [*shared, False].index(False)
        elif keys[: len(table)] == table:
            depth, landmarks = _descend(value, keys[len(table) :])
            depth += len(table)
            source, offset = "\n".join(lines), 0
            for landmark in landmarks:
                offset = source.find(landmark, offset) + 1 or offset
            line += source.count("\n", 0, offset)
        else:
            continue
        if depth > best_depth:
            best_depth, best_line = depth, line
    return best_line
