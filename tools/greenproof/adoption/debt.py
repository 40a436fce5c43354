"""Working out the next baseline from today's findings."""

import os

from msgspec import Struct

from greenproof.core.baseline import Baseline, Debt, has_fallen, load_baseline
from greenproof.core.finding import Count, Problem
from greenproof.core.project import Project
from greenproof.core.report import AreaReport, Graded
from greenproof.guards import AREAS, all_rules
from greenproof.guards.pipeline import judge_project


class Recording(Struct):
    baseline: Baseline
    unjudged: dict[str, Problem] = {}
    new_debt: list[str] = []  # left out, as the baseline only shrinks
    never_debt: list[Graded] = []  # errors that no baseline can hold


def _needs_run(rule: str) -> bool:
    return rule in all_rules() and all_rules()[rule].needs == "run"


def _can_hold(rule: str) -> bool:
    return rule in all_rules() and all_rules()[rule].can_baseline


class _Recorder:
    def __init__(self, project: Project, accept: bool) -> None:
        stored = load_baseline(project)
        self.old = stored or Baseline(1)
        self.accept = accept or stored is None
        # `init` often comes before any test run, and what a run shows is then recorded for the first time.
        self.accept_from_run = self.accept or not self.old.coverage
        self.recording = Recording(Baseline(1, dict(self.old.coverage)))

    def findings(self, name: str, area: AreaReport, *, static: bool) -> None:
        old = [debt for debt in self.old.findings if debt.rule.startswith(f"{name}/")]
        kept = self.recording.baseline.findings
        if area.judgement.problems:
            kept += old
            return
        kept += [debt for debt in old if static and _needs_run(debt.rule)]
        known = {graded.fingerprint for graded in area.known}
        for graded in (*area.known, *area.open):
            rule, place = graded.finding.rule, graded.finding.place
            debt = Debt(rule, os.fsencode(place.path).decode(errors="replace"), graded.fingerprint)
            if not _can_hold(rule):
                self.recording.never_debt += (
                    [graded] if graded.severity == "error" and name != "coverage" else []
                )
            elif debt.fingerprint in known or (self.accept_from_run if _needs_run(rule) else self.accept):
                kept.append(debt)
            else:
                self.recording.new_debt.append(f"{rule} at {place}")
        self.recording.baseline.findings = sorted(set(kept))

    def counts(self, counts: dict[str, Count]) -> None:
        self.recording.baseline.coverage = dict(counts)
        for name, count in counts.items():
            before = self.old.coverage.get(name)
            if before and has_fallen(before, count) and not self.accept:
                self.recording.baseline.coverage[name] = before
                self.recording.new_debt.append(f"coverage of {name}: {count}, and the baseline has {before}")


def record(project: Project, *, accept: bool) -> Recording:
    recorder = _Recorder(project, accept)
    for name, area in judge_project(project, AREAS).areas.items():
        static = project.static
        if area.judgement.problems:
            recorder.recording.unjudged[name] = area.judgement.problems[0]
            area, static = judge_project(Project(project.root, static=True), [name]).areas[name], True
        elif name == "coverage" and not static:
            recorder.counts(area.judgement.counts)
        recorder.findings(name, area, static=static)
    return recorder.recording
