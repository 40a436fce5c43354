"""Reading a makefile: its variables, conditions, includes and rules."""

import functools
import re
from collections.abc import Iterator

from greenproof.formats.shell.make.variables import Scope, Variable, outside, split_arguments, stem
from greenproof.formats.shell.paths.call import Call
from greenproof.formats.shell.paths.choices import equal
from greenproof.formats.shell.text import (
    Mark,
    Origin,
    cut,
    is_known,
    join,
    marks_of,
    pieces,
    strip,
    unknown,
    without,
)
from greenproof.formats.shell.tree import absolute

MAX_OPEN_CONDITIONS = 4  # further unknown conditions all go the same way
_ASSIGNMENT = re.compile(
    r"\s*((?:(?:export|override|private)\s+)*)([^\s:#=]+?|\S*\$\(.*?\)\S*?)\s*(:{0,3}|[?+!])=\s*"
)
_CONDITION = re.compile(r"\s*(else\b\s*)?(ifeq|ifneq|ifdef|ifndef|endif|$)(?:\s+|(?=\()|$)")
_DEFINE = re.compile(r"\s*((?:(?:export|override)\s+)*)define\s+([^\s:+?=]+)\s*([:+?]*)=?\s*$")


@functools.lru_cache(maxsize=64)
def _lines(text: str, _marks: tuple[Mark, ...]) -> list[tuple[str, str, str]]:
    """Each line as it is written, as a recipe's line, and as any other."""
    return [
        (
            raw,
            without(cut(raw, 1), r"(?<=\\\n)\t"),
            without(without(without(raw, r"\s*\\\n\s*", " "), r"(?<!\\)#.*"), r"\\(?=#)"),
        )
        for raw in pieces(text, r"(?:[^\\\n]+|\\[\s\S]?)+")
    ]


class Rule:
    def __init__(self) -> None:
        self.prerequisites: list[str] = []
        self.recipe: list[str] = []
        self.assignments: list[str] = []  # in force while it and its prerequisites are made
        self.stem = ""


class Makefile(Scope):
    def __init__(self, call: Call, variables: dict[str, Variable], cwd: str) -> None:
        super().__init__(variables, cwd)
        self.call = call
        self.rules: dict[str, Rule] = {}
        self.exported = {name for name, variable in variables.items() if variable.origin != "default"}
        self._open_conditions: dict[tuple[str, str], None] = {}

    def same(self, left: str, right: str) -> bool:
        if not is_known(left + right):
            self._open_conditions[left, right] = None
            if list(self._open_conditions).index((left, right)) >= MAX_OPEN_CONDITIONS:
                left, right = unknown("a condition of the makefile", Origin.OPAQUE), "true"
        return equal(self.call.state, left, right)

    def is_empty(self, text: str) -> bool:
        return self.same(text, "")

    def exists(self, path: str) -> bool:
        return bool(self.call.machine.tree.kind(path))

    def include(self, name: str) -> bool:
        text = self.call.machine.tree.text(absolute(self.cwd, name))
        if text is not None:
            self.call.machine.spend(1 + text.count("\n") // 4, self.call.frame)
            self.variables["MAKEFILE_LIST"] = Variable(f"{self.value('MAKEFILE_LIST')} {name}".strip())
            self.read(text)
        return text is not None

    def read(self, text: str) -> None:
        lines = iter(_lines(text, marks_of(text)))
        branches: list[str] = []  # each is `taking`, `waiting` or `done`
        open_rules: list[Rule] = []
        recipe: list[str] = []
        for raw, in_recipe, line in lines:
            active = all(branch == "taking" for branch in branches)
            if open_rules and raw.startswith(self.value(".RECIPEPREFIX")[:1] or "\t"):
                self._add_recipe(open_rules, recipe, [in_recipe] if active else [])
                continue
            if not line.strip():
                continue
            if define := _DEFINE.match(line):
                body = join(self._definition(each[0] for each in lines), "\n")
                if active:
                    self._assign(define[1], define[2], define[3], body)
            elif (condition := _CONDITION.match(line)) and not _ASSIGNMENT.match(line):
                self._branch(branches, bool(condition[1]), condition[2], cut(line, condition.end()))
            elif active:
                open_rules, inline = self._statement(line)
                self._add_recipe(open_rules, recipe := [], inline)

    @staticmethod
    def _add_recipe(rules: list[Rule], recipe: list[str], lines: list[str]) -> None:
        recipe += lines
        for rule in rules if lines else ():
            rule.recipe = recipe  # a later recipe replaces an earlier one

    @staticmethod
    def _definition(lines: Iterator[str]) -> Iterator[str]:
        depth = 1
        for line in lines:
            depth += bool(_DEFINE.match(line)) - (line.split()[:1] == ["endef"])
            if not depth:
                return
            yield line

    def _branch(self, branches: list[str], is_else: bool, keyword: str, text: str) -> None:
        before = branches.pop() if branches and (is_else or keyword == "endif") else "waiting"
        if keyword == "endif":
            return
        if before != "waiting" or any(branch != "taking" for branch in branches):
            branches.append("done")
        else:
            branches.append("taking" if not keyword or self._holds(keyword, text.strip()) else "waiting")

    def _holds(self, keyword: str, text: str) -> bool:
        if keyword.endswith("def"):
            return self.is_empty(self.variables.get(self.expand(text), Variable("")).text) == (
                keyword == "ifndef"
            )
        sides = (
            split_arguments(text[1:-1], 2)
            if text.startswith("(")
            else [s[1:-1] for s in pieces(text, "'.*?'|\".*?\"")]
        )
        left, right = [*sides, "", ""][:2]
        return self.same(self.expand(left.rstrip()), self.expand(right.lstrip())) == (keyword == "ifeq")

    def assignment(self, line: str) -> bool:
        if found := _ASSIGNMENT.match(line):
            self._assign(found[1], self.expand(found[2]), found[3], cut(line, found.end()))
        return bool(found)

    def _assign(self, modifiers: str, name: str, sign: str, text: str) -> None:
        old = self.variables.get(name)
        self.exported |= {name} if "export" in modifiers else set()
        if old and (sign == "?" or (old.origin == "command line" and "override" not in modifiers)):
            return
        if sign == "+" and old:
            text = text if old.deferred else self.expand(text)
            self.variables[name] = Variable(join((old.text, text), " " * bool(old.text)), old.deferred)
        elif sign.startswith((":", "!")):
            self.variables[name] = Variable(
                self.shell(self.expand(text)) if sign == "!" else self.expand(text)
            )
        else:
            self.variables[name] = Variable(text, deferred=True)

    def _statement(self, line: str) -> tuple[list[Rule], list[str]]:
        """The rules that the line opens, and the recipe that it holds itself."""
        keyword, rest = line.split()[0], cut(line, line.index(line.split()[0]) + len(line.split()[0]))
        if self.assignment(line):
            return [], []
        if keyword in ("include", "-include", "sinclude"):
            for name in self.expand(rest).split():
                self.include(name)
        elif keyword == "export":
            self.exported |= set(self.expand(rest).split() or ["*"])
        elif keyword == "unexport":
            self.exported -= set(self.expand(rest).split())
        elif (colon := outside(line, ":")) >= 0:
            return self._rule(self.expand(cut(line, 0, colon)).rstrip("&").split(), cut(line, colon + 1))
        else:
            self.expand(line)
        return [], []

    def _rule(self, targets: list[str], rest: str) -> tuple[list[Rule], list[str]]:
        if rest.startswith(":"):  # each `::` rule is made on its own
            parts = [f"{target} #{len(self.rules)}" for target in targets]
            for target, part in zip(targets, parts, strict=True):
                self._rule([target], "")[0][0].prerequisites.append(part)
            return self._rule(parts, cut(rest, 1))
        rules = [self.rules.setdefault(target.removeprefix("./"), Rule()) for target in targets]
        if _ASSIGNMENT.match(rest) and ";" not in rest.partition("=")[0]:
            for rule in rules:
                rule.assignments.append(rest)
            return [], []
        end = outside(rest, ";")
        pattern, _, needed = (
            self.expand(rest if end < 0 else cut(rest, 0, end)).replace("|", " ").rpartition(":")
        )
        for target, rule in zip(targets, rules, strict=True):
            rule.stem = (stem(pattern.strip(), target) or "") if pattern else rule.stem
            rule.prerequisites += [n.replace("%", rule.stem, 1) if pattern else n for n in needed.split()]
            if not self.value(".DEFAULT_GOAL") and "%" not in target and (target[0] != "." or "/" in target):
                self.variables[".DEFAULT_GOAL"] = Variable(target)
        return rules, [] if end < 0 else [strip(cut(rest, end + 1))]

    def rule_for(self, target: str) -> Rule | None:
        own = self.rules.get(target.removeprefix("./"))
        if (own and own.recipe) or self.lists(".PHONY", target):
            return own or Rule()
        stems = ((stem(pattern, target), rule) for pattern, rule in self.rules.items() if "%" in pattern)
        fitting = [(found, rule) for found, rule in stems if found and rule.recipe]
        if not fitting:
            return own
        combined = Rule()
        combined.stem, general = min(fitting, key=lambda pair: len(pair[0]))
        combined.prerequisites = [name.replace("%", combined.stem, 1) for name in general.prerequisites]
        combined.prerequisites += own.prerequisites if own else []
        combined.recipe, combined.assignments = (
            general.recipe,
            general.assignments + (own.assignments if own else []),
        )
        return combined

    def lists(self, special: str, target: str) -> bool:
        return special in self.rules and target in self.rules[special].prerequisites
