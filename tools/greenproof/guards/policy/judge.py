"""Comparing the gate with the one at the merge base."""

from collections.abc import Iterator

from greenproof.core.base import Base
from greenproof.core.baseline import BASELINE_FILE
from greenproof.core.finding import Finding, Judgement, Place, Unjudged, counted
from greenproof.core.project import Project, once
from greenproof.core.settings import Settings
from greenproof.formats.codeowners import codeowners_file, owners
from greenproof.formats.register import Register
from greenproof.guards.policy.compare import loosenings
from greenproof.guards.policy.consent import by_label, by_trailers
from greenproof.guards.policy.gate import Gates


@once
def _gates(project: Project, base: Base) -> Gates:
    return Gates(project, base)


def governing_settings(project: Project) -> Settings:
    """The base's, so that a change cannot switch off the rule that reports it."""
    old = _gates(project, project.base).at(project.base.commit).settings if project.base else None
    return project.settings if old is None else old if isinstance(old, Settings) else Settings()


def _unowned(project: Project) -> Iterator[Finding]:
    codeowners = codeowners_file(project)
    if not codeowners or project.settings_file.text is None:
        return
    paths = (project.settings_file.path, project.settings.quarantine.register, BASELINE_FILE)
    if unowned := [path for path in paths if project.is_file(path) and not owners(project, path)]:
        message = f"nobody must review changes to {', '.join(unowned)}"
        line = f"/{(project.root / unowned[0]).relative_to(project.top).as_posix()} @owner"
        yield Finding(
            "policy/unowned", message, Place(codeowners), f"add a line for each, as `{line}`", "files"
        )


def _quarantined(old: Register, new: Register) -> Iterator[Finding]:
    before = {entry.id: entry for entry in old.entries}
    for row in new.rows:
        entry, was = row.entry, before.get(row.id)
        if entry and (not was or len(entry.renewals) > len(was.renewals)):
            verb, reason = ("stays", entry.renewals[-1].reason) if was else ("is", entry.reason)
            message = f"{entry.id} {verb} quarantined until {entry.expires}, for {entry.owner}: {reason}"
            yield Finding("policy/quarantined", message, row.place(), "none: review the entry", entry.id)


def _loosened(project: Project, base: Base, gates: Gates) -> Iterator[Finding]:
    found = list(loosenings(project, gates.at(base.commit), gates.working_tree()))
    if not found:
        return
    label = governing_settings(project).policy.label
    consents = [by_label(label)] * len(found) if label else by_trailers(project, base, gates, found)
    for loosening, consent in zip(found, consents, strict=True):
        where = loosening.where
        place = where if isinstance(where, Place) else project.setting_place(*where)
        message = f"{loosening.message}; {consent.note}"
        yield Finding(
            "policy/loosened", message, place, consent.fix, loosening.key, only_warns=consent.passes
        )


def judge(project: Project) -> Judgement:
    findings = list(_unowned(project))
    if (base := project.base) is None:
        return Judgement("no base to compare with; name one with --base", findings, applicable=False)
    gates = _gates(project, base)
    old, name = gates.at(base.commit), f"{base.name} ({base.commit[:7]})"
    try:
        loosened = list(_loosened(project, base, gates))
    except Unjudged as error:
        return Judgement(findings=findings, problems=[error.problem])
    if old.settings is None:
        return Judgement(f"{name} has no settings, so there is nothing to loosen", [*loosened, *findings])
    findings += [*loosened, *_quarantined(old.register, gates.working_tree().register)]
    summary = f"settings, register and baseline compared with {name}: {counted(len(loosened), 'loosening')}"
    return Judgement(summary, findings, facts={"base": base.commit, "loosenings": len(loosened)})
