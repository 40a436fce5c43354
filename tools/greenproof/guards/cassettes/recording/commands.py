"""Record modes in a test command's options and variables."""

import re
from collections.abc import Iterator

from greenproof.core.finding import Finding, Place, Problem
from greenproof.core.project import Project
from greenproof.formats.pytest_config import pytest_config
from greenproof.formats.shell.results import Command, Word

_MODE_OPTION = re.compile(
    r"--(?:(?:vcr-|cassettes?-)?record(?:ing)?-mode|vcr-record|(?:vcr|cassettes?)-mode)"
)
_SWITCH = re.compile(r"--(?:(?:re-?)?record(?:-cassettes)?|(?:update|refresh)-cassettes)")
_VARIABLE = re.compile(
    r"(?:\w+_)?(?:(?:RE_?)?RECORD(?:ING)?_(?:MODE|CASSETTES?|HTTP|FIXTURES)|(?:VCR|CASSETTES?)_MODE"
    r"|(?:VCR|CASSETTES?|HTTP|LLM|PYTEST|TESTS?)_RECORD|UPDATE_CASSETTES)|(?:RE_?)?RECORD"
)
_REPLAYS = re.compile(r"(?i)|none|0|false|no|off|never|disabled?|null|playback|strict|replay\S*")
_FIX = "set it to none, and record on your machine with greenproof run --live"


def _configured_options(project: Project) -> list[Word]:
    config = pytest_config(project)
    words = config.words("addopts")
    if not config.path or not words:
        return []
    before = re.split(
        r"(?m)^[^#\n]*--\S*(?:record|cassette|vcr-mode)", project.text(config.path), maxsplit=1
    )[0]
    return [Word(word, Place(config.path, before.count("\n") + 1)) for word in words]


def options_of(project: Project, command: Command) -> list[Word]:
    """In the order in which pytest reads them."""
    words = list(command.words)
    if command.names("pytest"):
        if added := command.env.get("PYTEST_ADDOPTS"):
            words[:0] = (
                Word(text.strip("'\""), added.place, added.known or "$" not in text)
                for text in added.text.split()
            )
        overridden = next(
            (word for word in words if word.text.removeprefix("-o").startswith("addopts=")), None
        )
        if overridden:
            words[:0] = (Word(text, overridden.place) for text in overridden.text.partition("=")[2].split())
        else:
            words[:0] = _configured_options(project)
    return words


def _modes(project: Project, command: Command) -> dict[str, Word]:
    """The last value of each option or variable that sets a record mode."""
    modes = {name: word for name, word in command.env.items() if _VARIABLE.fullmatch(name)}
    words = options_of(project, command)
    for word, following in zip(words, [*words[1:], None], strict=True):
        name, equals, value = word.text.partition("=")
        if equals and (_MODE_OPTION.fullmatch(name) or _SWITCH.fullmatch(name)):
            modes[name] = Word(value, word.place, word.known)
        elif following and _MODE_OPTION.fullmatch(name):
            modes[name] = following
        elif _SWITCH.fullmatch(name):
            modes[name] = following if following and following.text == "none" else word
    return modes


def judge_command(project: Project, job: str, command: Command) -> Iterator[Finding | Problem]:
    for name, word in _modes(project, command).items():
        if not word.known:
            yield Problem(f"the value of {name} in the offline job `{job}` is not known", word.place, _FIX)
        elif not _REPLAYS.fullmatch(word.text):
            message = f"{name} switches recording on in the offline job `{job}`"
            yield Finding("cassettes/recording", message, word.place, _FIX)
