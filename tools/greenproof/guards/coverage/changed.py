"""The floor on changed code."""

from collections.abc import Iterator
from itertools import groupby

from greenproof.core.cache import cached_map
from greenproof.core.finding import Count, Finding, Judgement, Place, Problem, Unjudged
from greenproof.core.project import Project
from greenproof.guards.coverage.base_versions import base_versions
from greenproof.guards.coverage.counts import KINDS, Kind, Measured, amount, share, shortfall, total
from greenproof.guards.coverage.measurement import POOL_BYTES, Measurement
from greenproof.guards.coverage.statement_diff import changed_statements

RULE = "coverage/changed-uncovered"


def _changed_lines(project: Project, measurement: Measurement) -> Iterator[tuple[str, set[int]]]:
    """For each file, the first line of each statement that is not as it was in the base."""
    earlier = {path: data for path, data in base_versions(project).items() if path in measurement.files}
    jobs = [(data, measurement.sources[path]) for path, data in earlier.items()]
    found = cached_map(
        project.root, "coverage-changes", changed_statements, jobs, list[int], pool_bytes=8 * POOL_BYTES
    )
    for path, lines in zip(earlier, found, strict=True):
        if isinstance(lines, Problem):
            raise Unjudged(lines.cause, Place(path), lines.fix)
        yield path, set(lines)


def _stretches(whole: Measured, changed: Measured) -> Iterator[list[int]]:
    """Changed statements that never ran, with no other statement between them."""
    missed = set(changed.missed)
    return (list(lines) for is_missed, lines in groupby(whole.statements, missed.__contains__) if is_missed)


def _gaps(whole: Measured, changed: Measured, failing: dict[Kind, str]) -> Iterator[tuple[int, str, Kind]]:
    explained = set(changed.missed) if "line" in failing else set()
    for lines in _stretches(whole, changed) if explained else ():
        what = f"lines {lines[0]} to {lines[-1]}" if lines[1:] else f"line {lines[0]}"
        yield lines[0], f"changed {what} never ran", "line"
    for line, branches in groupby(changed.untaken if "branch" in failing else (), lambda branch: branch.line):
        if line not in explained:
            ways = " or ".join(branch.way for branch in branches)
            yield line, f"changed line {line} has a branch that was not taken: it did not {ways}", "branch"


def _advice(count: Count, kind: Kind, floor: float) -> str:
    short = amount(shortfall(count, floor), kind)
    return f"add a test: changed code has {share(count, kind)}, {short} short of {floor:g}%"


def judge_changed(project: Project, measurement: Measurement, judgement: Judgement) -> str:
    """Add the findings, and return what was measured."""
    if project.base is None:
        return "changed code not applicable (no base)"
    files = {path: analysis.measured for path, analysis in measurement.files.items()}
    floor = project.settings.coverage.changed
    changed = {path: files[path].only(lines, lines) for path, lines in _changed_lines(project, measurement)}
    counts = {kind: total(map(Measured.tally, changed.values()), kind) for kind in KINDS}
    if not counts["line"].total:
        return f"no statement changed since {project.base.name}"
    judgement.facts |= {"changed": counts["line"], "changed-branch": counts["branch"]}
    judgement.facts["floors"] |= {"changed": floor, "changed-branch": floor}
    failing = {kind: _advice(count, kind, floor) for kind, count in counts.items() if shortfall(count, floor)}
    for path, part in changed.items():
        text = measurement.sources[path].splitlines()
        for line, message, kind in _gaps(files[path], part, failing):
            key = f"{kind} {text[line - 1].strip()!r}"
            judgement.findings.append(Finding(RULE, message, Place(path, line), failing[kind], key))
    return f"changed code {share(counts['line'], 'line')}, {share(counts['branch'], 'branch')}"
