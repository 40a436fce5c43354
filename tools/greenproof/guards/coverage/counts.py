"""What is known of one file, and arithmetic on it that never rounds in anyone's favour."""

import math
from collections.abc import Iterable
from fractions import Fraction
from typing import Literal

from msgspec import Struct

from greenproof.core.finding import Count, counted

Kind = Literal["line", "branch"]
KINDS: tuple[Kind, Kind] = ("line", "branch")
PLURALS = {"line": "lines", "branch": "branches"}


class Branch(Struct, frozen=True, array_like=True, gc=False):
    line: int
    way: str  # as in "jump to line 7"


class Tally(Struct, array_like=True):
    line: Count = Count(0, 0)
    branch: Count = Count(0, 0)

    def count(self, kind: Kind) -> Count:
        return self.line if kind == "line" else self.branch


class Measured(Struct, array_like=True):
    """A statement goes by its first line."""

    statements: list[int] = []
    missed: list[int] = []
    branches: list[int] = []  # a line once for each way out of it
    untaken: list[Branch] = []

    def tally(self) -> Tally:
        lines, branches = len(self.statements), len(self.branches)
        return Tally(Count(lines - len(self.missed), lines), Count(branches - len(self.untaken), branches))

    def only(self, statements: set[int], branches: set[int]) -> "Measured":
        return Measured(
            [line for line in self.statements if line in statements],
            [line for line in self.missed if line in statements],
            [line for line in self.branches if line in branches],
            [branch for branch in self.untaken if branch.line in branches],
        )


def total(files: Iterable[Tally], kind: Kind) -> Count:
    counts = [file.count(kind) for file in files]
    return Count(sum(count.covered for count in counts), sum(count.total for count in counts))


def missed(count: Count) -> int:
    return count.total - count.covered


def shortfall(count: Count, floor: float) -> int:
    """How many more must be covered to reach `floor` per cent."""
    return max(0, math.ceil(Fraction(str(floor)) * count.total / 100) - count.covered)


def percent(count: Count) -> str:
    tenths = 1000 * count.covered // count.total if count.total else 1000
    return f"{tenths / 10:g}%"


def amount(number: int, kind: str) -> str:
    return counted(number, kind, PLURALS[kind])


def share(count: Count, kind: Kind) -> str:
    return f"{percent(count)} of {PLURALS[kind]} ({count})" if count.total else f"no {PLURALS[kind]}"
