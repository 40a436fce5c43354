"""Asking coverage.py about one file, through its public API."""

import contextlib
import gc
import io
import os
import re
import warnings
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from msgspec import Struct

from greenproof.core.arcs import unpack
from greenproof.core.files import read_bytes
from greenproof.core.finding import Count, Place, Unjudged
from greenproof.core.measuring import import_coverage, without_overrides
from greenproof.formats.python.source import parse_python
from greenproof.guards.coverage.counts import Branch, Measured, Tally

if TYPE_CHECKING:
    from coverage import Coverage

T = TypeVar("T")
_NEVER = r"\0"  # no source holds it. An empty list of partial branches would match every line


class Patterns(Struct, frozen=True):
    """The regular expressions with which a project takes code out of its own reports."""

    exclude: tuple[str, ...] = ()
    partial: tuple[str, ...] = ()


def library_stamp() -> str:
    """Changes when coverage.py is upgraded, and costs no import."""
    spec = find_spec("coverage")
    status = os.stat(spec.origin) if spec and spec.origin else None
    return str(status and (status.st_mtime_ns, status.st_size, status.st_ino))


def _plain_coverage(patterns: Patterns) -> "Coverage":
    """One that keeps its data in memory, and that no settings file or variable reaches."""
    import_coverage()
    from coverage import Coverage

    with without_overrides():
        coverage = Coverage(data_file=None, config_file=False, branch=True)
    coverage.set_option("report:exclude_lines", list(patterns.exclude))
    coverage.set_option("report:partial_branches", list(patterns.partial) or [_NEVER])
    coverage.set_option("report:partial_branches_always", [_NEVER])
    return coverage


_shared: dict[Patterns, tuple["Coverage", str]] = {}  # each with the file that it was last asked about


def _coverage_for(file: str, patterns: Patterns) -> "Coverage":
    """coverage.py 7.13 remembers its last analysis, and would give it again for other arcs or bytes."""
    coverage, last = _shared.get(patterns, (None, file))
    if coverage is None or last == file:
        coverage = _plain_coverage(patterns)
    _shared[patterns] = coverage, file
    return coverage


@contextlib.contextmanager
def quietly_and_quickly() -> Iterator[None]:
    was_enabled = gc.isenabled()
    gc.disable()  # it would take a quarter of the time
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        if was_enabled:
            gc.enable()


def _lcov(coverage: "Coverage", file: str) -> Measured:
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


def _summary(coverage: "Coverage", file: str) -> Tally:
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
    packed: bytes,
    patterns: Patterns,
) -> T:
    file = os.path.realpath(root / path)
    coverage = _coverage_for(file, patterns)
    try:
        coverage.get_data().add_arcs({file: unpack(packed)})
        with quietly_and_quickly():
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


def count_by_line(root: Path, path: str, data: bytes, packed: bytes, patterns: Patterns) -> Measured:
    return _ask(_lcov, root, path, data, packed, patterns)


def count_in_sum(root: Path, path: str, data: bytes, packed: bytes) -> Tally:
    return _ask(_summary, root, path, data, packed, Patterns())
