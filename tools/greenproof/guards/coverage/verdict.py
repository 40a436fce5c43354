"""The rules that need evidence, in order."""

from collections.abc import Iterator

from greenproof.core.finding import Judgement, Unjudged, counted
from greenproof.core.globs import path_matches
from greenproof.core.project import Project
from greenproof.formats.layout import layout
from greenproof.guards.coverage.changed import judge_changed
from greenproof.guards.coverage.counts import KINDS, amount, share, total
from greenproof.guards.coverage.flattery import judge_flattery
from greenproof.guards.coverage.floors import judge_floors
from greenproof.guards.coverage.measurement import Measurement, measure


def _first_few(names: list[str]) -> str:
    return ", ".join(names[:3]) + (f" and {len(names) - 3:,} more" if names[3:] else "")


def _notes(project: Project, measurement: Measurement) -> Iterator[str]:
    found = layout(project, project.settings.coverage.source)
    if found.tests:
        yield f"not counted, as they are tests: {_first_few(found.tests)}"
    if found.auxiliary:
        yield f"not counted, unless `source` is set: {_first_few(found.auxiliary)}"
    if measurement.evidence.own_files:
        yield (
            f"{measurement.evidence.origin} is weaker evidence than `greenproof run`'s: it does not say "
            "which code it measured, nor that the tests passed"
        )
    for exemption in project.settings.coverage.exempt:
        if files := [file for path, file in measurement.exempt.items() if path_matches(path, exemption.path)]:
            size = ", ".join(amount(total(files, kind).total, kind) for kind in KINDS)
            yield f"exempt: {exemption.path} ({counted(len(files), 'file')}, {size}): {exemption.reason}"


def judge_measured(project: Project, judgement: Judgement) -> None:
    measurement, settings = measure(project), project.settings.coverage
    files, evidence = measurement.counted, measurement.evidence
    judgement.notes += _notes(project, measurement)
    if measurement.problems:  # a figure without those files would be a false one
        judgement.problems += measurement.problems
        return
    counts = {kind: total(files.values(), kind) for kind in KINDS}
    if not counts["line"].total:
        raise Unjudged(
            "the source has no statement to count", fix="check `source` and `exempt` under [coverage]"
        )
    judgement.facts |= {
        "line": counts["line"],
        "branch": counts["branch"],
        "floors": {"line": settings.line, "branch": settings.branch},
        "evidence": "own-data" if evidence.own_files else "run",
    }
    judgement.summary = (
        f"{share(counts['line'], 'line')}, {share(counts['branch'], 'branch')} "
        f"in {counted(len(files), 'file')} of {_first_few(judgement.facts['source'])}, from {evidence.origin}"
    )
    judge_floors(project, files, judgement)
    judge_flattery(project, measurement, judgement)
    judgement.summary += f"; {judge_changed(project, measurement, judgement)}"
