"""`$NAME` and `${NAME:-default}`, as Compose, Dockerfiles and GitLab expand them."""

import fnmatch
import re
from collections.abc import Callable, Iterator

from greenproof.formats.traced import MAX_LENGTH, Traced, fill

MAX_NESTING = 32
Lookup = Callable[[str], Traced | None]

_START = re.compile(r"\$(?:\$|\{|[A-Za-z_]\w*)", re.ASCII)
_BRACED = re.compile(r"([A-Za-z_]\w*)(?:(:?[-+?]|##?|%%?|//?)(.*))?", re.ASCII | re.DOTALL)


class BadTemplate(ValueError):
    pass


def _closing_brace(text: str, start: int) -> int:
    depth = 1
    for brace in re.compile(r"[{}]").finditer(text, start):
        depth += 1 if brace[0] == "{" else -1
        if not depth:
            return brace.start()
    raise BadTemplate("`${` is not closed")


def _trimmed(value: Traced, operator: str, pattern: str) -> Traced:
    text = value.text
    sizes = range(len(text) + 1)
    for size in reversed(sizes) if len(operator) == 2 else sizes:
        if operator[0] == "#" and fnmatch.fnmatchcase(text[:size], pattern):
            return value.cut(size)
        if operator[0] == "%" and fnmatch.fnmatchcase(text[len(text) - size :], pattern):
            return value.cut(0, len(text) - size)
    return value


class _Expander:
    def __init__(self, lookup: Lookup, patterns: bool) -> None:
        self.lookup, self.patterns = lookup, patterns

    def expand(self, template: Traced, depth: int) -> Traced:
        if depth > MAX_NESTING:
            raise BadTemplate(f"variables are nested deeper than the limit of {MAX_NESTING}")
        return fill(template, self._fields(template, depth))

    def _fields(self, template: Traced, depth: int) -> Iterator[tuple[int, int, Traced]]:
        text, end = template.text, 0
        size = len(text)
        while found := _START.search(text, end):
            end = _closing_brace(text, found.end()) + 1 if found[0] == "${" else found.end()
            value = self._value(template.cut(found.start(), end), depth)
            size += len(value.text)
            if size > MAX_LENGTH:
                raise BadTemplate(f"variables expand past the limit of {MAX_LENGTH:,} characters")
            yield found.start(), end, value

    def _value(self, field: Traced, depth: int) -> Traced:
        text = field.text
        if text == "$$":
            return field.stand_in("$", "implied")
        parts = _BRACED.fullmatch(text, *((2, len(text) - 1) if text[1] == "{" else (1, len(text))))
        if not parts or (parts[2] and parts[2][0] in "#%/" and not self.patterns):
            raise BadTemplate(f"`{text}` is not a valid substitution")
        value, operator = self.lookup(parts[1]), parts[2]
        if not operator:
            return field.stand_in(text, "unset") if value is None else value
        word = field.cut(parts.start(3), parts.end(3))
        if operator[0] in "#%/":
            return self._by_pattern(field, value, operator, self.expand(word, depth + 1))
        if value is not None and (operator[0] != ":" or value.without_unset().text):
            return self.expand(word, depth + 1) if operator[-1] == "+" else value
        if operator[-1] == "?":
            return field.stand_in(f"${{{parts[1]}}}", "unknown")
        return self.expand(word, depth + 1) if operator[-1] == "-" else Traced()

    def _by_pattern(self, field: Traced, value: Traced | None, operator: str, word: Traced) -> Traced:
        if value is None or value.gaps or word.gaps:
            return field.stand_in(field.text, "unknown")
        if operator[0] != "/":
            return _trimmed(value, operator, word.text)
        old, _, new = word.text.partition("/")
        if re.search(r"[*?]", old) or len(new) * len(value.text) > MAX_LENGTH:
            return field.stand_in(field.text, "unknown")
        return field.stand_in(value.text.replace(old, new, 1 if operator == "/" else -1), "implied")


def expand(template: Traced, lookup: Lookup, *, patterns: bool = False) -> Traced:
    """Raises BadTemplate. With `patterns`, a Dockerfile's `#`, `%` and `/` forms are accepted."""
    return _Expander(lookup, patterns).expand(template, 0)


def expand_or_unknown(template: Traced, lookup: Lookup, *, patterns: bool = False) -> Traced:
    try:
        return expand(template, lookup, patterns=patterns)
    except BadTemplate:
        return template.stand_in(template.text[:80], "unknown")
