"""Shell and POSIX patterns as regular expressions that take bounded time."""

import re
from typing import cast

from greenproof.formats.shell.text import TooMuch

_CLASSES = {
    "alnum": "a-zA-Z0-9", "alpha": "a-zA-Z", "digit": "0-9", "lower": "a-z", "upper": "A-Z",
    "space": r"\s", "blank": r" \t", "xdigit": "0-9a-fA-F", "punct": r"!-/:-@\[-`{-~",
}  # fmt: skip
_MAX_TRIES = 10_000_000
_BRACKET = r"\[[!^]?\]?(?:\[:\w+:\]|[^\]])*\]"


def matcher(regex: str, text: str, flags: str = "") -> re.Pattern[str]:
    """To try on `text`. Python backtracks, so it gets only what cannot take long, and RE2 the rest."""
    regex = f"(?{flags}){regex}" if flags else regex
    pattern, shape = re.compile(regex), re.sub(r"\\.|\[\^?.(?:\\.|[^\]])*\]|(?<=\()\?", "x", regex)
    repeats, branches = len(re.findall(r"[*+{]", shape)), len(re.findall(r"[|?]", shape))
    if not re.search(r"\)[*+{]", shape) and (len(text) + 1) ** (repeats + 1) * 2**branches < _MAX_TRIES:
        return pattern
    import re2

    options = re2.Options()
    options.log_errors = False
    try:
        return cast(re.Pattern[str], re2.compile(regex.replace(r"\Z", r"\z"), options))
    except re2.error:  # a back-reference or a look-around
        raise TooMuch from None


def _bracket(text: str) -> str:
    def member(match: re.Match[str]) -> str:
        return _CLASSES.get(match[1], "") if match[1] else "\\" + match[0]

    return "[" + re.sub(r"\[:(\w+):\]|[\\\[\]&|~]|(?<=-)-", member, text[1:-1]) + "]"


def from_glob(pattern: str) -> str:
    regex: list[str] = []
    closers: list[str] = []
    for token in re.findall(rf"\\.|[?*+@!]\(|{_BRACKET}|\*+(?!\()|.", pattern, re.DOTALL):
        if token[0] in "?*+@!" and token[1:] == "(":
            regex.append("(?:(?!(?:" if token[0] == "!" else "(?:")
            closers.append({"@": ")", "!": r")\Z).*)"}.get(token[0], ")" + token[0]))
        elif token in "|)" and closers:
            regex.append("|" if token == "|" else closers.pop())
        elif token[0] == "[" and len(token) > 2:
            regex.append(_bracket(re.sub(r"^\[!", "[^", token)))
        else:
            regex.append({"*": ".*", "?": "."}.get(token[0]) or re.escape(token[-1]))
    return "".join(regex + closers)


def from_posix(pattern: str, *, extended: bool) -> str:
    def translate(match: re.Match[str]) -> str:
        token = match[0]
        if token[0] == "[":
            return _bracket(token)
        if token in (r"\<", r"\>"):
            return r"\b"
        if extended or token[-1] not in "|+?(){}":
            return token
        return token[1:] or "\\" + token

    return re.sub(rf"{_BRACKET}|\\.|[|+?(){{}}]", translate, pattern)
