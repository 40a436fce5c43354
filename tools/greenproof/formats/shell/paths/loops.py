"""Loops: followed round by round, until no round brings anything new."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from msgspec.structs import replace

from greenproof.formats.shell.grammar import syntax as sh
from greenproof.formats.shell.paths.choices import equal
from greenproof.formats.shell.paths.state import Frame, State, blur, in_order, merge
from greenproof.formats.shell.text import UNKNOWN, Origin, caused_by, derived, unknown
from greenproof.formats.shell.tree import Tree, absolute
from greenproof.formats.shell.words.expansion import Expander

if TYPE_CHECKING:
    from greenproof.formats.shell.paths.machine import Machine

EXACT_ROUNDS = 12  # after these, what a loop keeps changing becomes unknown


def _sort_out(states: list[State], left: list[State]) -> list[State]:
    """Return the paths that go round again, and add the others to `left`."""
    staying = []
    for state in states:
        if state.jump in ("break", "continue") and state.levels > 1:
            left.append(replace(state, levels=state.levels - 1))
        elif state.jump in ("", "continue"):
            staying.append(replace(state, jump="", levels=0))
        else:
            left.append(replace(state, jump="", levels=0) if state.jump == "break" else state)
    return staying


def _items(node: sh.For, expander: Expander, tree: Tree) -> list[str]:
    """Two unknown items stand for any number: enough to show a status that the next one overwrites."""
    items = []
    for word in node.words:
        quoted = all(getattr(part, "quoted", True) for part in word)
        for item in expander.fields([word]):
            if not quoted and re.search(r"[*?]", item):
                matches = [caused_by(unknown(item, Origin.FREE, index), item) for index in range(2)]
                shell = expander.state.shell
                may_vanish = "nullglob" in shell.options and not tree.glob(absolute(shell.cwd, item))
                items += [] if may_vanish and equal(expander.state, matches[0], "") else matches
            elif quoted or not UNKNOWN.fullmatch(item):
                items.append(item)
            elif not equal(expander.state, item, ""):
                items += [derived(f"${node.variable}", item, index) for index in "12"]
    return items


def for_each(machine: Machine, node: sh.For, expander: Expander, frame: Frame) -> list[State]:
    items = _items(node, expander, machine.tree)
    inner = replace(frame, loop="for", loops=frame.loops + 1)
    left: list[State] = []
    states = [expander.state if items else expander.state.ending(0)]
    counts = len(items) > EXACT_ROUNDS and all(map(str.isdigit, items))  # as when waiting for a service
    for item in items:
        if is_last := counts and machine.is_hurried:
            states, item = _any_rounds(machine, node, states, inner, left), items[-1]
        starts = (state.losing("loop").assign({node.variable: item}) for state in states)
        states = _sort_out(machine.then(starts, node.body, inner), left)
        if is_last:
            break
    return machine.few(states + left)


def _any_rounds(
    machine: Machine, node: sh.For, states: list[State], frame: Frame, left: list[State]
) -> list[State]:
    """The paths after any number of further rounds, with an unknown count."""
    count = {node.variable: unknown(f"${node.variable}", Origin.OPAQUE)}
    seen: dict[State, None] = {}
    while fresh := [state for state in states if state not in seen]:
        seen.update(dict.fromkeys(fresh))
        states = []
        for start in fresh:
            ends = _sort_out(machine.run(node.body, start.losing("loop").assign(count), frame), left)
            states += [_forget(blur(end, [start]), start) for end in ends]
    return machine.few(list(seen))


def _forget(state: State, before: State) -> State:
    """The next round may find a file or a service changed, so it asks its questions anew."""
    doubts = in_order(choice.as_doubt() for choice in state.choices - before.choices if not choice.free)
    return replace(state, choices=(before.choices & state.choices).union(doubts[:1]))


def _unread(state: State, frame: Frame) -> int:
    """How much of the loop's input is left. A loop that uses it up ends by itself."""
    return len(state.files.get(frame.stdin or "", ""))


def repeat(machine: Machine, node: sh.While, state: State, frame: Frame) -> list[State]:
    inner = replace(frame, loop=node.keyword or frame.loop, loops=frame.loops + 1)
    left: list[State] = []
    seen: set[State] = set()
    states, rounds = [state], 0
    while states := [each for each in states if each not in seen]:
        seen.update(states if rounds else ())
        following = []
        for start in states:
            for tested in _sort_out(machine.run(node.condition, start, replace(inner, tested=True)), left):
                if bool(tested.status) != (node.keyword == "until"):
                    left.append(tested.losing("loop").ending(start.status if rounds else 0))
                    continue
                ends = _sort_out(machine.run(node.body, tested.losing("loop"), inner), left)
                if node.step:
                    ends = [s.ending(end.status) for end in ends for s in machine.run(node.step, end, inner)]
                reading = any(_unread(end, frame) < _unread(start, frame) for end in ends)
                limit = EXACT_ROUNDS * (1 if left or len(ends) > 1 else 50)
                exact = reading or (rounds < limit and not machine.is_hurried)
                following += [_forget(end if exact else blur(end, [start]), state) for end in ends]
        states, rounds = merge(following), rounds + 1
    return merge(left)
