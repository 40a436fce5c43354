"""One file's true counts, and the places where the project's own patterns match in it."""

import io
import re
import tokenize
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from msgspec import Struct, field

from greenproof.core.arcs import unpack
from greenproof.core.finding import Place, Unjudged
from greenproof.guards.coverage.counts import Measured, Tally
from greenproof.guards.coverage.coverage_py import Patterns, count_by_line, count_in_sum, quietly_and_quickly
from greenproof.guards.coverage.exempt import find_exempt

# Two of coverage.py's own patterns, and the end without which they need not be tried.
_SLOW_DEFAULTS = {
    r"^\s*(((async )?def .*?)?[\])]+(\s*->.*?)?:\s*)?\.\.\.\s*(#|$)": r"\.\.\.\s*(#|$)",
    r"^\s*if (typing\.)?TYPE_CHECKING:": "TYPE_CHECKING",
}
_NO_CODE = re.compile(r"\s*+(?:#[^{}'\"]*+|else:|finally:)?\s*")


class Mark(Struct, frozen=True, array_like=True):
    """Where one of the project's `Patterns` matches."""

    pattern: str
    line: int
    column: int
    text: str
    is_exempt: bool  # in code that is not counted anyway


class Analysis(Struct, array_like=True):
    tally: Tally = field(default_factory=Tally)
    measured: Measured = field(default_factory=Measured)  # empty unless it was asked for, or there are marks
    marks: list[Mark] = []
    exempt_lines: list[int] = []
    stray_line: int = 0  # one that ran though there is no code on it


def source_text(data: bytes) -> str:
    encoding, _ = tokenize.detect_encoding(io.BytesIO(data).readline)
    return io.TextIOWrapper(io.BytesIO(data), encoding, errors="replace").read()


def _marks(text: str, patterns: Patterns, exempt: set[int]) -> Iterator[Mark]:
    for pattern in (*patterns.exclude, *patterns.partial):
        if not re.search(_SLOW_DEFAULTS.get(pattern, ""), text, re.MULTILINE):
            continue
        line, counted_to = 1, 0
        for match in re.finditer(pattern, text, re.MULTILINE):
            found = match[0].lstrip()
            start = match.end() - len(found)
            line, counted_to = line + text.count("\n", counted_to, start), start
            column = start - text.rfind("\n", 0, start)
            yield Mark(pattern, line, column, found.partition("\n")[0][:80], line in exempt)


def _stray_line(text: str, executed: set[int]) -> int:
    lines = text.split("\n")
    suspects = sorted(executed - {1})  # Python puts some of a module's own work on its first line
    return next((n for n in suspects if n > len(lines) or _NO_CODE.fullmatch(lines[n - 1])), 0)


def analyse(root: Path, path: str, data: bytes, packed: bytes, patterns: Patterns, by_line: bool) -> Analysis:
    """The true counts. `patterns` are only looked for."""
    if not data:
        return Analysis()
    executed = {line for line in set(chain.from_iterable(unpack(packed))) if line > 0}
    with quietly_and_quickly():
        exempt = find_exempt(path, data, executed)
    try:
        text = source_text(data)
    except SyntaxError as error:
        raise Unjudged(error.msg, Place(path), "save the file as UTF-8") from None
    result = Analysis(marks=list(_marks(text, patterns, exempt.branches)))
    if by_line or result.marks or exempt.branches:
        raw = count_by_line(root, path, data, packed, Patterns())
        result.measured = raw.only(
            set(raw.statements) - exempt.statements, set(raw.branches) - exempt.branches
        )
        result.exempt_lines = [line for line in raw.statements if line in exempt.statements]
        result.tally = result.measured.tally()
    else:
        result.tally = count_in_sum(root, path, data, packed)
    result.stray_line = _stray_line(text, executed)
    return result
