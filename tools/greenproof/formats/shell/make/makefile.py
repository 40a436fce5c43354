"""Reading a makefile: its variables, conditions, includes and rules."""

import functools
import posixpath
import re
from collections.abc import Iterator

from msgspec import Struct

from greenproof.formats.shell.make.variables import UNDEFINED, Scope, Variable, outside, split_arguments, stem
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
    size_of,
    strip,
    unknown,
    without,
)
from greenproof.formats.shell.tree import absolute

MAX_OPEN_CONDITIONS = 4  # further unknown conditions all go the same way
_BEFORE_EQUALS = re.compile(
    r"\s*+((?:(?:export|override|private)\s++(?=[^:?+!]))*+)(.*[^\s:?+!])\s*+(:{0,3}|[?+!])"
)
_CONDITION = re.compile(r"\s*(else\b\s*)?(ifeq|ifneq|ifdef|ifndef|endif|$)(?:\s+|(?=\()|$)")
_DEFINE = re.compile(r"\s*((?:(?:export|override)\s+)*)define\s+([^\s:+?=]+)\s*([:+?]*)=?\s*$")
_DIRECTIVE = re.compile(r"\s*([-s]?include|export|unexport|undefine)(?:\s+|$)")
_STRONGER = ("command line", "override", "environment override")  # than an assignment in a file


class Assignment(Struct):
    modifiers: str  # `export`, `override` or `private`
    name: str
    sign: str  # what stands before the `=`
    text: str


class _Condition(Struct):
    is_else: bool
    keyword: str  # nothing after a plain `else`
    text: str


class _Line:
    """A makefile is read again for each answer to a condition, so a line keeps what it says."""

    def __init__(self, written: str) -> None:
        self.written = written

    @functools.cached_property
    def in_recipe(self) -> str:
        return without(cut(self.written, 1), r"(?<=\\\n)\t")

    @functools.cached_property
    def statement(self) -> Assignment | _Condition | str:
        text = (
            without(self.written, r"(?<![ \t])[ \t]*+(?:\\\n[ \t]*)++", " ")
            if "\n" in self.written
            else self.written
        )
        text = without(without(text, r"(?<!\\)#.*"), r"\\(?=#)") if "#" in text else text
        if not text.strip():
            return ""
        if found := _DEFINE.match(text):
            return Assignment(f"{found[1]} define", found[2], found[3], "")
        if (found := _CONDITION.match(text)) and not re.match(r"[:?+!]*=", text[found.end() :]):
            return _Condition(bool(found[1]), found[2], strip(cut(text, found.end())))
        return _assignment(text) or text


def _assignment(text: str) -> Assignment | None:
    equals = outside(text, "=") if "=" in text else -1
    if equals < 0 or not (found := _BEFORE_EQUALS.fullmatch(text, 0, equals)):
        return None
    if outside(found[2], ":") >= 0 or ("$" not in found[2] and len(found[2].split()) > 1):
        return None
    start = len(text) - len(text[equals + 1 :].lstrip())
    return Assignment(found[1], found[2], found[3], cut(text, start))


@functools.lru_cache(maxsize=64)
def _lines(text: str, _marks: tuple[Mark, ...]) -> list[_Line]:
    return list(map(_Line, pieces(text, r"(?:[^\\\n]+|\\[\s\S]?)+")))


def _definition(lines: Iterator[_Line]) -> Iterator[str]:
    """The lines up to `endef`."""
    depth = 1
    for line in lines:
        depth += bool(_DEFINE.match(line.written)) - (line.written.split()[:1] == ["endef"])
        if not depth:
            return
        yield line.written


class Rule(Struct):
    prerequisites: list[str] = []
    order_only: list[str] = []  # made first, but never a reason to make the target
    recipe: list[_Line] = []
    assignments: list[Assignment] = []  # in force while it and its prerequisites are made
    stem: str = ""

    def copy(self) -> "Rule":
        return Rule([*self.prerequisites], [*self.order_only], self.recipe, [*self.assignments], self.stem)


def _answer(call: Call, question: tuple[str, ...]) -> bool:
    return equal(call.state, *question) if question[1:] else call.is_there(*question)


class Makefile(Scope):
    def __init__(self, call: Call, given: dict[str, Variable], cwd: str) -> None:
        super().__init__(dict(given), cwd)
        self.call, self.given = call, given
        self.rules: dict[str, Rule] = {}
        self.exports: dict[str, bool] = {}  # what `export` and `unexport` say, with `*` for all
        self.answers: dict[tuple[str, ...], bool] = {}  # whether a path is there, or two texts are the same
        self.is_whole = True  # False when it includes a file that cannot be found
        self._open_conditions: dict[tuple[str, str], int] = {}
        self._shares_rules = False

    def reused_for(self, call: Call, given: dict[str, Variable]) -> "Makefile | None":
        """This reading for another call, if all that it looked at is the same there."""
        for name in self.consulted.intersection((*given, *self.given)):
            old, new = self.given.get(name, UNDEFINED), given.get(name, UNDEFINED)
            if old != new or marks_of(old.text) != marks_of(new.text):
                return None
        if any(_answer(call, question) != answer for question, answer in self.answers.items()):
            return None
        other = Makefile(call, {name: given[name] for name in given if name not in self.consulted}, self.cwd)
        other.variables |= {name: value for name, value in self.variables.items() if name in self.consulted}
        other.given, other.rules, other.exports, other.is_whole = (
            given,
            self.rules,
            dict(self.exports),
            self.is_whole,
        )
        other._open_conditions, other._shares_rules = dict(self._open_conditions), True
        return other

    def _ask(self, *question: str) -> bool:
        self.answers[question] = _answer(self.call, question)
        return self.answers[question]

    def same(self, left: str, right: str) -> bool:
        self.has_guessed = not is_known(left + right)
        if not self.has_guessed:
            return left == right
        if self._open_conditions.setdefault((left, right), len(self._open_conditions)) < MAX_OPEN_CONDITIONS:
            return self._ask(left, right)
        return self._ask(unknown("a condition of the makefile", Origin.OPAQUE), "true")

    def is_empty(self, text: str) -> bool:
        return self.same(text, "")

    def exists(self, name: str) -> bool:
        return self._ask(absolute(self.cwd, name))

    def wildcard(self, pattern: str) -> list[str]:
        if not any(sign in pattern for sign in "*?["):
            return [pattern] if self.exists(pattern) else []
        paths = self.call.machine.tree.glob(absolute(self.cwd, pattern))
        start, end = "./" * pattern.startswith("./"), "/" * pattern.endswith("/")
        paths = [path for path in paths if not end or self.call.machine.tree.kind(path) == "folder"]
        return [
            (path if pattern[0] == "/" else start + posixpath.relpath(path, self.cwd)) + end for path in paths
        ]

    def include(self, name: str) -> bool:
        text = self.call.machine.tree.text(absolute(self.cwd, name))
        if text is not None:
            self.call.machine.spend(1 + text.count("\n") // 16, self.call.frame)
            self.variables["MAKEFILE_LIST"] = Variable(f"{self.value('MAKEFILE_LIST')} {name}".strip())
            self.read(text)
        return text is not None

    def read(self, text: str) -> None:
        if self._shares_rules:  # a recipe has `$(eval ...)`
            self.rules = {name: rule.copy() for name, rule in self.rules.items()}
            self._shares_rules = False
        lines = iter(_lines(text, marks_of(text)))
        branches: list[str] = []  # each is `taking`, `waiting` or `done`
        rules: list[Rule] = []  # those that a line of a recipe would belong to
        recipe: list[_Line] = []
        active, prefix = True, "\t"
        for line in lines:
            if rules and line.written[0] == prefix:
                if active:
                    _extend(rules, recipe, line)
            elif isinstance(statement := line.statement, _Condition):
                self._branch(branches, statement)
                active = all(branch == "taking" for branch in branches)
            elif isinstance(statement, Assignment):
                if statement.modifiers.endswith("define"):
                    body = join(_definition(lines), "\n")
                    statement = Assignment(statement.modifiers, statement.name, statement.sign, body)
                if active:
                    self.assign(statement)
                    rules = []
            elif statement and active:
                rules, inline = self._statement(statement)
                recipe, prefix = [], self.value(".RECIPEPREFIX")[:1] or "\t"
                if inline is not None:
                    _extend(rules, recipe, _Line(join((prefix, inline))))

    def _branch(self, branches: list[str], condition: _Condition) -> None:
        closes = condition.is_else or condition.keyword == "endif"
        before = branches.pop() if branches and closes else "waiting"
        if condition.keyword == "endif":
            return
        if before != "waiting" or any(branch != "taking" for branch in branches):
            branches.append("done")
        else:
            branches.append("taking" if self._holds(condition.keyword, condition.text) else "waiting")

    def _holds(self, keyword: str, text: str) -> bool:
        if not keyword:
            return True
        if keyword.endswith("def"):
            return self.is_empty(self.variable(self.expand(text)).text) == (keyword == "ifndef")
        if text.startswith("("):
            left, right = [*split_arguments(text[1:-1], 2), ""][:2]
            left, right = left.rstrip(), right.lstrip()
        else:
            left, right = [*(side[1:-1] for side in re.findall("'.*?'|\".*?\"", text)), "", ""][:2]
        return self.same(self.expand(left), self.expand(right)) == (keyword == "ifeq")

    def assign(self, assignment: Assignment) -> None:
        name, sign, text = self.expand(assignment.name), assignment.sign, assignment.text
        old, origin = self.variable(name), "override" if "override" in assignment.modifiers else "file"
        if "export" in assignment.modifiers:
            self.exports[name] = True
        is_set = old.origin != "undefined"
        if (is_set and sign == "?") or (origin == "file" and old.origin in _STRONGER):
            return
        if is_set and sign == "+":
            self.spend(size_of(old.text) // 1000)
            text = text if old.deferred else self.expand(text)
            self.variables[name] = Variable(
                join((old.text, text), " " * bool(old.text and text)), old.deferred, origin
            )
        elif sign == "!":
            self.variables[name] = Variable(self.shell(self.expand(text)), False, origin)
        elif sign.startswith(":"):
            self.variables[name] = Variable(self.expand(text), False, origin)
        else:
            self.variables[name] = Variable(text, True, origin)

    def _statement(self, line: str) -> tuple[list[Rule], str | None]:
        """The rules that the line opens, and the recipe that it holds itself."""
        if directive := _DIRECTIVE.match(line):
            self._directive(directive[1], self.expand(cut(line, directive.end())).split())
        elif (colon := outside(line, ":")) >= 0:
            return self._rule(self.expand(line[:colon]).rstrip("&").split(), cut(line, colon + 1))
        else:
            self.expand(line)
        return [], None

    def _directive(self, keyword: str, names: list[str]) -> None:
        if keyword.endswith("export"):
            self.exports |= dict.fromkeys(names or ["*"], keyword == "export")
        elif keyword == "undefine":
            for name in names:
                if self.variable(name).origin not in _STRONGER:
                    self.variables.pop(name, None)
        else:
            for name in names:
                found = [self.include(path) for path in self.wildcard(name)]
                self.is_whole &= any(found) or (is_known(name) and keyword != "include")

    def _rule(self, targets: list[str], rest: str) -> tuple[list[Rule], str | None]:
        if rest.startswith(
            ":"
        ):  # each `::` rule is made on its own, so it gets a number, as each pattern does
            parts = [f"{target} #{len(self.rules)}" for target in targets]
            for target, part in zip(targets, parts, strict=True):
                self._rule([target], "")[0][0].prerequisites.append(part)
            return self._rule(parts, cut(rest, 1))
        names = [f"{target} #{len(self.rules)}" if "%" in target else target for target in targets]
        rules = [self.rules.setdefault(name.removeprefix("./"), Rule()) for name in names]
        if ";" not in rest.partition("=")[0] and (assignment := _assignment(rest)):
            if assignment.sign.startswith(":"):
                expanded = without(self.expand(assignment.text), r"\$", "$$")
                assignment = Assignment(assignment.modifiers, assignment.name, assignment.sign, expanded)
            for rule in rules:
                rule.assignments.append(assignment)
            return [], None
        end = outside(rest, ";") if ";" in rest else -1
        pattern, _, needed = self.expand(rest[: end if end >= 0 else None]).rpartition(":")
        has_default = bool(self.value(".DEFAULT_GOAL"))
        for target, rule in zip(targets, rules, strict=True):
            if pattern:
                rule.stem = stem(pattern.strip(), target) or ""
            usual, _, order_only = (needed.replace("%", rule.stem) if pattern else needed).partition("|")
            rule.prerequisites += usual.split()
            rule.order_only += order_only.split()
            if not has_default and "%" not in target and (target[0] != "." or "/" in target):
                self.variables[".DEFAULT_GOAL"], has_default = Variable(target), True
        return rules, strip(cut(rest, end + 1)) if end >= 0 else None

    def environment(self) -> dict[str, str]:
        """What a recipe's shell gets beyond make's own environment."""
        everything = self.exports.get("*") or ".EXPORT_ALL_VARIABLES" in self.rules
        inherited = (name for name, variable in self.given.items() if variable.origin != "default")
        names = [*self.variables] if everything else [*inherited, *self.exports]
        return {
            name: self.value(name) for name in names if self.exports.get(name, True) and name.isidentifier()
        }


def _extend(rules: list[Rule], recipe: list[_Line], line: _Line) -> None:
    recipe.append(line)
    for rule in rules:
        rule.recipe = recipe  # a later recipe replaces an earlier one
