"""One path through a script, and the merging that keeps paths few."""

from __future__ import annotations

import functools
import re
from collections.abc import Hashable, Iterable, Mapping
from typing import Any, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from greenproof.core.finding import Place
from greenproof.formats.shell.grammar.syntax import Function
from greenproof.formats.shell.results import Argv, Command
from greenproof.formats.shell.text import Origin, check_size, unknown

V = TypeVar("V")


class Table(dict[str, V]):
    """A dictionary that is never changed, so that paths can share and compare it."""

    _hash = 0

    def __hash__(self) -> int:  # type: ignore[override]
        self._hash = self._hash or hash(frozenset(self.items()))
        return self._hash

    def updated(self, changes: Mapping[str, V | None]) -> Table[V]:
        """None removes a key."""
        table = Table(self)
        for key, value in changes.items():
            if value is None:
                table.pop(key, None)
            else:
                table[key] = value
        return table


Value = str | Table[str]  # a string or an array
_EMPTY: Table[Any] = Table()
_TELLING = re.compile(r"pytest|unittest|docker|podman|greenproof|--(?:co|live|unguarded|re)|\w:\w")


class Shell(Struct, frozen=True, cache_hash=True, dict=True):
    """What a subshell cannot change in its parent."""

    variables: Table[Value]
    exported: frozenset[str]
    cwd: str
    options: frozenset[str] = frozenset()  # those of `set -o` and `shopt`, and `posix` under sh
    arguments: tuple[str, ...] = ("",)  # from $0
    functions: Table[Function] = Table()
    traps: Table[str] = Table()
    shadowed: Table[tuple[Value | None]] = Table()  # what the running function's locals hide
    tables: frozenset[str] = frozenset()  # associative arrays
    jobs: tuple[int, ...] = ()  # the statuses of background commands
    folders: tuple[str, ...] = ()  # pushd's

    @functools.cached_property
    def env(self) -> dict[str, str]:
        return {k: v for k, v in self.variables.items() if k in self.exported and isinstance(v, str)}

    def exported_value(self, name: str) -> str:
        value = self.variables.get(name) if name in self.exported else None
        return value if isinstance(value, str) else ""


class Choice(Struct, frozen=True, cache_hash=True):
    question: tuple[str, ...]  # a relation that starts with "is", and its operands
    answer: bool
    free: bool  # whether this answer is known to be possible
    place: Place
    is_answer: bool = True

    def as_doubt(self) -> Choice:
        """Still a reason to doubt the path, but no answer to the question when it is asked again."""
        return replace(self, is_answer=False)


class State(Struct, frozen=True):
    shell: Shell
    files: Table[str] = Table()  # what was written to files and pipes
    status: int = 0
    jump: str = ""  # `exit`, `return`, `break` or `continue`, on its way out
    levels: int = 0  # the loops that it still has to leave
    passed: frozenset[str] = frozenset()
    failed: Table[Command] = Table()
    lost: str = ""  # a key of `losses.LOSSES`
    opaque: Command | None = None
    unlucky: bool = False  # a program failed
    choices: frozenset[Choice] = frozenset()

    def ending(self, status: int, jump: str = "") -> State:
        return replace(self, status=status, jump=jump)

    def with_shell(self, **changes: Any) -> State:
        return replace(self, shell=replace(self.shell, **changes))

    def assign(self, values: Mapping[str, Value | None], *, export: bool = False) -> State:
        if not values:
            return self
        exported = self.shell.exported
        exported = exported.union(values) if export or "allexport" in self.shell.options else exported
        return self.with_shell(variables=self.shell.variables.updated(values), exported=exported)

    def with_file(self, name: str, content: str | None) -> State:
        return replace(self, files=self.files.updated({name: content}))

    def write(self, name: str | None, text: str) -> State:
        if not name or not text:
            return self
        check_size(len(whole := self.files.get(name, "") + text))
        return self.with_file(name, whole)

    def losing(self, how: str) -> State:
        """Note how a goal's failure stops being the script's status."""
        return replace(self, lost=how) if self.failed and self.status and not self.lost else self


class Frame(Struct, frozen=True):
    """Where a statement stands."""

    stdin: str | None = None  # keys of `State.files`
    stdout: str | None = None
    tested: bool = False  # `set -e` does not act here
    caller_tests: bool = False  # what runs this script does something about its failure
    wrappers: tuple[Argv, ...] = ()
    callers: tuple[Place, ...] = ()
    loop: str = ""  # the keyword of the nearest one, in this script or a caller
    loops: int = 0  # those that `break` can leave
    in_function: bool = False
    status_at_exit: int | None = None  # in the trap for EXIT, what a bare `exit` gives
    recipe: str = ""  # the makefile's line that this text was expanded from
    after_or: tuple[Argv, ...] = ()
    depth: int = 0  # of scripts and functions
    streams: int = 0  # how many pipes are open, to name the next


def _shortened(way: frozenset[Choice], other: frozenset[Choice]) -> list[frozenset[Choice]]:
    """`way` without a choice whose opposite is all that `other` adds."""
    if len(extra := other - way) != 1:
        return []
    (added,) = extra
    opposite = {each for each in way if each.question == added.question and each.answer != added.answer}
    return [way - opposite] if opposite else []


def _simplest(ways: list[frozenset[Choice]]) -> list[frozenset[Choice]]:
    """Drop a choice that leads to the same state either way, and a way that needs more than another."""
    kept: list[frozenset[Choice]] = []
    pending = ways[::-1]
    while pending:
        way = pending.pop()
        if not any(other <= way for other in kept):
            kept = [other for other in kept if not way < other]
            pending += [short for other in kept for short in _shortened(way, other) + _shortened(other, way)]
            kept.append(way)
    return kept


def _text_of(value: Value) -> str:
    return value if isinstance(value, str) else " ".join(value.values())


def _common(tables: list[Table[Any]], label: str, identity: int) -> Table[Any]:
    others = [table for table in tables if table is not tables[0]]
    if not (differing := {name for table in others for name, _ in table.items() ^ tables[0].items()}):
        return tables[0]
    blurred = {}
    for name in differing:
        texts = (_text_of(table.get(name, "")) for table in tables)
        blurred[name] = unknown(label.format(name), Origin.OPAQUE, (name, identity), texts)
    return tables[0].updated(blurred)


def blur(state: State, others: list[State], identity: int = 0) -> State:
    """The state, with whatever variables and files differ in the others unknown."""
    variables = _common([each.shell.variables for each in (state, *others)], "${}", identity)
    files = _common([each.files for each in (state, *others)], "$(...)", identity)
    return replace(state, files=files).with_shell(variables=variables)


def _joined(group: list[State]) -> State:
    if len(group) == 1:
        return group[0]
    surest = min(group, key=lambda state: sum(not choice.free for choice in state.choices))
    shared = frozenset.intersection(*(state.choices for state in group))
    doubts = in_order(choice.as_doubt() for choice in surest.choices - shared if not choice.free)
    exported = frozenset().union(*(state.shell.exported for state in group))
    joined = blur(surest, group, hash(tuple(group))).with_shell(exported=exported)
    return replace(joined, choices=shared.union(doubts[:1]))


@functools.lru_cache(maxsize=256)
def _commands_in(variables: Table[Value]) -> Table[Value]:
    """The variables that seem to hold a part of a test command, or an image."""
    return Table({name: value for name, value in variables.items() if _TELLING.search(_text_of(value))})


def widen(states: list[State], *, keeps_commands: bool) -> list[State]:
    """Join the paths that agree on what decides a verdict."""
    groups: dict[Hashable, list[State]] = {}
    for state in states:
        ending = (state.status, state.jump, state.levels)
        goals = (state.passed, frozenset(state.failed), not state.opaque)
        kept = _commands_in(state.shell.variables) if keeps_commands else _EMPTY
        shell = replace(state.shell, variables=kept, exported=frozenset())
        groups.setdefault((ending, goals, shell), []).append(state)
    return list(map(_joined, groups.values()))


def in_order(choices: Iterable[Choice]) -> list[Choice]:
    return sorted(choices, key=lambda choice: (choice.place.path, choice.place.line, choice.question))


def merge(states: Iterable[State]) -> list[State]:
    merged = list(states)
    if len(merged) < 2:
        return merged
    if all(state.choices == merged[0].choices for state in merged):
        return list(dict.fromkeys(merged))
    ways: dict[State, list[frozenset[Choice]]] = {}
    for state in merged:
        ways.setdefault(replace(state, choices=frozenset()), []).append(state.choices)
    return [replace(state, choices=way) for state, each in ways.items() for way in _simplest(each)]
