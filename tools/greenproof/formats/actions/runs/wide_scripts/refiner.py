"""A script's ending is left free. Each run that a search then proposes is checked against the script.

If the script would not end as claimed, the search gets a constraint, about as many runs as can be proved:

1. Values are replaced by unknown text. If the script cannot end so even then, they do not matter.
2. Results that the script cannot tell apart matter only by their mix.
3. Otherwise the constraint is about that one combination.
"""

from __future__ import annotations

import copy
import itertools
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from greenproof.core.finding import Problem, Unjudged
from greenproof.formats.actions.runs.endings import Ending, Pairs
from greenproof.formats.actions.runs.needs import RESULTS, STATE_A_GATE
from greenproof.formats.actions.runs.wide_scripts.mixes import Group, Mix, without_hidden
from greenproof.formats.actions.runs.wide_scripts.symmetry import symmetry_of
from greenproof.formats.actions.symbolic.combinations import Combinations, Point
from greenproof.formats.actions.symbolic.solver import TRUE, Scenario
from greenproof.formats.actions.symbolic.values import value_in

if TYPE_CHECKING:
    from greenproof.formats.actions.runs.scripts import ScriptRun

MAX_TRIES = 4_000  # of one script
MAX_VALUES = 100_000  # over all tries
MAX_SAMPLED = 40  # values that are changed one at a time, to learn which endings there are
MAX_SINGLES = 1_024  # combinations that are ruled out one at a time
FEW_COMBINATIONS = 256  # so few are judged with no appeal to symmetry
MAX_FUTILE = 12  # attempts in a row at a proof with unknown text, after which no more are made
_HARMLESS = (RESULTS.index("success"), RESULTS.index("skipped"))


def _with(point: Point, positions: Sequence[int], options: Sequence[int | None]) -> Point:
    changed = list(point)
    for position, option in zip(positions, options, strict=True):
        changed[position] = option
    return tuple(changed)


def _may_fill(blurred: Pairs, filled: Pairs) -> bool:
    known, values = dict(blurred), dict(filled)
    return "*" in known or (known.keys() == values.keys() and all(v in (None, values[k]) for k, v in blurred))


class Refiner:
    def __init__(self, script: ScriptRun, combinations: Combinations) -> None:
        self.script, self.whole, self.logic = script, combinations, combinations.logic
        self.symmetry = symmetry_of(script, combinations)
        uses_groups = not self.symmetry.obstacle and not combinations.are_at_most(FEW_COMBINATIONS)
        self.groups: list[Group] = self.symmetry.groups if uses_groups else []
        self.short = copy.copy(combinations)
        self.short.value = without_hidden(combinations, self.groups)
        grouped = {position for group in self.groups for member in group.members for position in member}
        self.loose = [position for position in range(len(combinations.choices)) if position not in grouped]
        self.size = len(self.loose) + sum(len(group.shown) for group in self.groups)
        self.nothing_known: Point = (None,) * len(combinations.choices)
        self._tried: dict[tuple[Combinations, Point], list[Ending]] = {}
        self._futile = self._singles = 0
        self.samples = list(dict.fromkeys(end for point in self._sample_points() for end in self._try(point)))
        self.others = {ok: self._other_ending(ok) for ok in (True, False)}
        self.domain = [*self.samples, *self.others.values()]
        possible = self.domain if self.groups else self._bounds([self.nothing_known])
        self.ending = self.logic.pick([end for end in self.domain if end in self.samples or end in possible])

    def _other_ending(self, ok: bool) -> Ending:
        """Stands for all the endings that no sample has."""
        cause = "what this script writes depends on too many combinations of values"
        names = sorted({"*", *(name for ending in self.samples for name, _ in ending.env)})
        return Ending(
            ok,
            failed=frozenset(goal for ending in self.samples for goal in ending.passed | ending.failed),
            outputs=(("*", None),),
            env=tuple((name, None) for name in names),
            doubt=Problem(cause, self.script.step.place, STATE_A_GATE),
            deliberate=not ok,
        )

    def _sample_points(self) -> Iterator[Point]:
        options = [self.whole.possible(position) for position in range(len(self.whole.choices))]
        usual = tuple(each[0] for each in options)
        for number in range(len(RESULTS)):
            yield tuple(each[min(number, len(each) - 1)] for each in options)
        for position in (*self.loose[:MAX_SAMPLED], *(p for group in self.groups for p in group.shown[0])):
            yield from (_with(usual, [position], [option]) for option in options[position][1:])

    def _too_many(self) -> Unjudged:
        reason = f", and {self.symmetry.obstacle}" if self.symmetry.obstacle else ""
        cause = f"this script is given too many combinations of values to try them all{reason}"
        return Unjudged(cause, self.script.step.place, f"use re-actors/alls-green, or {STATE_A_GATE}")

    def _try(
        self, point: Point, combinations: Combinations | None = None, *, is_real: bool = True
    ) -> list[Ending]:
        key = (combinations or self.short, point)
        if key not in self._tried:
            if len(self._tried) >= min(MAX_TRIES, MAX_VALUES // self.size):
                raise self._too_many()
            self._tried[key] = self.script.endings(key[0].at(point), is_real=is_real)
        return self._tried[key]

    def _endings(self, point: Point, combinations: Combinations | None = None) -> set[Ending]:
        """Those of the domain that the script has at the point."""
        found = set()
        for ending in self._try(point, combinations):
            alike = [sample for sample in self.samples if sample.effect == ending.effect]
            if alike and ending not in alike and (unsure := ending.doubt or ending.unread):
                raise Unjudged(unsure.cause, unsure.place, unsure.fix or STATE_A_GATE)
            found.update([ending] if ending in alike else alike or [self.others[ending.ok]])
        return found

    def _bounds(self, points: list[Point]) -> set[Ending]:
        """Those of the domain that the script may have at the points, whatever their unknown text is."""
        if self.symmetry.counts_words:  # and unknown text may be any number of words
            return set(self.domain)
        found = set()
        for bound in (ending for point in points for ending in self._try(point, is_real=False)):
            alike = [
                sample
                for sample in self.samples
                if sample.effect[:3] == bound.effect[:3]
                and _may_fill(bound.outputs, sample.outputs)
                and _may_fill(bound.env, sample.env)
            ]
            is_exact = all(value is not None for _, value in (*bound.outputs, *bound.env))
            found.update(alike if alike and is_exact else [*alike, self.others[bound.ok]])
        return found

    def _mixes_at(self, point: Point) -> list[Mix]:
        return [group.mix_at(point) for group in self.groups]

    def _arranged(self, point: Point, mixes: Sequence[Mix]) -> list[Point]:
        """Points that stand for all with the mixes, and with the point's loose values."""
        ways = [
            [[option for state in way for option in group.states[state]] for way in group.arrangements(mix)]
            for group, mix in zip(self.groups, mixes, strict=True)
        ]
        members = [position for group in self.groups for member in group.shown for position in member]
        loose = self._only(point, self.loose)
        # That order does not matter is shown where few of the loose values are unusual.
        turns = max(map(len, ways), default=1) if sum(map(bool, loose)) < 2 else 1
        return [
            _with(loose, members, [option for each in ways for option in each[turn % len(each)]])
            for turn in range(turns)
        ]

    def _statement(self, mixes: list[Mix], *, counted: bool = True) -> int:
        pairs = zip(self.groups, mixes, strict=True)
        return self.logic.all(*(group.statement(mix, counted=counted) for group, mix in pairs))

    def _by_mixes(self, point: Point, endings: set[Ending]) -> int:
        """Counts are hard on the search, so they are left out where trying them all shows no effect."""
        mixes = self._mixes_at(point)
        others = itertools.product(*map(Group.with_same_states, self.groups, mixes))
        differing = (
            other
            for other in others
            if any(self._endings(p) != endings for p in self._arranged(point, other))
        )
        if (other := next(differing, None)) and not self.logic.preferences:
            self.logic.preferences.append(self._statement(list(other)))
        loose = self.whole.statement(self._only(point, self.loose))
        return self.logic.all(loose, self._statement(mixes, counted=other is not None))

    def _only(self, point: Point, positions: Sequence[int]) -> Point:
        return _with(self.nothing_known, positions, [point[position] for position in positions])

    def _by_unknown_text(self, point: Point, claimed: Ending) -> tuple[int, set[Ending]] | None:
        """A statement that holds at the point and keeps the script from ending as claimed."""
        unusual = sorted(filter(point.__getitem__, self.loose), key=lambda p: point[p] in _HARMLESS)
        for position in unusual[:2]:
            if claimed not in (bounds := self._bounds([alone := self._only(point, [position])])):
                return self.whole.statement(alone), bounds
        mixes, unneeded = self._mixes_at(point), list[int]()

        def bounds_without(positions: list[int]) -> set[Ending]:
            blanks = [None] * len(positions)
            return self._bounds([_with(each, positions, blanks) for each in self._arranged(point, mixes)])

        pending = [[p for p in self.loose if p not in unusual], unusual]
        for part in filter(None, pending):
            if claimed not in bounds_without(unneeded + part):
                unneeded += part
            elif part[1:]:
                pending += [part[len(part) // 2 :], part[: len(part) // 2]]
        if not unneeded:
            return None
        needed = self.whole.statement(self._only(point, [p for p in self.loose if p not in unneeded]))
        return self.logic.all(needed, self._statement(mixes)), bounds_without(unneeded)

    def _by_itself(self, point: Point) -> int:
        """With one combination at a time, the search must begin at the likely ones to find a leak."""
        self._singles += 1
        if self._singles > MAX_SINGLES:
            raise self._too_many()
        if self._singles == 1:
            logic, results = self.logic, [choice for choice in self.whole.choices if choice.result_of]
            faults = [logic.all(*(-choice.options[i][0] for i in _HARMLESS)) for choice in results]
            unusual = logic.at_least([-choice.options[0][0] for choice in results], 3)
            logic.preferences += [-unusual[1], -unusual[2], -logic.at_least(faults, 2)[1]]
        return self.whole.statement(point)

    def __call__(self, scenario: Scenario) -> int:
        point, claimed = self.whole.point_in(scenario), value_in(scenario, self.ending)
        endings, *others = map(self._endings, self._arranged(point, self._mixes_at(point)))
        if order_matters := any(other != endings for other in others):
            endings = self._endings(point, self.whole)
        if claimed in endings:
            return TRUE
        proof = None
        if self.loose and not order_matters and self._futile < MAX_FUTILE:
            proof = self._by_unknown_text(point, claimed)
            self._futile = 0 if proof else self._futile + 1
        if not proof and self.groups and not order_matters:
            proof = self._by_mixes(point, endings), endings
        cause, possible = proof or (self._by_itself(point), endings)
        return self.logic.any(-cause, self.logic.where(self.ending, possible.__contains__))
