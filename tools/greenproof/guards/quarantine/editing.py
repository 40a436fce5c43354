"""Adding, renewing and releasing entries, one process at a time."""

import codecs
import contextlib
import sys
from collections.abc import Callable, Iterator
from datetime import date, timedelta
from shlex import quote

import msgspec

from greenproof.core.files import state_folder, write_atomically
from greenproof.core.finding import Place, Unjudged, counted
from greenproof.core.project import Project
from greenproof.core.suggest import did_you_mean
from greenproof.formats.register import (
    Entry,
    Register,
    Renewal,
    Row,
    covers,
    load_register,
    parse_register,
    project_id,
)
from greenproof.formats.register_edit import with_entry_added, with_entry_renewed, without_entry


@contextlib.contextmanager
def _locked(project: Project) -> Iterator[None]:
    """The system frees the lock when its process ends, so a kill leaves none behind."""
    with open(state_folder(project.root) / "quarantine.lock", "wb") as file:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(file.fileno(), msvcrt.LK_LOCK, 1)
        else:
            import fcntl

            fcntl.flock(file, fcntl.LOCK_EX)
        yield


def _edit(project: Project, change: Callable[[Register], str]) -> None:
    path = project.settings.quarantine.register
    with _locked(project):
        data = project.data(path) if (project.root / path).exists() else b""
        text = change(parse_register(path, data))
        write_atomically(
            project.root / path, text.encode("utf-8-sig" if data.startswith(codecs.BOM_UTF8) else "utf-8")
        )


def expiry(project: Project, days: int | None, default: int) -> date:
    most = project.settings.quarantine.max_days
    if (days := min(default, most) if days is None else days) > most:
        place = project.setting_place("quarantine", "max-days")
        raise Unjudged(f"--days {days} is more than max-days, which is {most}", place if place.line else None)
    return project.today + timedelta(days)


def _index_of(register: Register, test: str) -> int:
    """The last row for the test, so that releasing a duplicate leaves the first."""
    ids = [row.id for row in register.rows]
    if test not in ids:
        raise Unjudged(f"has no entry for {test}", Place(register.path), did_you_mean(test, ids))
    return len(ids) - 1 - ids[::-1].index(test)


def listed_row(project: Project, typed: str) -> Row:
    register = load_register(project)
    is_exact = any(row.id == typed for row in register.rows)
    return register.rows[_index_of(register, typed if is_exact else project_id(project, typed))]


def add(project: Project, entry: Entry) -> None:
    def change(register: Register) -> str:
        for row in register.rows:
            if covers(row.id, entry.id) or covers(entry.id, row.id):
                fix = f"greenproof quarantine renew {quote(row.id)} --reason ..., or release it first"
                raise Unjudged(f"{row.id} is already listed", row.place(), fix)
        if len(register.rows) >= (most := project.settings.quarantine.max_entries):
            fix = "mend a listed test and release it first"
            raise Unjudged(f"is full: max-entries is {most}", Place(register.path), fix)
        return with_entry_added(register, entry)

    _edit(project, change)


def renew(project: Project, test: str, reason: str, expires: date) -> None:
    def change(register: Register) -> str:
        row = register.rows[index := _index_of(register, test)]
        if not (entry := row.entry):
            raise Unjudged(f"the entry {row.faults[0].message}", row.faults[0].place, "mend it first")
        if len(entry.renewals) >= (most := project.settings.quarantine.max_renewals):
            cause = f"{test} has had {counted(len(entry.renewals), 'renewal')}, and max-renewals is {most}"
            raise Unjudged(cause, row.place(), "mend the test or delete it")
        renewals = [*entry.renewals, Renewal(project.today, reason, entry.expires)]
        return with_entry_renewed(
            register, index, msgspec.structs.replace(entry, expires=expires, renewals=renewals)
        )

    _edit(project, change)


def release(project: Project, test: str) -> None:
    _edit(project, lambda register: without_entry(register, _index_of(register, test)))
