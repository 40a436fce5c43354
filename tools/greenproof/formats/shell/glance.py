"""Telling from its text alone that a script runs no tests, no container tool and no greenproof."""

import functools
import re
from collections.abc import Sequence

from greenproof.core.finding import Unjudged
from greenproof.formats.shell.grammar import syntax as sh
from greenproof.formats.shell.grammar.parser import simple_commands
from greenproof.formats.shell.matching import handed_command, is_test
from greenproof.formats.shell.script import Script
from greenproof.formats.shell.step import is_bash
from greenproof.formats.shell.wrappers import SHELLS, is_wrapper, peel, program

_WATCHED = re.compile(r"docker|podman|nerdctl|greenproof|nox|retry|backoff")
_FOLLOWED = {*SHELLS, "make", "tox", "source", ".", "eval", "trap", "exec", "command", "builtin"}
# A container tool counts behind any program, and what goes to $GITHUB_ENV may matter to a later step.
_ANYWHERE = re.compile(r"(?<![\w./-])(docker|podman|nerdctl)(?![\w./:-])|GITHUB_ENV")
_SAME_IN_ANY_SHELL = re.compile(r"[\w\s.,:=/-]*")
_COMPUTED = "\0"


def _is_one_word(part: sh.Part) -> bool:
    return isinstance(part, sh.Literal) or (getattr(part, "quoted", True) and "@" not in part.written)


def _may_lead_on(words: list[sh.Parts]) -> bool:
    argv: Sequence[str] = ["".join(getattr(part, "text", _COMPUTED) for part in word) for word in words]
    while not _WATCHED.search(program(argv[0])):
        if not is_wrapper(argv[0]):
            is_script = "/" in argv[0] and not argv[0].endswith(".py")
            is_computed = _COMPUTED in argv[0] or "{" in argv[0] or not argv[0].isascii()
            runs_tests = is_test(argv) or bool(handed_command(argv) and argv[0] not in ("echo", "printf"))
            return is_script or is_computed or program(argv[0]) in _FOLLOWED or runs_tests
        if not all(_is_one_word(part) for word in words for part in word):
            break
        if not (peeled := peel(argv)):
            return _COMPUTED in "".join(argv[1:2])
        argv = peeled.inner
    return True


@functools.lru_cache(maxsize=4096)
def _is_idle(text: str) -> bool:
    try:
        commands = (command.words for command in simple_commands(text) if command.words)
        return not any(map(_may_lead_on, commands))
    except (Unjudged, RecursionError):
        return False


@functools.lru_cache(maxsize=4096)
def _plainly_may(text: str) -> bool:
    return bool(_ANYWHERE.search(text) or text.startswith(("make ", "tox ", "pytest ", "greenproof ")))


def may_run_watched(script: Script) -> bool:
    """False only if each program is spelled out, is none of those, and runs nothing that is followed."""
    if "PYTEST_ADDOPTS" in script.env or any(map(_plainly_may, (script.text, *script.env.values()))):
        return True
    return not ((is_bash(script) or _SAME_IN_ANY_SHELL.fullmatch(script.text)) and _is_idle(str(script.text)))
