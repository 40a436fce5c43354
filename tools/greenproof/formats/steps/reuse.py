"""Following a script once for all the legs and jobs that have it."""

import re
from collections.abc import Hashable

from msgspec.structs import replace

from greenproof.core.finding import Place
from greenproof.core.project import Project, once
from greenproof.formats.shell.results import Command, Outcome, Word
from greenproof.formats.shell.script import Script
from greenproof.formats.shell.step import follow
from greenproof.formats.shell.text import marks_of
from greenproof.formats.shell.tree import KINDS, WORKSPACE, Tree

STEERS_TESTS = re.compile("PYTEST|GREENPROOF|RECORD|VCR|CASSETTE")  # names of variables
_READ_BY_PROGRAMS = "MAKEFLAGS GNUMAKEFLAGS TOXENV TOX_SKIP_ENV TOX_OVERRIDE RUNNER_OS IFS OLDPWD"
_COMPUTED_NAME = re.compile(r"\$\{!|\$[({]\w*\$|\$\((?:call|value) |\{env:\w*\{|\b(?:eval|jq)\b")
_Followed = tuple[Script, Outcome]


@once
def _names_in(project: Project, text: str) -> frozenset[str] | None:
    """None if it may work out the name of a variable."""
    return None if _COMPUTED_NAME.search(text) else frozenset(re.findall(r"[^\W\d]\w*", text))


def _may_read(project: Project, script: Script, outcome: Outcome, variables: list[str]) -> bool:
    tree = Tree(project)
    files = (tree.text(f"{WORKSPACE}/{path}") for path, stamp in outcome.reads.items() if stamp not in KINDS)
    texts = (_READ_BY_PROGRAMS, script.text, *script.env.values(), *filter(None, files))
    return any(map(STEERS_TESTS.search, variables)) or any(
        (names := _names_in(project, text)) is None or not names.isdisjoint(variables) for text in texts
    )


class _Move:
    """From the places of one script to those of another that has the same text and variables."""

    def __init__(self, old: Script, new: Script) -> None:
        self.old, self.new = old, new
        self.lines: dict[
            tuple[str, int], tuple[str, int, int, int]
        ] = {}  # to a line, by columns and characters
        self.environments: dict[int, dict[str, Word]] = {}
        pairs = zip((old.text, *old.env.values()), (new.text, *new.env.values()), strict=True)
        self.is_possible = all(self._pair(*pair) for pair in pairs)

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
        if id(command.env) not in self.environments:
            self.environments[id(command.env)] = {name: self.word(word) for name, word in command.env.items()}
        return replace(
            command,
            words=tuple(map(self.word, command.words)),
            place=self.place(command.place),
            env=self.environments[id(command.env)],
            callers=tuple(map(self.place, command.callers)),
        )


class Follower:
    def __init__(self, project: Project) -> None:
        self.project = project
        self.by_step: dict[Hashable, list[_Followed]] = {}
        self.by_text: dict[Hashable, _Followed] = {}

    def outcome(self, script: Script, step: Hashable) -> Outcome:
        """The legs of a step share one, unless it can read a variable in which they differ."""
        earlier = self.by_step.setdefault((step, *_essence(script), *script.env), [])
        for other, outcome in reversed(earlier):
            differing = [name for name, value in script.env.items() if value != other.env[name]]
            if not differing or not _may_read(self.project, other, outcome, differing):
                return outcome
        earlier.append((script, self._first_outcome(script)))
        return earlier[-1][1]

    def _first_outcome(self, script: Script) -> Outcome:
        key = (*_essence(script), *script.env.items())
        if key in self.by_text:
            twin, outcome = self.by_text[key]
            if not outcome.problem and (move := _Move(twin, script)).is_possible:
                return replace(outcome, commands=list(map(move.command, outcome.commands)))
        self.by_text[key] = (script, follow(self.project, script, ()))
        return self.by_text[key][1]


def _essence(script: Script) -> tuple[Hashable, ...]:
    return script.text, script.shell, script.windows, script.cwd


@once
def follower(project: Project) -> Follower:
    return Follower(project)
