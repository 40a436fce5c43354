"""The choices inside a value, and the plain value for each way of making them."""

import itertools
import math
from collections.abc import Callable, Container, Iterator, Sequence
from typing import Any

from greenproof.formats.actions.expressions.syntax import ExpressionError
from greenproof.formats.actions.expressions.values import UNKNOWN, to_text
from greenproof.formats.actions.symbolic.logic import Logic
from greenproof.formats.actions.symbolic.solver import FALSE, TRUE, Scenario
from greenproof.formats.actions.symbolic.unknowns import as_texts
from greenproof.formats.actions.symbolic.values import Choice, Deferred, Partial, Unknown, options_of

MAX_COMBINATIONS = 64  # so few are all worked out at once
Point = tuple[int | None, ...]  # the option taken of each choice, or None for unknown text
_FIRST_MARK = 0xF0000  # private-use characters, each of which marks where a choice stands in a text
MARK = "[\U000f0000-\U0010ffff]"


def mark(position: int) -> str:
    return chr(_FIRST_MARK + position)


def position_of(character: str) -> int:
    return ord(character) - _FIRST_MARK


class Combinations:
    def __init__(self, logic: Logic, value: Any) -> None:
        self.logic, self.value = logic, value
        self.choices: list[Choice] = []
        self.positions: dict[Choice | Unknown, int] = {}
        self._collect(value)

    def _collect(self, value: Any) -> None:
        if isinstance(value, Choice | Unknown):
            choice = as_texts(self.logic, value) if isinstance(value, Unknown) else value
            if isinstance(choice, Choice) and value not in self.positions:
                self.positions[value] = len(self.choices)
                self.choices.append(choice)
                self._collect([option for _, option in choice.options if type(option) is not str])
        elif isinstance(value, Deferred):
            self._collect(value.args)
        elif isinstance(value, list | tuple | dict) and not isinstance(value, Partial):
            for item in value.values() if isinstance(value, dict) else value:
                self._collect(item)

    def possible(self, position: int) -> list[int]:
        return [i for i, (holds, _) in enumerate(self.choices[position].options) if holds != FALSE]

    def are_at_most(self, limit: int) -> bool:
        sizes = (len(self.possible(position)) for position in range(len(self.choices)))
        return len(self.choices) <= limit.bit_length() and math.prod(sizes) <= limit

    def at(self, point: Sequence[int | None], marked: Container[int] = ()) -> Any:
        def plain(value: Any) -> Any:
            if not value or type(value) is str:
                return value if not isinstance(value, Partial) else UNKNOWN
            if isinstance(value, Choice | Unknown | Partial):
                position = None if isinstance(value, Partial) else self.positions.get(value)
                if position is None or (taken := point[position]) is None:
                    return mark(position) if position is not None and position in marked else UNKNOWN
                return plain(self.choices[position].options[taken][1])
            if isinstance(value, Deferred):
                return _applied(value.function, plain(value.args))
            if isinstance(value, dict):
                return {key: plain(item) for key, item in value.items()}
            return [plain(item) for item in value] if isinstance(value, list | tuple) else value

        return plain(self.value)

    def blurred(self, marked: Container[int] = ()) -> Any:
        """With unknown text for all that varies, or with the mark of its position."""
        return self.at((None,) * len(self.choices), marked)

    def point_in(self, scenario: Scenario) -> Point:
        return tuple(next(i for i, (s, _) in enumerate(c.options) if scenario[s]) for c in self.choices)

    def statement(self, point: Point) -> int:
        taken = zip(self.choices, point, strict=True)
        return self.logic.all(*(choice.options[i][0] for choice, i in taken if i is not None))

    def each(self) -> Iterator[tuple[int, Any]]:
        points = itertools.product(*map(self.possible, range(len(self.choices))))
        return ((holds, self.at(point)) for point in points if (holds := self.statement(point)) != FALSE)


def _applied(function: Callable[..., Any], args: list[Any]) -> Any:
    try:
        return function(*args)
    except ExpressionError:  # as `fromJSON` of text that is partly unknown
        return UNKNOWN


def possible_texts(logic: Logic, value: Any, limit: int = MAX_COMBINATIONS) -> list[tuple[int, str]]:
    """Each text that a value can be, and when. Parts that are not known are UNKNOWN."""
    if type(value) is str:
        return [(TRUE, value)]
    combinations = Combinations(logic, value)
    if not combinations.are_at_most(limit):
        return [(TRUE, to_text(combinations.blurred()))]
    return options_of(logic.choice((holds, to_text(plain)) for holds, plain in combinations.each()))
