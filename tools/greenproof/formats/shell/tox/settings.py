"""tox's settings, in INI or TOML, with their substitutions made."""

import functools
import re
from typing import Any

import tomli

from greenproof.formats.shell.paths.call import Call
from greenproof.formats.shell.text import (
    Mark,
    caused_by,
    cut,
    derived,
    join,
    marks_of,
    pieces,
    strip,
    without,
)
from greenproof.formats.shell.tox.factors import fits, names_in

Sections = dict[
    str, dict[str, Any]
]  # by INI's titles. Keys have no underscores, as tox takes both spellings.
_condition = functools.lru_cache(4096)(re.compile(r"([\w.*!{},-]+(?:, +[\w.*!{},-]+)*) *:(?:\s+|$)").match)
_SUBSTITUTION = re.compile(r"(?<!\\)\{((?:[^{}]|\{(?:[^{}]|\{[^{}]*\})*\})*)\}|\[\]")
_SPECIAL = re.compile(r"[{\[\\]")
_WORD = r"""(?:[^\s"'\\]|\\.?|"(?:[^"\\]|\\.)*"|'[^']*')+"""
_QUOTING = re.compile(r"""\\(.)|"((?:[^"\\]|\\.)*)"|'([^']*)'|([^"'\\]+)""")
_PLATFORMS = {"Windows": "win32", "macOS": "darwin"}
_FIXED = {"envpython": "python", "basepython": "python", "envbindir": "/tox/bin", "/": "/"}


class Unreadable(Exception):
    pass


def _key(text: str) -> str:
    return text.replace("_", "")


class Settings:
    """`name` is always an environment's. The empty name stands for the `tox` section."""

    def __init__(self, call: Call, root: str, sections: Sections, posargs: list[str]) -> None:
        self.call, self.root, self.sections, self.posargs = call, root, sections, posargs
        self.platform = _PLATFORMS.get(call.state.shell.exported_value("RUNNER_OS"), "linux")
        self.defined: dict[str, dict[str, Any]] = {}  # the environments that have a section
        for title, section in sections.items():
            for name in names_in(title[8:]) if title.startswith("testenv:") else ():
                self.defined.setdefault(name, section)
        self._setting: set[str] = set()  # the variables whose `set_env` is being worked out
        self.variables_of = functools.cache(lambda name: self.written_variables(name) if name else {})

    def candidates(self, name: str, key: str) -> list[Any]:
        """The values that are written for the key, nearest first."""
        own = self.defined.get(name, {}) if name else self.sections["tox"]
        bases = own.get("base", ["testenv"] if name else [])
        titles = [title for base in bases for title in (base, f"testenv:{base}")]
        return [
            each[key] for each in (own, *(self.sections.get(title, {}) for title in titles)) if key in each
        ]

    def values(self, name: str, key: str) -> list[str]:
        raise NotImplementedError

    def commands(self, name: str, key: str) -> list[list[str]]:
        raise NotImplementedError

    def written_variables(self, name: str) -> dict[str, Any]:
        raise NotImplementedError

    def text(self, value: str, name: str) -> str:
        if not _SPECIAL.search(value):
            return value
        parts, position = [], 0
        for found in _SUBSTITUTION.finditer(value):
            self.call.machine.spend(1, self.call.frame)
            parts += [cut(value, position, found.start()), self.reference(found[1] or "posargs", name)]
            position = found.end()
        return without(join([*parts, cut(value, position)]), r"\\(?=[{}:\[\]])")

    def variable(self, variable: str, name: str) -> str | None:
        """From `set_env`, or else from tox's own environment."""
        if variable not in self._setting:
            self._setting.add(variable)
            written = self.variables_of(name)
            value = self.text(written[variable], name) if variable in written else None
            self._setting.remove(variable)
            if value is not None:
                return value
        return self.call.state.shell.env.get(variable)

    def reference(self, reference: str, name: str) -> str:
        kind, _, rest = reference.partition(":")
        if kind == "posargs":
            quoted = (join(("'", without(word, "'", "'\\''"), "'")) for word in self.posargs)
            return join(quoted, " ") or self.text(rest, name)
        if kind == "env":
            variable, _, default = rest.partition(":")
            value = self.variable(variable, name)
            return self.text(default, name) if value is None else value
        known = {**_FIXED, "envname": name, "toxinidir": self.root, "toxroot": self.root, "": ":"}
        known["tty"] = rest.partition(":")[2]
        if _key(kind) in known:
            return known[_key(kind)]
        return derived(f"{{{reference}}}") if name and kind.isidentifier() else f"{{{reference}}}"


@functools.lru_cache(maxsize=16)
def _read_ini(text: str, _marks: tuple[Mark, ...]) -> Sections:
    sections: Sections = {}
    section: dict[str, list[str]] = {}
    lines: list[str] = []
    for line in pieces(without(text, r"(?m)^[ \t]*[#;].*|(?<!\\)#.*|\\(?=#)"), r"(?m)^.*\S"):
        if header := re.fullmatch(r"\[(.+)\]", line):
            section = sections.setdefault(header[1], {})
        elif setting := re.match(r"(\w[\w.-]*)\s*[=:]\s*", line):
            lines = section[_key(setting[1])] = pieces(cut(line, setting.end()), ".+")
        else:
            lines.append(strip(line))
    return {"tox": sections.get("tox:tox", {}), **sections}


def _unquoted(word: str) -> str:
    if not any(sign in word for sign in "\"'\\"):
        return word
    parts = []
    for found in _QUOTING.finditer(word):
        part = cut(word, *found.span(found.lastindex or 0))
        parts.append(without(part, r'\\(?=["\\])') if found[2] else part)
    return join(parts)


class _Ini(Settings):
    def applying(self, lines: list[str], name: str) -> list[str]:
        """The lines whose conditions the environment meets, with those that end in a backslash joined."""
        chosen, is_dropping, factors = [], False, f"{name}-{self.platform}"
        for line in lines:
            if condition := _condition(line):
                is_dropping = not fits(condition[1], factors)
            if not is_dropping:
                chosen.append(cut(line, condition.end()) if condition else line)
            is_dropping &= line.endswith("\\") and not (chosen and chosen[-1].endswith("\\"))
        if all(line and line[-1] != "\\" for line in chosen):
            return chosen
        return pieces(without(join(chosen, "\n"), r"\\(?:\n|$)"), ".+")

    def written(self, name: str, key: str) -> list[str]:
        """A section that has lines, and none for this environment, leaves the key to its base."""
        for lines in self.candidates(name, key):
            if (chosen := self.applying(lines, name)) or not lines:
                return chosen
        return []

    def values(self, name: str, key: str) -> list[str]:
        return [each for line in self.written(name, key) for each in pieces(self.text(line, name), ".+")]

    def commands(self, name: str, key: str) -> list[list[str]]:
        return [list(map(_unquoted, pieces(line, _WORD))) for line in self.values(name, key)]

    def written_variables(self, name: str) -> dict[str, Any]:
        lines = self.written(name, "setenv")
        found = {}
        while lines:
            variable, equals, _ = (line := lines.pop(0)).partition("=")
            if equals:
                found[variable.strip()] = strip(cut(line, len(variable) + 1))
            elif other := re.fullmatch(r"\{\[(.+)\](\w+)\}", line):
                self.call.machine.spend(1, self.call.frame)
                lines[:0] = self.applying(self.sections.get(other[1], {}).get(_key(other[2]), []), name)
        return found

    def reference(self, reference: str, name: str) -> str:
        if not (other := re.fullmatch(r"\[(.+)\](\w+)", reference)):
            return super().reference(reference, name)
        title, key = other[1], _key(other[2])
        if (environment := title.removeprefix("testenv:")) in self.defined:
            return join(self.values(environment, key), "\n")
        lines = self.applying(self.sections.get(title, {}).get(key, []), name)
        return join((self.text(line, name) for line in lines), "\n")


def _traced(text: str, source: str) -> str:
    """A TOML string, placed where its file first has it."""
    start = max(source.find(f'"{text}"') + 1 or source.find(text), 0)
    found = cut(source, start, start + len(text))
    return found if found == text else caused_by(text, found)


class _Toml(Settings):
    source: str
    document: dict[str, Any]

    def replaced(self, value: Any, name: str) -> Any:
        self.call.machine.spend(1, self.call.frame)
        if isinstance(value, str):
            return super().text(_traced(value, self.source), name)
        if isinstance(value, list):
            return [each for item in value for each in self.items(item, name)]
        if not isinstance(value, dict):
            return str(value).lower()
        match value:
            case {"replace": "posargs"}:
                return self.posargs or self.replaced(value.get("default", []), name)
            case {"replace": "env", "name": str(variable)}:
                found = self.variable(variable, name)
                return self.replaced(value.get("default", ""), name) if found is None else found
            case {"replace": "ref", "env": str(other), "key": str(key)}:
                return self.replaced(self.candidates(other, _key(key))[0], other)
            case {"replace": "ref", "of": list(keys)}:
                return self.replaced(functools.reduce(dict.__getitem__, keys, self.document), name)
        raise Unreadable

    def items(self, item: Any, name: str) -> list[Any]:
        """What an item of a list stands for."""
        value = self.replaced(item, name)
        if isinstance(item, str) and re.fullmatch(r"\{posargs(:.*)?\}", item):
            return list(map(_unquoted, pieces(value, _WORD)))
        return value if isinstance(item, dict) and item.get("extend") else [value]

    def text(self, value: Any, name: str) -> str:
        return join([self.replaced(value, name)])

    def values(self, name: str, key: str) -> list[Any]:
        value = self.replaced([*self.candidates(name, key), []][0], name)
        return value if isinstance(value, list) else [value]

    def commands(self, name: str, key: str) -> list[list[str]]:
        commands = self.values(name, key)
        if not all(isinstance(command, list) for command in commands):
            raise Unreadable
        return [
            [word for item in each for word in (item if isinstance(item, list) else [item])]
            for each in commands
        ]

    def written_variables(self, name: str) -> dict[str, Any]:
        written: Any = [*self.candidates(name, "setenv"), {}][0]
        found: dict[str, Any] = {}
        for table in written if isinstance(written, list) else [written]:
            found |= (
                functools.reduce(dict.__getitem__, table["of"], self.document) if "of" in table else table
            )
        return found


_read_toml = functools.lru_cache(maxsize=16)(tomli.loads)


def read_settings(call: Call, path: str, source: str, posargs: list[str]) -> Settings | None:
    """None for a file that is not about tox."""
    root = path.rpartition("/")[0]
    if not path.endswith(".toml"):
        sections = _read_ini(source, marks_of(source))
        return (
            None
            if path.endswith("setup.cfg") and "tox:tox" not in sections
            else _Ini(call, root, sections, posargs)
        )
    table = document = _read_toml(source)
    if path.endswith("pyproject.toml") and not (table := document.get("tool", {}).get("tox")):
        return None
    if "legacy_tox_ini" in table:
        return read_settings(call, f"{root}/tox.ini", _traced(table["legacy_tox_ini"], source), posargs)
    if "env_base" in table:  # templates that make environments of their own
        raise Unreadable
    tables = {"tox": table, "testenv": table.get("env_run_base", {})}
    tables["env_run_base"] = tables["testenv"]
    tables |= {f"testenv:{name}": each for name, each in table.get("env", {}).items()}
    sections = {title: {_key(key): value for key, value in each.items()} for title, each in tables.items()}
    by_python = table.get("gh", {}).get("python", {})
    sections["gh"] = {"python": [",".join(names) for names in by_python.values()]}
    settings = _Toml(call, root, sections, posargs)
    settings.source, settings.document = source, document
    return settings
