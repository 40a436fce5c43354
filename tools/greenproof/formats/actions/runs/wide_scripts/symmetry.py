"""Which results a script cannot tell apart, and how far it can count them.

Results are interchangeable if the script gets them only as items of the same lists, names their jobs only
together, and has nothing that picks an item by its position.
"""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from typing import TYPE_CHECKING, Any

from msgspec import Struct

from greenproof.core.finding import Unjudged
from greenproof.formats.actions.expressions.functions import format_text
from greenproof.formats.actions.expressions.values import to_text
from greenproof.formats.actions.runs.needs import RESULTS
from greenproof.formats.actions.runs.wide_scripts.mixes import Group, Member
from greenproof.formats.actions.runs.wide_scripts.shell_uses import Reader
from greenproof.formats.actions.runs.wide_scripts.uses import VALUE, Uses
from greenproof.formats.actions.symbolic.combinations import MARK, Combinations, mark
from greenproof.formats.actions.symbolic.values import Choice, Deferred, Unknown, varies
from greenproof.formats.shell.script import EXPRESSION
from greenproof.formats.shell.tree import WORKSPACE, Tree, absolute

if TYPE_CHECKING:
    from greenproof.formats.actions.runs.scripts import ScriptRun

MIN_GROUP = 3  # smaller ones have hardly fewer arrangements than combinations
MAX_COUNTED = 20  # results, of which there are 1,771 mixes
MAX_COMPARED = 5  # any number of results can be counted up to this
EXIT_STATUSES = 256


class Symmetry(Struct):
    groups: list[Group] = []
    obstacle: str = ""  # why there are none
    counts_words: bool = False  # the number of words in a value may matter


def _as_text(uses: Uses, combinations: Combinations, value: Any) -> str:
    """With a mark for each result that is written out. Those that come as a whole go into `uses`."""
    if isinstance(value, Choice) and value.result_of:
        return mark(combinations.positions[value])
    if isinstance(value, (Choice, Unknown)) and (position := combinations.positions.get(value)) is not None:
        options = (
            _as_text(uses, combinations, option) for _, option in combinations.choices[position].options
        )
        return VALUE.join([mark(position), *options])
    if isinstance(value, Deferred) and value.function is format_text and isinstance(value.args[0], str):
        return format_text(value.args[0], *(_as_text(uses, combinations, arg) for arg in value.args[1:]))
    if isinstance(value, Deferred):
        whole = value.args[0]
        items = [*whole.values()] if isinstance(whole, dict) else whole if isinstance(whole, list) else []
        bare = (i.get("result") if isinstance(i, dict) and not i.get("outputs") else i for i in items)
        results = {combinations.positions[r] for r in bare if isinstance(r, Choice) and r.result_of}
        uses.wholes.append(results)
        outputs = [item.get("outputs") for item in items if isinstance(item, dict)]
        uses.output_names += [[name] for each in outputs if isinstance(each, dict) for name in each]
        uses.sees_names |= isinstance(whole, dict) and bool(results)
        inside = Combinations(combinations.logic, value).positions.keys() & combinations.positions.keys()
        uses.lists += [{position} for position in {combinations.positions[each] for each in inside} - results]
    return VALUE if varies(value) else to_text(value)


def _uses_of(script: ScriptRun, combinations: Combinations) -> Uses:
    uses, folder = Uses(), absolute(WORKSPACE, script.folder)
    fills, env = (
        {name: _as_text(uses, combinations, value) for name, value in given.items()}
        for given in (script.fills, {"GITHUB_WORKSPACE": WORKSPACE, **script.env})
    )
    source = EXPRESSION.sub(lambda found: fills.get(found[1].strip(), VALUE), script.script.text or "")
    results = {mark(position) for position, choice in enumerate(combinations.choices) if choice.result_of}
    try:
        Reader(uses, env, results, lambda path: Tree(script.project).text(absolute(folder, path))).script(
            source
        )
    except (Unjudged, RecursionError):
        uses.obstacles.append(source)
    uses.obstacles += uses.wildcards if uses.sees_names else []
    return uses


def _match(words: tuple[str, ...], names: set[str]) -> set[str]:
    """The ways in which a test against one of the words could single out a job with these names."""
    ways = set[str]()
    for word, name in ((word, name.lower()) for word in words for name in names):
        if word in name or name in word:
            tests = {"is": word == name, "in": name in word, "has": word in name}
            tests |= {"starts": name.startswith(word), "ends": name.endswith(word)}
            ways.update(way for way, holds in tests.items() if holds)
    return ways


def _groups(uses: Uses, combinations: Combinations, most: int) -> list[Group]:
    names = {tuple(word.lower() for word in words if word not in RESULTS) for words in uses.names}
    written = defaultdict[int, list[int]](list)
    for number, positions in enumerate(uses.lists):
        for position in positions:
            written[position].append(number)
    owners = Counter(switch for switches in uses.switches.values() for switch in switches)
    alike = defaultdict[tuple[Any, ...], list[Member]](list)
    for position, choice in enumerate(combinations.choices):
        switches = uses.switches[position]
        if choice.result_of and not any(written[switch] or owners[switch] > 1 for switch in switches):
            called = {choice.result_of, *uses.labels[position]}
            named = [frozenset(_match(words, called)) for words in names if uses.sees_names]
            is_anonymous = not written[position] and not any("is" in ways for ways in named)
            wholes = [position in whole for whole in uses.wholes]
            options = [
                [VALUE if varies(o) else o for _, o in combinations.choices[s].options] for s in switches
            ]
            alike[is_anonymous, repr(options), *named, *wholes, *written[position]].append(
                (position, *switches)
            )
    return [Group(combinations, each, most, key[0]) for key, each in alike.items() if len(each) >= MIN_GROUP]


def symmetry_of(script: ScriptRun, combinations: Combinations) -> Symmetry:
    uses, size = _uses_of(script, combinations), len(combinations.choices)
    counts_all = uses.relates_values or (uses.exits_with_a_value and size >= EXIT_STATUSES)
    most = 1 if not uses.counts else size if counts_all else uses.largest_number + 1
    counts_words = uses.counts and uses.loops_over_words and (most > 1 or bool(uses.obstacles))
    if uses.obstacles:
        shown = re.sub(f"{MARK}|{VALUE}", "…", uses.obstacles[0].strip().partition("\n")[0])[:40]
        return Symmetry([], f"`{shown}` in it may tell the results apart by their position", counts_words)
    groups = _groups(uses, combinations, max(most, 1 + uses.compares_a_list))
    if any(group.most > MAX_COMPARED and len(group.members) > MAX_COUNTED for group in groups):
        return Symmetry([], f"it counts more than {MAX_COUNTED} results", counts_words)
    return Symmetry(groups, "", counts_words)
