"""PowerShell and cmd scripts as the same tree. The runner exits with the status of the last program."""

import functools
import itertools
import re
from typing import NoReturn

from greenproof.core.finding import Unjudged
from greenproof.formats.shell.grammar import parser
from greenproof.formats.shell.grammar import syntax as sh
from greenproof.formats.shell.text import Origin, cut, join, locate, pieces, unknown, without

_STRINGS = r"""@'\n.*?\n'@|@"\n.*?\n"@|'[^']*'|"(?:`.|[^"`])*\""""
_PLAIN = r"""\$\{[^}]*\}|>&|[^\s;|(){}&'"]"""
_TOKEN = rf"""(?s)<#.*?#>|#[^\n]*|\n|&&|\|\||[;|(){{}}]|(?:{_STRINGS}|{_PLAIN})+|&"""
_BATCH_TOKEN = r"""(?im)^[ \t]*(?:@?rem\b|::).*|\n|&&|\|\||[|()]|(?:"[^"\n]*"|>&|[^\s|()&])+|&"""
_ENDS = ("\n", ";", "}", ")", "&&", "||", "|", "")
_CMDLET = re.compile(
    r"(?i)(?:write|out|tee|get|set|new|add|remove|copy|move|select|start|test|invoke|expand)-\w+$"
    r"|(?:echo|tee|mkdir|ls|dir|cat|rm|cp|mv|select|sleep)$"
)
_COMPARISONS = {
    "-eq": "==", "-ne": "!=", "-gt": "-gt", "-ge": "-ge", "-lt": "-lt", "-le": "-le",
    "equ": "==", "neq": "!=", "gtr": "-gt", "geq": "-ge", "lss": "-lt", "leq": "-le", "==": "==",
}  # fmt: skip
_AFTER_PROGRAM = """LASTEXITCODE=$?; ERRORLEVEL=$LASTEXITCODE
[[ $LASTEXITCODE != 0 && $PSNATIVECOMMANDUSEERRORACTIONPREFERENCE$ERRORACTIONPREFERENCE = truestop ]] &&
exit 1; [[ $LASTEXITCODE = 0 ]]"""
_START = """LASTEXITCODE=0 ERRORLEVEL=0 TRUE=true FALSE=false
ERRORACTIONPREFERENCE=stop PSNATIVECOMMANDUSEERRORACTIONPREFERENCE=false"""
_ours = functools.cache(parser.parse)


def parse(source: str, *, batch: bool) -> sh.Statement:
    reader = _Reader(without(source, r"\^\n" if batch else "`\n", " "), batch)
    body = reader.block("")
    return sh.Block([_ours(_START), body, _ours("exit $LASTEXITCODE")])


def _bare(text: str) -> sh.Parts:
    return (sh.Literal(text, False),)


class _Reader:
    def __init__(self, source: str, batch: bool) -> None:
        comment = r"(?i)\s*(@?rem\b|::)" if batch else "<?#"
        tokens = pieces(source, _BATCH_TOKEN if batch else _TOKEN)
        self.tokens = [token for token in reversed(tokens) if not re.match(comment, token)]
        self.source, self.batch = source, batch

    def peek(self) -> str:
        token = self.tokens[-1].lower() if self.tokens else ""
        return {"&": ";"}.get(token, token.lstrip("@")) if self.batch else token

    def take(self, *tokens: str) -> str:
        found = self.peek()
        return found if self.tokens and found in tokens and self.tokens.pop() else ""

    def fail(self) -> NoReturn:
        found = locate(self.tokens[-1] if self.tokens else self.source)
        cause = f"cannot read this {'cmd' if self.batch else 'PowerShell'} script"
        raise Unjudged(cause, found[0] if found else None, "set `shell: bash`, or split the step")

    def word(self, token: str) -> sh.Parts:
        variable = r"%(\w+)%" if self.batch else r"(?i)\$\{?(?:env:)?(\w+|\?)\}?"
        if re.fullmatch(r"'[^']*'", token) and not self.batch:
            return (sh.Literal(cut(token, 1, len(token) - 1), True),)
        parts: list[sh.Part] = []
        token, position = without(token, '"'), 0
        for found in re.finditer(variable, token):
            parts += [
                sh.Literal(cut(token, position, found.start()), True),
                sh.Parameter(found[0], True, found[1].upper()),
            ]
            position = found.end()
        return (*parts, sh.Literal(cut(token, position), True))

    def token_or_group(self) -> str:
        """What brackets enclose is unknown."""
        depth, tokens = 0, list[str]()
        while self.tokens and (depth or not tokens):
            depth += (self.peek() in ("(", "{")) - (self.peek() in (")", "}"))
            tokens.append(self.tokens.pop())
        return tokens[0] if len(tokens) == 1 else unknown(join(tokens, " "), Origin.OPAQUE)

    def words(self) -> list[str]:
        found = []
        while self.peek() not in _ENDS:
            found.append(self.token_or_group())
        return found

    def block(self, closer: str) -> sh.Block:
        statements = []
        while self.peek() != closer:
            if not self.take("\n", ";"):
                statements.append(self.statement())
        self.take(closer)
        return sh.Block(statements)

    def body(self) -> sh.Statement:
        if self.batch:
            return self.block(")") if self.take("(") else self.statement()
        self.take("\n")
        return self.block("}") if self.take("{") else self.fail()

    def following(self, *keywords: str) -> str:
        if len(self.tokens) > 1 and self.peek() == "\n" and self.tokens[-2].lower() in keywords:
            self.tokens.pop()
        return self.take(*keywords)

    def statement(self) -> sh.Statement:
        if self.take("if"):
            return self.branches()
        if self.take("try"):  # a program's failure is no exception
            parts = [self.body()]
            while keyword := self.following("catch", "finally"):
                parts += [self.body()][: keyword == "finally"]
            return sh.Block(parts)
        if not self.batch and self.take("foreach", "for", "while"):
            return self.loop()
        if jump := self.take("break", "continue"):
            return parser.parse(jump)
        if self.peek() in ("for", "do", "switch", "function", "goto", *_ENDS):
            self.fail()
        first, rest = self.pipeline(), []
        while link := self.take("&&", "||"):
            self.take("\n")
            rest.append((link, self.pipeline()))
        return sh.Chain(first, rest) if rest else first

    def loop(self) -> sh.Statement:
        """How often it goes round is not worked out."""
        header = self.token_or_group()
        return sh.While("while", sh.Test(header, [_bare(header)]), self.body())

    def branches(self) -> sh.Statement:
        if self.batch:
            negated = bool(self.take("not"))
            count = (
                2 if self.peek() in ("errorlevel", "exist", "defined") else 1 if "==" in self.peek() else 3
            )
            words = [self.tokens.pop() if self.tokens else self.fail() for _ in range(count)]
            words = list(words[0].partition("==")) if count == 1 else words
            words = ["%errorlevel%", "geq", words[1]] if words[0].lower() == "errorlevel" else words
        else:
            negated = bool(self.take("(") and self.take("-not", "!"))
            words = self.words()
            self.take(")")
        condition, then = self.condition(words), self.body()
        keyword = self.following("else", "elseif")
        otherwise = self.branches() if keyword == "elseif" else self.body() if keyword else sh.Block([])
        return sh.If(sh.Not(condition) if negated else condition, then, otherwise)

    def condition(self, words: list[str]) -> sh.Statement:
        written = words[0] if words else self.fail()
        if len(words) == 1 and written.startswith("!"):
            return sh.Not(self.condition([cut(written, 1)]))
        if len(words) == 1 and written.startswith("$"):
            words = [written, "-eq" if written == "$?" else "-ne", "0"]
        if len(words) == 3 and words[1].lower() in _COMPARISONS:
            return sh.Test(
                written, [self.word(words[0]), _bare(_COMPARISONS[words[1].lower()]), self.word(words[2])]
            )
        return sh.Test(written, [_bare(unknown(" ".join(words), Origin.OPAQUE))])

    def pipeline(self) -> sh.Statement:
        stages = [self.command()]
        while self.take("|"):
            self.take("\n")
            stages.append(self.command())
        return sh.Block(stages) if stages[1:] else stages[0]

    def command(self) -> sh.Statement:
        called = self.take("call" if self.batch else "&")
        assigns, name = self.batch and self.take("set"), self.peek()
        words = self.words() or self.fail()
        if setting := re.match(
            r'"?(\w+)=' if assigns else r"(?i)\$(?:env:|global:)?(\w+) ?= ?", " ".join(words)
        ):
            return self.assignment(setting[1].upper(), " ".join(words)[setting.end() :].split(), words)
        targets = [after for word, after in itertools.pairwise(words) if word in (">", ">>")]
        words = words[
            : next((i for i, word in enumerate(words) if i and re.match(r"[\d*]?>", word)), len(words))
        ]
        if name in ("throw", "write-error"):
            return parser.parse("exit 1")
        if name == "exit":
            code = [self.word(word) for word in words[1:] if word.lower() != "/b"]
            return sh.Simple(
                words[0],
                [],
                [_bare("exit"), *(code or [self.word("%errorlevel%" if self.batch else "0")])],
                [],
            )
        if name in ("cd", "set-location", "pushd", "push-location"):
            return sh.Simple(words[0], [], [_bare("cd"), self.word(words[-1])], [])
        if _CMDLET.match(name) or (name[:1] in "\"'$" and len(words) == 1 and not called):
            echo = sh.Simple(words[0], [], [_bare("echo"), *map(self.word, words[1:] or words)], [])
            return sh.Redirected(echo, [sh.Redirect("", ">>", self.word(target)) for target in targets])
        argv = [self.word(without(words[0], r"\\", "/")), *map(self.word, words[1:])]
        return sh.Block([sh.Simple(words[0], [], argv, []), _ours(_AFTER_PROGRAM)])

    def assignment(self, name: str, value: list[str], words: list[str]) -> sh.Statement:
        literal = self.batch or not value or value[0][:1] in "\"'$" or value[0].isdigit()
        text = self.word(" ".join(value)) if literal else _bare(unknown(" ".join(value)))
        assign = sh.Simple(words[0], [], [_bare("export")], [sh.Assignment(name, None, False, text)])
        if literal or _CMDLET.match(value[0]):
            return assign
        self.tokens += reversed(words[-len(value) :])
        return sh.Block([self.command(), assign])
