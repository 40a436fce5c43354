"""Which targets make builds, in which order, and the shell commands of each."""

import posixpath
import re

from msgspec import Struct

from greenproof.formats.shell.make.makefile import Makefile, Rule
from greenproof.formats.shell.make.options import Options
from greenproof.formats.shell.make.variables import stem
from greenproof.formats.shell.paths.choices import decide
from greenproof.formats.shell.text import cut, is_known, join, pieces, unknown

_PREFIXES = re.compile(r"[\s@+-]*")


class Line(Struct):
    argv: list[str]  # the shell, its flags and the text
    env: dict[str, str]
    ignores_failure: bool
    written: str


class Target(Struct):
    name: str
    prerequisites: "list[Target]" = []
    lines: list[Line] = []


class Planner:
    def __init__(self, makefile: Makefile, options: Options) -> None:
        self.makefile, self.options = makefile, options
        self.patterns = [
            (name.partition(" #")[0], rule) for name, rule in makefile.rules.items() if "%" in name
        ]
        self.phony = set(makefile.rules.get(".PHONY", Rule()).prerequisites)
        self.remade = dict.fromkeys((*options.old, ".WAIT"), False)  # for each target that was visited
        self.unexplained: list[str] = []  # those that have no rule and are not there

    def plan(self, name: str) -> Target:
        makefile, name = self.makefile, name.removeprefix("./")
        if name in self.remade:
            return Target("")
        self.remade[name] = False
        makefile.call.machine.spend(1, makefile.call.frame)
        if (rule := self._rule_for(name)) is None:
            self.unexplained += [] if makefile.exists(name) else [name]
            return Target("")
        outer = makefile.variables, makefile.exports
        general = [each for pattern, each in self.patterns if stem(pattern, name)]
        if assignments := [assignment for each in (*general, rule) for assignment in each.assignments]:
            makefile.variables, makefile.exports = dict(outer[0]), dict(outer[1])
            for assignment in assignments:
                makefile.assign(assignment)
        prerequisites = [self.plan(each) for each in (*rule.prerequisites, *rule.order_only)]
        self.remade[name] = self._is_due(name, rule)
        lines = self._lines(name, rule) if self.remade[name] and rule.recipe else []
        makefile.variables, makefile.exports = outer
        # A recipe that make passes over proves nothing for a pattern that names its target.
        return Target(name if self.remade[name] else "", prerequisites, lines)

    def _rule_for(self, name: str) -> Rule | None:
        makefile, own = self.makefile, self.makefile.rules.get(name)
        if (own and own.recipe) or name in self.phony:
            return own or Rule()
        if not is_known(name):
            return own
        stems = [(stem(pattern, name), rule) for pattern, rule in self.patterns if rule.recipe]
        for found, general in sorted(stems, key=lambda pair: len(pair[0] or "")):
            needed = [each.replace("%", found or "", 1) for each in general.prerequisites]
            if found and all(map(self._can_be_had, needed)):
                own = own or Rule()
                order_only = [each.replace("%", found, 1) for each in general.order_only] + own.order_only
                return Rule(needed + own.prerequisites, order_only, general.recipe, own.assignments, found)
        return own or (None if makefile.exists(name) else makefile.rules.get(".DEFAULT"))

    def _can_be_had(self, name: str) -> bool:
        has_rule = name in self.makefile.rules or name in self.phony
        by_pattern = any(stem(pattern, name) for pattern, _ in self.patterns if pattern != "%")
        return has_rule or by_pattern or not is_known(name) or self.makefile.exists(name)

    def _is_due(self, name: str, rule: Rule) -> bool:
        makefile = self.makefile
        if name in self.phony or "B" in self.options.flags or not makefile.exists(name):
            return True
        if any(self.remade[each.removeprefix("./")] for each in rule.prerequisites):
            return True
        if not rule.prerequisites or makefile.call.machine.only_lists:
            return bool(rule.prerequisites)
        relation = "is out of date (it exists, and is not listed in .PHONY)"
        return decide(makefile.call.state, relation, bool, unknown(name))

    def _commands(self, name: str, rule: Rule) -> list[tuple[str, bool, str]]:
        """Each with whether a `-` stands before it, and the line that it was expanded from."""
        target, needed = name.partition(" #")[0], " ".join(dict.fromkeys(rule.prerequisites))
        automatic = {
            "@": target, "@D": posixpath.dirname(target) or ".", "@F": posixpath.basename(target),
            "<": needed.partition(" ")[0], "^": needed, "?": needed, "*": rule.stem,
        }  # fmt: skip
        commands = []
        for written in (line.in_recipe for line in rule.recipe):
            for text in pieces(self.makefile.expand_with(automatic, written), r"(?:[^\\\n]+|\\[\s\S]?)+"):
                prefixes = _prefixes(text)
                commands.append((cut(text, len(prefixes)), "-" in _prefixes(written) + prefixes, written))
        if ".ONESHELL" in self.makefile.rules and commands:
            whole = join((line.in_recipe for line in rule.recipe), "\n")
            return [(join((text for text, _, _ in commands), "\n"), commands[0][1], whole)]
        return commands

    def _lines(self, name: str, rule: Rule) -> list[Line]:
        makefile, commands = self.makefile, self._commands(name, rule)
        env = makefile.environment() | {"MAKEFLAGS": self.options.makeflags}
        flags = makefile.value(".SHELLFLAGS") or ("-ec" if ".POSIX" in makefile.rules else "-c")
        shell = [*makefile.value("SHELL").split(), *flags.split()]
        ignoring = makefile.rules.get(".IGNORE")
        ignores = "i" in self.options.flags or bool(ignoring and name in (ignoring.prerequisites or [name]))
        return [
            Line([*shell, text], env, ignores or dashed, written)
            for text, dashed, written in commands
            if text
        ]


def _prefixes(text: str) -> str:
    found = _PREFIXES.match(text)
    return found[0] if found else ""
