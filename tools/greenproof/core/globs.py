"""The two kinds of pattern that settings use."""

import functools
import posixpath
import re
from collections.abc import Iterable

_PATH_TOKENS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}


@functools.cache
def _path_regex(patterns: tuple[str, ...]) -> re.Pattern[str]:
    def translate(pattern: str) -> str:
        pattern = posixpath.normpath(pattern)
        if pattern == ".":
            return r"(?!\.\./).*"
        parts = re.split(r"(\*\*/|\*\*|\*|\?)", pattern)
        return "".join(_PATH_TOKENS.get(part) or re.escape(part) for part in parts) + "(?:/.*)?"

    return re.compile("|".join(f"(?:{translate(p)})" for p in patterns) or "(?!)", re.DOTALL)


def path_matches(path: str, patterns: str | Iterable[str]) -> bool:
    """Match from the root: `*` stops at a slash, `**` does not, and a folder covers all below it."""
    key = (patterns,) if isinstance(patterns, str) else tuple(patterns)
    return _path_regex(key).fullmatch(path) is not None


@functools.cache
def _name_regex(pattern: str) -> re.Pattern[str]:
    return re.compile(".*".join(map(re.escape, pattern.split("*"))), re.DOTALL)


def name_matches(name: str, pattern: str) -> bool:
    """`*` is any text, slashes too. All else is literal, as test ids hold brackets."""
    return _name_regex(pattern).fullmatch(name) is not None
