"""Following a script once for all the legs and jobs that have it."""

import re
from collections.abc import Hashable
from typing import Any

from msgspec.structs import replace

from greenproof.core.finding import Place
from greenproof.core.project import Project, once
from greenproof.formats.shell.paths.journal import word_at
from greenproof.formats.shell.results import Command, Exit, Outcome, Word
from greenproof.formats.shell.script import Script
from greenproof.formats.shell.step import follow
from greenproof.formats.shell.text import marks_of
from greenproof.formats.shell.tree import KINDS, WORKSPACE, Tree

STEERS_TESTS = re.compile("PYTEST|GREENPROOF|RECORD|VCR|CASSETTE")  # names of variables
_READ_BY_PROGRAMS = "MAKEFLAGS GNUMAKEFLAGS TOXENV TOX_SKIP_ENV TOX_OVERRIDE RUNNER_OS IFS OLDPWD"
_COMPUTED_NAME = re.compile(
    r"\$\{!|\$[({][\w-]*\$|\$\((?:call|value) |\{env:\w*\{"
    r"|\b(?:eval|jq|jaq|gojq|printenv|declare|local -n)\b|\benv *[|>]"
)
MAX_TWINS = 8  # earlier scripts with the same text that are compared with a new one
_Followed = tuple[Script, Outcome]


@once
def _names_in(project: Project, text: str) -> frozenset[str] | None:
    """In upper case, as Windows ignores case. None if it may work out the name of a variable."""
    return None if _COMPUTED_NAME.search(text) else frozenset(re.findall(r"[^\W\d]\w*", text.upper()))


def _may_read(project: Project, script: Script, outcome: Outcome, variables: list[str]) -> bool:
    tree = Tree(project)
    files = (tree.text(f"{WORKSPACE}/{path}") for path, stamp in outcome.reads.items() if stamp not in KINDS)
    texts = (_READ_BY_PROGRAMS, script.text, *script.env.values(), *filter(None, files))
    return any(map(STEERS_TESTS.search, variables)) or any(
        (names := _names_in(project, text)) is None or not names.isdisjoint(map(str.upper, variables))
        for text in texts
    )


def _differing(old: Script, new: Script) -> list[str]:
    return [name for name, value in new.env.items() if value != old.env[name]]


class _Move:
    """From the places of one script to those of another that has the same text."""

    def __init__(self, old: Script, new: Script) -> None:
        self.old, self.new = old, new
        # For each line: the path and line that it moves to, and by how many columns and characters.
        self.lines: dict[tuple[str, int], tuple[str, int, int, int]] = {}
        self.moved: dict[int, Any] = {}  # commands and their variables, which are shared, by id
        self.changed = {name: word_at(new.env[name], new.place) for name in _differing(old, new)}
        pairs = [(old.env[name], new.env[name]) for name in new.env if name not in self.changed]
        self.is_possible = all(self._pair(*pair) for pair in ((old.text, new.text), *pairs))

    def _pair(self, old: str, new: str) -> bool:
        """False if the two are not laid out alike."""
        if len(marks_of(old)) != len(marks_of(new)):
            return False
        for (index, file, offset, copied), mark in zip(marks_of(old), marks_of(new), strict=True):
            new_index, new_file, new_offset, new_copied = mark
            if (index, copied, not file) != (new_index, new_copied, not new_file):
                return False
            if file and new_file:
                source, target = file.place(offset, 0), new_file.place(new_offset, 0)
                shift = (target.path, target.line, target.column - source.column, new_offset - offset)
                if self.lines.setdefault((source.path, source.line), shift) != shift:
                    return False
        return True

    def place(self, place: Place) -> Place:
        if place == self.old.place:
            return self.new.place
        shift = self.lines.get((place.path, place.line))
        return Place(shift[0], shift[1], place.column + shift[2], place.width) if shift else place

    def word(self, word: Word) -> Word:
        shift = self.lines.get((word.place.path, word.place.line)) if word.start >= 0 else None
        return Word(word.text, self.place(word.place), word.known, word.start + (shift[3] if shift else 0))

    def command(self, command: Command) -> Command:
        if id(command.env) not in self.moved:
            words = command.env.items()
            self.moved[id(command.env)] = {
                name: self.changed.get(name) or self.word(word) for name, word in words
            }
        if id(command) not in self.moved:
            self.moved[id(command)] = replace(
                command,
                words=tuple(map(self.word, command.words)),
                place=self.place(command.place),
                env=self.moved[id(command.env)],
                callers=tuple(map(self.place, command.callers)),
            )
        moved: Command = self.moved[id(command)]
        return moved

    def exit(self, end: Exit) -> Exit:
        doubt = end.doubt
        return replace(
            end,
            failed={
                goal: replace(how, command=self.command(how.command)) for goal, how in end.failed.items()
            },
            assumes=tuple(replace(guess, place=self.place(guess.place)) for guess in end.assumes),
            doubt=replace(doubt, place=self.place(doubt.place)) if doubt and doubt.place else doubt,
            opaque=end.opaque and self.command(end.opaque),
        )

    def outcome(self, outcome: Outcome) -> Outcome:
        commands, exits = list(map(self.command, outcome.commands)), list(map(self.exit, outcome.exits))
        return replace(outcome, commands=commands, exits=exits)


class Follower:
    def __init__(self, project: Project) -> None:
        self.project = project
        self.outcomes: dict[Hashable, Outcome] = {}
        self.by_step: dict[Hashable, list[_Followed]] = {}
        self.by_text: dict[Hashable, list[_Followed]] = {}

    def _serves(self, earlier: Script, outcome: Outcome, script: Script) -> bool:
        differing = _differing(earlier, script)
        return not differing or not _may_read(self.project, earlier, outcome, differing)

    def outcome(self, script: Script, step: Hashable, goals: tuple[str, ...] = ()) -> Outcome:
        """The legs of a step share one, unless it can read a variable in which they differ."""
        case = (script.text, script.shell, script.windows, script.cwd, script.only_lists, goals, *script.env)
        key = (step, case, *script.env.values())
        if key not in self.outcomes:
            self.outcomes[key] = self._of_leg(script, goals, step, case)
        return self.outcomes[key]

    def _of_leg(self, script: Script, goals: tuple[str, ...], step: Hashable, case: Hashable) -> Outcome:
        legs = self.by_step.setdefault((step, case), [])
        for leg, outcome in reversed(legs[-MAX_TWINS:]):
            if self._serves(leg, outcome, script):
                return outcome
        legs.append((script, self._first_outcome(script, goals, self.by_text.setdefault(case, []))))
        return legs[-1][1]

    def _first_outcome(self, script: Script, goals: tuple[str, ...], twins: list[_Followed]) -> Outcome:
        for twin, outcome in reversed(twins[-MAX_TWINS:]):
            if (
                not outcome.problem
                and self._serves(twin, outcome, script)
                and (move := _Move(twin, script)).is_possible
            ):
                return move.outcome(outcome)
        twins.append((script, follow(self.project, script, goals)))
        return twins[-1][1]


@once
def follower(project: Project) -> Follower:
    return Follower(project)
