"""All the ways in which one run can go: the statements about it, and the questions asked of them."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import pairwise, product
from typing import Any

from greenproof.core.finding import Problem
from greenproof.formats.actions.symbolic.solver import FALSE, TRUE, Circuit, Scenario, SearchLimit, Solver
from greenproof.formats.actions.symbolic.values import Choice, options_of

MAX_REFINEMENTS = 5_000


class Logic(Circuit):
    def __init__(self) -> None:
        super().__init__()
        self.words: dict[int, str] = {}  # for an input and for its negation, where a reader would care
        self.doubts: dict[int, Problem] = {}  # inputs that are true if a guess turns out badly
        self.disputes: dict[int, str] = {}  # inputs that are true if GitHub does what nobody has verified
        self.accidents: list[int] = []  # statements that something fails for no reason in the workflow
        self.constraints: list[int] = []  # true in every real run
        self.refiners: list[
            Callable[[Scenario], int]
        ] = []  # each gives a constraint that a run breaks, or TRUE
        self.preferences: list[int] = []  # kinds of run to look among first
        self.memo: dict[Hashable, Any] = {}
        self._solver = Solver(self)

    def maybe(self, if_true: str = "", if_false: str = "") -> int:
        statement = self.input()
        self.words |= {s: words for s, words in ((statement, if_true), (-statement, if_false)) if words}
        return statement

    def accident(self) -> int:
        self.accidents.append(statement := self.input())
        return statement

    def doubt(self, problem: Problem) -> int:
        self.doubts[statement := self.input()] = problem
        return statement

    def dispute(self, assumption: str) -> int:
        self.disputes[statement := self.input()] = assumption
        return statement

    def flag(self, name: str) -> Any:
        return self.boolean(self.maybe(f"`{name}` is true", f"`{name}` is false"))

    def boolean(self, statement: int) -> Any:
        return self.choice([(-statement, False), (statement, True)])

    def choice(self, options: Iterable[tuple[int, Any]]) -> Any:
        """A plain value when only one is possible. The statements must exclude each other and cover all."""
        options = list(options)
        if len(options) == 1 and options[0][0] == TRUE:
            return options[0][1]
        merged: dict[object, tuple[list[int], Any]] = {}
        for outer, value in options:
            for inner, option in options_of(value):
                if (holds := self.all(outer, inner)) != FALSE:
                    key = id(option) if isinstance(option, list | dict) else (type(option), option)
                    merged.setdefault(key, ([], option))[0].append(holds)
        flat = [(self.any(*statements), option) for statements, option in merged.values()]
        return Choice(flat) if flat[1:] else flat[0][1] if flat else None

    def apply(self, function: Callable[..., Any], *args: Any) -> Any:
        """The function of each combination of the arguments' options."""
        if not any(isinstance(arg, Choice) for arg in args):
            return function(*args)
        cases = (zip(*case, strict=True) for case in product(*map(options_of, args)))
        possible = ((self.all(*statements), values) for statements, values in cases)
        return self.choice((holds, function(*values)) for holds, values in possible if holds != FALSE)

    def either(self, statement: int, then: Any, otherwise: Any) -> Any:
        if statement in (TRUE, FALSE):
            return then if statement == TRUE else otherwise
        return self.choice([(statement, then), (-statement, otherwise)])

    def pick(self, values: Sequence[Any]) -> Any:
        """Any of the values, and the first unless a question needs another."""
        options, rest = [], TRUE
        for value in values[1:]:
            options.append((self.all(rest, chosen := self.input()), value))
            rest = self.all(rest, -chosen)
        return self.choice([(rest, values[0]), *options])

    def where(self, value: Any, test: Callable[[Any], object]) -> int:
        return self.any(*(holds for holds, option in options_of(value) if test(option)))

    def at_least(self, statements: Sequence[int], most: int) -> list[int]:
        """The statements that at least one of these holds, that at least two do, and so on up to `most`."""
        if most == 1:
            return [self.any(*statements)]
        counts = [TRUE] + [FALSE] * most
        for statement in statements:
            counts[1:] = [self.any(more, self.all(fewer, statement)) for fewer, more in pairwise(counts)]
        return counts[1:]

    def find(self, *statements: int) -> Scenario | None:
        """A real run in which all the statements hold, with nothing amiss that they do not call for."""
        if FALSE in statements:
            return None
        exhausted: set[int] = set()
        self._solver.steps = 0
        for _ in range(MAX_REFINEMENTS):
            preferred = next((each for each in self.preferences if each not in exhausted), TRUE)
            if scenario := self._solver.solve([*self.constraints, *statements, preferred]):
                broken = [constraint for refine in self.refiners if (constraint := refine(scenario)) != TRUE]
                if not broken:
                    return scenario
                self.constraints += broken
            elif preferred == TRUE:
                return None
            else:
                exhausted.add(preferred)
        raise SearchLimit

    def circumstances(self, scenario: Scenario, statement: int) -> list[str]:
        """In words, the unknowns without which the statement would not hold in the scenario."""
        found = []
        for node in sorted(self.inputs_of(statement)):
            words = self.words.get(node if scenario[node] else -node)
            if words and (scenario[node] or not Scenario(self, scenario.chosen | {node})[statement]):
                found.append(words)
        return list(dict.fromkeys(found))

    def inputs_of(self, statement: int) -> set[int]:
        pending, seen = [abs(statement)], {abs(statement)}
        for node in pending:
            parts = set(map(abs, self.gates[node] or ())) - seen
            pending += parts
            seen |= parts
        return {node for node in seen if self.gates[node] is None}
