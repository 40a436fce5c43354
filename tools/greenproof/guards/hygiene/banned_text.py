"""Searching a file for the patterns of `ban.text`."""

import functools
import re
from collections.abc import Iterator
from typing import Any

import re2

from greenproof.core.finding import Place

_BINARY_PROBE = 8000  # as git decides


@functools.cache
def _engine(pattern: str) -> Any:
    """RE2 takes linear time. It has no look-around or back-references, and its `\\b` knows only ASCII."""
    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(f"(?m){pattern}".encode("ascii"), options)
    except (re2.error, UnicodeEncodeError):
        return None


def _spans(pattern: str, data: bytes) -> Iterator[tuple[int, int, int]]:
    """The line, column and width of the first match on each line."""
    engine = _engine(pattern)
    text: Any = data if engine else data.decode(errors="replace")
    newline = b"\n" if engine else "\n"
    search = (engine or re.compile(pattern, re.MULTILINE)).search
    line, start = 1, 0
    while start < len(text) and (match := search(text, start)):
        line += text.count(newline, start, match.start())
        before = text[text.rfind(newline, 0, match.start()) + 1 : match.start()]
        yield (
            line,
            len(before.decode(errors="replace") if engine else before) + 1,
            match.end() - match.start(),
        )
        line, start = line + 1, text.find(newline, match.start()) + 1 or len(text)


def find_text(path: str, data: bytes, patterns: list[str]) -> list[tuple[str, Place]]:
    if b"\0" in data[:_BINARY_PROBE]:
        return []
    data = data.removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n")
    return [(pattern, Place(path, *span)) for pattern in patterns for span in _spans(pattern, data)]
