"""`test`, `[` and `[[`."""

import operator
import re
from collections.abc import Callable

from greenproof.formats.shell.grammar import syntax as sh
from greenproof.formats.shell.grammar.parser import bare
from greenproof.formats.shell.paths.choices import decide, equal, like
from greenproof.formats.shell.paths.state import Table
from greenproof.formats.shell.text import Origin, derived, is_known, unknown
from greenproof.formats.shell.tree import Tree, absolute
from greenproof.formats.shell.words.expansion import Expander
from greenproof.formats.shell.words.patterns import from_posix, matcher

# Each comparison as a question and whether its answer is turned round, so that opposites share one.
_NUMERIC = {
    "-eq": ("is", operator.eq, False), "-ne": ("is", operator.eq, True),
    "-lt": ("is less than", operator.lt, False), "-ge": ("is less than", operator.lt, True),
    "-gt": ("is more than", operator.gt, False), "-le": ("is more than", operator.gt, True),
}  # fmt: skip
_BINARY = (*_NUMERIC, "=", "==", "!=", "=~", "<", ">", "-nt", "-ot", "-ef")
Lazy = Callable[[], bool]


def holds(words: list[sh.Parts], expander: Expander, tree: Tree, *, double: bool) -> int:
    """The status of a test. For `[`, the words are arguments that were expanded already."""
    try:
        test = _Test(words, expander, tree, double)
        answer = test.either() if words else lambda: False
        return 2 if test.words else int(not answer())
    except (ValueError, IndexError, re.error):
        return 2


class _Test:
    def __init__(self, words: list[sh.Parts], expander: Expander, tree: Tree, double: bool) -> None:
        self.words, self.expander, self.tree, self.double = list(words), expander, tree, double

    def peek(self, index: int = 0) -> str | None:
        return bare(self.words[index]) if index < len(self.words) else None

    def take(self, token: str) -> bool:
        return self.peek() == token and bool(self.words.pop(0))

    def either(self) -> Lazy:
        choices = [self.both()]
        while self.take("||" if self.double else "-o"):
            choices.append(self.both())
        return lambda: any(choice() for choice in choices)

    def both(self) -> Lazy:
        terms = [self.term()]
        while self.take("&&" if self.double else "-a"):
            terms.append(self.term())
        return lambda: all(term() for term in terms)

    def term(self) -> Lazy:
        if len(self.words) > 2 and (sign := self.peek(1)) in _BINARY:
            left, _, right = (self.words.pop(0) for _ in range(3))
            return lambda: self.compare(self.expander.text(left), str(sign), right)
        word = self.words.pop(0)
        if self.words and bare(word) == "!":
            inner = self.term()
            return lambda: not inner()
        if self.words and bare(word) == "(":
            inner = self.either()
            if not self.take(")"):
                raise ValueError(word)
            return inner
        flag = "-n"
        if self.words and re.fullmatch("-[a-zA-Z]", bare(word) or ""):
            flag, word = str(bare(word)), self.words.pop(0)
        return lambda: self.examine(flag, self.expander.text(word))

    def examine(self, flag: str, value: str) -> bool:
        state = self.expander.state
        if flag in ("-z", "-n"):
            return equal(state, value, "") == (flag == "-z")
        if flag == "-v":
            return self.expander.stored(value) is not None
        if flag == "-t":
            return False
        path = absolute(state.shell.cwd, value)
        if flag == "-s" and path in state.files:
            return not equal(state, state.files[path], "")
        kind = "file" if path in state.files else self.tree.kind(path)
        if kind and flag in ("-e", "-f", "-d", "-r", "-w", "-s", "-x"):
            return {"-f": kind == "file", "-d": kind == "folder"}.get(flag, True)
        return bool(value) and decide(state, "is there", bool, unknown(value, Origin.FREE, (flag, path)))

    def compare_numbers(self, left: str, sign: str, right: str) -> bool:
        relation, compare, turned = _NUMERIC[sign]
        if self.double:
            left, right = (self.expander.number(each) if is_known(each) else each for each in (left, right))
        unset = "" if is_known(left + right) else "0"  # an empty text that is written out is an error

        def compute(*numbers: str) -> bool:
            return bool(compare(*(int(each or unset) for each in numbers)))

        return decide(self.expander.state, relation, compute, left, right) != turned

    def compare(self, left: str, sign: str, word: sh.Parts) -> bool:
        state, right = self.expander.state, self.expander.text(word)
        if sign in _NUMERIC:
            return self.compare_numbers(left, sign, right)
        if sign == "=~":
            return self.search(left, from_posix(self.expander.pattern(word, is_regex=True), extended=True))
        if sign in ("<", ">"):
            return decide(state, "is before", str.__lt__, *((left, right) if sign == "<" else (right, left)))
        if sign.startswith("-"):
            return decide(state, "is true", bool, unknown(f"{left} {sign} {right}"))
        if not self.double:
            return equal(state, left, right) != (sign == "!=")
        regex = self.expander.pattern(word)
        if "nocasematch" in state.shell.options:
            left, regex = left.lower(), regex.lower()
        return like(state, left, regex) != (sign == "!=")

    def search(self, text: str, regex: str) -> bool:
        found = decide(
            self.expander.state, "is like", lambda t, r: bool(matcher(r, t).search(t)), text, regex
        )
        groups = [derived("$BASH_REMATCH", text, regex)] if found else []
        if is_known(text + regex) and (match := matcher(regex, text).search(text)):
            groups = [match[0], *match.groups("")]
        if "BASH_REMATCH" in self.expander.own:
            matched = Table({str(index): group for index, group in enumerate(groups)})
            self.expander.state = self.expander.state.assign({"BASH_REMATCH": matched})
        return found
