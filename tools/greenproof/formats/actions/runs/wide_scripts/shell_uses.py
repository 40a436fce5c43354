"""Reading a script for how it may tell results apart. What is not known to be harmless is an obstacle."""

import contextlib
import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator

from greenproof.formats.actions.runs.wide_scripts.jq_uses import add_filter
from greenproof.formats.actions.runs.wide_scripts.statements import (
    assigned,
    below,
    marks_in,
    only_logs,
    only_prints,
    programs,
    set_anew,
    shape,
    spelled,
    surely_fails,
)
from greenproof.formats.actions.runs.wide_scripts.uses import VALUE, WORD, Uses, result_words
from greenproof.formats.actions.symbolic.combinations import MARK, position_of
from greenproof.formats.shell.grammar import syntax as sh
from greenproof.formats.shell.grammar.parser import DECLARING, parse

_HARMLESS = {
    *DECLARING, VALUE, "cat", "tee", "tr", "sort", "wc", "true", "false", ":", "break", "continue",
    "shopt", "unset", "mapfile", "readarray", "curl", "gh", "date", "mktemp", "sleep", "rm", "mkdir",
}  # fmt: skip
_HARMLESS_FORMS = re.compile(
    r"cut (?:-d ?[:=] -f ?[12]|-f ?[12] -d ?[:=])|xargs|(?:head|tail) -(?:n ?)?1"
    r"|set [-+][a-z +-]+|command -v \S+|read(?: -[ra]+)* \w+"
)
_READS_FIELDS = re.compile(r"read(?: -r)?(?: \w+){2,3}")  # harmless on lines that each hold one job
_ADDS_ONE = re.compile(r"\s*(?:\w+\s*(?:\+\+|\+=?\s*1)|\+\+\w+|(\w+)\s*=\s*\1\s*\+\s*1)\s*")
_COMPARISON = re.compile(r"-(?:eq|ne|[gl][te])|[=!]?=|[<>]")


class Reader:
    """`env` has each variable's text, `results` are marks, and `read_file` gives a script by its path."""

    def __init__(
        self, uses: Uses, env: dict[str, str], results: set[str], read_file: Callable[[str], str | None]
    ) -> None:
        self.uses, self.env, self.results, self.read_file = uses, env, results, read_file
        self.functions: dict[str, sh.Statement] = {}
        self.visited: set[object] = set()
        self.in_loop = False
        self.item = ""  # in a round of a written-out loop, the marks of its result and its switches
        self.carried: set[str] = set()  # variables that an earlier round of a loop may have set
        self.pointers: set[str] = set()  # variables that loop over the names of variables with results
        self.arguments_by_number: list[str] = []
        self.passes_a_list = False

    def script(self, source: str) -> None:
        self.read(parse(source), captured=False)
        self.uses.obstacles += self.arguments_by_number if self.passes_a_list else []

    def read(self, node: sh.Statement, captured: bool) -> None:
        """Unless its output is `captured`, what only prints has no say in the verdict."""
        if not captured and only_prints(node):
            return
        inner: list[sh.Statement] = []
        match node:
            case sh.Simple():
                self._command(node, captured)
            case sh.Function():
                self.functions[node.name] = node.body
            case sh.Pipeline():
                for before, stage in zip([None, *node.stages], node.stages, strict=False):
                    if (programs(before), programs(stage)) != ({"sort"}, {"uniq"}):
                        self.read(stage, captured or stage is not node.stages[-1])
            case sh.Redirected():
                for redirect in (each for each in node.redirects if each.operator.startswith("<")):
                    self.uses.add_text(self._text(redirect.target))
                self.read(node.body, captured or not only_logs(node.redirects))
            case sh.For():
                self._items(node)
                self.uses.loops_over_words = True
                self._loop(node.body, captured)
            case sh.While():
                self._while(node, captured)
            case sh.Case():
                subject = self._text(node.subject)
                for patterns, body, _ in node.arms:
                    self._test([subject, "=", "|".join(map(self._text, patterns))])
                    inner.append(body)
            case sh.Test():
                self._test([self._text(word) for word in node.words])
            case sh.Arithmetic():
                self._arithmetic(node)
            case sh.Block():
                self._block(node.statements, captured)
            case sh.Chain():
                inner = [node.first, *(statement for _, statement in node.rest)]
            case sh.If():
                inner = [node.condition, node.then, node.otherwise]
            case _:
                inner = [node.body]
        for statement in inner:
            self.read(statement, captured)

    def _block(self, statements: list[sh.Statement], captured: bool) -> None:
        """Statements in a row that each test one result are the rounds of a loop that is written out."""
        if not captured and surely_fails(statements, self.functions):
            return
        acting = [statement for statement in statements if captured or not only_prints(statement)]
        for are_rounds, row in itertools.groupby(
            acting, lambda each: len(self.results.intersection(marks_in(each, self.env))) == 1
        ):
            if are_rounds and not captured and not self.in_loop:
                self._rounds(list(row), captured)
                continue
            for statement in row:
                self.read(statement, captured)

    def _rounds(self, rounds: list[sh.Statement], captured: bool) -> None:
        marks = [sorted(marks_in(each, self.env), key=lambda m: m not in self.results) for each in rounds]
        times = Counter(mark for each in marks for mark in each)
        items = [result + "".join(m for m in switches if times[m] == 1) for result, *switches in marks]
        outlines, alike = [], defaultdict[str, list[str]](list)
        for statement, item in zip(rounds, items, strict=True):
            outline, labels = shape(statement, self.env, self.functions, item)
            self.uses.labels[position_of(item[0])] |= labels
            outlines.append(outline)
            alike[outline].append(item)
        lists = {key: each for key, each in alike.items() if len({item[0] for item in each}) == len(each) > 1}
        for each in lists.values():
            self.uses.sees_names = True
            self.uses.lists.append({position_of(item[0]) for item in each})
            for item in each:
                self.uses.switches[position_of(item[0])] += map(position_of, item[1:])
        with self._in_loop(rounds) if lists else contextlib.nullcontext():
            for statement, outline, item in zip(rounds, outlines, items, strict=True):
                self.item = item if outline in lists else ""
                self.read(statement, captured)
        self.item = ""

    def _items(self, node: sh.For) -> None:
        words = [self._text(word) for word in node.words]
        if all(re.fullmatch(MARK, self.env.get(word, "")) for word in words):
            self.pointers.add(node.variable)
            words = [f"{word}:{self.env[word]}" for word in words]
        self.uses.add_text(" ".join(words))

    def _while(self, node: sh.While, captured: bool) -> None:
        for command in below(node.condition, sh.Simple):
            if not _READS_FIELDS.fullmatch(" ".join(map(spelled, command.words))):
                self._command(command, captured)
        if "read" not in programs(node.condition) or any(below(node.condition, sh.Test)):
            self.uses.obstacles.append(node.keyword)
        self._loop(node.body, captured)

    @contextlib.contextmanager
    def _in_loop(self, body: object) -> Iterator[None]:
        """A variable that one round sets and another reads could remember a position, or count."""
        outer = self.in_loop, self.carried
        called = [self.functions[name] for name in programs(body) if name in self.functions]
        local = {each.name for command in below(called, sh.Simple) for each in command.declared}
        self.in_loop, self.carried = True, self.carried | (assigned([body, called]) - local)
        yield
        self.in_loop, self.carried = outer

    def _loop(self, body: sh.Statement, captured: bool) -> None:
        with self._in_loop(body):
            for statement in body.statements if isinstance(body, sh.Block) else [body]:
                self.read(statement, captured)
                self.carried -= set(set_anew(statement))

    def _text(self, word: sh.Parts) -> str:
        texts = []
        for part in word:
            if isinstance(part, sh.Substitution):
                self.read(part.body, captured=True)
            elif isinstance(part, sh.Arithmetic):
                self._arithmetic(part)
            texts.append(
                self._parameter(part) if isinstance(part, sh.Parameter) else getattr(part, "text", VALUE)
            )
        return "".join(texts).translate(dict.fromkeys(map(ord, self.item), VALUE))

    def _parameter(self, part: sh.Parameter) -> str:
        index, operand = self._text(part.index or ()), self._text(part.operand)
        for text in (index, operand, self._text(part.replacement)):
            self.uses.add_text(text)
        self.uses.counts |= "#" in (part.prefix, part.name)
        self.arguments_by_number += [part.written] if part.name.isdigit() else []
        cuts_one = part.operator[:1] in ("#", "%", "/") and part.operator != "//" and result_words(operand)
        is_indirect = part.prefix == "!" and not index and part.name not in self.pointers
        by_position = part.operator == ":" or re.fullmatch(r"-?\d+", index)
        if cuts_one or by_position or is_indirect or part.name in self.carried:
            self.uses.obstacles.append(part.written)
        return self.env.get(part.name, VALUE)

    def _arithmetic(self, node: sh.Arithmetic) -> None:
        self.uses.counts = True
        if _ADDS_ONE.fullmatch(written := spelled(node.expression)):
            return
        self.uses.add_numbers(self._text(node.expression))
        self.uses.obstacles += [node.written] if self.carried.intersection(WORD.findall(written)) else []
        self.uses.relates_values |= not re.fullmatch(r"[\w\s+]+(?:(?:[=!]=|[<>]=?)\s*\d+\s*)?", written)

    def _test(self, words: list[str]) -> None:
        for left, operator, right in zip(words, words[1:], words[2:], strict=False):
            if _COMPARISON.fullmatch(operator) and VALUE in left + right:
                self.uses.relates_values |= (
                    VALUE in left and VALUE in right and (operator[0] == "-" or not self.in_loop)
                )
                self.uses.compares_a_list |= not self.in_loop and bool(result_words(f"{left} {right}"))
        for before, word in zip(["", *words], words, strict=False):
            if re.fullmatch(r"-(?:eq|ne|[gl][te])", before) and word.isdecimal():
                self.uses.add_numbers(f"{before} {word}")
            elif not re.fullmatch(r"-[a-z]{1,2}", word):
                self.uses.add_text(word, is_pattern=True)

    def _add_label(self, text: str, *, is_pattern: bool = False) -> None:
        """In a round of a written-out loop, a word that is assigned or passed on names that round's job."""
        if self.item:
            self.uses.add_numbers(text)
            self.uses.lists += [{position_of(mark)} for mark in re.findall(MARK, text)]
        else:
            self.uses.add_text(text, is_pattern=is_pattern)

    def _assign(self, assignment: sh.Assignment) -> None:
        outer, self.carried = self.carried, self.carried - {assignment.name}  # it may add to itself
        items = [
            "=".join(map(self._text, [key, word] if key else [word])) for key, word in assignment.items or ()
        ]
        text = " ".join(items) + self._text(assignment.value)
        self._add_label("" if text in ("0", "1") else text)
        self._add_label(self._text(assignment.index or ()))
        self.carried = outer

    def _jq(self, arguments: list[str]) -> None:
        operands = []
        while arguments:
            if (word := arguments.pop(0)) in ("--arg", "--argjson"):
                self.uses.add_text("".join(arguments[1:2]))
                del arguments[:2]
            elif not word.startswith("-"):
                operands.append(word)
        add_filter(self.uses, operands[0] if operands else ".")

    def _call(self, command: sh.Simple, name: str, arguments: list[str], captured: bool) -> None:
        """Of a function, or of a script by its path."""
        unquoted = (part for word in command.words[1:] for part in word if not getattr(part, "quoted", True))
        texts = (
            self.env.get(p.name, VALUE) if isinstance(p, sh.Parameter) else getattr(p, "text", VALUE)
            for p in unquoted
        )
        self.passes_a_list |= "@" in command.written or bool(re.search(rf"{VALUE}|\s", "".join(texts)))
        for word in arguments:
            self._add_label(word, is_pattern=True)
        if (key := (name, captured, self.in_loop, *self.carried)) in self.visited:
            return
        self.visited.add(key)
        item, self.item = self.item, ""
        if name in self.functions:
            self.read(self.functions[name], captured)
        elif (source := self.read_file(name)) is not None:
            self.read(parse(source), captured)
        else:
            self.uses.obstacles.append(command.written)
        self.item = item

    def _command(self, command: sh.Simple, captured: bool) -> None:
        for assignment in (*command.assignments, *command.declared):
            self._assign(assignment)
        name, *arguments = [self._text(word) for word in command.words] or [":"]
        operands = [word for word in arguments if not word.startswith("-")]
        self.uses.counts |= name == "wc"
        if name in self.functions or "/" in name:
            self._call(command, name, arguments, captured)
        elif name in ("bash", "sh", "source", ".") and operands:
            self._call(command, operands[0], operands[1:], captured)
        elif name in ("exit", "return"):
            self.uses.exits_with_a_value |= VALUE in "".join(arguments)
        elif name in ("[", "test"):
            self._test(arguments)
        elif name in ("jq", "jaq", "gojq"):
            self._jq(arguments)
        elif name in ("grep", "egrep", "fgrep"):
            self.uses.counts |= any(re.fullmatch(r"-\w*c\w*|--count", word) for word in arguments)
            for word in operands:
                self.uses.add_text(word, is_pattern=True)
        elif name == "printf" and operands and len(re.findall(r"%[^%]", operands[0])) == 1:
            self.uses.add_text(" ".join(operands[1:]))
        elif name in ("echo", "printf"):
            self.uses.add_text(" ".join(operands))
        elif name not in _HARMLESS and not _HARMLESS_FORMS.fullmatch(" ".join([name, *arguments])):
            self.uses.obstacles.append(command.written)
