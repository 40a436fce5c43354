"""PowerShell scripts."""

import re

from greenproof.formats.shell.grammar import syntax as sh
from greenproof.formats.shell.grammar.windows.reader import (
    ENDS,
    Reader,
    bare_word,
    export,
    in_bash,
    unknown_value,
)
from greenproof.formats.shell.text import Origin, cut, pieces, unknown, without

_STRINGS = r"""@'\n.*?\n'@|@"\n.*?\n"@|'[^']*'|"(?:`.|\$\([^()]*\)|[^"`])*\""""
_PLAIN = r"""\$\{[^}]*\}|\$\([^()\n]*\)|>&|[^\s;|(){}&'"]"""
_STARTS_A_COMMAND = re.compile(r"[&a-z]|\.(?![a-z\d])")
_RUNS_TEXT = ("invoke-expression", "iex", "invoke-command", "start-process", "start-job")
_EXIT = 'case $EXITCODE in true) exit 1;; ""|[a-zA-Z]*) exit 0;; esac; exit $EXITCODE'  # a word counts as 0


class PowerShell(Reader):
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
            return in_bash(f"{jump} {self.leaving('loop') or 1}")
        return super().statement()

    def loop(self, header: str) -> sh.Statement:
        """How often it goes round is not worked out."""
        return sh.While("while", sh.Test(header, [bare_word(header)]), self.body("loop"))

    def attempt(self) -> sh.Statement:
        """A program's failure is no exception, unless a preference makes it one."""
        body = sh.While("", in_bash("THROWN=0"), sh.Block([self.body("try"), in_bash("break")]))
        handlers: list[sh.Statement] = []
        while self.take_on_any_line("catch"):
            while self.peek().startswith("["):
                self.tokens.pop()
            handlers.append(self.body())
        cleanup = self.body() if self.take_on_any_line("finally") else sh.Block([])
        caught = sh.Block([in_bash("THROWN=0"), handlers[-1]]) if handlers else in_bash(self.throw)
        return sh.Block([body, sh.If(in_bash("[ $THROWN = 1 ]"), caught, sh.Block([])), cleanup])

    def skipped(self) -> str:
        """One token, or what brackets enclose as an unknown value."""
        depth, tokens = 0, list[str]()
        while self.tokens and (depth or not tokens):
            depth += (self.peek() in ("(", "{", "$(", "@(", "@{")) - (self.peek() in (")", "}"))
            tokens.append(self.tokens.pop())
        return tokens[0] if len(tokens) == 1 else unknown_value(tokens)

    def words(self) -> list[str]:
        found = []
        while self.peek() not in ENDS:
            opens = self.peek() in ("(", "$(", "@(") and len(self.tokens) > 1
            if self.peek() == "{":
                found.append(unknown_value([self.tokens[-1], "... }"]))
                self.inner.append(self.loop(found[-1]))
            elif opens and _STARTS_A_COMMAND.match(self.tokens[-2].lower()):
                found.append(unknown_value([self.tokens.pop(), self.tokens[-1], "... )"]))
                self.inner.append(self.block(")"))
            else:
                found.append(token := self.skipped())
                for text in pieces(token, r"(?<=\$\()[a-zA-Z][^()]*(?=\))") if token[0] != "'" else ():
                    reader = PowerShell(text)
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
            return sh.Not(sh.Test(first, [self.word(first), bare_word("=="), bare_word("?(0|false)")]))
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
            return in_bash(f"if {stops}; then {self.throw}; fi; false")
        if name in ("exit", "return"):
            code = self.word(words[1] if words[1:] and name == "exit" else "0")
            return sh.Block([export(words[0], "EXITCODE", code), in_bash(_EXIT)])
        if name.endswith("-variable") and "lastexitcode" in " ".join(words).lower():
            return in_bash("LASTEXITCODE=0")
        if name in _RUNS_TEXT:
            return self.call([unknown_value(words)])
        is_value = not is_called and (name[0] in "\"'$@([" or name[0].isdigit())
        return self.call(["echo", *words] if is_value else words)

    def assignment(self, name: str, adds: bool) -> sh.Statement:
        written = self.tokens[-1]
        while "=" not in (token := self.tokens.pop()):
            pass
        self.tokens += filter(None, [cut(token, token.index("=") + 1)])
        if _STARTS_A_COMMAND.match(self.peek()):
            return sh.Block([self.statement(), export(written, name, bare_word(unknown(written)))])
        start, words = len(self.inner), self.words()
        value = self.word(words[0]) if len(words) == 1 else bare_word(unknown_value(words))
        if adds:
            value = (sh.Arithmetic(written, (*bare_word(f"{name.upper()} + "), *value)),)
        return self.with_inner(sh.Block([export(written, name, value), in_bash(self.succeeded)]), start)
