"""Counting one file with coverage.py, through its public API and with nothing excluded."""

import contextlib
import gc
import io
import os
import re
import tokenize
import warnings
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from msgspec import Struct, field

from greenproof.core.arcs import Arc, unpack
from greenproof.core.files import read_bytes
from greenproof.core.finding import Count, Place, Unjudged
from greenproof.core.measuring import import_coverage, without_overrides
from greenproof.formats.python.source import parse_python
from greenproof.guards.coverage.counts import Branch, Measured, Tally
from greenproof.guards.coverage.exempt import find_exempt

if TYPE_CHECKING:
    from coverage import Coverage

T = TypeVar("T")
NEVER = "(?!)"  # an empty list of partial branches would match every line
# Two of coverage.py's own patterns, and the text without which they need not be tried.
_SLOW_DEFAULTS = {
    r"^\s*(((async )?def .*?)?[\])]+(\s*->.*?)?:\s*)?\.\.\.\s*(#|$)": "...",
    r"^\s*if (typing\.)?TYPE_CHECKING:": "TYPE_CHECKING",
}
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
    tally: Tally = field(default_factory=Tally)
    measured: Measured = field(default_factory=Measured)  # empty unless it was asked for, or there are marks
    marks: list[Mark] = []
    exempt_lines: list[int] = []
    stray_line: int = 0  # one that ran though there is no code on it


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


_shared: dict[Patterns, tuple["Coverage", str]] = {}  # each with the file that it was last asked about


def _coverage_for(file: str, patterns: Patterns) -> "Coverage":
    """coverage.py 7.13 remembers its last analysis, and would give it again for other arcs or bytes."""
    coverage, last = _shared.get(patterns, (None, file))
    if coverage is None or last == file:
        coverage = plain_coverage(patterns)
    _shared[patterns] = coverage, file
    return coverage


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


def _by_line(coverage: "Coverage", file: str) -> Measured:
    """LCOV is the one report that gives lines and named branches from a single analysis."""
    with contextlib.redirect_stdout(io.StringIO()) as report:
        coverage.lcov_report([file], outfile="-")
    lines = re.findall(r"^DA:(\d+),(\d)", report.getvalue(), re.MULTILINE)
    ways = re.findall(r"^BRDA:(\d+),\d+,(.*),([-\d])$", report.getvalue(), re.MULTILINE)
    return Measured(
        [int(line) for line, _ in lines],
        [int(line) for line, hits in lines if hits == "0"],
        [int(line) for line, _, _ in ways],
        [Branch(int(line), way) for line, way, hits in ways if hits in "-0"],
    )


def _in_sum(coverage: "Coverage", file: str) -> Tally:
    """A fifth quicker, as this report does not look for functions."""
    report = io.StringIO()
    blend = coverage.report([file], file=report)
    lines, missed, branches, _ = map(int, report.getvalue().split()[-5:-1])
    covered = round(blend * (lines + branches) / 100)
    return Tally(Count(lines - missed, lines), Count(covered - (lines - missed), branches))


def _ask(
    report: Callable[["Coverage", str], T],
    root: Path,
    path: str,
    data: bytes,
    arcs: list[Arc],
    patterns: Patterns,
) -> T:
    file = os.path.realpath(root / path)
    coverage = _coverage_for(file, patterns)
    try:
        coverage.get_data().add_arcs({file: arcs})
        with _quietly_and_quickly():
            answer = report(coverage, file)
    except Exception as error:
        _shared.clear()
        parse_python(path, data)  # which names the line, if it is the syntax
        cause = str(error).replace(file, path) or type(error).__name__
        raise Unjudged(f"coverage.py cannot analyse this: {cause}", Place(path)) from None
    coverage.get_data().purge_files([file])
    if read_bytes(root, path) != data:  # or the answer would be cached for other bytes
        raise Unjudged("changed while it was being counted", Place(path), "check again")
    return answer


def source_text(data: bytes) -> str:
    encoding, _ = tokenize.detect_encoding(io.BytesIO(data).readline)
    return io.TextIOWrapper(io.BytesIO(data), encoding, errors="replace").read()


def _marks(text: str, patterns: Patterns, exempt: set[int]) -> Iterator[Mark]:
    for pattern in (*patterns.exclude, *patterns.partial):
        if _SLOW_DEFAULTS.get(pattern, "") not in text:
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
    arcs = unpack(packed)
    executed = {line for arc in arcs for line in arc if line > 0}
    with _quietly_and_quickly():
        exempt = find_exempt(path, data, executed)
    try:
        text = source_text(data)
    except SyntaxError as error:
        raise Unjudged(error.msg, Place(path), "save the file as UTF-8") from None
    result = Analysis(marks=list(_marks(text, patterns, exempt.branches)))
    if by_line or result.marks or exempt.branches:
        raw = _ask(_by_line, root, path, data, arcs, Patterns())
        result.measured = raw.only(
            set(raw.statements) - exempt.statements, set(raw.branches) - exempt.branches
        )
        result.exempt_lines = [line for line in raw.statements if line in exempt.statements]
        result.tally = result.measured.tally()
    else:
        result.tally = _ask(_in_sum, root, path, data, arcs, Patterns())
    result.stray_line = _stray_line(text, executed)
    return result


def analyse_as_theirs(root: Path, path: str, data: bytes, packed: bytes, patterns: Patterns) -> Measured:
    """The counts in the project's own reports."""
    return _ask(_by_line, root, path, data, unpack(packed), patterns)
