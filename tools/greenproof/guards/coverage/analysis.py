"""Counting one file with coverage.py, through its public API and with nothing excluded."""

import contextlib
import functools
import gc
import io
import os
import re
import tempfile
import tokenize
import warnings
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from greenproof.core.arcs import Arc, unpack
from greenproof.core.finding import Place, Unjudged
from greenproof.core.measuring import import_coverage, without_overrides
from greenproof.formats.python_source import parse_python
from greenproof.guards.coverage.counts import Branch, Measured
from greenproof.guards.coverage.exempt import find_exempt

if TYPE_CHECKING:
    from coverage import Coverage

NEVER = "(?!)"  # an empty list of partial branches would match every line
_NO_CODE = re.compile(r"\s*(?:#[^{}'\"]*|else:|finally:)?\s*")


class Patterns(Struct, frozen=True):
    """The regular expressions with which a project takes code out of its own reports."""

    exclude: tuple[str, ...] = ()
    partial: tuple[str, ...] = ()


class Mark(Struct, frozen=True, array_like=True):
    """Where one of those matches."""

    pattern: str
    line: int
    column: int
    text: str
    is_exempt: bool  # in code that is not counted anyway


class Analysis(Struct, array_like=True):
    measured: Measured
    marks: list[Mark]
    exempt_lines: list[int]
    stray_line: int  # one that ran though there is no code on it, or 0


def library_stamp() -> str:
    """Changes when coverage.py is upgraded, and costs no import."""
    spec = find_spec("coverage")
    status = os.stat(spec.origin) if spec and spec.origin else None
    return str(status and (status.st_mtime_ns, status.st_size, status.st_ino))


def plain_coverage(patterns: Patterns) -> "Coverage":
    """One that keeps its data in memory, and that no settings file or variable reaches."""
    import_coverage()
    from coverage import Coverage

    with without_overrides():
        coverage = Coverage(data_file=None, config_file=False, branch=True)
    coverage.set_option("report:exclude_lines", list(patterns.exclude))
    coverage.set_option("report:partial_branches", list(patterns.partial) or [NEVER])
    coverage.set_option("report:partial_branches_always", [NEVER])
    return coverage


_shared_coverage = functools.cache(plain_coverage)


@contextlib.contextmanager
def _quietly_and_quickly() -> Iterator[None]:
    was_enabled = gc.isenabled()
    gc.disable()  # it would take a quarter of the time
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        if was_enabled:
            gc.enable()


def _read_lcov(report: str) -> Measured:
    lines = re.findall(r"^DA:(\d+),(\d)", report, re.MULTILINE)
    ways = re.findall(r"^BRDA:(\d+),\d+,(.*),([-\d])$", report, re.MULTILINE)
    return Measured(
        [int(line) for line, _ in lines],
        [int(line) for line, hits in lines if hits == "0"],
        [int(line) for line, _, _ in ways],
        [Branch(int(line), way) for line, way, hits in ways if hits in "-0"],
    )


def _measure(path: str, data: bytes, arcs: list[Arc], patterns: Patterns) -> Measured:
    """LCOV is the one report that gives lines and named branches from a single parse."""
    coverage = _shared_coverage(patterns)
    with tempfile.TemporaryDirectory() as folder, _quietly_and_quickly():
        # A copy, so that the result is about these bytes whatever happens to the file.
        copy, report = Path(folder).resolve() / "source.py", Path(folder, "lcov")
        copy.write_bytes(data)
        coverage.get_data().add_arcs({str(copy): arcs})
        try:
            coverage.lcov_report([str(copy)], outfile=str(report))
        except Exception as error:
            parse_python(path, data)  # which names the line, if it is the syntax
            cause = str(error).replace(str(copy), path) or type(error).__name__
            raise Unjudged(f"coverage.py cannot analyse this: {cause}", Place(path)) from None
        return _read_lcov(report.read_text(encoding="utf-8"))


def source_text(data: bytes) -> str:
    encoding, _ = tokenize.detect_encoding(io.BytesIO(data).readline)
    return io.TextIOWrapper(io.BytesIO(data), encoding, errors="replace").read()


def _marks(text: str, patterns: Patterns, exempt: set[int]) -> Iterator[Mark]:
    for pattern in (*patterns.exclude, *patterns.partial):
        line, counted_to = 1, 0
        for match in re.finditer(pattern, text, re.MULTILINE):
            found = match[0].lstrip()
            start = match.end() - len(found)
            line, counted_to = line + text.count("\n", counted_to, start), start
            column = start - text.rfind("\n", 0, start)
            yield Mark(pattern, line, column, found.partition("\n")[0][:80], line in exempt)


def _stray_line(text: str, executed: set[int], measured: Measured) -> int:
    lines = text.split("\n")
    # A module with no code at all is recorded as its first line.
    suspects = sorted(executed if measured.statements else executed - {1})
    return next((n for n in suspects if n > len(lines) or _NO_CODE.fullmatch(lines[n - 1])), 0)


def analyse(path: str, data: bytes, packed: bytes, patterns: Patterns) -> Analysis:
    """The true counts. `patterns` are only looked for."""
    arcs = unpack(packed)
    executed = {line for arc in arcs for line in arc if line > 0}
    raw = _measure(path, data, arcs, Patterns())
    with _quietly_and_quickly():
        exempt = find_exempt(path, data, executed)
    measured = raw.only(set(raw.statements) - exempt.statements, set(raw.branches) - exempt.branches)
    text = source_text(data)
    marks = list(_marks(text, patterns, exempt.branches))
    exempt_lines = [line for line in raw.statements if line in exempt.statements]
    return Analysis(measured, marks, exempt_lines, _stray_line(text, executed, raw))


def analyse_as_theirs(path: str, data: bytes, packed: bytes, patterns: Patterns) -> Measured:
    """The counts in the project's own reports."""
    return _measure(path, data, unpack(packed), patterns)
