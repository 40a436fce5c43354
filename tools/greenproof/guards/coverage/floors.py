"""Floors, and the ratchet against the baseline."""

import contextlib
from collections.abc import Iterator

from msgspec import Struct

from greenproof.core.baseline import BASELINE_FILE, has_fallen, load_baseline, parse_baseline
from greenproof.core.finding import Count, Finding, Judgement, Place, Related, Unjudged
from greenproof.core.git import git_objects
from greenproof.core.globs import path_matches
from greenproof.core.project import Project, once
from greenproof.core.settings.coverage import floors_by_count
from greenproof.guards.coverage.counts import KINDS, Kind, Tally, amount, missed, percent, shortfall, total

FILES_SHOWN = 5


class Gate(Struct, frozen=True):
    name: str  # as in the baseline
    kind: Kind
    files: dict[str, Tally]
    floor: float
    keys: tuple[str | int, ...]  # of its setting

    @property
    def subject(self) -> str:
        path = self.name.partition(" ")[2]
        return f"{self.kind} coverage" + (f" of {path}" if path else "")

    def best_gains(self) -> tuple[Related, ...]:
        gains = sorted((-missed(file.count(self.kind)), path) for path, file in self.files.items())
        return tuple(self._gain(path) for gain, path in gains[:FILES_SHOWN] if gain)

    def _gain(self, path: str) -> Related:
        count = self.files[path].count(self.kind)
        return Related(Place(path), f"{amount(missed(count), self.kind)} to gain (at {percent(count)})")


def _gates(project: Project, files: dict[str, Tally]) -> dict[str, Gate]:
    settings = project.settings.coverage
    floors = floors_by_count(settings)
    gates: dict[str, Gate] = {kind: Gate(kind, kind, files, floors[kind], (kind,)) for kind in KINDS}
    for index, floor in enumerate(settings.floor):
        part = {path: file for path, file in files.items() if path_matches(path, floor.path)}
        for kind in KINDS if part else ():
            name = f"{kind} {floor.path}"
            if getattr(floor, kind) == floors[name]:
                gates[name] = Gate(name, kind, part, floors[name], ("floor", index, kind))
    return gates


def _below_floor(project: Project, gate: Gate, count: Count) -> Finding:
    message = (
        f"{gate.subject} is {percent(count)} ({count}), below the floor of {gate.floor:g}%: "
        f"{amount(shortfall(count, gate.floor), gate.kind)} short"
    )
    gains = gate.best_gains()
    has_settings = project.settings_file.text is not None
    place = project.setting_place("coverage", *gate.keys) if has_settings else gains[0].place
    fix = "add tests, or adopt today's level as a ratchet with `greenproof baseline`"
    return Finding("coverage/below-floor", message, place, fix, gate.name, gains)


def _baseline_place(project: Project, gate: Gate) -> Place:
    lines = enumerate(project.text(BASELINE_FILE).split("\n"), 1)
    return Place(BASELINE_FILE, next((number for number, line in lines if f'"{gate.name}"' in line), 0))


@once
def _counts_in_base(project: Project) -> dict[str, Count]:
    path = (project.root / BASELINE_FILE).relative_to(project.top).as_posix()
    with contextlib.suppress(KeyError, Unjudged):
        if project.base:
            return parse_baseline(git_objects(project.top, project.base.commit, [path])[path]).coverage
    return {}


def _admitted(stored: Count, size: int) -> int:
    """How many of `size` lines or branches the ratchet lets a project miss."""
    return max(missed(stored), size * missed(stored) // max(stored.total, 1))


def _is_made_up(project: Project, name: str, stored: Count, count: Count) -> bool:
    """0 of 100 and 500,000 of a million are no fall from 500 of 1,000, yet each admits any coverage."""
    admitted = _admitted(stored, count.total)
    before = _counts_in_base(project).get(name) if admitted > missed(count) else None
    return before is not None and not has_fallen(before, stored) and admitted > _admitted(before, count.total)


def _ratchet(project: Project, gate: Gate, old: Count, count: Count) -> Iterator[Finding]:
    change = f"from {percent(old)} ({old}) to {percent(count)} ({count})"
    difference = amount(abs(missed(count) - missed(old)), gate.kind)
    place = _baseline_place(project, gate)
    if has_fallen(old, count):
        message = f"{gate.subject} fell {change}: {difference} more missed"
        fix = "test the new code, or restore the tests"
        yield Finding("coverage/regression", message, place, fix, gate.name, gate.best_gains())
    elif _is_made_up(project, gate.name, old, count):
        admitted = amount(_admitted(old, count.total), gate.kind)
        message = (
            f"the baseline's {gate.subject} ({old}) is not this project's, and would let it miss {admitted}"
        )
        fix = "restore the baseline from git, then run `greenproof baseline`"
        yield Finding("coverage/regression", message, place, fix, gate.name)
    elif has_fallen(count, old):
        message = f"the baseline has gone slack by {difference}: {gate.subject} rose {change}"
        fix = "keep the gain with `greenproof baseline`"
        yield Finding("coverage/baseline-slack", message, place, fix, gate.name)


def judge_floors(project: Project, files: dict[str, Tally], judgement: Judgement) -> None:
    baseline = load_baseline(project)
    for name, gate in _gates(project, files).items():
        judgement.counts[name] = count = total(gate.files.values(), gate.kind)
        old = baseline.coverage.get(name) if baseline else None
        ratchet = list(_ratchet(project, gate, old, count)) if old else []
        if not shortfall(count, gate.floor):
            judgement.findings += ratchet
        elif old and shortfall(old, gate.floor):
            judgement.findings += ratchet
            judgement.notes.append(
                f"{gate.subject} is {amount(shortfall(count, gate.floor), gate.kind)} short of its floor of "
                f"{gate.floor:g}%, and is held to the baseline's {percent(old)} until it gets there"
            )
        else:
            judgement.findings.append(_below_floor(project, gate, count))
