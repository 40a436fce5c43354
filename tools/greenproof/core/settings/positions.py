"""Where a key is written in a valid TOML document, which tomli does not say."""

import contextlib
import functools
import re
from collections import Counter
from collections.abc import Iterator

import tomli

Keys = tuple[str | int, ...]

_STRING = r'''"""(?:\\.|[^\\])*?"{3,5}|\'\'\'.*?'{3,5}|"(?:\\.|[^"\\])*"|'[^']*\''''
_TOKEN = re.compile(rf"""{_STRING}|#[^\n]*|[][{{}}=,.\n]|[^][{{}}=,.\s#"']+""", re.DOTALL)


def _tokens(text: str) -> Iterator[tuple[str, int]]:
    line = 1
    for token in _TOKEN.findall(f"{text}\n"):
        if not token.startswith("#"):
            yield token, line
        line += token.count("\n")


class _Reader:
    """Notes the first line of each key and of each item of a list."""

    def __init__(self, text: str) -> None:
        self.lines: dict[Keys, int] = {}
        self.tokens = _tokens(text)
        self.token, self.line = "\n", 0
        self.tables_in: Counter[Keys] = Counter()  # for each `[[list]]`, how many it has so far

    def read(self) -> None:
        table: Keys = ()
        while self._skip("\n"):
            if self.token == "[":
                table = self._header()
            else:
                self._assignment(table)

    def _advance(self) -> None:
        self.token, self.line = next(self.tokens, ("", 0))

    def _skip(self, *tokens: str) -> str:
        while self.token in tokens:
            self._advance()
        return self.token

    def _key(self, keys: Keys) -> Keys:
        while self._skip(".") not in ("=", "]"):
            if self.tables_in[keys]:
                keys += (self.tables_in[keys] - 1,)
            keys += (tomli.loads(f"key={self.token}")["key"] if self.token[0] in "\"'" else self.token,)
            self.lines.setdefault(keys, self.line)
            self._advance()
        return keys

    def _header(self) -> Keys:
        self._advance()
        is_list = self.token == "["
        self._skip("[")
        keys = self._key(())
        if is_list:
            self.tables_in[keys] += 1
            keys += (self.tables_in[keys] - 1,)
            self.lines[keys] = self.line
        self._skip("]")
        return keys

    def _assignment(self, table: Keys) -> None:
        keys = self._key(table)
        self._advance()
        self._value(keys)

    def _value(self, keys: Keys) -> None:
        if self.token not in ("[", "{"):
            while self.token not in (",", "]", "}", "\n"):
                self._advance()
            return
        is_list, index = self.token == "[", 0
        self._advance()
        while self._skip("\n", ",") not in ("]", "}"):
            if is_list:
                self.lines[(*keys, index)] = self.line
                self._value((*keys, index))
                index += 1
            else:
                self._assignment(keys)
        self._advance()


@functools.lru_cache(maxsize=4)
def _lines(text: str) -> dict[Keys, int]:
    reader = _Reader(text)
    with contextlib.suppress(RecursionError):  # tomli takes deeper values than Python's stack does
        reader.read()
    return reader.lines


def line_of(text: str, keys: Keys) -> int:
    """The line of the deepest part of `keys` that is written, or 0."""
    lines = _lines(text)
    return next((lines[keys[:depth]] for depth in range(len(keys), 0, -1) if keys[:depth] in lines), 0)
