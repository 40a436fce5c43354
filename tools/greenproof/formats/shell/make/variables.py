"""Make's variables and functions."""

import functools
import posixpath
import re
from collections.abc import Callable
from typing import NamedTuple

from greenproof.formats.shell.text import (
    Origin,
    TooMuch,
    check_size,
    cut,
    derived,
    is_known,
    join,
    pieces,
    strip,
    unknown,
)
from greenproof.formats.shell.tree import absolute
from greenproof.formats.shell.words.expansion import FROM_RUNNER

MAX_REFERENCES = 200_000
_FUNCTION = re.compile(r"([a-z-]+)\s+")
_PUNCTUATION = re.compile(r"[(){},:;=]")
_EDIT = re.compile(r"([^:]*):([^=]*)=(.*)")


class Stopped(Exception):
    """`$(error ...)`"""


class Variable(NamedTuple):
    text: str
    deferred: bool = False  # expanded when it is used
    origin: str = "file"


UNDEFINED = Variable("", origin="undefined")


def outside(text: str, character: str) -> int:
    """The index of the first `,`, `:`, `;` or `=` that no brackets enclose, or -1."""
    depth = 0
    for found in _PUNCTUATION.finditer(text):
        if found[0] == character and not depth:
            return found.start()
        depth = max(0, depth + (found[0] in "({") - (found[0] in ")}"))
    return -1


def split_arguments(text: str, most: int) -> list[str]:
    arguments: list[str] = []
    while len(arguments) < most - 1 and (comma := outside(text, ",")) >= 0:
        arguments.append(cut(text, 0, comma))
        text = cut(text, comma + 1)
    return [*arguments, text]


def _closing(text: str, start: int) -> int:
    depth = 0
    for found in re.compile("[()]" if text[start] == "(" else "[{}]").finditer(text, start):
        depth += 1 if found[0] == text[start] else -1
        if not depth:
            return found.start()
    return len(text)


@functools.lru_cache(maxsize=4096)
def _references(text: str) -> list[tuple[int, int, int, int]]:
    """Where each starts, where its name or call starts and ends, and where it ends."""
    found, position = [], 0
    while (dollar := text.find("$", position)) >= 0:
        if text[dollar + 1 : dollar + 2] in ("(", "{"):
            position = _closing(text, dollar + 1) + 1
            found.append((dollar, dollar + 2, position - 1, position))
        else:
            position = dollar + 2
            found.append((dollar, dollar + 1, position, position))
    return found


def stem(pattern: str, word: str) -> str | None:
    before, percent, after = pattern.partition("%")
    if not percent:
        return "" if pattern == word else None
    fits = len(word) >= len(before) + len(after) and word.startswith(before) and word.endswith(after)
    return word[len(before) : len(word) - len(after)] if fits else None


def _subst(old: str, new: str, text: str) -> list[str]:
    check_size(text.count(old) * len(new))
    return [text.replace(old, new) if old else text + new]


def _patsubst(pattern: str, replacement: str, text: str) -> list[str]:
    stems = ((word, stem(pattern.strip(), word)) for word in pieces(text))
    return [word if found is None else replacement.strip().replace("%", found, 1) for word, found in stems]


def _filter(keep: bool, patterns: str, text: str) -> list[str]:
    return [word for word in pieces(text) if any(stem(p, word) is not None for p in patterns.split()) == keep]


_PURE: dict[str, tuple[int, Callable[..., list[str]]]] = {
    "subst": (3, _subst),
    "patsubst": (3, _patsubst),
    "findstring": (2, lambda part, text: [part] if part in text else []),
    "filter": (2, functools.partial(_filter, True)),
    "filter-out": (2, functools.partial(_filter, False)),
    "sort": (1, lambda text: sorted(set(pieces(text)))),
    "word": (2, lambda index, text: pieces(text)[int(index) - 1 : int(index)]),
    "wordlist": (3, lambda first, last, text: pieces(text)[int(first) - 1 : int(last)]),
    "words": (1, lambda text: [str(len(text.split()))]),
    "firstword": (1, lambda text: pieces(text)[:1]),
    "lastword": (1, lambda text: pieces(text)[-1:]),
    "dir": (1, lambda text: [word[: word.rfind("/") + 1] or "./" for word in text.split()]),
    "notdir": (1, lambda text: [posixpath.basename(word) for word in text.split()]),
    "basename": (1, lambda text: [posixpath.splitext(word)[0] for word in text.split()]),
    "suffix": (1, lambda text: [suffix for word in text.split() if (suffix := posixpath.splitext(word)[1])]),
    "addprefix": (2, lambda prefix, text: [join((prefix.strip(), word)) for word in pieces(text)]),
    "addsuffix": (2, lambda suffix, text: [join((word, suffix.strip())) for word in pieces(text)]),
}


class Scope:
    """The variables in force. A makefile adds what needs its files and its conditions."""

    def __init__(self, variables: dict[str, Variable], cwd: str) -> None:
        self.variables, self.cwd = variables, cwd
        self.consulted: set[str] = set()  # the names that were looked up or assigned
        self.references = 0
        self.has_guessed = False  # the last condition could go either way

    def is_empty(self, text: str) -> bool:
        raise NotImplementedError

    def wildcard(self, pattern: str) -> list[str]:
        raise NotImplementedError

    def read(self, text: str) -> None:
        raise NotImplementedError

    def spend(self, references: int) -> None:
        self.references += references
        if self.references > MAX_REFERENCES:
            raise TooMuch

    def variable(self, name: str) -> Variable:
        self.consulted.add(name)
        if name not in self.variables and FROM_RUNNER.fullmatch(name):
            return Variable(unknown(f"${name}"), origin="environment")
        return self.variables.get(name, UNDEFINED)

    def value(self, name: str) -> str:
        variable = self.variable(name)
        return self.expand(variable.text) if variable.deferred else variable.text

    def expand_with(self, bound: dict[str, str], text: str) -> str:
        hidden = {name: self.variables[name] for name in bound if name in self.variables}
        self.variables.update({name: Variable(value, origin="automatic") for name, value in bound.items()})
        expanded = self.expand(text)
        for name in bound:
            self.variables.pop(name, None)
        self.variables.update(hidden)
        return expanded

    def expand(self, text: str) -> str:
        if "$" not in text:
            return text
        self.spend(len(text) // 20)
        parts, position = [], 0
        for start, first, last, end in _references(text):
            body = cut(text, first, last)
            parts += [cut(text, position, start), body if body == "$" else self._reference(body)]
            position = end
        self.spend(len(parts))
        check_size(sum(map(len, parts)))
        return join([*parts, cut(text, position)])

    def _reference(self, body: str) -> str:
        if call := _FUNCTION.match(body):
            try:
                return self._function(call[1], cut(body, call.end()))
            except (ValueError, TypeError, LookupError):
                return derived(f"$({body})")
        name = self.expand(body)
        if edit := _EDIT.fullmatch(name):
            percent = "" if "%" in edit[2] else "%"
            return join(_patsubst(percent + edit[2], percent + edit[3], self.value(edit[1])), " ")
        return self.value(name) if is_known(name) else derived(f"$({body})")

    def _function(self, name: str, text: str) -> str:
        if name in ("if", "or", "and", "foreach", "call"):
            return self._lazy(name, split_arguments(text, 3 if name in ("if", "foreach") else 100))
        if name in _PURE:
            arguments = [self.expand(each) for each in split_arguments(text, _PURE[name][0])]
            if not name.startswith("add") and not all(map(is_known, arguments)):
                return derived(f"$({name} {text})", *arguments)
            return join(_PURE[name][1](*arguments), " ")
        text = self.expand(text)
        match name:
            case "eval":
                self.read(text)
            case "shell":
                return self.shell(text)
            case "strip":
                return join(pieces(text), " ")
            case "abspath" | "realpath":
                return " ".join(absolute(self.cwd, word) for word in text.split())
            case "wildcard" if is_known(text):
                return " ".join(path for pattern in text.split() for path in self.wildcard(pattern))
            case "origin":
                return self.variable(text).origin
            case "value":
                return self.variable(text).text
            case "error" if self.has_guessed:  # any other may be for a variable that is set out of sight
                raise Stopped
            case _ if name not in ("info", "warning", "error"):
                raise KeyError(name)
        return ""

    def shell(self, command: str) -> str:
        if found := re.match(r"\s*(?:which|command -v) +([\w.-]+)", command):
            return f"/usr/bin/{found[1]}"
        return self.cwd if command.strip() == "pwd" else unknown(f"$(shell {command})", Origin.OPAQUE)

    def _lazy(self, name: str, arguments: list[str]) -> str:
        first, value = strip(self.expand(arguments[0])), ""
        if name == "if":
            return self.expand([*arguments, ""][2 if self.is_empty(first) else 1])
        if name == "foreach":
            words = pieces(self.expand(arguments[1]))
            return join([self.expand_with({first: word}, arguments[2]) for word in words], " ")
        if name == "call":
            given = [first, *map(self.expand, arguments[1:]), *[""] * 9]
            numbered = {str(index): text for index, text in enumerate(given)}
            return self.expand_with(numbered, self.variable(first).text)
        for argument in arguments:
            value = strip(self.expand(argument))
            if self.is_empty(value) == (name == "and"):
                return value
        return value
