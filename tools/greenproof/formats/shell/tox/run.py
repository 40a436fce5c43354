"""Following `tox` into the commands of its environments."""

import functools
import itertools
import re
from typing import Any, NamedTuple

import tomli
from msgspec.structs import replace

from greenproof.core.globs import name_matches
from greenproof.formats.shell.commands import programs
from greenproof.formats.shell.paths.call import Call
from greenproof.formats.shell.paths.state import State, merge
from greenproof.formats.shell.text import (
    UNKNOWN,
    Mark,
    caused_by,
    cut,
    derived,
    is_known,
    join,
    marks_of,
    pieces,
    strip,
    without,
)
from greenproof.formats.shell.tree import absolute
from greenproof.formats.shell.words.expansion import MAX_WORDS, alternatives

_STAGES = ("commands_pre", "commands", "commands_post")
_SUBCOMMANDS = ("run", "r", "run-parallel", "p", "legacy", "le")
_IDLE = (
    "--notest",
    "-n",
    "-l",
    "-a",
    "--listenvs",
    "--showconfig",
    "--help",
    "-h",
    "--version",
    "list",
    "l",
    "config",
)
_condition = functools.lru_cache(4096)(re.compile(r"([\w.!{},-]+(?:, +[\w.!{},-]+)*):\s+").match)
_SUBSTITUTION = re.compile(r"(?<!\\)\{((?:[^{}]|\{(?:[^{}]|\{[^{}]*\})*\})*)\}|\[\]")


class _Unreadable(Exception):
    pass


class _Environment(NamedTuple):
    commands: list[list[str]]
    env: dict[str, str]
    folder: str
    ignores_outcome: bool


@functools.lru_cache(maxsize=4096)
def _names(text: str) -> list[str]:
    """`py3{11,12}, lint` as three names."""
    groups = re.findall(r"(?:[^\s,{]|\{[^}]*\})+", re.sub(r"\{([^{},]*)\}", r"\1", text))
    return [name.replace(" ", "") for group in groups for name in alternatives(group)][:MAX_WORDS]


def _fits(condition: str, name: str) -> bool:
    factors = set(name.split("-"))
    return any(needed <= factors and barred.isdisjoint(factors) for needed, barred in _ways(condition))


@functools.lru_cache(maxsize=4096)
def _ways(condition: str) -> list[tuple[set[str], set[str]]]:
    """For each alternative, the factors that it needs and those that it bars."""
    ways = [way.split("-") for way in _names(condition)]
    return [({f for f in way if f[:1] != "!"}, {f[1:] for f in way if f[:1] == "!"}) for way in ways]


@functools.lru_cache(maxsize=16)
def _read_ini(text: str, _marks: tuple[Mark, ...]) -> dict[str, Any]:
    sections: dict[str, Any] = {}
    section: dict[str, list[str]] = {}
    values: list[str] = []
    for line in pieces(without(without(text, r"(?m)^\s*[#;].*|[ \t]#.*"), r"\\\n\s*", " "), r".*\S"):
        if header := re.fullmatch(r"\[(.+)\]", line):
            section = sections.setdefault(header[1], {})
        elif setting := re.match(r"(\w[\w.-]*)\s*[=:]\s*", line):
            values = section[setting[1].replace("_", "")] = pieces(cut(line, setting.end()), ".+")
        else:
            values.append(strip(line))
    return sections


class _Configuration:
    """Either format. `sections` has INI's names, and keys without their underscores."""

    def __init__(self, call: Call, root: str, source: str, posargs: list[str]) -> None:
        self.call, self.root, self.source, self.posargs = call, root, source, posargs
        self.sections: dict[str, dict[str, Any]] = {}
        self.is_toml = False

    def load(self, path: str) -> bool:
        table: Any = {"legacy_tox_ini": self.source}
        if path.endswith(".toml"):
            table = tomli.loads(self.source)
            table = table.get("tool", {}).get("tox", {}) if path.endswith("pyproject.toml") else table
        if "legacy_tox_ini" in table:
            text = self.traced(table["legacy_tox_ini"])
            self.sections = _read_ini(text, marks_of(text))
            self.sections.setdefault("tox", self.sections.get("tox:tox", {}))
            return "tox:tox" in self.sections or not path.endswith("setup.cfg")
        tables = {"tox": table, "testenv": table.get("env_run_base", {})}
        tables |= {f"testenv:{name}": each for name, each in table.get("env", {}).items()}
        self.sections = {
            name: {k.replace("_", ""): v for k, v in each.items()} for name, each in tables.items()
        }
        self.is_toml = True
        return bool(table)

    def traced(self, text: str) -> str:
        start = max(self.source.find(f'"{text}"') + 1 or self.source.find(text), 0)
        found = cut(self.source, start, start + len(text))
        return found if found == text else caused_by(text, found)

    def setting(self, name: str, key: str) -> Any:
        own = (
            each
            for title, each in self.sections.items()
            if title[:8] == "testenv:" and name in _names(title[8:])
        )
        sections = [*own, self.sections.get("testenv", {})]
        sections[-1:-1] = [self.sections.get(base, {}) for base in sections[0].get("base", [])]
        value: Any = next((section[key] for section in sections if key in section), [])
        return value if self.is_toml else self.lines(value, name)

    def lines(self, lines: list[str], name: str) -> list[str]:
        chosen = []
        for line in lines:
            condition = _condition(line)
            if not condition or (is_known(name) and _fits(condition[1], name)):
                chosen += pieces(self.substituted(cut(line, condition.end() if condition else 0), name), ".+")
        return chosen

    def substituted(self, text: str, name: str) -> str:
        parts, position = [], 0
        for found in _SUBSTITUTION.finditer(text):
            parts += [cut(text, position, found.start()), self.value_of(found[1] or "posargs", name)]
            position = found.end()
        return join([*parts, cut(text, position)])

    def value_of(self, reference: str, name: str) -> str:
        self.call.machine.spend(1, self.call.frame)
        kind, _, rest = reference.partition(":")
        if kind == "posargs":
            return join((join(('"', word, '"')) for word in self.posargs), " ") or self.substituted(
                rest, name
            )
        if kind == "env":
            variable, _, default = rest.partition(":")
            return self.call.state.shell.exported_value(variable) or self.substituted(default, name)
        if other := re.fullmatch(r"\[(.+)\](\w+)", reference):
            return join(
                self.lines(self.sections.get(other[1], {}).get(other[2].replace("_", ""), []), name), "\n"
            )
        known = {
            "envpython": "python",
            "basepython": "python",
            "envbindir": "/tox/bin",
            "/": "/",
            "envname": name,
        }
        known |= {"toxinidir": self.root, "toxroot": self.root, "tty": rest.partition(":")[2]}
        return known.get(kind.replace("_", ""), derived(f"{{{reference}}}"))

    def toml_items(self, items: Any, name: str) -> list[Any]:
        found: list[Any] = []
        for item in items:
            if isinstance(item, list):
                found.append(self.toml_items(item, name))
            elif isinstance(item, str):
                posargs = self.posargs if item == "{posargs}" else None
                found += posargs if posargs is not None else [self.substituted(self.traced(item), name)]
            elif item["replace"] == "posargs":
                found += self.posargs or self.toml_items(item.get("default", []), name)
            else:
                raise _Unreadable
        return found

    def environment(self, name: str) -> _Environment:
        commands = [command for stage in _STAGES for command in self.setting(name, stage.replace("_", ""))]
        env, folder, ignores = (self.setting(name, key) for key in ("setenv", "changedir", "ignoreoutcome"))
        if self.is_toml:
            commands = self.toml_items(commands, name)
            env = {
                key: self.substituted(value, name)
                for key, value in dict(env).items()
                if isinstance(value, str)
            }
            return _Environment(commands, env, self.substituted(folder or ".", name), ignores is True)
        words = r"""(?:[^\s"']|"[^"]*"|'[^']*')+"""
        commands = [[without(word, "[\"']") for word in pieces(line, words)] for line in commands]
        env = {
            line.partition("=")[0].strip(): strip(cut(line, line.find("=") + 1))
            for line in env
            if "=" in line
        }
        return _Environment(
            commands, env, "".join(folder[-1:]) or ".", "".join(ignores).lower() in ("true", "yes", "1")
        )


def _option(words: list[str], *names: str) -> list[str]:
    after = [value for word, value in itertools.pairwise(words) if word in names]
    return after + [
        word[len(name) :].lstrip("=")
        for word in words
        for name in names
        if word.startswith(name) and word != name
    ]


def _configuration(call: Call, words: list[str], posargs: list[str]) -> _Configuration:
    given = call.path("".join(_option(words, "-c", "--conf")[-1:]) or ".")
    files = ("tox.ini", "setup.cfg", "pyproject.toml", "tox.toml")
    for path in [given] if call.machine.tree.kind(given) == "file" else [f"{given}/{name}" for name in files]:
        if (source := call.machine.tree.text(path)) is not None:
            configuration = _Configuration(call, absolute(path, ".."), source, posargs)
            if configuration.load(path):
                return configuration
    raise _Unreadable


def _selections(call: Call, configuration: _Configuration, words: list[str]) -> list[list[str]]:
    """Each list of environments that the call may run."""
    sections = configuration.sections
    listed = _names(",".join(sections["tox"].get("envlist", []))) or ["py"]
    asked = ",".join(_option(words, "-e")) or call.state.shell.exported_value("TOXENV")
    names = [derived("the label")] if _option(words, "-m") else _names(asked) if asked != "ALL" else listed
    if not all(map(is_known, names)):
        special = (name for title in sections if title.startswith("testenv:") for name in _names(title[8:]))
        patterns = [UNKNOWN.sub("*", name) for name in names if not is_known(name)]
        known = list(filter(is_known, names))
        return [names, *([*known, name] for name in special if any(name_matches(name, p) for p in patterns))]
    by_python = (sections.get("gh-actions") or sections.get("gh") or {}).get("python", [])
    factors = [",".join(_option(words, "-f"))] if _option(words, "-f") else by_python
    factors = [re.split("[:=]", each)[-1] for each in factors if not names]
    return [[n for n in listed if _fits(f, n)] or _names(f) for f in factors] or [names or listed]


def run(call: Call) -> list[State] | None:
    """None when its settings cannot be read."""
    words, posargs = list(call.arguments), []
    if "--" in words:
        words, posargs = words[: words.index("--")], words[words.index("--") + 1 :]
    if any(word in _IDLE for word in words if word.startswith("-") or word is words[0]):
        return [*call.done(), replace(call.state, status=1, unlucky=True)]
    if words and not words[0].startswith("-") and words[0] not in _SUBCOMMANDS:
        return None
    try:
        configuration = _configuration(call, words, posargs)
        selections = _selections(call, configuration, words)
        environments = {name: configuration.environment(name) for names in selections for name in names}
    except (_Unreadable, tomli.TOMLDecodeError, AttributeError, KeyError, TypeError, ValueError):
        return None
    start, ends = call.state.ending(0), []
    if not all(map(is_known, environments)):
        start = replace(start, opaque=start.opaque or call.machine.journal.command(call))
    for names in selections:
        states = [start]
        for name in names:
            states = merge(
                end for each in states for end in _run_in(call, configuration.root, environments[name], each)
            )
        ends += states
    return merge(ends)


def _run_in(call: Call, root: str, environment: _Environment, state: State) -> list[State]:
    if state.status:
        return [state]  # tox goes on, and fails all the same
    states = [state.assign(environment.env, export=True).with_shell(cwd=absolute(root, environment.folder))]
    for first, *rest in filter(None, environment.commands):
        argv = [word for word in (without(first, "^[-!]"), *rest) if word] or ["true"]
        ends = []
        for start in states:
            inner = replace(
                call,
                argv=argv,
                state=start,
                frame=replace(
                    programs.below(call, call.argv), recipe="", tested=call.frame.tested or first[:1] == "!"
                ),
                written=argv[0],
            )
            for end in [] if start.status else programs.run(inner):
                status = 0 if first[:1] == "-" else int(bool(end.status) != (first[:1] == "!"))
                ends.append(end.ending(1) if status else end.losing("tox").ending(0))
        states = merge(ends + [start for start in states if start.status])
    states = [end.losing("tox").ending(0) if environment.ignores_outcome else end for end in states]
    return [replace(end, shell=state.shell) for end in states]
