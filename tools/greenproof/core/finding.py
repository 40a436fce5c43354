"""What a guard says: findings, what it could not judge, and what it measured."""

from typing import Any, Literal

from msgspec import Struct

Severity = Literal["error", "warning"]


class Place(Struct, frozen=True):
    """A span on one line. Lines and columns count from 1, and 0 means the whole."""

    path: str  # relative to the project's root, with forward slashes
    line: int = 0
    column: int = 0
    width: int = 0

    def __str__(self) -> str:
        return ":".join(str(part) for part in (self.path, self.line, self.line and self.column) if part)


class Related(Struct, frozen=True):
    place: Place
    message: str


class Edit(Struct, frozen=True):
    """Replaces `start:end` of `Project.text(path)`."""

    path: str
    start: int
    end: int
    text: str


class Finding(Struct, frozen=True):
    rule: str
    message: str
    place: Place
    fix: str
    # What tells this finding from others of its rule in its file, across edits. Default: the message.
    key: str = ""
    related: tuple[Related, ...] = ()
    edits: tuple[Edit, ...] = ()  # what `check --fix` applies
    diagram: str = ""  # Mermaid, for the Markdown report
    # Caps the rule's severity, for a finding that rests on something uncertain or was acknowledged.
    only_warns: bool = False


class Rule(Struct, frozen=True):
    severity: Literal["error", "warning", "off"] = "error"
    # What must be at hand for the rule to be evaluated. Without it, a waiver is not called unused.
    needs: Literal["run", "base", None] = None
    can_baseline: bool = True
    shows_source: bool = True  # False where the line may hold a secret


class Problem(Struct, frozen=True):
    """Why something could not be judged, and what mends that."""

    cause: str
    place: Place | None = None
    fix: str = ""

    def __str__(self) -> str:
        return f"{self.place}: {self.cause}" if self.place else self.cause


class Unjudged(Exception):
    """Bad or missing input: exit code 2, with no traceback."""

    def __init__(self, cause: str, place: Place | None = None, fix: str = "") -> None:
        super().__init__(cause, place, fix)
        self.problem = Problem(cause, place, fix)

    def __str__(self) -> str:
        return str(self.problem)


class Count(Struct, frozen=True):
    covered: int
    total: int

    def __str__(self) -> str:
        return f"{self.covered:,} of {self.total:,}"


class Judgement(Struct):
    """One area's answer, before severities, waivers and the baseline."""

    summary: str = ""  # what was measured, or why the area does not apply
    findings: list[Finding] = []
    problems: list[Problem] = []
    notes: list[str] = []  # shown in every report, such as an exemption
    facts: dict[str, Any] = {}
    counts: dict[str, Count] = {}  # what `greenproof baseline` stores for a ratchet
    applicable: bool = True


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"
