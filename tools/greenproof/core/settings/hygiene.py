"""The `[hygiene]` table."""

import math
import re
from typing import Annotated

from msgspec import field

from greenproof.core.settings.declare import Safe, Table, setting

# As people say them. No import has these names, so such a ban would never find anything.
_FULL_NAMES = {
    **{f"datetime.{name}": f"datetime.datetime.{name}" for name in ("now", "utcnow", "today")},
    "date.today": "datetime.date.today",
}


def _check_api(api: str) -> None:
    if not all(part.isidentifier() for part in api.split(".")):
        raise ValueError(f"`api` must be a dotted name such as `uuid.uuid4`, not `{api}`")
    if api in _FULL_NAMES:
        raise ValueError(f"`api` must start with its module: write `{_FULL_NAMES[api]}`")


def _check_text(text: str) -> None:
    try:
        matches_nothing = re.search(text, "")
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"`text` is not a regular expression: {error}") from None
    if matches_nothing:
        raise ValueError("`text` matches the empty text, and so every file")


class Ban(Table):
    path: Annotated[str, setting(Safe.WIDER, "The files in which it is banned.", pattern=r"\S")]
    reason: Annotated[str, setting(Safe.FREE, "Why, and what to use instead.", pattern=r"\S")]
    api: Annotated[str | None, setting(Safe.SAME, "A module or one of its members.")] = None
    text: Annotated[str | None, setting(Safe.SAME, "A regular expression.")] = None
    spared: Annotated[list[str], setting(Safe.FEWER, "Files under `path` that may use it.")] = field(
        default=[], name="except"
    )

    def __post_init__(self) -> None:
        if (self.api is None) == (self.text is None):
            raise ValueError("needs either `api` or `text`")
        if self.api is not None:
            _check_api(self.api)
        if self.text is not None:
            _check_text(self.text)


class MustPass(Table):
    name: Annotated[str, setting(Safe.FREE, "What these tests show.", pattern=r"\S")]
    tests: Annotated[
        str | list[str], setting(Safe.WIDER, "A test id, class, file or folder, or a list. `*` is any text.")
    ]

    @property
    def patterns(self) -> list[str]:
        return [self.tests] if isinstance(self.tests, str) else self.tests

    def __post_init__(self) -> None:
        if not self.patterns or not all(map(str.strip, self.patterns)):
            raise ValueError("`tests` must not be empty")


class Metric(Table):
    file: Annotated[str, setting(Safe.SAME, "A JSON file that a recorded run writes.", pattern=r"\S")]
    key: Annotated[str, setting(Safe.SAME, "The dotted path of a number in it.", pattern=r"\S")]
    min: Annotated[float | None, setting(Safe.HIGHER, "The lowest value that passes.")] = None
    max: Annotated[float | None, setting(Safe.LOWER, "The highest value that passes.")] = None

    def __post_init__(self) -> None:
        bounds = [bound for bound in (self.min, self.max) if bound is not None]
        if not bounds or not all(map(math.isfinite, bounds)):
            raise ValueError("needs a finite `min`, `max` or both")
        if bounds[0] > bounds[-1]:
            raise ValueError("`min` is above `max`, so no value can pass")


class HygieneSettings(Table):
    ban: Annotated[list[Ban], setting(Safe.MORE, "Calls, imports or text that are forbidden.")] = []
    must_pass: Annotated[list[MustPass], setting(Safe.MORE, "Tests that must have run and passed.")] = []
    metric: Annotated[list[Metric], setting(Safe.MORE, "Floors and ceilings on measured values.")] = []
