"""The guard's record, which every process appends to and the code under test never sees.

It goes through `FileIO` alone, as tests replace `open` and the functions of `os`.
"""

import ast
import contextlib
from collections.abc import Iterable
from io import FileIO
from typing import Literal, NamedTuple

from greenproof.sandbox.plan import Plan

Kind = Literal[
    "network",  # a breach. `subject` is the destination
    "write",  # a breach. `subject` is the path
    "variable",  # a breach under unittest. `subject` is what a skipped test asked for
    "touched",  # `subject` is the last part of a path that a test process itself changed
    "blamed",  # `subject` is the test that made the breach at `offset`
    "expected",  # the same, for a test that declared it
    "report",  # `subject` is a path that the runner writes
    "database",  # `subject` is the path of an SQLite file that the run opened
    "session",  # a test runner has joined, and will say when its tests start programs
]
BREACHES = ("network", "write", "variable")


class Entry(NamedTuple):
    kind: Kind
    subject: str = ""
    text: str = ""  # the sentence to show
    lineage: tuple[int, ...] = ()  # the process that did it, then its ancestors
    offset: int = -1


def ledger_path(plan: Plan) -> str:
    return f"{plan.folder}/ledger"


def record(plan: Plan, entry: Entry) -> None:
    # A program that outlives its guard has nobody to tell.
    with contextlib.suppress(FileNotFoundError), FileIO(ledger_path(plan), "a") as file:
        file.write(f"{tuple(entry)!a}\n".encode())


class Reader:
    """Reads on from where it stopped. A forked copy keeps a position of its own."""

    def __init__(self, plan: Plan) -> None:
        self._path = ledger_path(plan)
        self._file = FileIO(self._path)
        self._position = self._file.seek(0, 2)

    def has_news(self) -> bool:
        return self._file.seek(0, 2) != self._position

    def take(self) -> list[Entry]:
        """The new entries. A breach gets its place in the file as its `offset`."""
        with FileIO(self._path) as file:
            file.seek(self._position)
            *lines, _unfinished = file.readall().split(b"\n")
        entries = []
        for line in lines:
            entry = Entry(*ast.literal_eval(line.decode()))
            entries.append(entry._replace(offset=self._position) if entry.kind in BREACHES else entry)
            self._position += len(line) + 1
        return entries

    def close(self) -> None:
        self._file.close()


def open_breaches(entries: list[Entry]) -> list[Entry]:
    """The breaches that no test expected."""
    expected = {entry.offset for entry in entries if entry.kind == "expected"}
    return [entry for entry in entries if entry.kind in BREACHES and entry.offset not in expected]


def subjects(entries: Iterable[Entry], kind: Kind) -> set[str]:
    return {entry.subject for entry in entries if entry.kind == kind}
