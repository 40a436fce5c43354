"""What the rest of a run can see of one way for a script to end."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any

from msgspec import Struct

from greenproof.core.finding import Problem
from greenproof.core.project import Project
from greenproof.formats.shell.losses import LOSSES

if TYPE_CHECKING:
    from greenproof.formats.shell.results import Exit, Failure, Outcome

Pairs = tuple[tuple[str, str | None], ...]  # None for an unknown value, and the name `*` for unknown names
_ON_PURPOSE = {LOSSES[way][0] for way in ("or", "make", "tox")}


class Ending(Struct, frozen=True):
    ok: bool
    passed: frozenset[str] = frozenset()  # goals: the commands that a question is about
    failed: frozenset[str] = frozenset()  # without those that a retry made good or that are masked on purpose
    outputs: Pairs = ()
    env: Pairs = ()
    doubt: Problem | None = None  # why it may not be able to end so
    unread: Problem | None = None  # code that cannot be read ran
    deliberate: bool = False  # it fails by its own decision

    @property
    def effect(self) -> tuple[Any, ...]:
        return self.ok, self.passed, self.failed, self.outputs, self.env

    @property
    def rank(self) -> tuple[Any, ...]:
        """The most usual sorts first."""
        return not self.ok, len(self.failed), -len(self.passed), self.doubt is not None


def _is_retried(outcome: Outcome, goal: str) -> bool:
    return any(c.matches(goal) and (c.rerun or c.after_or) for c in outcome.commands)


def _failures(outcome: Outcome, end: Exit) -> dict[str, Failure]:
    return {g: how for g, how in end.failed.items() if not (g in end.passed and _is_retried(outcome, g))}


def _is_on_purpose(project: Project, failure: Failure) -> bool:
    """`|| true` or make's `-`, but not a status that is saved and then forgotten."""
    if failure.cause not in _ON_PURPOSE:
        return False
    place = failure.command.place
    rest = project.text(place.path).split("\n", place.line - 1)[-1]
    return not re.match(r"(?:\\\s+|.)*?\|\|[\s{\\]*\w+=", rest)


def masked_on_purpose(project: Project, outcome: Outcome, end: Exit) -> dict[str, Failure]:
    return {g: how for g, how in _failures(outcome, end).items() if end.ok and _is_on_purpose(project, how)}


def ending_of(project: Project, outcome: Outcome, end: Exit, keeps_outputs: bool) -> Ending:
    stated = [fact.command for fact in project.settings.workflows.assume if fact.command]
    opaque = end.opaque if end.opaque and not any(map(end.opaque.names, stated)) else None
    outputs = {**end.outputs, **({"*": None} if opaque else {})} if keeps_outputs else {}
    return Ending(
        end.ok,
        end.passed,
        frozenset(_failures(outcome, end).keys() - masked_on_purpose(project, outcome, end).keys()),
        tuple(sorted(outputs.items())),
        tuple(sorted(end.env.items())),
        end.doubt,
        Problem(f"what `{opaque}` does cannot be read", opaque.place) if opaque else None,
        not end.ok and not end.by_chance and not end.failed,
    )
