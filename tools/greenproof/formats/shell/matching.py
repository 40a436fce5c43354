"""Whether a command is the one that a `runs` pattern names, and whether it does that command's work."""

import functools
import itertools
import posixpath
import re
from collections.abc import Sequence

from greenproof.core.globs import name_matches
from greenproof.formats.shell.wrappers import SHELLS, peel
from greenproof.formats.shell.wrappers import program as program

Argv = tuple[str, ...]

MAX_OWN_WORDS = 16  # of a wrapper that is not known
_TEST_RUNNERS = ("pytest", "unittest", "nosetests", "nose2", "trial", "behave", "ward", "stestr")
# Their first operand is a file or a target, where others have a subcommand.
_WITHOUT_SUBCOMMANDS = (*_TEST_RUNNERS, "make", "tox", "nox", "just", "mypy", "flake8", "pylint", "black")
_RUNS_NO_ARGUMENT = re.compile(
    "which|type|command|hash|git|gh|pip|ls|cp|mv|rm|ln|mkdir|pkill|docker.*|podman"
)
_ABOUT_PACKAGES = re.compile(
    "(un|re)?install|add|remove|update|upgrade|inject|show|search|sync|create|upload"
)
_BEFORE_A_COMMAND = ("--", "-m", "-c", "--command", "-exec")
_ALWAYS_HOLLOW = ("--help", "--version", "--dry-run", "--exit-zero")
_HOLLOW = {
    "pytest": "-h -V -VV --collect-only --collectonly --co --fixtures --funcargs --fixtures-per-test"
    " --markers --setup-only --setuponly --setup-plan --setupplan --cache-show"
    " --suppress-tests-failed-exit-code --lfnf=none",
    "greenproof": "-h --static --live --fix",
    "make": "-h -v -n --just-print --recon -q --question -t --touch -i --ignore-errors",
    "tox": "-h -n --notest -l -a --listenvs --listenvs-all --showconfig --pkg-only --sdistonly",
    "nox": "-h -l --list --list-sessions --install-only",
    "ruff": "-h -e --fix-only --show-files --show-settings --add-noqa",
    "mypy": "-h -V",
    "unittest": "-h",
}
_NO_FAILURES = ("--lfnf", "--last-failed-no-failures")
_AREAS = {"coverage", "images", "offline", "quarantine", "workflows", "cassettes", "hygiene", "policy"}


def abbreviates(word: str, option: str) -> bool:
    """greenproof takes the start of a long option for the whole."""
    return len(word) > 2 and option.startswith(word)


def is_test(argv: Sequence[str]) -> bool:
    name = program(argv[0])
    return name in _TEST_RUNNERS or (name in ("manage.py", "django-admin", "django") and "test" in argv[1:2])


def handed_command(argv: Sequence[str]) -> Sequence[str]:
    """The tests or the greenproof that a program which is not known is given to run, as by `retry pytest`."""
    if _RUNS_NO_ARGUMENT.fullmatch(program(argv[0])):
        return ()
    for index, (before, word) in enumerate(itertools.pairwise(argv[:MAX_OWN_WORDS]), 1):
        if _ABOUT_PACKAGES.fullmatch(word):
            break
        is_value = before.startswith("-") and before not in _BEFORE_A_COMMAND
        if is_value or ("/" in word and "bin/" not in word):
            continue
        inner = start = argv[index : index + 4 * MAX_OWN_WORDS]
        while program(inner[0]) != "greenproof" and (peeled := peel(inner)):
            inner = peeled.inner
        name, is_wrapped = program(inner[0]), len(inner) < len(start)
        if name in ("pytest", "tox") or (is_wrapped and is_test(inner)):
            return argv[index:]
        if (name == "greenproof" and "run" in inner[1:2]) or (name == "make" and before == "--"):
            return argv[index:]
    return ()


def _split(text: str) -> list[str]:
    import shlex

    try:
        return shlex.split(text)
    except ValueError:
        return text.split()


@functools.cache
def _layers(pattern: str) -> tuple[Argv, ...]:
    """The pattern's wrappers and its command. Naming the interpreter adds nothing to either."""
    argv: Sequence[str] = _split(pattern) or [""]
    layers = []
    while peeled := peel(argv):
        layers += [tuple(peeled.own)] if program(argv[0]) != "python" else []
        argv = peeled.inner
    if program(argv[0]) in SHELLS and argv[1:] and not argv[1].startswith("-"):
        argv = argv[1:]
    return (*layers, tuple(argv))


@functools.lru_cache(maxsize=4096)
def _arguments(argv: Argv) -> list[str]:
    """`--name=value` as two words, and paths in one spelling."""
    if program(argv[0]) in ("docker", "podman") and argv[1:2] in (("image",), ("container",)):
        argv = argv[1:]  # `docker image push` is `docker push`
    words = [part for word in argv[1:] for part in (word.split("=", 1) if word.startswith("--") else [word])]
    return [posixpath.normpath(word) if word else word for word in words if word != "--"]


@functools.lru_cache(maxsize=4096)
def _same_program(wanted: str, actual: str) -> bool:
    if "/" not in posixpath.normpath(wanted):
        return name_matches(program(actual), program(wanted))
    return name_matches("/" + posixpath.normpath(actual), "*/" + posixpath.normpath(wanted).lstrip("/"))


def _has_flag(flag: str, words: list[str]) -> bool:
    clusters = [word for word in words if re.fullmatch(r"-[a-zA-Z]{2,4}", word)] if len(flag) == 2 else []
    return any(name_matches(word, flag) for word in words) or any(flag[1] in word for word in clusters)


def _has_option(option: str, value: str, words: list[str]) -> bool:
    """`-m slow` is a pair. In `-q tests` it is not, which shows when no other value follows the option."""
    following = [after for word, after in zip(words, [*words[1:], "-"], strict=True) if word == option]
    if any(name_matches(word, value) for word in following) or option + value in words:
        return True
    operands = [word for before, word in zip(["", *words], words, strict=False) if before not in ("-k", "-m")]
    return any(word.startswith("-") for word in following) and any(name_matches(w, value) for w in operands)


def _fits(wanted: Argv, actual: Argv) -> bool:
    if not _same_program(wanted[0], actual[0]):
        return False
    needed, words = _arguments(wanted), _arguments(actual)
    if needed and re.fullmatch(r"[a-z][\w-]*", needed[0]) and program(actual[0]) not in _WITHOUT_SUBCOMMANDS:
        earlier = words[: words.index(needed[0])] if needed[0] in words else []
        if any("-" not in (a[:1], b[:1]) for a, b in zip(["", *earlier], earlier, strict=False)):
            return False  # another subcommand comes first
    excluded = {after for word, after in itertools.pairwise(words) if word in ("--ignore", "--deselect")}
    for before, word in zip(["", *needed], needed, strict=False):
        if word.startswith("-"):
            found = _has_flag(word, words)
        elif before.startswith("-"):
            found = _has_option(before, word, words)
        else:
            found = any(name_matches(other, word) for other in words if other not in excluded)
        if not found:
            return False
    return True


def names(pattern: str, layers: Sequence[Argv]) -> bool:
    """Whether the last layer is the pattern's command, under the wrappers that the pattern has."""
    *wrappers, command = _layers(pattern)
    outer = iter(layers[:-1])
    return _fits(command, layers[-1]) and all(any(_fits(w, layer) for layer in outer) for w in wrappers)


def positions(pattern: str, layers: Sequence[Argv]) -> list[int]:
    """Of the layers that are the pattern's command."""
    wanted = _layers(pattern)[-1][0]
    likely = (index for index, layer in enumerate(layers) if _same_program(wanted, layer[0]))
    return [index for index in likely if names(pattern, layers[: index + 1])]


def _pytest_words(words: list[str]) -> list[str]:
    """Also those that hide in `-qh` and in `-o addopts=...`, and what makes `--lf` run nothing."""
    found = [word for word in words if word.startswith("addopts=") for word in _split(word[8:])]
    found += ["-h" for word in words if re.fullmatch(r"-[qvxsl]*h[qvxsl]*", word)]
    if {"--lf", "--last-failed"} & {*words}:
        pairs = itertools.pairwise(words)
        found += ["--lfnf=none" for option, value in pairs if option in _NO_FAILURES and value == "none"]
    return words + found


def hollow(pattern: str, layers: Sequence[Argv], pytest_options: str = "") -> str:
    """The argument that keeps the last layer from doing its work, unless the pattern spells it out."""
    name, words = program(layers[-1][0]), _arguments(layers[-1])
    flags = (*_ALWAYS_HOLLOW, *_HOLLOW.get(name, "").split())
    if name == "pytest":
        words = _pytest_words(words + _arguments(("", *_split(pytest_options))) if pytest_options else words)
    elif name == "greenproof":
        words = [next((flag for flag in flags if abbreviates(word, flag)), word) for word in words]
    found = [word for word in words if word in flags]
    if is_test(layers[-1]):
        guards = (word for layer in layers if program(layer[0]) == "greenproof" for word in layer)
        found += ["--live" for word in guards if abbreviates(word, "--live")]
    spelled = {word for layer in _layers(pattern) for word in _arguments(layer)}
    spelled |= {"--lfnf=none"} if spelled.intersection(_NO_FAILURES) else set()
    if name == "greenproof" and words[:1] == ["check"] and not spelled & _AREAS:
        areas = [word for before, word in itertools.pairwise(words) if word in _AREAS and before != "--base"]
        found += [" ".join(areas)] if areas and set(areas) != _AREAS else []
    return next((word for word in found if word not in spelled), "")
