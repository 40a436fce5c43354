"""Searching a text that is made of many choices, as `join(needs.*.result)` is, without trying each mix."""

import functools
import re
from collections import defaultdict

from greenproof.formats.actions.expressions.functions import from_json
from greenproof.formats.actions.expressions.values import UNKNOWN, fold
from greenproof.formats.actions.symbolic.combinations import MARK, Combinations, position_of
from greenproof.formats.actions.symbolic.logic import Logic
from greenproof.formats.actions.symbolic.solver import FALSE, TRUE
from greenproof.formats.actions.symbolic.values import Choice, Deferred

_START, _END = "\x02", "\x03"
# Each test is a search, once the text and what is sought show their ends.
_SOUGHT = {
    "contains": "{}",
    "startswith": _START + "{}",
    "endswith": "{}" + _END,
    "==": f"{_START}{{}}{_END}",
}


def _is_word(choice: Choice) -> bool:
    """Whether each option is text that `toJSON` copies as it is."""
    return all(isinstance(text, str) and not re.search(r'["\\\x00-\x1f]', text) for _, text in choice.options)


def search_text(logic: Logic, op: str, text: Deferred, wanted: str) -> tuple[int, int] | None:
    """The statements that the test surely holds, and that unknown text has a say. None for other tests."""
    if op not in _SOUGHT or text.function is from_json:
        return None
    combinations, sought = Combinations(logic, text), _SOUGHT[op].format(fold(wanted))
    words = {position for position, choice in enumerate(combinations.choices) if _is_word(choice)}

    @functools.cache
    def advance(matched: int, piece: str) -> int:
        """How much of what is sought the text ends with after the piece, or all if it was found."""
        seen = sought[:matched] + fold(piece)
        if sought in seen:
            return len(sought)
        return next(n for n in range(min(len(seen), len(sought)), -1, -1) if seen.endswith(sought[:n]))

    states, unsure = {0: TRUE}, [FALSE]
    for index, piece in enumerate(re.split(f"({MARK})", f"{_START}{combinations.blurred(words)}{_END}")):
        options = combinations.choices[position_of(piece)].options if index % 2 else [(TRUE, piece)]
        unsure += [holds for holds, option in options if UNKNOWN in option]
        ways = defaultdict[int, list[int]](list)
        for matched, before in states.items():
            after = {option: advance(matched, option) for _, option in options}
            if len(set(after.values())) == 1:
                ways[after[options[0][1]]].append(before)
                continue
            for holds, option in options:
                ways[after[option]].append(logic.all(before, holds))
        states = {matched: holds for matched, each in ways.items() if (holds := logic.any(*each)) != FALSE}
    return states.get(len(sought), FALSE), logic.any(*unsure)
