"""The `[[workflows.contract]]` tables."""

import re
from collections.abc import Iterator
from typing import Annotated, Any, Literal

from greenproof.core.settings.declare import Safe, Table, setting

ByPath = str | list[Any] | dict[str, Any]


def by_path(given: ByPath, *, nested: bool = True) -> Iterator[tuple[str, list[Any]]]:
    """Each path with its items. The empty path is anywhere. With `nested`, a table goes on with the path."""
    for path, items in given.items() if isinstance(given, dict) else [("", given)]:
        if nested and isinstance(items, dict):
            yield from ((f"{path}.{inner}", each) for inner, each in by_path(items))
        elif items != []:
            yield path, items if isinstance(items, list) else [items]


class StepSelector(Table):
    id: Annotated[str | None, setting(Safe.SAME, "The step's id.")] = None
    name: Annotated[str | None, setting(Safe.SAME, "The step's name.")] = None
    uses: Annotated[str | None, setting(Safe.SAME, "The action, with or without its version.")] = None
    runs: Annotated[str | None, setting(Safe.SAME, "A command that the step runs, with arguments.")] = None


class Occasion(Table):
    event: Annotated[str, setting(Safe.SAME, "The event's name.")]
    branch: Annotated[str | None, setting(Safe.SAME, "The branch.")] = None
    tag: Annotated[str | None, setting(Safe.SAME, "The tag.")] = None


class Contract(Table):
    name: Annotated[str, setting(Safe.FREE, "What the contract promises, in words.", pattern=r"\S")]
    workflow: Annotated[str, setting(Safe.SAME, "The workflow's file name.")] = "*"
    job: Annotated[str | None, setting(Safe.COMPUTED, "The job's id. Unset: the workflow itself.")] = None
    step: Annotated[StepSelector | None, setting(Safe.COMPUTED, "Selects steps of the job.")] = None
    only_on: Annotated[list[Occasion] | None, setting(Safe.FEWER, "The only occasions for it to run.")] = None
    after: Annotated[list[str], setting(Safe.MORE, "Jobs without whose success it never starts.")] = []
    permissions: Annotated[
        dict[str, Literal["none", "read", "write"]] | None, setting(Safe.COMPUTED, "The token's most.")
    ] = None
    secrets: Annotated[list[str] | None, setting(Safe.FEWER, "The only secrets that may reach it.")] = None
    count: Annotated[int | None, setting(Safe.SAME, "How many things the selector matches.")] = None
    equals: Annotated[dict[str, Any], setting(Safe.MORE, "Values at dotted paths.")] = {}
    includes: Annotated[
        ByPath, setting(Safe.MORE, "Items that the values at paths hold, or that are anywhere.")
    ] = {}
    matches: Annotated[ByPath, setting(Safe.MORE, "Patterns found in the values at paths, or anywhere.")] = {}
    forbids: Annotated[ByPath, setting(Safe.MORE, "Patterns found nowhere, or not at paths.")] = []
    absent: Annotated[list[str], setting(Safe.MORE, "Paths that have no value.")] = []
    before: Annotated[StepSelector | None, setting(Safe.SAME, "Steps that must come later.")] = None

    def __post_init__(self) -> None:
        if self.before and not self.step:
            raise ValueError("`before` orders steps, so it needs `step`")
        for _, patterns in (*by_path(self.matches), *by_path(self.forbids)):
            for pattern in patterns:
                try:
                    re.compile(pattern)
                except (re.error, TypeError) as error:
                    raise ValueError(f"`{pattern}` is not a regular expression: {error}") from None
