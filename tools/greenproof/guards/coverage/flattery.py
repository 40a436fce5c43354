"""What the project's own coverage report hides."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator

from greenproof.core.cache import cached_map
from greenproof.core.finding import Finding, Judgement, Place, Related, Unjudged, counted
from greenproof.core.project import Project
from greenproof.guards.coverage.analysis import Mark
from greenproof.guards.coverage.counts import KINDS, Kind, Measured, amount, missed, percent, total
from greenproof.guards.coverage.coverage_py import count_by_line, library_stamp
from greenproof.guards.coverage.measurement import POOL_BYTES, Measurement
from greenproof.guards.coverage.their_report import Cause, TheirReport
from greenproof.guards.coverage.their_settings import place_in_settings, their_settings

RULE = "coverage/exclusion"
CAUSES_SHOWN = 5
Hidden = dict[Cause, Counter[Kind]]  # the missed lines and branches that each cause hides


def _is_pragma(mark: Mark) -> bool:
    return "pragma" in mark.text.lower() or "pragma" in mark.pattern.lower()


def _cause_of(path: str, mark: Mark) -> Cause:
    place = Place(path, mark.line, mark.column, len(mark.text))
    if _is_pragma(mark):
        return Cause("pragma", f"the pragma `{mark.text.strip()}`", place)
    return Cause("pattern", f"the pattern `{mark.pattern}`", place, mark.pattern)


def _hidden_by_marks(path: str, true: Measured, theirs: Measured, marks: list[Mark]) -> Hidden:
    """Each hidden line goes to the last mark that is above the next statement."""
    hidden: Hidden = {
        _cause_of(path, mark): Counter() for mark in marks if _is_pragma(mark) or not mark.is_exempt
    }
    active = sorted((mark for mark in marks if not mark.is_exempt), key=lambda mark: mark.line)
    following = dict(zip(true.statements, true.statements[1:], strict=False))
    shown_lines, shown_branches = set(theirs.missed), set(theirs.untaken)
    gone: list[tuple[Kind, int]] = [("line", line) for line in true.missed if line not in shown_lines]
    gone += [("branch", branch.line) for branch in true.untaken if branch not in shown_branches]
    starts, kept = [mark.line for mark in active], set(theirs.statements)
    for kind, line in gone if active else ():
        index = max(0, bisect_left(starts, following.get(line, math.inf)) - 1)
        if line in kept and starts[index] < line:  # a branch into the excluded code below
            index = min(index + 1, len(active) - 1)
        hidden[_cause_of(path, active[index])][kind] += 1
    return hidden


def _as_theirs(
    project: Project, measurement: Measurement, paths: Iterable[str], cache: str
) -> dict[str, Measured]:
    patterns = their_settings(project).patterns
    jobs = {
        p: (project.root, p, measurement.sources[p], measurement.evidence.arcs[p], patterns) for p in paths
    }
    found = cached_map(
        project.root,
        cache,
        count_by_line,
        jobs.values(),
        Measured,
        salt=library_stamp(),
        pool_bytes=POOL_BYTES,
    )
    return {path: result for path, result in zip(jobs, found, strict=True) if isinstance(result, Measured)}


def _size(hidden: Counter[Kind]) -> str:
    parts = [amount(hidden[kind], kind) for kind in KINDS if hidden[kind]]
    return f"hides {' and '.join(parts)} that never ran" if parts else "hides nothing that was missed"


def _grouped(hidden: Hidden, across_files: bool) -> list[tuple[Cause, Counter[Kind]]]:
    """Causes of one name together, at the place of the largest, and the largest group first."""
    groups: dict[tuple[str, str], tuple[Cause, Counter[Kind]]] = {}
    for cause, size in sorted(hidden.items(), key=lambda item: -item[1].total()):
        where = "" if across_files or cause.kind == "omit" else cause.place.path
        groups.setdefault((cause.name, where), (cause, Counter()))[1].update(size)
    return sorted(groups.values(), key=lambda group: -group[1].total())


def _bans(project: Project, hidden: Hidden, sources: dict[str, bytes]) -> Iterator[Finding]:
    fix = "remove it, and test the code or name its file in `coverage.exempt`"
    for cause, size in hidden.items():
        if cause.kind == "pragma":
            line = sources[cause.place.path].splitlines()[cause.place.line - 1]
            yield Finding(RULE, f"{cause.name} {_size(size)}", cause.place, fix, repr(line.strip()))
    for cause, size in _grouped({c: s for c, s in hidden.items() if c.written}, across_files=True):
        place = place_in_settings(project, cause.written)
        if place or size.total():
            related = (Related(cause.place, "most of all here"),) if place else ()
            yield Finding(RULE, f"{cause.name} {_size(size)}", place or cause.place, fix, cause.name, related)


def _own_figure(
    project: Project,
    measurement: Measurement,
    theirs: dict[str, Measured],
    seen: list[str],
    judgement: Judgement,
) -> str:
    rest = [path for path in seen if path not in theirs and measurement.files[path].marks]
    theirs = theirs | _as_theirs(project, measurement, rest, "coverage-theirs-exempt")
    tallies = measurement.counted | {path: measured.tally() for path, measured in theirs.items()}
    own = {kind: total((tallies[path] for path in seen), kind) for kind in KINDS}
    judgement.facts["own"] = own
    true = judgement.counts
    return (
        f"the project's own settings show {percent(own['line'])} of lines and {percent(own['branch'])} of "
        f"branches, and the true figures are {percent(true['line'])} and {percent(true['branch'])}"
    )


def _note_unmeasured(measurement: Measurement, left_out: dict[str, Cause]) -> Iterator[str]:
    absent = [path for path in left_out if not measurement.evidence.arcs[path]]
    if measurement.evidence.own_files and absent:
        yield (
            f"the data has nothing on {counted(len(absent), 'file')}, scored 0%, "
            f"such as {absent[0]}: see {left_out[absent[0]].name}"
        )


def judge_flattery(project: Project, measurement: Measurement, judgement: Judgement) -> None:
    level, files = project.settings.rules.get(RULE), measurement.files
    if fault := their_settings(project).fault:
        note = f"the project's settings for coverage.py cannot be read: {fault}"
        if level == "error":
            raise Unjudged(note, fix="mend them")
        judgement.notes.append(note)
        return
    report = TheirReport(project, measurement)
    left_out = {p: c for p, file in files.items() if file.tally.line.total and (c := report.why_left_out(p))}
    judgement.notes += _note_unmeasured(measurement, left_out)
    if level == "off":
        return
    seen = [path for path in files if path not in left_out]
    marked = [path for path in seen if not all(mark.is_exempt for mark in files[path].marks)]
    theirs = _as_theirs(project, measurement, marked, "coverage-theirs")
    hidden: Hidden = {}
    for path, file in files.items():
        if path in left_out:
            hidden[left_out[path]] = Counter({kind: missed(file.tally.count(kind)) for kind in KINDS})
        if file.marks:
            hidden |= _hidden_by_marks(path, file.measured, theirs.get(path, file.measured), file.marks)
    if level == "error":
        judgement.findings += _bans(project, hidden, measurement.sources)
    if largest := [group for group in _grouped(hidden, across_files=False) if group[1].total()]:
        figures = _own_figure(project, measurement, theirs, seen, judgement)
        (cause, size), *others = largest[:CAUSES_SHOWN]
        message = f"{figures}; the largest cause: {cause.name} {_size(size)}"
        if level == "error":
            judgement.notes.append(message)
            return
        related = tuple(Related(cause.place, f"{cause.name} {_size(size)}") for cause, size in others)
        fix = "go by the true figures, which are the ones that are gated"
        judgement.findings.append(Finding(RULE, message, cause.place, fix, "flattery", related))
