"""Following `make` into the recipes of its targets."""

import re
from typing import NamedTuple

from msgspec.structs import replace

from greenproof.formats.shell.commands import programs
from greenproof.formats.shell.make.makefile import Makefile, Rule
from greenproof.formats.shell.make.variables import Variable
from greenproof.formats.shell.paths.call import Call
from greenproof.formats.shell.paths.choices import decide
from greenproof.formats.shell.paths.state import State, merge
from greenproof.formats.shell.text import cut, is_known, join, pieces, unknown, without
from greenproof.formats.shell.tree import absolute

_NAMES = {
    "--directory": "C", "--file": "f", "--makefile": "f", "--ignore-errors": "i", "--keep-going": "k",
    "--dry-run": "n", "--just-print": "n", "--recon": "n", "--question": "q", "--touch": "t",
    "--always-make": "B", "--help": "h", "--version": "v",
}  # fmt: skip


class _Line(NamedTuple):
    argv: list[str]  # the shell, its flags and the text
    env: dict[str, str]
    ignored: bool
    written: str


class _Target(NamedTuple):
    name: str
    prerequisites: list["_Target"]
    lines: list[_Line]


class _NoRule(Exception):
    pass


class _Options:
    def __init__(self) -> None:
        self.flags: set[str] = set()
        self.folder, self.files = ".", list[str]()
        self.targets: list[str] = []
        self.variables: dict[str, str] = {}

    def read(self, words: list[str]) -> None:
        while words:
            word = words.pop(0)
            name, equals, _ = word.partition("=")
            if word.startswith("--"):
                self._option(_NAMES.get(name, ""), cut(word, len(name) + 1), words)
            elif found := re.match(r"-([^CfIoWjlO]*)(.?)(.*)", word):
                self.flags.update(found[1])
                self._option(found[2], found[3], words)
            elif equals:
                self.variables[name.rstrip(":")] = cut(word, len(name) + 1)
            else:
                self.targets.append(word)

    def _option(self, letter: str, value: str, words: list[str]) -> None:
        counts = letter in ("j", "l") and words and (words[0].isdigit() or not is_known(words[0]))
        if not value and words and (letter in ("C", "f", "I", "o", "W") or counts):
            value = words.pop(0)
        self.flags.add(letter)
        self.folder = absolute(self.folder, value) if letter == "C" else self.folder
        self.files += [value] if letter == "f" else []

    def inherit(self, text: str) -> None:
        """MAKEFLAGS, whose first word may be letters with no dash."""
        words = [word.replace("\\ ", " ") for word in re.findall(r"(?:\\ |\S)+", text)]
        targets, self.targets = self.targets, []
        self.read([f"-{word}" if word is words[0] and word.isalpha() else word for word in words])
        self.targets = targets

    def __str__(self) -> str:
        settings = (f"{name}={value}".replace(" ", "\\ ") for name, value in self.variables.items())
        return " ".join(("-" + "".join(sorted(self.flags & set("ikB"))), "--", *settings))


class _Planner:
    def __init__(self, makefile: Makefile, options: _Options) -> None:
        self.makefile, self.options = makefile, options
        self.made: dict[str, bool] = {}  # whether each target that was visited is out of date

    def plan(self, name: str) -> _Target:
        makefile, rule = self.makefile, self.makefile.rule_for(name)
        if name in self.made:
            return _Target(name, [], [])
        self.made[name] = False
        if rule is None:
            if name in self.options.targets and not makefile.exists(absolute(makefile.cwd, name)):
                raise _NoRule
            return _Target(name, [], [])
        outer = makefile.variables, makefile.exported
        makefile.variables, makefile.exported = dict(outer[0]), set(outer[1])
        for assignment in rule.assignments:
            makefile.assignment(assignment)
        prerequisites = [self.plan(each) for each in rule.prerequisites]
        self.made[name] = self._is_due(name, rule)
        lines = self._lines(name, rule) if self.made[name] and rule.recipe else []
        makefile.variables, makefile.exported = outer
        return _Target(name, prerequisites, lines)

    def _is_due(self, name: str, rule: Rule) -> bool:
        makefile = self.makefile
        if (
            makefile.lists(".PHONY", name)
            or "B" in self.options.flags
            or any(self.made[n] for n in rule.prerequisites)
        ):
            return True
        if not makefile.exists(absolute(makefile.cwd, name)):
            return True
        if makefile.call.machine.only_lists:
            return bool(rule.prerequisites)
        relation = "is out of date (it exists, and is not listed in .PHONY)"
        return bool(rule.prerequisites) and decide(makefile.call.state, relation, bool, unknown(name))

    def _lines(self, name: str, rule: Rule) -> list[_Line]:
        makefile, needed = self.makefile, " ".join(rule.prerequisites)
        automatic = {
            "@": name.partition(" #")[0],
            "<": needed.partition(" ")[0],
            "^": needed,
            "?": needed,
            "*": rule.stem,
        }
        texts: list[tuple[str, bool, str]] = []
        for written in rule.recipe:
            for text in pieces(makefile.expand(written, automatic), r"(?:[^\\\n]|\\[\s\S]?)+"):
                prefixes = "".join(re.findall(r"^[\s@+-]*", written) + re.findall(r"^[\s@+-]*", text))
                texts.append((without(text, r"^[\s@+-]+"), "-" in prefixes, written))
        if ".ONESHELL" in makefile.rules and texts:
            texts = [(join((each[0] for each in texts), "\n"), texts[0][1], join(rule.recipe, "\n"))]
        everything = "*" in makefile.exported or ".EXPORT_ALL_VARIABLES" in makefile.rules
        names = [n for n in makefile.variables if n.isidentifier() and (everything or n in makefile.exported)]
        env = {each: makefile.value(each) for each in names} | {"MAKEFLAGS": str(self.options)}
        flags = makefile.value(".SHELLFLAGS") or ("-ec" if ".POSIX" in makefile.rules else "-c")
        shell = [*makefile.value("SHELL").split(), *flags.split()]
        ignored = "i" in self.options.flags or makefile.lists(".IGNORE", name)
        ignored |= ".IGNORE" in makefile.rules and not makefile.rules[".IGNORE"].prerequisites
        return [_Line([*shell, text], env, ignored or dashed, written) for text, dashed, written in texts]


def _read(call: Call, options: _Options) -> Makefile | None:
    cwd = call.path(options.folder)
    variables = {name: Variable(value, origin="environment") for name, value in call.state.shell.env.items()}
    defaults = {"MAKE": "make", "SHELL": "/bin/sh", "CURDIR": cwd, "PWD": call.state.shell.cwd, "RM": "rm -f"}
    defaults["MAKECMDGOALS"] = " ".join(options.targets)
    variables |= {name: Variable(value, origin="default") for name, value in defaults.items()}
    variables |= {name: Variable(value, True, "command line") for name, value in options.variables.items()}
    makefile = Makefile(call, variables, cwd)
    if options.files:
        return makefile if all(map(makefile.include, options.files)) else None
    return makefile if any(map(makefile.include, ("GNUmakefile", "makefile", "Makefile"))) else None


def run(call: Call) -> list[State] | None:
    """None when the makefile or a target cannot be found."""
    options = _Options()
    options.inherit(call.state.shell.exported_value("MAKEFLAGS"))
    options.read(list(call.arguments))
    if options.flags & set("hv"):
        return call.done()
    if not (makefile := _read(call, options)):
        return None
    options.inherit(makefile.value("MAKEFLAGS").partition("-- ")[0])
    options.targets = options.targets or makefile.value(".DEFAULT_GOAL").split()
    try:
        goal = _Target("", list(map(_Planner(makefile, options).plan, options.targets)), [])
    except _NoRule:
        return None
    if options.flags & set("nqt"):
        return call.done()
    start = call.state.with_shell(cwd=makefile.cwd).ending(0)
    ends = _build(replace(call, frame=programs.below(call, call.argv)), goal, [start], options)
    return [replace(end, shell=call.state.shell, status=2 * bool(end.status)) for end in ends]


def _build(call: Call, target: _Target, states: list[State], options: _Options) -> list[State]:
    """A path that has failed stays as it is. With `-k` make would go on, and fail all the same."""
    stopped, states = (
        [state for state in states if state.status],
        [state for state in states if not state.status],
    )
    for prerequisite in target.prerequisites:
        states = _build(call, prerequisite, states, options)
    for line in target.lines:
        states = merge(
            end for state in states for end in ([state] if state.status else _run_line(call, line, state))
        )
    if target.name and "i" not in options.flags:
        alone = [call.argv[0], *(("-C", options.folder) if options.folder != "." else ()), target.name]
        outer = replace(call.frame, wrappers=call.frame.wrappers[:-1], callers=call.frame.callers[:-1])
        states = call.machine.journal.credit(replace(call, argv=alone, frame=outer), states)
    return stopped + states


def _run_line(call: Call, line: _Line, state: State) -> list[State]:
    frame = replace(call.frame, recipe=line.written)
    inner = Call(call.machine, line.argv, state.assign(line.env, export=True), frame, line.argv[-1])
    ends = programs.run_shell(inner, frame) or programs.run(inner)
    return [replace(end.losing("make").ending(0) if line.ignored else end, shell=state.shell) for end in ends]
