"""Every loosening between two gates."""

from collections import Counter
from collections.abc import Iterator

from greenproof.core.baseline import BASELINE_FILE, Baseline, has_fallen
from greenproof.core.finding import Count, Place, Problem, counted
from greenproof.core.locate import SETTINGS_FILE
from greenproof.core.project import Project
from greenproof.core.settings import Settings
from greenproof.core.settings.coverage import floors_by_count
from greenproof.formats.register import Entry, Register
from greenproof.guards.policy.directions import Spot
from greenproof.guards.policy.effects import comparison
from greenproof.guards.policy.gate import Gate
from greenproof.guards.policy.loosening import Loosening


def _debts(old: Baseline, new: Baseline) -> Iterator[Loosening]:
    known = {debt.fingerprint for debt in old.findings}
    added = [debt for debt in new.findings if debt.fingerprint not in known]
    for rule, number in Counter(debt.rule for debt in added).items():
        before, after = (sum(debt.rule == rule for debt in side.findings) for side in (old, new))
        first = next(debt.path for debt in added if debt.rule == rule)
        what = f"{counted(number, 'new finding')} of {rule}, {'the first ' if number > 1 else ''}in {first}"
        message = f"the baseline takes on {what} (from {before:,} to {after:,})"
        yield Loosening(f"baseline {rule}", message, Place(BASELINE_FILE))


def _counts(old: Baseline, new: Baseline, settings: Settings) -> Iterator[Loosening]:
    def is_below(count: Count, floor: float) -> bool:
        return count.covered * 100 < floor * count.total

    for name, floor in floors_by_count(settings.coverage).items():
        before, after = old.coverage.get(name), new.coverage.get(name)
        if before and after:
            weaker = has_fallen(before, after)
        elif after:  # a first count stands in for the floor
            weaker = is_below(after, floor)
        else:
            weaker = before is not None and not is_below(before, floor)
        if weaker:
            was, now = (count or f"none (the floor of {floor:g}%)" for count in (before, after))
            message = f"the baseline's {name} coverage went from {was} to {now}"
            yield Loosening(f"baseline {name}", message, Place(BASELINE_FILE))


def _reset_clock(old: Entry, new: Entry) -> str | None:
    if len(new.renewals) < len(old.renewals):
        return f"`renewals` went from {len(old.renewals)} to {len(new.renewals)}"
    if new.added > old.added:
        return f"`added` went from {old.added} to {new.added}"
    if new.expires > old.expires and len(new.renewals) == len(old.renewals):
        return f"`expires` went from {old.expires} to {new.expires} with no renewal"
    return None


def _entries(old: Register, new: Register) -> Iterator[Loosening]:
    before = {row.id: row.entry for row in old.rows}
    for row in new.rows:
        if row.id not in before and not row.entry:
            yield Loosening(
                f"register {row.id}", f"the register gains an invalid entry: {row.id}", row.place()
            )
        elif row.entry and (was := before.get(row.id)) and (change := _reset_clock(was, row.entry)):
            yield Loosening(
                f"register {row.id}", f"the quarantine of {row.id} was reset: {change}", row.place()
            )


def _nested_projects(old: Gate, new: Gate) -> Iterator[Loosening]:
    for folder in sorted(old.nested.keys() & new.nested.keys()):
        if old.nested[folder] != new.nested[folder]:
            left = "now has settings of its own, so this project's checks leave it out"
            message = f"{folder}/ {left}" if new.nested[folder] else f"the settings of {folder}/ were deleted"
            yield Loosening(f"nested {folder}", message, Place(folder))


def loosenings(project: Project, old: Gate, new: Gate) -> Iterator[Loosening]:
    yield from _nested_projects(old, new) if old.settings or not new.settings else ()
    if old.settings is None or isinstance(new.settings, Problem):
        return
    if new.settings is None:
        message = "the settings were deleted, which drops every floor and contract and the guard on `pytest`"
        yield Loosening("settings", message, Place(SETTINGS_FILE))
    elif isinstance(old.settings, Problem):
        yield Loosening("settings", f"the old settings cannot be compared with these: {old.settings}", ())
    else:
        yield from comparison(project).tables(old.settings, new.settings, Spot())
        yield from _entries(old.register, new.register)
        yield from _debts(old.baseline, new.baseline)
        yield from _counts(old.baseline, new.baseline, new.settings)
