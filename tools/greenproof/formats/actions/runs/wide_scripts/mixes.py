"""The results of jobs that a script cannot tell apart, of which only the mix matters."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from greenproof.formats.actions.symbolic.combinations import Combinations, Point
from greenproof.formats.actions.symbolic.solver import FALSE, TRUE
from greenproof.formats.actions.symbolic.values import Choice, Deferred, Partial

Member = tuple[int, ...]  # the positions of a job's result and of its switches
Mix = tuple[int, ...]  # how many members are in each state, up to the most that the script can count


class Group:
    """With `may_shorten`, a few members can stand for all."""

    def __init__(
        self, combinations: Combinations, members: list[Member], most: int, may_shorten: bool
    ) -> None:
        self.combinations, self.members, self.most = combinations, members, min(most, len(members))
        options = (range(len(combinations.choices[position].options)) for position in members[0])
        self.states = list(itertools.product(*options))
        self._at_least: dict[int, list[list[int]]] = {}  # by state and number, that so many are in it
        ends = 2 * self.most + 1
        self.shown = members[:ends] + members[ends:][-ends:] if may_shorten else members

    def mix_at(self, point: Point) -> Mix:
        counts = Counter(tuple(point[position] for position in member) for member in self.members)
        return tuple(min(counts[state], self.most) for state in self.states)

    def _is_in(self, member: Member, state: tuple[int, ...]) -> int:
        choices = (self.combinations.choices[position] for position in member)
        return self.combinations.logic.all(*(c.options[i][0] for c, i in zip(choices, state, strict=True)))

    def with_same_states(self, mix: Mix) -> Iterator[Mix]:
        """The mixes in which the same states occur, however often."""
        for counts in itertools.product(*(range(1, self.most + 1) if count else [0] for count in mix)):
            spare = len(self.members) - sum(counts)
            if spare == 0 or (spare > 0 and self.most in counts):
                yield counts

    def statement(self, mix: Mix, *, counted: bool) -> int:
        """That the members have the mix or, unless `counted`, just the same states."""
        logic, most = self.combinations.logic, self.most if counted else 1
        if most not in self._at_least:
            by_state = ([self._is_in(member, state) for member in self.members] for state in self.states)
            self._at_least[most] = [[TRUE, *logic.at_least(each, most), FALSE] for each in by_state]
        counts = zip(self._at_least[most], (min(count, most) for count in mix), strict=True)
        return logic.all(*(s for at_least, count in counts for s in (at_least[count], -at_least[count + 1])))

    def arrangements(self, mix: Mix) -> list[list[int]]:
        """Lists of states, by number: each state first and last, once and often, and all in turns."""
        present = [state for state, count in enumerate(mix) if count]
        uncounted, spare = [state for state in present if mix[state] == self.most], len(self.shown) - sum(mix)
        found = []
        for turn in range(len(present)):
            filler = uncounted[turn % len(uncounted)] if spare else None
            order = present[turn:] + present[:turn]
            found.append([state for state in order for _ in range(mix[state] + spare * (state == filler))])
        if self.most > 2 and sorted(mix)[-2] > 1:
            return found[:1]  # the simpler mixes of the same results show whether order matters
        in_turns = [state for count in range(self.most) for state in present if mix[state] > count]
        return [*found, in_turns + list(itertools.islice(itertools.cycle(uncounted), spare))]


def without_hidden(combinations: Combinations, groups: Sequence[Group]) -> Any:
    """The value, without the items of lists and objects that hold a member who is not shown."""
    hidden = {combinations.choices[m[0]] for group in groups for m in set(group.members) - set(group.shown)}

    def is_hidden(item: Any) -> bool:
        result = item.get("result") if isinstance(item, dict) else item
        return isinstance(result, Choice) and result in hidden

    def shortened(value: Any, is_whole_list: bool = False) -> Any:
        if isinstance(value, Deferred):
            return Deferred(value.function, [shortened(arg, is_whole_list=True) for arg in value.args])
        if isinstance(value, list):
            return [shortened(item) for item in value if not (is_whole_list and is_hidden(item))]
        if isinstance(value, dict) and not isinstance(value, Partial):
            return {
                k: shortened(item) for k, item in value.items() if not (is_whole_list and is_hidden(item))
            }
        return value

    return shortened(combinations.value) if hidden else combinations.value
