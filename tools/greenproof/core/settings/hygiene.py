"""The `[hygiene]` table."""

from typing import Annotated

from greenproof.core.settings.declare import Safe, Table, reason, setting


class Ban(Table):
    path: Annotated[str, setting(Safe.SAME, "The files in which it is banned.")]
    reason: Annotated[str, reason("Why, and what to use instead.")]
    api: Annotated[str | None, setting(Safe.SAME, "A module or one of its members.")] = None
    text: Annotated[str | None, setting(Safe.SAME, "A regular expression.")] = None


class MustPass(Table):
    name: Annotated[str, setting(Safe.FREE, "What these tests show.")]
    tests: Annotated[str, setting(Safe.SAME, "A test id, in which `*` is any text.")]


class Metric(Table):
    file: Annotated[str, setting(Safe.SAME, "A JSON file that a recorded run writes.")]
    key: Annotated[str, setting(Safe.SAME, "The dotted path of a number in it.")]
    min: Annotated[float | None, setting(Safe.HIGHER, "The lowest value that passes.")] = None
    max: Annotated[float | None, setting(Safe.LOWER, "The highest value that passes.")] = None


class HygieneSettings(Table):
    ban: Annotated[list[Ban], setting(Safe.MORE, "Calls, imports or text that are forbidden.")] = []
    must_pass: Annotated[list[MustPass], setting(Safe.MORE, "Tests that must have run and passed.")] = []
    metric: Annotated[list[Metric], setting(Safe.MORE, "Floors and ceilings on measured values.")] = []
