"""The whole source, counted."""

import os
import sys

from msgspec import Struct

from greenproof.core.cache import cached_map
from greenproof.core.finding import Place, Problem, Unjudged
from greenproof.core.globs import path_matches
from greenproof.core.project import Project, once
from greenproof.formats.layout import source_files
from greenproof.guards.coverage.analysis import Analysis, analyse
from greenproof.guards.coverage.base_versions import base_versions
from greenproof.guards.coverage.counts import Tally
from greenproof.guards.coverage.coverage_py import library_stamp
from greenproof.guards.coverage.evidence import Evidence, find_evidence
from greenproof.guards.coverage.own_data import MEASURE_AGAIN
from greenproof.guards.coverage.their_settings import their_settings

POOL_BYTES = 60_000  # about a tenth of a second of analysis, which is twice what a pool costs


class Measurement(Struct):
    evidence: Evidence
    sources: dict[str, bytes]
    files: dict[str, Analysis] = {}  # those that count
    exempt: dict[str, Tally] = {}
    problems: list[Problem] = []

    @property
    def counted(self) -> dict[str, Tally]:
        return {path: analysis.tally for path, analysis in self.files.items()}


def _without_links(project: Project, paths: list[str]) -> dict[str, list[str]]:
    """Each file once, with all its names: a link to tested code must not count again."""
    names: dict[tuple[int, int] | str, list[str]] = {}
    for path in paths:
        status = os.stat(f"{project.root}/{path}")
        names.setdefault((status.st_dev, status.st_ino) if status.st_ino else path, []).append(path)
    root = os.path.realpath(project.root)

    def real_first(group: list[str]) -> list[str]:
        real = (
            path for path in group if os.path.realpath(f"{root}/{path}") == os.path.normpath(f"{root}/{path}")
        )
        return [next(real, group[0]), *group] if group[1:] else group

    return {group[0]: group for group in map(real_first, names.values())}


def _changed_paths(project: Project) -> set[str]:
    try:
        return set(base_versions(project))
    except Unjudged:
        return set()  # the rule on changed code says why


@once
def measure(project: Project, by_line: bool = False) -> Measurement:
    """Changed files are always measured line by line, and the others if that is asked for."""
    if sys.flags.optimize:
        cause = "Python runs with -O, which drops asserts and `if __debug__` blocks from the count"
        raise Unjudged(cause, fix="unset PYTHONOPTIMIZE")
    settings = project.settings.coverage
    source = source_files(project, settings.source)
    evidence, patterns = find_evidence(project, source), their_settings(project).patterns
    names = _without_links(project, source)
    for path, group in names.items():
        evidence.arcs[path] = next(filter(None, map(evidence.arcs.get, group)), b"")
    result = Measurement(evidence, {path: project.data(path) for path in names})
    detailed = set(names) if by_line else _changed_paths(project)
    paths = sorted(names, key=lambda path: -len(result.sources[path]))  # so that the workers end together
    jobs = [(project.root, p, result.sources[p], evidence.arcs[p], patterns, p in detailed) for p in paths]
    cache = "coverage-by-line" if by_line else "coverage"
    analyses = cached_map(
        project.root, cache, analyse, jobs, Analysis, salt=library_stamp(), pool_bytes=POOL_BYTES
    )
    exempt = [exemption.path for exemption in settings.exempt]
    for path, analysis in sorted(zip(paths, analyses, strict=True)):
        if path_matches(path, exempt):
            result.exempt[path] = Tally() if isinstance(analysis, Problem) else analysis.tally
        elif isinstance(analysis, Problem):
            result.problems.append(analysis)
        elif evidence.own_files and analysis.stray_line:
            cause = f"is stale: it says that line {analysis.stray_line} of {path} ran, and no code is there"
            raise Unjudged(cause, Place(evidence.own_files[0]), MEASURE_AGAIN)
        else:
            result.files[path] = analysis
    return result
