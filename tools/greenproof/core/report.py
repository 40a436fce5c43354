"""The outcome of `check`, as the renderers get it."""

from typing import Literal

from msgspec import Struct

from greenproof.core.finding import Finding, Judgement, Problem, Severity

Status = Literal["pass", "fail", "unjudged", "not-applicable"]
EXIT_CODES = {"pass": 0, "fail": 1, "unjudged": 2}


class Graded(Struct, frozen=True):
    finding: Finding
    severity: Severity
    fingerprint: str
    shows_source: bool = True


class AreaReport(Struct):
    judgement: Judgement
    open: list[Graded] = []
    waived: list[Graded] = []
    known: list[Graded] = []  # in the baseline

    @property
    def status(self) -> Status:
        if self.judgement.problems:
            return "unjudged"
        if any(graded.severity == "error" for graded in self.open):
            return "fail"
        return "pass" if self.judgement.applicable else "not-applicable"


class Report(Struct):
    areas: dict[str, AreaReport]

    @property
    def findings(self) -> list[Graded]:
        """Open findings, with changes to the gate itself first."""
        names = sorted(self.areas, key=lambda name: name != "policy")
        return [graded for name in names for graded in self.areas[name].open]

    @property
    def problems(self) -> dict[Problem, list[str]]:
        """Each problem once, with the areas that it stopped."""
        stopped: dict[Problem, list[str]] = {}
        for name, area in self.areas.items():
            for problem in dict.fromkeys(area.judgement.problems):
                stopped.setdefault(problem, []).append(name)
        return stopped

    @property
    def verdict(self) -> Status:
        statuses = {area.status for area in self.areas.values()}
        return "unjudged" if "unjudged" in statuses else "fail" if "fail" in statuses else "pass"
