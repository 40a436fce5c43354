"""PowerShell and cmd scripts as the same tree. The runner exits with the status of the last program."""

import functools
import itertools
import re
from typing import ClassVar, NoReturn

from greenproof.core.finding import Unjudged
from greenproof.formats.shell.grammar import parser
from greenproof.formats.shell.grammar import syntax as sh
from greenproof.formats.shell.text import Origin, cut, join, locate, pieces, unknown, without

_ENDS = ("\n", ";", "}", ")", "&&", "||", "|", "")
_COMPARISONS = {
    "-eq": "==", "-ne": "!=", "-gt": "-gt", "-ge": "-ge", "-lt": "-lt", "-le": "-le",
    "equ": "==", "neq": "!=", "gtr": "-gt", "geq": "-ge", "lss": "-lt", "leq": "-le", "==": "==",
}  # fmt: skip
# What these shells do by themselves is written in bash. Their variables' names are in upper case.
_bash = functools.cache(parser.parse)
_START = """LASTEXITCODE=0 ERRORLEVEL=0 TRUE=true FALSE=false SUCCEEDED=true
ERRORACTIONPREFERENCE=stop PSNATIVECOMMANDUSEERRORACTIONPREFERENCE=false"""
_AFTER_PROGRAM = """LASTEXITCODE=$? ERRORLEVEL=$?
case $LASTEXITCODE in 0) {succeeded};; *) SUCCEEDED=false
if [[ $PSNATIVECOMMANDUSEERRORACTIONPREFERENCE$ERRORACTIONPREFERENCE = truestop ]]; then {throw}; fi; false;;
esac"""


def parse(source: str, *, batch: bool) -> sh.Statement:
    body = (_Cmd if batch else _PowerShell)(source).block("")
    return sh.Block([_bash(_START), body, _bash("exit $LASTEXITCODE")])


def _bare(text: str) -> sh.Parts:
    return (sh.Literal(text, False),)


def _unknown(words: list[str]) -> str:
    return unknown(join(words, " "), Origin.OPAQUE)


def _simple(written: str, *words: sh.Parts) -> sh.Simple:
    return sh.Simple(written, [], list(words), [])


def _assignment(written: str, name: str, value: sh.Parts) -> sh.Simple:
    return sh.Simple(written, [], [_bare("export")], [sh.Assignment(name.upper(), None, False, value)])


class _Reader:
    """What the two have in common."""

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
        if self.peek() in ("for", "do", "switch", "function", "goto", "trap", *_ENDS):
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
            return sh.Test(words[0], [self.word(words[0]), _bare(sign), self.word(words[2])])
        return sh.Test(words[0], [_bare(_unknown(words))])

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
            return _simple(first, _bare("cd"), self.word(rest[-1]))
        if re.fullmatch(self.INSIDE, first):
            echo = _simple(first, _bare("echo"), *map(self.word, rest))
            redirects = [sh.Redirect("", ">>", self.word(target)) for target in targets]
            return sh.Block([sh.Redirected(echo, redirects), _bash(self.succeeded)])
        program = _simple(first, self.word(without(first, r"\\", "/")), *map(self.word, rest))
        return sh.Block([program, _bash(_AFTER_PROGRAM.format(throw=self.throw, succeeded=self.succeeded))])

    def body(self) -> sh.Statement:
        raise NotImplementedError

    def condition(self) -> sh.Statement:
        raise NotImplementedError

    def command(self) -> sh.Statement:
        raise NotImplementedError


class _Cmd(_Reader):
    NAME = "cmd"
    TOKEN = r"""(?im)^[ \t]*(?:@?rem\b|::).*|\n|&&|\|\||[|()]|(?:"[^"\n]*"|>&|[^\s|()&])+|&"""
    COMMENT = r"(?i)\s*(@?rem\b|::)"
    CONTINUATION = r"\^\n"
    VARIABLE = r"%(?P<name>\w+)%"
    INSIDE = r"(?i)@?echo\.?"

    def peek(self) -> str:
        token = super().peek()
        return ";" if token == "&" else token.lstrip("@") or token

    def body(self) -> sh.Statement:
        return self.block(")") if self.take("(") else self.statement()

    def condition(self) -> sh.Statement:
        if self.take("not"):
            return sh.Not(self.condition())
        count = 2 if self.peek() in ("errorlevel", "exist", "defined") else 1 if "==" in self.peek() else 3
        words = [self.tokens.pop() if self.tokens else self.fail() for _ in range(count)]
        if words[0].lower() == "errorlevel":
            return self.comparison(["%errorlevel%", "geq", words[1]])
        return self.comparison(list(words[0].partition("==")) if count == 1 else words)

    def command(self) -> sh.Statement:
        if self.take("("):
            return self.block(")")
        self.take("call")
        name, words = self.peek(), []
        while self.peek() not in _ENDS:
            words.append(self.tokens.pop())
        if name == "set" and (setting := re.fullmatch(r'"?(\w+)=(.*)', " ".join(words[1:]))):
            return _assignment(words[0], setting[1], self.word(setting[2]))
        if name == "exit":
            code = [word for word in words[1:] if word.lower() != "/b"] or ["%errorlevel%"]
            return _simple(words[0], _bare("exit"), self.word(code[0]))
        return self.call([without(words[0], "^@"), *words[1:]] if words else self.fail())


_STRINGS = r"""@'\n.*?\n'@|@"\n.*?\n"@|'[^']*'|"(?:`.|\$\([^()]*\)|[^"`])*\""""
_PLAIN = r"""\$\{[^}]*\}|\$\([^()\n]*\)|>&|[^\s;|(){}&'"]"""
_STARTS_A_COMMAND = re.compile(r"[&a-z]|\.(?![a-z\d])")
_RUNS_TEXT = ("invoke-expression", "iex", "invoke-command", "start-process", "start-job")


class _PowerShell(_Reader):
    NAME = "PowerShell"
    TOKEN = rf"""(?s)<#.*?#>|#[^\n]*|\n|&&|\|\||[;|(){{}}]|[$@]\(|@\{{|(?:{_STRINGS}|{_PLAIN})+|&"""
    COMMENT = "<?#"
    CONTINUATION = "`\n"
    VARIABLE = r"(?i)\$\{?(?:env:|global:|script:)?(?P<name>\w+)\}?"
    INSIDE = (
        r"(?i)(?:write|out|tee|get|set|new|add|remove|copy|move|rename|select|start|stop|test|invoke|expand"
        r"|compress|foreach|where|sort|format|convertto|convertfrom|import|install|join|split|resolve|pop)-\w+"
        r"|echo|tee|mkdir|ls|dir|cat|rm|cp|mv|select|sleep|popd|foreach|where|[%?]"
    )

    def __init__(self, source: str) -> None:
        super().__init__(source)
        self.enclosing: list[str] = []  # `loop` or `try`, each of which is a loop in the tree
        self.inner: list[sh.Statement] = []  # what runs inside the words of the present command

    def word(self, token: str) -> sh.Parts:
        if re.fullmatch(r"'[^']*'", token):
            return (sh.Literal(cut(token, 1, len(token) - 1), True),)
        if token == "$?":
            return (sh.Parameter(token, True, "SUCCEEDED"),)
        return super().word(without(token, r"\$\([^()]*\)", unknown("$(...)", Origin.OPAQUE, token)))

    def leaving(self, kind: str) -> int:
        """How many loops of the tree lie up to the nearest of the kind, or 0."""
        return self.enclosing[::-1].index(kind) + 1 if kind in self.enclosing else 0

    def body(self, kind: str = "") -> sh.Statement:
        self.take("\n")
        outer = self.enclosing, self.throw
        self.enclosing = [*self.enclosing, kind] if kind else self.enclosing
        self.throw = f"THROWN=1; break {self.leaving('try')}" if self.leaving("try") else self.throw
        body = self.block("}") if self.take("{") else self.fail()
        self.enclosing, self.throw = outer
        return body

    def statement(self) -> sh.Statement:
        if self.take("try"):
            return self.attempt()
        if self.take("foreach", "for", "while"):
            return self.loop(self.skipped())
        if jump := self.take("break", "continue"):
            return _bash(f"{jump} {self.leaving('loop') or 1}")
        return super().statement()

    def loop(self, header: str) -> sh.Statement:
        """How often it goes round is not worked out."""
        return sh.While("while", sh.Test(header, [_bare(header)]), self.body("loop"))

    def attempt(self) -> sh.Statement:
        """A program's failure is no exception, unless a preference makes it one."""
        body = sh.While("", _bash("THROWN=0"), sh.Block([self.body("try"), _bash("break")]))
        handlers: list[sh.Statement] = []
        while self.take_on_any_line("catch"):
            while self.peek().startswith("["):
                self.tokens.pop()
            handlers.append(self.body())
        cleanup = self.body() if self.take_on_any_line("finally") else sh.Block([])
        caught = sh.Block([_bash("THROWN=0"), handlers[-1]]) if handlers else _bash(self.throw)
        return sh.Block([body, sh.If(_bash("[ $THROWN = 1 ]"), caught, sh.Block([])), cleanup])

    def skipped(self) -> str:
        """One token, or what brackets enclose as an unknown value."""
        depth, tokens = 0, list[str]()
        while self.tokens and (depth or not tokens):
            depth += (self.peek() in ("(", "{", "$(", "@(", "@{")) - (self.peek() in (")", "}"))
            tokens.append(self.tokens.pop())
        return tokens[0] if len(tokens) == 1 else _unknown(tokens)

    def words(self) -> list[str]:
        found = []
        while self.peek() not in _ENDS:
            opens = self.peek() in ("(", "$(", "@(") and len(self.tokens) > 1
            if self.peek() == "{":
                found.append(_unknown([self.tokens[-1], "... }"]))
                self.inner.append(self.loop(found[-1]))
            elif opens and _STARTS_A_COMMAND.match(self.tokens[-2].lower()):
                found.append(_unknown([self.tokens.pop(), self.tokens[-1], "... )"]))
                self.inner.append(self.block(")"))
            else:
                found.append(token := self.skipped())
                for text in pieces(token, r"(?<=\$\()[a-zA-Z][^()]*(?=\))") if token[0] != "'" else ():
                    reader = _PowerShell(text)
                    reader.throw = self.throw
                    self.inner.append(reader.block(""))
        return found

    def with_inner(self, statement: sh.Statement, start: int) -> sh.Statement:
        inner, self.inner[start:] = self.inner[start:], []
        return sh.Block([*inner, statement]) if inner else statement

    def condition(self) -> sh.Statement:
        start, words = len(self.inner), self.words() if self.take("(") else []
        if not self.take(")"):
            self.fail()
        return self.with_inner(self.truth(words), start)

    def truth(self, words: list[str]) -> sh.Statement:
        first = words[0] if words else self.fail()
        for index, word in reversed(list(enumerate(words))):
            if link := {"-and": "&&", "-or": "||"}.get(word.lower()):
                return sh.Chain(self.truth(words[:index]), [(link, self.truth(words[index + 1 :]))])
        if first.lower() in ("-not", "!") or (len(words) == 1 and first.startswith("!")):
            return sh.Not(self.truth(words[1:] or [cut(first, 1)]))
        if len(words) == 1 and re.fullmatch(r"\$[\w:?]+", first):
            return sh.Not(sh.Test(first, [self.word(first), _bare("=="), _bare("?(0|false)")]))
        return self.comparison(words)

    def command(self) -> sh.Statement:
        called = self.take("&", ".")
        if called and self.peek() == "{":
            return self.body()
        setting = re.match(rf"{self.VARIABLE} ?(?P<adds>\+?)= ?", " ".join(self.tokens[:-3:-1]))
        if setting and not called:
            return self.assignment(setting["name"], bool(setting["adds"]))
        start, name = len(self.inner), self.peek()
        words = self.words() or self.fail()
        return self.with_inner(self.action(name, words, is_called=bool(called)), start)

    def action(self, name: str, words: list[str], *, is_called: bool) -> sh.Statement:
        if name in ("throw", "write-error"):
            stops = "true" if name == "throw" else "[[ $ERRORACTIONPREFERENCE = stop ]]"
            return _bash(f"if {stops}; then {self.throw}; fi; false")
        if name in ("exit", "return"):
            return _simple(
                words[0], _bare("exit"), self.word(words[1] if words[1:] and name == "exit" else "0")
            )
        if name in _RUNS_TEXT:
            return self.call([_unknown(words)])
        is_value = not is_called and (name[0] in "\"'$@([" or name[0].isdigit())
        return self.call(["echo", *words] if is_value else words)

    def assignment(self, name: str, adds: bool) -> sh.Statement:
        written = self.tokens[-1]
        while "=" not in (token := self.tokens.pop()):
            pass
        self.tokens += filter(None, [cut(token, token.index("=") + 1)])
        if _STARTS_A_COMMAND.match(self.peek()):
            return sh.Block([self.statement(), _assignment(written, name, _bare(unknown(written)))])
        start, words = len(self.inner), self.words()
        value = self.word(words[0]) if len(words) == 1 else _bare(_unknown(words))
        if adds:
            value = (sh.Arithmetic(written, (*_bare(f"{name.upper()} + "), *value)),)
        return self.with_inner(sh.Block([_assignment(written, name, value), _bash(self.succeeded)]), start)
