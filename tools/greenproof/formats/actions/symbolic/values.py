"""Values that are not plain: they differ between runs, or the files do not show them."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import Any

from greenproof.core.finding import Problem
from greenproof.formats.actions.symbolic.solver import FALSE, TRUE, Scenario

Options = list[tuple[int, Any]]


class Choice:
    """One of several values. In any run, the statement of exactly one option holds."""

    __slots__ = ("options", "result_of")

    def __init__(self, options: Options, result_of: str = "") -> None:
        self.options = options
        self.result_of = result_of  # a job's id. Then the options are all four results, possible or not


class Unknown:
    """A value that the files do not show. Each test of it is an input of the circuit."""

    def __init__(self, name: str, *, never: tuple[str, ...] = ()) -> None:
        self.name, self.never = name, never  # texts that it cannot be
        self.doubt: Problem | None = None  # set for what does not vary, but is not known
        self.equals: dict[str, tuple[int, str]] = {}  # by folded text
        self.tests: dict[Hashable, tuple[int, Callable[[str], bool]]] = {}
        self.members: dict[str, Any] = {}


class Partial(dict[str, Any]):
    """An object of which only some properties are known. With a name, the others are unknown."""

    def __init__(self, name: str, known: dict[str, Any] | None = None) -> None:
        super().__init__(known or {})
        self.rest = Unknown(name) if name else None

    def plus(self, more: dict[str, Any]) -> Partial:
        wider = Partial("", self | more)
        wider.rest = self.rest
        return wider


class Deferred:
    """A function of values that vary, left unapplied because their combinations may be too many."""

    def __init__(self, function: Callable[..., Any], args: Sequence[Any]) -> None:
        self.function, self.args = function, args


def is_symbolic(value: Any) -> bool:
    return isinstance(value, (Choice, Unknown, Deferred, Partial))


def varies(value: Any) -> bool:
    """Whether it, or anything in it, is symbolic."""
    if type(value) is str:
        return False
    if isinstance(value, (list, tuple, dict)) and not isinstance(value, Partial):
        return any(map(varies, value.values() if isinstance(value, dict) else value))
    return is_symbolic(value)


def options_of(value: Any) -> Options:
    if not isinstance(value, Choice):
        return [(TRUE, value)]
    return [option for option in value.options if option[0] != FALSE] if value.result_of else value.options


def value_in(scenario: Scenario, value: Any) -> Any:
    return next(option for holds, option in options_of(value) if scenario[holds])
