"""What PowerShell and cmd have in common."""

import functools
import itertools
import re
from typing import ClassVar, NoReturn

from greenproof.core.finding import Unjudged
from greenproof.formats.shell.grammar import parser
from greenproof.formats.shell.grammar import syntax as sh
from greenproof.formats.shell.text import Origin, cut, join, locate, pieces, unknown, without

ENDS = ("\n", ";", "}", ")", "&&", "||", "|", "")
_COMPARISONS = {
    "-eq": "==", "-ne": "!=", "-gt": "-gt", "-ge": "-ge", "-lt": "-lt", "-le": "-le",
    "equ": "==", "neq": "!=", "gtr": "-gt", "geq": "-ge", "lss": "-lt", "leq": "-le", "==": "==",
}  # fmt: skip
# What these shells do by themselves is written in bash. Their variables' names are in upper case.
in_bash = functools.cache(parser.parse)
_AFTER_PROGRAM = """LASTEXITCODE=$? ERRORLEVEL=$?
case $LASTEXITCODE in 0) {succeeded};; *) SUCCEEDED=false
if [[ $PSNATIVECOMMANDUSEERRORACTIONPREFERENCE$ERRORACTIONPREFERENCE = truestop ]]; then {throw}; fi; false;;
esac"""


def bare_word(text: str) -> sh.Parts:
    return (sh.Literal(text, False),)


def unknown_value(words: list[str]) -> str:
    return unknown(join(words, " "), Origin.OPAQUE)


def simple_command(written: str, *words: sh.Parts) -> sh.Simple:
    return sh.Simple(written, [], list(words), [])


def export(written: str, name: str, value: sh.Parts) -> sh.Simple:
    return sh.Simple(written, [], [bare_word("export")], [sh.Assignment(name.upper(), None, False, value)])


class Reader:
    NAME: ClassVar[str]
    TOKEN: ClassVar[str]
    COMMENT: ClassVar[str]
    CONTINUATION: ClassVar[str]
    VARIABLE: ClassVar[str]
    INSIDE: ClassVar[str]  # the commands that leave the last program's status alone

    def __init__(self, source: str) -> None:
        self.source = without(source, self.CONTINUATION, " ")
        tokens = pieces(self.source, self.TOKEN)
        self.tokens = [token for token in reversed(tokens) if not re.match(self.COMMENT, token)]
        self.throw = "exit 1"
        self.succeeded = "SUCCEEDED=true"  # PowerShell's `$?`, which a later stage of a pipe cannot mend

    def peek(self) -> str:
        return self.tokens[-1].lower() if self.tokens else ""

    def take(self, *tokens: str) -> str:
        found = self.peek()
        return found if self.tokens and found in tokens and self.tokens.pop() else ""

    def take_on_any_line(self, *keywords: str) -> str:
        if len(self.tokens) > 1 and self.peek() == "\n" and self.tokens[-2].lower() in keywords:
            self.tokens.pop()
        return self.take(*keywords)

    def fail(self) -> NoReturn:
        found = locate(self.tokens[-1] if self.tokens else self.source)
        fix = "set `shell: bash`, or split the step"
        raise Unjudged(f"cannot read this {self.NAME} script", found[0] if found else None, fix)

    def word(self, token: str) -> sh.Parts:
        parts: list[sh.Part] = []
        token, position = without(token, '"'), 0
        for found in re.finditer(self.VARIABLE, token):
            variable = sh.Parameter(found[0], True, found["name"].upper())
            variable.operator = "-" if found[0][0] == "$" and "env:" not in found[0].lower() else ""
            parts += [sh.Literal(cut(token, position, found.start()), True), variable]
            position = found.end()
        return (*parts, sh.Literal(cut(token, position), True))

    def block(self, closer: str) -> sh.Block:
        statements = []
        while self.peek() != closer:
            if not self.take("\n", ";"):
                statements.append(self.statement())
        self.take(closer)
        return sh.Block(statements)

    def statement(self) -> sh.Statement:
        if self.take("if"):
            return self.branches()
        if self.peek() in ("for", "do", "switch", "function", "goto", "trap", *ENDS):
            self.fail()
        first, rest = self.pipeline(), []
        while link := self.take("&&", "||"):
            self.take("\n")
            rest.append((link, self.pipeline()))
        return sh.Chain(first, rest) if rest else first

    def branches(self) -> sh.Statement:
        condition, then = self.condition(), self.body()
        keyword = self.take_on_any_line("else", "elseif")
        otherwise = self.branches() if keyword == "elseif" else self.body() if keyword else sh.Block([])
        return sh.If(condition, then, otherwise)

    def comparison(self, words: list[str]) -> sh.Statement:
        if len(words) == 3 and (sign := _COMPARISONS.get(words[1].lower())):
            return sh.Test(words[0], [self.word(words[0]), bare_word(sign), self.word(words[2])])
        return sh.Test(words[0], [bare_word(unknown_value(words))])

    def pipeline(self) -> sh.Statement:
        stages, outer = [self.command()], self.succeeded
        self.succeeded = "true"
        while self.take("|"):
            self.take("\n")
            stages.append(self.command())
        self.succeeded = outer
        return sh.Block(stages) if stages[1:] else stages[0]

    def call(self, words: list[str]) -> sh.Statement:
        targets = [after for word, after in itertools.pairwise(words) if word in (">", ">>")]
        first, *rest = [
            words[0],
            *itertools.takewhile(lambda word: not re.match(r"[\d*]?>", word), words[1:]),
        ]
        if first.lower() in ("cd", "set-location", "pushd", "push-location") and rest:
            return simple_command(first, bare_word("cd"), self.word(rest[-1]))
        if re.fullmatch(self.INSIDE, first):
            echo = simple_command(first, bare_word("echo"), *map(self.word, rest))
            redirects = [sh.Redirect("", ">>", self.word(target)) for target in targets]
            return sh.Block([sh.Redirected(echo, redirects), in_bash(self.succeeded)])
        program = simple_command(first, self.word(without(first, r"\\", "/")), *map(self.word, rest))
        return sh.Block([program, in_bash(_AFTER_PROGRAM.format(throw=self.throw, succeeded=self.succeeded))])

    def body(self) -> sh.Statement:
        raise NotImplementedError

    def condition(self) -> sh.Statement:
        raise NotImplementedError

    def command(self) -> sh.Statement:
        raise NotImplementedError
