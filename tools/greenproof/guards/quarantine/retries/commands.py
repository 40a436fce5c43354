"""Retries among the commands that a script runs."""

import re
from collections.abc import Callable, Hashable, Iterator, Mapping

from greenproof.core.finding import Finding, Place
from greenproof.formats.shell.matching import is_test, program
from greenproof.formats.shell.results import Command, Outcome, Word
from greenproof.guards.quarantine.retries.options import RETRY_FIX, option_finding, retry_option

GOAL = "pytest"
_RETRY_PROGRAMS = ("retry", "retry.sh", "retry-cli", "travis_retry", "with_retry", "with_backoff")
_RUNNERS = re.compile(r"\b(pytest|py\.test|tox|nox|make \S*(test|check))\b")
# Options that change how a run is reported, and not which tests it has.
_REPORTING = re.compile(
    r"-[vqxs]+|--(verbose|exitfirst|maxfail|junit-?xml|html|tb|cov|report-log|log-).*|.*\.xml"
)


def retry_finding(message: str, place: Place) -> Finding:
    return Finding("quarantine/retry", f"{message}, which hides a race", place, RETRY_FIX)


def runs_tests(command: Command) -> bool:
    return command.is_test and not (command.program == GOAL and command.hollow(GOAL))


def runs_last_failed(command: Command) -> bool:
    return not {"--lf", "--last-failed"}.isdisjoint(command.argv)


def in_environment(env: Mapping[str, Word]) -> Iterator[Finding]:
    if value := env.get("PYTEST_ADDOPTS"):
        words = value.text.split()
        if (index := retry_option(words)) is not None:
            yield option_finding(words[index], value.place)


def in_options(command: Command) -> Iterator[Finding]:
    # tox and nox pass on what follows `--`.
    if command.is_test or command.program in ("tox", "nox"):
        yield from in_environment(command.env)
        if (index := retry_option(command.argv)) is not None:
            yield option_finding(command.argv[index], command.words[index].place)
    elif command.program in _RETRY_PROGRAMS and not command.followed and _RUNNERS.search(str(command)):
        yield retry_finding(f"`{command.program}` runs the tests again when they fail", command.place)


def _selection(command: Command) -> Hashable:
    words = tuple(word for word in command.argv if not _REPORTING.fullmatch(word))
    return (
        words,
        command.wrappers,
        command.cwd,
        tuple((name, word.text) for name, word in command.env.items()),
    )


def hides_a_failure(outcome: Outcome) -> bool | None:
    """False for a script that fails whenever pytest did, and None where its paths do not show it."""
    ends = [end for end in outcome.exits if GOAL in end.failed]
    return any(end.ok for end in ends) if ends else None


def _place(command: Command, commands: list[Command]) -> Place:
    """The line with the loop or the second call, where the test command itself is in another file."""
    for caller in command.callers:
        callers = [other for other in commands if other.followed and other.place == caller]
        twins = [other for other in commands if callers and other.argv == callers[0].argv]
        if any(other.loop or other.argv in other.after_or for other in twins):
            return twins[-1].place
    return command.place


def second_tries(commands: list[Command], can_hide: Callable[[], bool | None]) -> Iterator[Finding]:
    for command in commands:  # whose sessions we cannot follow to pytest
        if command.program in ("tox", "nox") and not command.followed and command.argv in command.after_or:
            yield retry_finding("the tests run a second time when they fail", command.place)
    earlier: set[Hashable] = set()
    for command in filter(runs_tests, commands):
        follows_failure = any(
            is_test(argv) and program(argv[0]) == command.program for argv in command.after_or
        )
        is_telling = command.rerun or follows_failure or (earlier and runs_last_failed(command))
        # The same tests may also run twice against two backends, so that alone needs proof.
        if can_hide() is not False if is_telling else _selection(command) in earlier and can_hide():
            how = "a loop runs the tests again" if command.loop else "the tests run a second time"
            yield retry_finding(f"{how} when they fail", _place(command, commands))
        earlier.add(_selection(command))
