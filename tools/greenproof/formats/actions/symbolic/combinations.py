"""Applying a function that needs plain values, such as a script, to values that vary between runs.

Few combinations are all tried. With many, the outcome is left free, and the function is called only on the
runs that a search proposes. Each refusal becomes a law about the values that caused it.
"""

import itertools
import math
from collections.abc import Callable, Hashable, Sequence
from typing import Any, Protocol

from greenproof.formats.actions.expressions.functions import from_json, to_json
from greenproof.formats.actions.expressions.syntax import ExpressionError
from greenproof.formats.actions.expressions.values import UNKNOWN
from greenproof.formats.actions.symbolic.logic import (
    Choice,
    Deferred,
    Logic,
    Partial,
    Unknown,
    options_of,
    value_in,
)
from greenproof.formats.actions.symbolic.solver import FALSE, TRUE, Scenario, SearchLimit
from greenproof.formats.actions.symbolic.unknowns import as_texts

MAX_COMBINATIONS = 64
Point = tuple[int | None, ...]  # the option taken of each choice, or None for unknown text


class Variants:
    """The choices inside a value, and the plain value for each way of making them."""

    def __init__(self, logic: Logic, value: Any) -> None:
        self.logic, self.value = logic, value
        self.choices: list[Choice] = []
        self._positions: dict[Choice | Unknown, int] = {}
        self._collect(value)
        self.count = math.prod(len(choice.options) for choice in self.choices)

    def _collect(self, value: Any) -> None:
        if isinstance(value, Choice | Unknown):
            choice = as_texts(self.logic, value) if isinstance(value, Unknown) else value
            if isinstance(choice, Choice) and value not in self._positions:
                self._positions[value] = len(self.choices)
                self.choices.append(choice)
                self._collect([option for _, option in choice.options])
        elif isinstance(value, Deferred):
            self._collect(value.args)
        elif isinstance(value, list | tuple | dict) and not isinstance(value, Partial):
            for item in value.values() if isinstance(value, dict) else value:
                self._collect(item)

    def at(self, point: Point) -> Any:
        def plain(value: Any) -> Any:
            if not value or type(value) is str:
                return value if not isinstance(value, Partial) else UNKNOWN
            if isinstance(value, Choice | Unknown | Partial):
                position = None if isinstance(value, Partial) else self._positions.get(value)
                if position is None or (taken := point[position]) is None:
                    return UNKNOWN
                return plain(self.choices[position].options[taken][1])
            if isinstance(value, Deferred):
                return _applied(value.function, plain(value.args))
            if isinstance(value, dict):
                return {key: plain(item) for key, item in value.items()}
            return [plain(item) for item in value] if isinstance(value, list | tuple) else value

        return plain(self.value)

    def unsplit(self) -> Any:
        """With unknown text for all that varies."""
        return self.at((None,) * len(self.choices))

    def statement(self, point: Point) -> int:
        taken = zip(self.choices, point, strict=True)
        return self.logic.all(*(choice.options[i][0] for choice, i in taken if i is not None))

    def each(self) -> list[tuple[int, Any]]:
        points = itertools.product(*(range(len(choice.options)) for choice in self.choices))
        return [(holds, self.at(point)) for point in points if (holds := self.statement(point)) != FALSE]


def _applied(function: Callable[..., Any], args: list[Any]) -> Any:
    try:
        return function(*args)
    except ExpressionError:
        if function is from_json:  # of text that is partly unknown
            return UNKNOWN
        raise


def _with(point: Point, position: int, option: int | None) -> Point:
    return (*point[:position], option, *point[position + 1 :])


class Trial(Protocol):
    def outcomes(self, plain: Any) -> Sequence[Hashable]:
        """What the function can give for this value, the most usual first."""

    def bounds(self, plain: Any) -> Sequence[Hashable] | None:
        """All that it can give however the unknown text in the value is filled. None if that is not known."""

    def are_alike(self, first: Any, second: Any) -> bool:
        """Whether two outcomes could be the same, once unknown text is filled."""


class _Inspector:
    def __init__(self, variants: Variants, trial: Trial) -> None:
        self.variants, self.trial = variants, trial
        self.tried: dict[Point, Sequence[Hashable]] = {}
        self.usual: Point = (0,) * len(variants.choices)
        samples = [self.usual, *(p for i in range(len(self.usual)) for p in self._neighbours(self.usual, i))]
        samples += [self._filled((None,) * len(self.usual), option) for option in (1, 2, 3)]
        self.domain = list(dict.fromkeys(outcome for point in samples for outcome in self._outcomes(point)))
        self.widest = trial.bounds(variants.unsplit())
        self.domain += [
            o for o in self.widest or () if not any(trial.are_alike(o, known) for known in self.domain)
        ]
        self.outcome = variants.logic.pick(self.domain)

    def _rules_out(self, point: Point, claimed: Hashable) -> bool:
        bounds = self.trial.bounds(self.variants.at(point))
        return bounds is not None and not any(self.trial.are_alike(claimed, outcome) for outcome in bounds)

    def _outcomes(self, point: Point) -> Sequence[Hashable]:
        if point not in self.tried:
            self.tried[point] = self.trial.outcomes(self.variants.at(point))
        return self.tried[point]

    def _neighbours(self, point: Point, position: int) -> list[Point]:
        return [_with(point, position, i) for i in range(len(self.variants.choices[position].options))]

    def _filled(self, point: Point, option: int) -> Point:
        pairs = zip(point, self.variants.choices, strict=True)
        return tuple(min(option, len(choice.options) - 1) if i is None else i for i, choice in pairs)

    def __call__(self, scenario: Scenario) -> int:
        logic, choices = self.variants.logic, self.variants.choices
        point = tuple(next(i for i, (s, _) in enumerate(c.options) if scenario[s]) for c in choices)
        claimed = value_in(scenario, self.outcome)
        if claimed in self._outcomes(point):
            return TRUE
        if not any(outcome in self.domain for outcome in self._outcomes(point)):
            raise SearchLimit
        proved = self._proved_cause(point, claimed) if self.widest else None
        cause = proved or self._sampled_cause(point, claimed)
        return -logic.all(self.variants.statement(cause), logic.where(self.outcome, lambda o: o == claimed))

    def _proved_cause(self, point: Point, claimed: Hashable) -> Point | None:
        """A few values with which the outcome is impossible, whatever the others are."""
        for position in filter(point.__getitem__, range(len(point))):
            alone = _with((None,) * len(point), position, point[position])
            if self._rules_out(alone, claimed):
                return alone
        for position in range(len(point)):
            if self._rules_out(wider := _with(point, position, None), claimed):
                point = wider
        return point if len(point) - point.count(None) <= 3 else None

    def _sampled_cause(self, point: Point, claimed: Hashable) -> Point:
        """The values of which a change brings the outcome back. Others are changed singly and together."""
        simplest = point
        for position in range(len(point)):
            if claimed not in self._outcomes(simpler := _with(simplest, position, 0)):
                simplest = simpler
        cause = tuple(
            option if any(claimed in self._outcomes(p) for p in self._neighbours(simplest, i)) else None
            for i, option in enumerate(simplest)
        )
        covers = all(i is None or i == j for i, j in zip(cause, point, strict=True))
        holds = not any(claimed in self._outcomes(self._filled(cause, option)) for option in range(4))
        self.variants.logic.is_sampled |= covers and holds and None in cause
        return cause if covers and holds else point


class Predicate:
    """A test of some values, as a trial."""

    def __init__(self, test: Callable[..., bool]) -> None:
        self.test = test

    def outcomes(self, plain: Any) -> Sequence[Hashable]:
        return [False, True] if UNKNOWN in to_json(plain) else [self.test(*plain)]

    bounds = outcomes

    def are_alike(self, first: Any, second: Any) -> bool:
        return first is second


def outcome_of(logic: Logic, trial: Trial, value: Any) -> Any:
    variants = Variants(logic, value)
    if variants.count <= MAX_COMBINATIONS or len(variants.choices) == 1:
        possible = logic.choice((holds, tuple(trial.outcomes(plain))) for holds, plain in variants.each())
        return logic.choice((holds, logic.pick(outcomes)) for holds, outcomes in options_of(possible))
    inspector = _Inspector(variants, trial)
    logic.refiners.append(inspector)
    return inspector.outcome
