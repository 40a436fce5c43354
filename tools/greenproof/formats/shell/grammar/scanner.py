"""Reading the words of a shell script: quotes, parameters and substitutions."""

import functools
import re
from typing import NoReturn

from greenproof.core.finding import Unjudged
from greenproof.formats.shell.grammar.syntax import (
    Arithmetic,
    Literal,
    Parameter,
    Part,
    Parts,
    Statement,
    Substitution,
)
from greenproof.formats.shell.text import caused_by, cut, locate, without

WORD_ENDS = " \t\n;&|<>()"
_PLAIN_WORD = re.compile(r"[\w./:=,-]+(?=[ \t\n;&|)]|\Z)", re.ASCII)  # most are, and need no more work
_NAME = re.compile(r"[A-Za-z_]\w*|[\d@*#?$!-]", re.ASCII)
_BRACED_NAME = re.compile(r"([#!](?=[\w@*]))?(\w+|[@*#?$!-])", re.ASCII)
_OPERATOR = re.compile(r":?[-=+?]|##?|%%?|/[/#%]?|\^\^?|,,?|:|")
_ANSI_STRING = re.compile(r"\$'((?:[^'\\]|\\.)*)'", re.DOTALL)
_BACKTICKS = re.compile(r"`((?:[^`\\]|\\.)*)`", re.DOTALL)
_ESCAPES = dict(zip("abefnrtv\\'\"", "\a\b\x1b\f\n\r\t\v\\'\"", strict=True))


def unescape(text: str) -> str:
    """Backslash escapes, as in `$'...'`, `printf` and `echo -e`."""

    def character(match: re.Match[str]) -> str:
        if match[1] or match[2]:
            return chr(int(match[1], 8) if match[1] else int(match[2], 16))
        return _ESCAPES.get(match[3], match[0])

    return re.sub(r"\\(?:(0?[0-7]{1,3})|x([\da-fA-F]{1,2})|(.))", character, text) if "\\" in text else text


@functools.cache
def _ordinary(special: str) -> re.Pattern[str]:
    return re.compile(f"[^{re.escape(special)}\\\\$`'\"]*")


class Scanner:
    def __init__(self, source: str) -> None:
        self.source, self.position = source, 0

    def nested(self, source: str | None = None) -> Statement:
        """The commands up to the next `)`, or those of another text."""
        raise NotImplementedError

    def fail(self, cause: str) -> NoReturn:
        found = locate(cut(self.source, min(self.position, len(self.source.rstrip()) - 1)))
        raise Unjudged(f"cannot read the shell script: {cause}", found[0] if found else None)

    def take(self, text: str) -> bool:
        found = self.source.startswith(text, self.position)
        self.position += len(text) * found
        return found

    def match(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if found := pattern.match(self.source, self.position):
            self.position = found.end()
        return found

    def expect(self, text: str) -> None:
        if not self.take(text):
            self.fail(f"`{text}` is missing")

    def since(self, start: int) -> str:
        return cut(self.source, start, self.position)

    def word(self) -> Parts:
        start = self.position
        if self.match(_PLAIN_WORD):
            return (Literal(self.since(start), False),)
        if self.take("<(") or self.take(">("):
            body = self.nested()
            return (Substitution(self.since(start), True, body, as_file=True),)
        parts = self.parts(WORD_ENDS)
        while parts and self.source[self.position - 1] in "?*+@!" and self.take("("):  # an extended pattern
            parts += (Literal("(", False), *self.parts(")", nests="()"), Literal(")", False))
            self.expect(")")
            parts += self.parts(WORD_ENDS)
        return parts

    def parts(self, ends: str, *, quoted: bool = False, nests: str = "") -> Parts:
        """Up to one of `ends`, outside any pair of `nests`. With no `ends`, a here-document."""
        parts: list[Part] = []
        source, depth = self.source, 0
        while self.position < len(source):
            start, character = self.position, source[self.position]
            if character in ends and not depth:
                break
            if character == "\\":
                parts += self._escape(quoted, ends)
            elif character in "$`":
                parts += self._dollar(quoted) if character == "$" else [self._backticks(quoted)]
            elif ends and (character == '"' or (character == "'" and not quoted)):
                parts += self._string()
            else:
                depth += (character == nests[:1]) - (character == nests[1:])
                self.position += 1
                self.match(_ordinary(ends + nests))
                parts.append(Literal(self.since(start), quoted))
        return tuple(parts)

    def _escape(self, quoted: bool, ends: str) -> list[Part]:
        start = self.position
        self.position = min(start + 2, len(self.source))
        escaped = self.since(start + 1)
        if escaped == "\n":
            return []
        kept = not escaped or (quoted and escaped not in "$`\\" + ends)
        return [Literal(self.since(start) if kept else escaped, True)]

    def _string(self) -> Parts:
        if self.take("'"):
            start, end = self.position, self.source.find("'", self.position)
            if end < 0:
                self.fail("`'` is missing")
            self.position = end + 1
            return (Literal(cut(self.source, start, end), True),)
        self.expect('"')
        parts = self.parts('"', quoted=True)
        self.expect('"')
        return parts or (Literal("", True),)

    def _backticks(self, quoted: bool) -> Part:
        found = self.match(_BACKTICKS) or self.fail("a backtick is missing")
        body = without(cut(self.source, *found.span(1)), r"\\(?=[$`\\])")
        return Substitution(self.since(found.start()), quoted, self.nested(body))

    def arithmetic(self, start: int) -> Arithmetic | None:
        """`((...))`, unless it turns out to be two subshells."""
        before = self.position
        if self.take("(("):
            expression = self.parts(")", quoted=True, nests="()")
            if self.take("))"):
                return Arithmetic(self.since(start), expression)
        self.position = before
        return None

    def _dollar(self, quoted: bool) -> list[Part]:
        start = self.position
        if not quoted and (found := self.match(_ANSI_STRING)):
            return [Literal(caused_by(unescape(found[1]), self.since(start)), True)]
        self.position += 1
        if arithmetic := self.arithmetic(start):
            return [arithmetic]
        if self.take("("):
            body = self.nested()
            return [Substitution(self.since(start), quoted, body)]
        if self.take("{"):
            return [self._braced(start, quoted)]
        if found := self.match(_NAME):
            return [Parameter(self.since(start), quoted, found[0])]
        translated = not quoted and self.source.startswith('"', self.position)
        return [] if translated else [Literal(self.since(start), quoted)]

    def _braced(self, start: int, quoted: bool) -> Parameter:
        name = self.match(_BRACED_NAME)
        parameter = Parameter("", quoted, name[2] if name else "", name[1] or "" if name else "")
        if self.take("["):
            parameter.index = self.parts("]", nests="[]")
            self.expect("]")
        parameter.operator = operator = found[0] if (found := self.match(_OPERATOR)) else ""
        if operator.startswith("/"):
            parameter.operand = self.parts("/}")
            parameter.replacement = self.parts("}") if self.take("/") else ()
        else:
            parameter.operand = self.parts("}", quoted=quoted and operator[:1] not in "#%")
        self.expect("}")
        parameter.written = self.since(start)
        return parameter
