"""From an area's findings to its report: severities, then waivers, then the baseline."""

import hashlib
import os
from collections import Counter
from collections.abc import Iterator

from greenproof.core.baseline import Baseline, load_baseline
from greenproof.core.finding import Finding, Judgement, Rule, Severity, counted
from greenproof.core.globs import path_matches
from greenproof.core.project import Project
from greenproof.core.report import AreaReport, Graded
from greenproof.core.settings import Settings, Waiver
from greenproof.guards import all_rules
from greenproof.guards.masking import masked


def _fingerprint(finding: Finding, seen: Counter[tuple[str, ...]]) -> str:
    """Users' baselines hold these, so the same finding must keep its fingerprint in every release."""
    identity = (finding.rule, os.fsencode(finding.place.path).hex(), finding.key or masked(finding.message))
    seen[identity] += 1
    return hashlib.sha256(ascii((*identity, seen[identity])).encode()).hexdigest()[:20]


def _with_severities(findings: list[Finding], settings: Settings) -> Iterator[Graded]:
    seen: Counter[tuple[str, ...]] = Counter()
    for finding in sorted(
        dict.fromkeys(findings), key=lambda f: (f.place.path, f.place.line, f.place.column)
    ):
        rule = all_rules()[finding.rule]
        level = settings.rules.get(finding.rule, rule.severity)
        if level != "off":
            severity: Severity = "warning" if finding.only_warns else level
            yield Graded(finding, severity, _fingerprint(finding, seen), rule.shows_source)


def _covers(waiver: Waiver, finding: Finding) -> bool:
    return waiver.rule == finding.rule and (
        waiver.path is None or path_matches(finding.place.path, waiver.path)
    )


def _has_expired(project: Project, waiver: Waiver) -> bool:
    return waiver.expires is not None and waiver.expires < project.today


def _was_evaluated(project: Project, rule: Rule, judgement: Judgement) -> bool:
    # A rule about changed code fires on some changes only, so its silence says nothing.
    return not (judgement.problems or rule.needs == "base" or (rule.needs == "run" and project.static))


def _stale_waivers(project: Project, area: str, judgement: Judgement) -> Iterator[Finding]:
    for index, waiver in enumerate(project.settings.waiver):
        if not waiver.rule.startswith(f"{area}/"):
            continue
        what = f"the waiver of {waiver.rule}" + (f" for {waiver.path}" if waiver.path else "")
        if _has_expired(project, waiver):
            message = f"{what} expired on {waiver.expires} (owner: {waiver.owner})"
            place = project.setting_place("waiver", index, "expires")
            yield Finding(f"{area}/waiver-expired", message, place, "mend what it covers, then remove it")
        elif _was_evaluated(project, all_rules()[waiver.rule], judgement) and not any(
            _covers(waiver, finding) for finding in judgement.findings
        ):
            place = project.setting_place("waiver", index, "rule")
            yield Finding(f"{area}/waiver-unused", f"{what} covers no finding", place, "remove it")


def _mended(project: Project, area: str, report: AreaReport, baseline: Baseline) -> int:
    """Debt that is paid could come back unseen while the baseline still lists it."""
    found = {graded.fingerprint for graded in report.known}
    rules = (
        all_rules().get(d.rule)
        for d in baseline.findings
        if d.rule.startswith(f"{area}/") and d.fingerprint not in found
    )
    return sum(rule is not None and _was_evaluated(project, rule, report.judgement) for rule in rules)


def grade(project: Project, area: str, judgement: Judgement, settings: Settings) -> AreaReport:
    waivers = [waiver for waiver in settings.waiver if not _has_expired(project, waiver)]
    baseline = load_baseline(project)
    debts = {debt.fingerprint for debt in baseline.findings} if baseline else set()
    report = AreaReport(judgement)
    for graded in _with_severities(judgement.findings, settings):
        if any(_covers(waiver, graded.finding) for waiver in waivers):
            report.waived.append(graded)
        elif graded.fingerprint in debts and all_rules()[graded.finding.rule].can_baseline:
            report.known.append(graded)
        else:
            report.open.append(graded)
    if baseline and (mended := _mended(project, area, report, baseline)):
        note = (
            f"{counted(mended, 'finding')} of the baseline no longer found; `greenproof baseline` shrinks it"
        )
        judgement.notes.append(note)
    seen: Counter[tuple[str, ...]] = Counter()
    report.open += [
        Graded(f, "error", _fingerprint(f, seen)) for f in _stale_waivers(project, area, judgement)
    ]
    return report
