"""coverage.py's HTML report, on the true denominator.

No pattern can say what the two exemptions are, so a coverage.py plugin hands it our own counts.
"""

import contextlib
import re
import warnings
from collections import Counter
from pathlib import Path
from typing import Any, cast

from greenproof.core.finding import Unjudged
from greenproof.core.measuring import import_coverage, without_overrides
from greenproof.core.project import Project
from greenproof.guards.coverage.analysis import Analysis, source_text
from greenproof.guards.coverage.counts import Branch
from greenproof.guards.coverage.measurement import measure

import_coverage()

from coverage import Coverage, CoverageException, CoveragePlugin, FileReporter  # noqa: E402

_TAKEN = 1 << 30  # and up: stand-ins for the ends of taken branches, which a report never shows


class _Reporter(FileReporter):
    def __init__(self, filename: str, data: bytes, analysis: Analysis) -> None:
        super().__init__(filename)
        self.data, self.analysis, measured = data, analysis, analysis.measured
        self.untaken = {(b.line, self._end(b, i)): b for i, b in enumerate(measured.untaken)}
        taken = Counter(measured.branches) - Counter(branch.line for branch in measured.untaken)
        self.taken = {(line, _TAKEN + i) for line, ways in taken.items() for i in range(ways)}

    @staticmethod
    def _end(branch: Branch, index: int) -> int:
        jump = re.fullmatch(r"jump to line (\d+)", branch.way)
        return int(jump[1]) if jump else -1 - index

    def executed(self) -> list[tuple[int, int]]:
        measured = self.analysis.measured
        return [*self.taken, *((-1, line) for line in set(measured.statements) - set(measured.missed))]

    def source(self) -> str:
        return source_text(self.data)

    def lines(self) -> set[int]:
        return set(self.analysis.measured.statements)

    def excluded_lines(self) -> set[int]:
        return set(self.analysis.exempt_lines) - {end for _, end in self.untaken}

    def arcs(self) -> set[tuple[int, int]]:
        return self.taken | set(self.untaken)

    def exit_counts(self) -> dict[int, int]:
        return Counter(self.analysis.measured.branches)

    def missing_arc_description(self, start: int, end: int, executed_arcs: object = None) -> str:
        return f"line {start} didn't {self.untaken[start, end].way}"


class _Counts(CoveragePlugin):
    def __init__(self, reporters: dict[str, _Reporter]) -> None:
        self.reporters = reporters

    def file_reporter(self, filename: str) -> FileReporter:
        return self.reporters[filename]


def coverage_init(registry: Any, options: dict[str, Any]) -> None:
    registry.add_file_tracer(_Counts(options["reporters"]))


def write_html(project: Project, folder: Path) -> None:
    """Writes nothing where coverage could not be judged: the report of `check` says why."""
    try:
        measurement = measure(project, by_line=True)
    except Unjudged:
        return
    if measurement.problems or not measurement.files:
        return
    paths = {str((project.root / path).resolve()): path for path in measurement.files}
    reporters = {
        full: _Reporter(full, measurement.sources[p], measurement.files[p]) for full, p in paths.items()
    }
    directory = str(folder.absolute())
    with contextlib.chdir(project.root), without_overrides(), warnings.catch_warnings(action="ignore"):
        coverage = Coverage(data_file=None, config_file=False)
        coverage.set_option("run:plugins", [__name__])
        coverage.set_option(f"{__name__}:reporters", cast(Any, reporters))
        data = coverage.get_data()
        data.add_arcs({full: reporter.executed() for full, reporter in reporters.items()})
        data.touch_files(list(reporters))
        data.add_file_tracers(dict.fromkeys(reporters, f"{__name__}.{_Counts.__name__}"))
        try:
            coverage.html_report(directory=directory, title="Coverage on the true denominator")
        except (OSError, CoverageException) as error:
            raise Unjudged(f"the HTML report cannot be written to {folder}: {error}") from None
