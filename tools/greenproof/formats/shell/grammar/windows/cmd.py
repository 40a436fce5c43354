"""Batch scripts."""

import re

from greenproof.formats.shell.grammar import syntax as sh
from greenproof.formats.shell.grammar.windows.reader import ENDS, Reader, bare_word, export, simple_command
from greenproof.formats.shell.text import without


class Cmd(Reader):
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
        while self.peek() not in ENDS:
            words.append(self.tokens.pop())
        if name == "set" and (setting := re.fullmatch(r'"?(\w+)=(.*)', " ".join(words[1:]))):
            return export(words[0], setting[1], self.word(setting[2]))
        if name == "exit":
            code = [word for word in words[1:] if word.lower() != "/b"] or ["%errorlevel%"]
            return simple_command(words[0], bare_word("exit"), self.word(code[0]))
        return self.call([without(words[0], "^@"), *words[1:]] if words else self.fail())
