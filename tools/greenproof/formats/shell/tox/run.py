"""A call of `tox`, on one path."""

import fnmatch
import itertools
import re

from msgspec import Struct
from msgspec.structs import replace

from greenproof.core.globs import name_matches
from greenproof.formats.shell.commands import programs
from greenproof.formats.shell.paths.call import Call
from greenproof.formats.shell.paths.state import State
from greenproof.formats.shell.text import UNKNOWN, Origin, is_known, unknown, without
from greenproof.formats.shell.tox.factors import fits, names_in
from greenproof.formats.shell.tox.settings import Settings, Unreadable, read_settings
from greenproof.formats.shell.tree import absolute, from_workspace
from greenproof.formats.shell.words.patterns import matcher

_FILES = ("tox.ini", "setup.cfg", "pyproject.toml", "tox.toml")
_RUNNING = ("run", "r", "run-parallel", "p", "legacy", "le")
_LISTING = ("list", "l", "config", "c", "depends", "de", "devenv", "d")
_IDLE = re.compile(r"--(notest|listenvs.*|showconfig|pkg-only|sdistonly|help|version)|-[nlah]v?")
_ALWAYS_PASSED = ("HOME", "PATH", "LANG", "TMPDIR", "*_COLOR", "*_PROXY", "PIP_*", "UV_*")


class _Environment(Struct):
    commands: list[list[str]]
    variables: dict[str, str | None]  # None for one that tox keeps back
    folder: str
    ignores_outcome: bool


def _environment(settings: Settings, name: str) -> _Environment:
    passed = [*_ALWAYS_PASSED, *re.findall(r"[^\s,]+", " ".join(settings.values(name, "passenv")).upper())]
    variables: dict[str, str | None] = {
        variable: None
        for variable in settings.call.state.shell.env
        if not any(fnmatch.fnmatchcase(variable.upper(), pattern) for pattern in passed)
    }
    variables |= {variable: settings.variable(variable, name) for variable in settings.variables_of(name)}
    return _Environment(
        [
            argv
            for stage in ("pre", "", "post")
            for argv in settings.commands(name, f"commands{stage}")
            if argv
        ],
        variables | {"TOX_ENV_NAME": name},
        absolute(settings.root, "".join(settings.values(name, "changedir")[-1:])),
        "".join(settings.values(name, "ignoreoutcome")).lower() in ("true", "yes", "on", "1"),
    )


def _option(words: list[str], *names: str) -> list[list[str]]:
    """For each use of the option, the words up to the next option."""
    uses = []
    for index, word in enumerate(words):
        if word in names:
            uses.append(list(itertools.takewhile(lambda each: not each.startswith("-"), words[index + 1 :])))
        elif name := next(
            (each for each in names if word.startswith(each if len(each) == 2 else f"{each}=")), ""
        ):
            uses.append([word[len(name) :].removeprefix("=")])
    return [use for use in uses if use]


def _find_settings(call: Call, words: list[str], posargs: list[str]) -> Settings:
    given = [use[0] for use in _option(words, "-c", "--conf")]
    folder = call.path(given[-1] if given else ".")
    while from_workspace(folder) is not None:
        is_file = call.machine.tree.kind(folder) == "file"
        for path in [folder] if is_file else (f"{folder}/{name}" for name in _FILES):
            source = call.machine.tree.text(path)
            if source is not None and (settings := read_settings(call, path, source, posargs)):
                return settings
        folder = "/" if given else absolute(folder, "..")
    raise Unreadable


def _labelled(settings: Settings, labels: list[str]) -> list[str]:
    written = settings.sections["tox"].get("labels", [])
    if isinstance(written, list):
        written = {line.partition("=")[0].strip(): names_in(line.partition("=")[2]) for line in written}
    listed = [name for label in labels for name in written.get(label, ())]
    own = (
        name
        for name in _every(settings)
        if {*labels} & {*names_in(",".join(settings.values(name, "labels")))}
    )
    if not (names := list(dict.fromkeys([*listed, *own]))):
        raise Unreadable
    return names


def _listed(settings: Settings) -> list[str]:
    return names_in(",".join(settings.values("", "envlist")))


def _every(settings: Settings) -> list[str]:
    return [name for name in dict.fromkeys([*_listed(settings), *settings.defined]) if name[:1] != "."]


def _by_python(settings: Settings) -> list[list[str]]:
    """The plugins tox-gh and tox-gh-actions choose by the version of Python."""
    lines = (settings.sections.get("gh-actions") or settings.sections.get("gh") or {}).get("python", [])
    conditions, listed = [re.split("[:=]", line)[-1] for line in lines], _listed(settings)
    return [[name for name in listed if fits(each, name)] or names_in(each) for each in conditions]


def _selections(settings: Settings, words: list[str]) -> list[list[str]]:
    """Each list of environments that the call may run."""
    if labels := _option(words, "-m"):
        return [_labelled(settings, labels[-1])]
    if factors := _option(words, "-f"):
        condition = ",".join("-".join(use) for use in factors)
        if is_known(condition):
            return [[name for name in _every(settings) if fits(condition, name)] or names_in(condition)]
        return [[name] for name in _every(settings) if fits(UNKNOWN.sub("*", condition), name)] or [
            [condition]
        ]
    asked = ",".join(use[0] for use in _option(words, "-e"))
    if not (asked := asked or settings.call.state.shell.exported_value("TOXENV")):
        return _by_python(settings) or [_listed(settings) or ["py"]]
    names = _every(settings) if asked == "ALL" else names_in(asked)
    patterns = [UNKNOWN.sub("*", name) for name in names if not is_known(name)]
    fitting = (name for pattern in patterns for name in settings.defined if name_matches(name, pattern))
    return [names, *([*filter(is_known, names), name] for name in fitting)]


def _is_skipped(settings: Settings, words: list[str], name: str) -> bool:
    given = [use[0] for use in _option(words, "--skip-env")]
    pattern = given[-1] if given else settings.call.state.shell.exported_value("TOX_SKIP_ENV")
    if pattern and matcher(pattern, name).match(name):
        return True
    systems = "" if settings.call.machine.only_lists else "".join(settings.values(name, "platform"))
    return bool(systems) and not matcher(systems, settings.platform).fullmatch(settings.platform)


def run(call: Call) -> list[State] | None:
    """None when its settings cannot be read."""
    words, posargs = list(call.arguments), []
    if "--" in words:
        words, posargs = words[: words.index("--")], words[words.index("--") + 1 :]
    first = next((word for word in words if not re.fullmatch("-[qv]+|--quiet|--verbose", word)), "-")
    action = "run" if first.startswith("-") else first
    if action in _LISTING or any(map(_IDLE.fullmatch, words)):
        printed = unknown(f"$({call.written})", Origin.OPAQUE)
        (end,) = call.done(0, printed)
        return [end, replace(end, status=1, unlucky=True)]
    overrides = [use[0] for use in _option(words, "-x", "--override")]
    overrides.append(call.state.shell.exported_value("TOX_OVERRIDE"))
    if action not in _RUNNING or re.search("commands|ignore_?outcome|PYTEST", " ".join(overrides)):
        return None
    try:
        settings = _find_settings(call, words, posargs)
        selections = [
            [name for name in names if not _is_skipped(settings, words, name)]
            for names in _selections(settings, words)
        ]
        environments = {name: _environment(settings, name) for names in selections for name in names}
    except (Unreadable, AttributeError, LookupError, TypeError, ValueError, re.error):  # or of a wrong shape
        return None
    start, ends = call.state.ending(0), []
    if not all(map(is_known, environments)) and not call.machine.only_lists:
        start = programs.after_unread_code(call, start)
    inner = replace(call, frame=replace(programs.below(call, call.argv), recipe=""))
    for names in selections:
        states = [start if names else start.ending(1)]  # tox fails when it has nothing to run
        for name in names:
            states = call.machine.few(
                [end for each in states for end in _run_in(inner, environments[name], each)]
            )
        ends += states
    return call.machine.few(ends)


def _run_in(call: Call, environment: _Environment, state: State) -> list[State]:
    if state.status:
        return [state]  # tox goes on, and fails all the same
    call.machine.own.update(environment.variables)
    states = [state.assign(environment.variables, export=True).with_shell(cwd=environment.folder)]
    for argv in environment.commands:
        states = call.machine.few([end for each in states for end in _run_command(call, argv, each)])
    if environment.ignores_outcome:
        states = [end.losing("tox").ending(0) for end in states]
    return [replace(end, shell=state.shell) for end in states]


def _run_command(call: Call, written: list[str], state: State) -> list[State]:
    """A leading `-` ignores its status, and a leading `!` turns that round."""
    sign, argv = written[0][:1], [word for word in (without(written[0], "^[-!]"), *written[1:]) if word]
    if state.status or not argv:
        return [state]
    frame = replace(call.frame, tested=True) if sign == "!" else call.frame
    ends = programs.run(replace(call, argv=argv, state=state, frame=frame, written=argv[0]))
    return [
        end.ending(1) if sign != "-" and bool(end.status) != (sign == "!") else end.losing("tox").ending(0)
        for end in ends
    ]
