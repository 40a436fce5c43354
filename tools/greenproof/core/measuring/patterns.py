"""coverage.py's file patterns, as in `omit`. It has no public matcher."""

import functools
import os
import re

_TOKENS = re.compile(r"^\*+/|/\*+$|\*\*/|\*+|\?|\[[^\]]+\]|.", re.DOTALL)


def _translate(token: re.Match[str]) -> str:
    text = token[0]
    if text.startswith("*"):
        return "(?:.*/)?" if text.endswith("/") else "[^/]*"
    if text.startswith("/*"):
        return "/.*"
    return "[^/]" if text == "?" else text if len(text) > 1 else re.escape(text)


@functools.cache
def _regex(pattern: str, folder: str) -> re.Pattern[str]:
    absolute = [] if pattern.startswith(("*", "?")) else [os.path.normpath(os.path.join(folder, pattern))]
    forms = [form.replace("\\", "/") for form in (pattern, *absolute)]
    regexes = (_TOKENS.sub(_translate, form if "/" in form else f"**/{form}") for form in forms)
    try:
        return re.compile("|".join(regexes))
    except re.error:
        return re.compile("(?!)")  # coverage.py refuses it too, and says why


def first_match(path: str, patterns: list[str], folder: str) -> str | None:
    """The first of `patterns` that matches the absolute `path`, for a tool started in `folder`."""
    path = path.replace("\\", "/")
    return next((pattern for pattern in patterns if _regex(pattern, folder).fullmatch(path)), None)


def literal(path: str) -> str:
    """A pattern for this path."""
    return re.sub(r"[\[\]*]", "?", path)
