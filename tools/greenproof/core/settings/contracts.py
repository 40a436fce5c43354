"""The `[[workflows.contract]]` tables."""

from typing import Annotated, Any, Literal

from greenproof.core.settings.declare import Safe, Table, setting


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
    includes: Annotated[dict[str, Any], setting(Safe.MORE, "Items that the values at paths hold.")] = {}
    matches: Annotated[dict[str, str], setting(Safe.MORE, "Patterns found in the values at paths.")] = {}
    forbids: Annotated[
        list[str] | dict[str, str | list[str]], setting(Safe.MORE, "Patterns found nowhere, or not at paths.")
    ] = []
    absent: Annotated[list[str], setting(Safe.MORE, "Paths that have no value.")] = []
    before: Annotated[StepSelector | None, setting(Safe.SAME, "Steps that must come later.")] = None
