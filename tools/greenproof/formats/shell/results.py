"""What a script runs, and how it can end."""

import functools

from msgspec import Struct

from greenproof.core.finding import Place, Problem
from greenproof.formats.shell import matching

Argv = tuple[str, ...]
ANY_TEST = "\0"  # a goal that every test runner meets


class Word(Struct, frozen=True, array_like=True):
    text: str  # an unknown part reads as it is written, such as `$NAME`
    place: Place  # where the value is written, which may be a variable's definition
    known: bool = True
    start: int = -1  # its offset in that file, when it is written there just so


class Command(Struct, eq=False, array_like=True, dict=True):
    words: tuple[Word, ...]  # without wrappers such as `uv run`
    place: Place
    env: dict[str, Word] = {}
    cwd: str | None = ""  # from the top of the checkout
    wrappers: tuple[Argv, ...] = ()  # what it runs under, outermost first: `uv run`, `make test`, a script
    callers: tuple[Place, ...] = ()  # where each of those is written
    loop: str = ""  # `for`, `while` or `until`
    after_or: tuple[Argv, ...] = ()  # commands whose failure leads here
    rerun: bool = False  # a test command that can run again, unchanged, after it failed
    followed: bool = False  # what it runs is listed too, as for make and scripts
    opaque: bool = False  # it runs code that cannot be read, such as a Python script

    @functools.cached_property
    def argv(self) -> Argv:
        return tuple(word.text for word in self.words)

    @property
    def program(self) -> str:
        return matching.program(self.words[0].text)

    @functools.cached_property
    def is_test(self) -> bool:
        return matching.is_test(self.argv)

    def __str__(self) -> str:
        return " ".join(self.argv)

    def _named(self, pattern: str) -> list[tuple[Argv, ...]]:
        """The layers down to each one that is the pattern's command."""
        layers = (*self.wrappers, self.argv)
        return [layers[: end + 1] for end in matching.positions(pattern, layers)]

    def names(self, pattern: str) -> bool:
        """Whether it, or what it runs under, is the pattern's command, in a hollow form or not."""
        return bool(self._named(pattern))

    def hollow(self, pattern: str) -> str:
        """The argument for which this form of the pattern's command does not count, if any."""
        options = self.env["PYTEST_ADDOPTS"].text if "PYTEST_ADDOPTS" in self.env else ""
        return min((matching.hollow(pattern, layers, options) for layers in self._named(pattern)), default="")

    def matches(self, pattern: str) -> bool:
        return self.names(pattern) and not self.hollow(pattern)


class Failure(Struct, frozen=True):
    command: Command
    cause: str  # how its status gets lost, on a path that ends well
    fix: str


class Guess(Struct, frozen=True):
    place: Place
    words: str


class Exit(Struct, frozen=True):
    """One way for a script to end."""

    ok: bool
    passed: frozenset[str] = frozenset()  # the goals that ran and succeeded
    failed: dict[str, Failure] = {}  # the goals that ran and failed
    outputs: dict[str, str | None] = {}  # None for an unknown value, and the key `*` for unknown names
    env: dict[str, str | None] = {}
    assumes: tuple[Guess, ...] = ()  # choices that really can go this way
    doubt: Problem | None = None  # a choice that cannot be decided, so that this end may be impossible
    opaque: Command | None = None  # code that cannot be read ran on the way
    by_chance: bool = False  # it fails because a program happened to


class Outcome(Struct, frozen=True):
    exits: list[Exit]
    commands: list[Command]  # all that can run, in order
    problem: Problem | None = None  # why that list may be incomplete
    reads: dict[str, str] = {}  # the files that it depends on, with their stamps
    # The `${{ }}` whose values it leaves for later steps, in `$GITHUB_ENV`, `$GITHUB_OUTPUT` or `a file`.
    leaves: dict[str, frozenset[str]] = {}
