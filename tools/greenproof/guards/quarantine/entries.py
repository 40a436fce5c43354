"""Which entries of the register hold today, and what is wrong with the others."""

import posixpath
from collections import Counter
from collections.abc import Iterator
from datetime import timedelta
from shlex import quote

from msgspec import Struct

from greenproof.core.finding import Finding, Place, Related, counted
from greenproof.core.git import git_answer
from greenproof.core.project import Project, once
from greenproof.formats.register import Entry, Row, load_register, parse_register, without_parameters

WARNING_DAYS = 7


class Standing(Struct):
    row: Row
    findings: list[Finding]

    @property
    def holds(self) -> Entry | None:
        """The entry, if it masks its test's failures."""
        spoiled = any(f.rule != "quarantine/expiring" and not f.only_warns for f in self.findings)
        return None if spoiled else self.row.entry


def days_left(project: Project, entry: Entry) -> int:
    return (entry.expires - project.today).days


def when(days: int) -> str:
    return (
        "today" if not days else f"in {counted(days, 'day')}" if days > 0 else f"{counted(-days, 'day')} ago"
    )


def _finding(rule: str, row: Row, message: str, place: Place, fix: str, *, warns: bool = False) -> Finding:
    subject = f"the entry for {row.id}" if row.id else "an entry"
    return Finding(f"quarantine/{rule}", f"{subject} {message}", place, fix, key=row.id, only_warns=warns)


def _malformed(row: Row) -> Finding:
    message = "; ".join(fault.message for fault in row.faults)
    return _finding(
        "invalid-entry", row, message, row.faults[0].place, "mend it: until then it masks nothing"
    )


def _impossible_dates(project: Project, row: Row, entry: Entry) -> Iterator[Finding]:
    days = [entry.added, *(renewal.date for renewal in entry.renewals)]
    fix = "write the true dates, in UTC"
    if entry.added > project.today:
        yield _finding(
            "invalid-entry", row, f"was added on {entry.added}, in the future", row.place("added"), fix
        )
    elif max(days) > project.today:
        yield _finding("invalid-entry", row, "has a renewal in the future", row.place("renewals"), fix)
    elif days != sorted(days):
        yield _finding("invalid-entry", row, "has renewals out of order", row.place("renewals"), fix)
    elif entry.expires < days[-1]:
        message = f"expires before it was {'renewed' if entry.renewals else 'added'}"
        yield _finding("invalid-entry", row, message, row.place("expires"), fix)


def _past_limits(project: Project, row: Row, entry: Entry) -> Iterator[Finding]:
    limits = project.settings.quarantine
    start = entry.renewals[-1].date if entry.renewals else entry.added
    if (term := (entry.expires - start).days) > limits.max_days:
        message = f"runs for {counted(term, 'day')}, and max-days is {limits.max_days}"
        fix = f"set `expires` to {start + timedelta(limits.max_days)} or earlier"
        yield _finding("term-too-long", row, message, row.place("expires"), fix)
    if len(entry.renewals) > limits.max_renewals:
        message = f"has {counted(len(entry.renewals), 'renewal')}, and max-renewals is {limits.max_renewals}"
        yield _finding("too-many-renewals", row, message, row.place("renewals"), "mend the test or delete it")


def _is_spared(project: Project, entry: Entry) -> bool:
    """Whether this is a change, within the grace period, that touches neither the entry nor its test."""
    settings = project.settings.quarantine
    if -days_left(project, entry) > settings.grace_days or not (base := project.base):
        return False
    if base.commit == git_answer(project.root, "rev-parse", "HEAD"):
        return False
    before = git_answer(project.root, "show", f"{base.commit}:./{settings.register}")
    if before is None or entry not in parse_register(settings.register, before.encode()).entries:
        return False
    test_file = f":(literal){entry.id.partition('::')[0]}"
    return git_answer(project.root, "diff", "--quiet", base.commit, "--", test_file) is not None


def _expiry(project: Project, row: Row, entry: Entry) -> Iterator[Finding]:
    left, test = days_left(project, entry), quote(entry.id)
    fix = f"mend the test, then: greenproof quarantine release {test} --verify 20"
    if len(entry.renewals) < project.settings.quarantine.max_renewals:
        fix += f"; or: greenproof quarantine renew {test} --reason ..."
    detail = f"{when(left)}, on {entry.expires} (owner: {entry.owner})"
    if left < 0:
        spared = _is_spared(project, entry)
        message = f"expired {detail}" + ("; grace-days spares this change" if spared else "")
        yield _finding("expired", row, message, row.place("expires"), fix, warns=spared)
    elif left <= WARNING_DAYS:
        yield _finding("expiring", row, f"expires {detail}", row.place("expires"), fix)


def _own_findings(project: Project, row: Row) -> list[Finding]:
    if not (entry := row.entry):
        return [_malformed(row)]
    path, _, name = entry.id.partition("::")
    if path != (clean := posixpath.normpath(path.replace("\\", "/"))):
        message = "does not spell the path as pytest does"
        return [_finding("invalid-entry", row, message, row.place(), f"write {clean}::{name}")]
    return (
        list(_impossible_dates(project, row, entry))
        or list(_past_limits(project, row, entry))
        or list(_expiry(project, row, entry))
    )


def _duplicate(row: Row, other: Row) -> Finding:
    message = f"{row.id} is listed twice, and so has two ends"
    related = (Related(other.place(), "the other entry"),)
    return Finding("quarantine/duplicate", message, row.place(), "keep one entry", row.id, related)


@once
def standings(project: Project) -> list[Standing]:
    rows = load_register(project).rows
    first = {row.id: row for row in reversed(rows) if row.id}
    result = []
    for row in rows:
        other = first.get(without_parameters(row.id)) or first.get(row.id, row)
        result.append(
            Standing(row, _own_findings(project, row) if other is row else [_duplicate(row, other)])
        )
    return result


def holding_entries(project: Project) -> dict[str, Entry]:
    """The entries that mask, by id. Of two for one id, neither does."""
    listed = Counter(standing.row.id for standing in standings(project))
    entries = (standing.holds for standing in standings(project))
    return {entry.id: entry for entry in entries if entry and listed[entry.id] == 1}
