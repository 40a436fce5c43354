"""Following every path through a script, without running any of it."""

import functools
import re
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from greenproof.core.finding import Place
from greenproof.formats.shell.grammar import parser
from greenproof.formats.shell.grammar import syntax as sh
from greenproof.formats.shell.paths import control
from greenproof.formats.shell.paths.choices import Undecided
from greenproof.formats.shell.paths.journal import Journal
from greenproof.formats.shell.paths.state import Choice, Frame, Shell, State, Table, merge, widen
from greenproof.formats.shell.results import Argv
from greenproof.formats.shell.text import Mark, TooMuch, marks_of
from greenproof.formats.shell.tree import Tree
from greenproof.formats.shell.words.expansion import Expander, NeedsOutput, Refused

MAX_EFFORT = 30_000  # statements followed, over all paths
# How many paths are kept apart, and for how many statements. Then what paths differ in becomes unknown.
MAX_PATHS, EXACT_EFFORT = 32, 4_000
LISTING_PATHS, LISTING_EFFORT = 6, 300
MAX_DEPTH = 24  # scripts and functions inside each other
_ASSIGNED = re.compile(r"\b([A-Z_][A-Z\d_]*)\+?=|(PIPESTATUS|BASH_REMATCH)")
_STATUS = re.compile(r"\$\{?\?|PIPESTATUS|(?i:exitcode|errorlevel)")
_COMPARED = re.compile(r"(?:-(?:eq|ne|[gl][te])|[=<>]=?)\s+[\"']?(\d{1,3})\b|(?<![\w.$-])(\d{1,3})\s*[|)]")


@functools.lru_cache(maxsize=512)
def _parsed(source: str, _marks: tuple[Mark, ...]) -> sh.Statement:
    return parser.parse(source)


@functools.lru_cache(maxsize=512)
def _hints(source: str) -> tuple[set[str], set[int], bool]:
    """The variables that it sets, the statuses that it may tell apart, and whether it asks for any."""
    assigned = {name or special for name, special in _ASSIGNED.findall(source)}
    if not _STATUS.search(source):
        return assigned, set(), "trap" in source or "wait" in source
    compared = sorted({int(a or b) for a, b in _COMPARED.findall(source)} - {0})[:6]
    return assigned, {code % 256 or 1 for code in (*compared, *(n + 1 for n in compared[-1:]))}, True


class _Pass(NamedTuple):
    body: sh.Statement  # kept so that its id stays its own
    ends: list[State]
    commands: tuple[Argv, ...]


class Machine:
    def __init__(self, tree: Tree, journal: Journal, *, only_lists: bool) -> None:
        self.tree, self.journal, self.only_lists = tree, journal, only_lists
        self.listed_traps: set[tuple[str, bool]] = set()
        self.passes: dict[Hashable, _Pass] = {}
        self.own: set[str] = set()  # variables that the scripts set somewhere
        self.failures = {1}  # statuses worth trying for a program that fails
        self.asks_status = False  # a script has `$?` or a trap
        self.effort = 0

    @property
    def is_hurried(self) -> bool:
        return self.effort > (LISTING_EFFORT if self.only_lists else EXACT_EFFORT)

    def failures_at(self, frame: Frame) -> list[int]:
        """The statuses to try for a program that is no goal."""
        if not self.only_lists:
            return sorted(self.failures)
        if not (frame.tested or frame.caller_tests or self.asks_status):
            return []  # a failure that nothing asks about only cuts a path short, and adds no command
        return [1] if self.is_hurried else sorted(self.failures)

    def parse(self, source: str) -> sh.Statement:
        self.notice(source)
        return _parsed(source, marks_of(source))

    def notice(self, source: str) -> None:
        assigned, statuses, asks_status = _hints(source)
        self.own |= assigned
        self.failures |= statuses
        self.asks_status |= asks_status

    def spend(self, effort: int, frame: Frame) -> None:
        self.effort += effort
        if self.effort > MAX_EFFORT or frame.depth > MAX_DEPTH:
            raise TooMuch

    def run(self, statement: sh.Statement, state: State, frame: Frame) -> list[State]:
        self.spend(1, frame)
        return control.run(self, statement, state, frame)

    def then(self, states: Iterable[State], statement: sh.Statement, frame: Frame) -> list[State]:
        """Go on with the statement on each path that is not leaving."""
        ends: list[State] = []
        for state in states:
            ends += [state] if state.jump else self.run(statement, state, frame)
        return self.few(ends)

    def few(self, states: list[State]) -> list[State]:
        if len(states) < 2:
            return states
        most = LISTING_PATHS if self.only_lists else MAX_PATHS
        states = states if self.is_hurried else merge(states)
        if len(states) <= most and not self.is_hurried:
            return states
        if len(states := widen(states, keeps_commands=True)) <= most:
            return states
        fewest = widen(states, keeps_commands=False)
        return fewest if len(states) > len(fewest) + most else states

    def expander(self, state: State) -> Expander:
        return Expander(state, state.status, {}, self.own)

    def attempt(
        self, state: State, frame: Frame, written: str, work: Callable[[Expander], list[State]]
    ) -> list[State]:
        """Do the work, again for each answer or output that it turns out to need."""
        ends: list[State] = []
        pending: list[tuple[State, dict[int, str]]] = [(state, {})]
        while pending:
            current, outputs = pending.pop()
            self.spend(1, frame)
            try:
                ends += work(Expander(current, state.status, outputs, self.own))
            except NeedsOutput as need:
                pending += [
                    (end, outputs | {id(need.part): text})
                    for end, text in self._output(need.part, current, frame)
                ]
            except Undecided as open_:
                place: Place = self.journal.place(written)
                for answer in (False, True):
                    choice = Choice(open_.question, answer, answer in open_.possible, place)
                    pending.append((replace(current, choices=current.choices | {choice}), outputs))
            except (Refused, re.error):
                ends.append(current.ending(1, "exit"))
        return self.few(ends)

    def _output(self, part: sh.Substitution, state: State, frame: Frame) -> list[tuple[State, str]]:
        options = state.shell.options
        inherits = part.as_file or options & {"inherit_errexit", "posix"}
        start = state if inherits else state.with_shell(options=options - {"errexit"})
        found = []
        for end, text in self.captured(part.body, start, frame):
            end = replace(end.losing("substitution"), shell=state.shell)
            if part.as_file:
                place = self.journal.place(part.written)
                name = f"/dev/fd/{place.line}{place.column:03}"
                found.append((end.with_file(name, text).ending(state.status), name))
            else:
                found.append((end, text.rstrip("\n")))
        return found

    def captured(self, statement: sh.Statement, state: State, frame: Frame) -> list[tuple[State, str]]:
        """Run in a subshell, and keep what it prints."""
        stream = f"pipe {frame.streams}"
        ends = self.subshell(statement, state, replace(frame, stdout=stream, streams=frame.streams + 1))
        return [(end.with_file(stream, None), end.files.get(stream, "")) for end in ends]

    def subshell(self, statement: sh.Statement, state: State, frame: Frame) -> list[State]:
        shell = state.shell
        kept = {
            name: action
            for name, action in shell.traps.items()
            if name == "ERR" and "errtrace" in shell.options
        }
        return self.process(
            statement, state, replace(shell, traps=Table(kept)), replace(frame, status_at_exit=None)
        )

    def process(self, statement: sh.Statement, state: State, shell: Shell, frame: Frame) -> list[State]:
        """Run in another shell until it ends, and come back to this one."""
        ends = self.run(statement, replace(state, shell=shell), frame)
        if any(end.shell.traps for end in ends):
            ends = [last for end in ends for last in self.trap("EXIT", end.ending(end.status), frame)]
        return merge(
            replace(end, shell=state.shell, jump="", levels=0, lost=end.lost * (not end.status))
            for end in ends
        )

    def trap(self, signal: str, state: State, frame: Frame) -> list[State]:
        """The status stays, unless the trap's action exits."""
        traps = state.shell.traps
        if signal not in traps or (traps[signal], not state.status) in self.listed_traps:
            return [state]
        if self.only_lists:  # every failing command leads here, and once shows what it runs
            self.listed_traps.add((traps[signal], not state.status))
        quiet = state.with_shell(traps=traps.updated({signal: None}))
        inner = replace(frame, tested=False, depth=frame.depth + 1)
        inner = replace(inner, status_at_exit=state.status) if signal == "EXIT" else inner
        ends = self.run(self.parse(traps[signal]), quiet, inner)
        ends = [end if end.jump else end.ending(state.status) for end in ends]
        ends = [replace(end, lost="trap") if state.status and not end.status else end for end in ends]
        return [end.with_shell(traps=traps) for end in ends]

    def script(
        self,
        body: sh.Statement,
        state: State,
        frame: Frame,
        options: frozenset[str],
        arguments: Sequence[str],
    ) -> list[State]:
        """Run as a program of its own, which sees only what is exported."""
        env = state.shell.env
        shell = Shell(
            Table({**env, "BASH_SOURCE": arguments[0]}),
            frozenset(env),
            state.shell.cwd,
            options,
            tuple(arguments),
        )
        inner = replace(frame, tested=False, loops=0, in_function=False, depth=frame.depth + 1)
        inner = replace(inner, caller_tests=frame.tested or frame.caller_tests, status_at_exit=None)
        return self.shared(
            (id(body), shell, inner),
            body,
            state.ending(0),
            lambda start: self.process(body, start, shell, inner),
        )

    def shared(
        self, key: Hashable, body: sh.Statement, state: State, work: Callable[[State], list[State]]
    ) -> list[State]:
        """For a list, one pass through a body serves all the paths that differ only in how they came here."""
        if not self.only_lists or self.effort < 50:  # until then, looking costs more than it saves
            return work(state)
        start, order = replace(state, choices=frozenset()), self.journal.order
        if known := self.passes.get((key, start)):
            order += known.commands
        else:
            first = len(order)
            known = self.passes[key, start] = _Pass(body, work(start), self.journal.since(first))
        if not state.choices:
            return known.ends
        refuted = {(choice.question, not choice.answer) for choice in state.choices if choice.is_answer}
        return [
            replace(end, choices=end.choices | state.choices)
            for end in known.ends
            if not any(
                (choice.question, choice.answer) in refuted for choice in end.choices if choice.is_answer
            )
        ]
