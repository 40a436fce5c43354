"""Reading a bash script into a tree, by the grammar in bash's manual."""

import re

from greenproof.formats.shell.grammar import syntax as sh
from greenproof.formats.shell.grammar.scanner import Scanner
from greenproof.formats.shell.text import cut, without

MAX_NESTING = 40
_END = r"(?=[\s;&|<>()]|$)"
_BLANKS = re.compile(r"(?:[ \t]|\\\n)*(?:#.*)?")
_OPENER = re.compile(rf"(?:if|while|until|for|select|case|function|\{{|\[\[){_END}")
_CLOSER = re.compile(rf"(?:then|elif|else|fi|do|done|esac|\}}){_END}|\)|;;&?|;&|\Z")
_PREFIX = re.compile(r"(?:!|time(?: +-p)?)(?=[ \t]+[^-\s])")
_IN = re.compile(f"in{_END}")
_CASE_END = re.compile(rf"esac{_END}|\Z")
_LINK = re.compile(r"&&|\|\|")
_PIPE = re.compile(r"\|(?!\|)&?")
_SEPARATOR = re.compile(r";(?![;&])|&")
_ARM_END = re.compile(r";;&?|;&")
_REDIRECT = re.compile(r"(\d*|&)(<<<|<<-?|<[&>]|>[>&|]|[<>](?!\())")
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)(?=(?:\[[^\n\]]*\]+\"?\]?)?\+?=)", re.ASCII)
_ARRAY_KEY = re.compile(r"\[(?=[^\n\]]*\]=)")
_FUNCTION = re.compile(r"([\w:./+-]+)[ \t]*\([ \t]*\)")
_FUNCTION_NAME = re.compile(r"([^\s(){]+)(?:[ \t]*\([ \t]*\))?")
_TEST_OPERATOR = re.compile(r"&&|\|\||[()<>]")
_TEST_END = re.compile(rf"\]\]{_END}")
DECLARING = ("export", "local", "declare", "typeset", "readonly")


def parse(source: str) -> sh.Statement:
    """Raises `Unjudged`, with the line, for what bash would refuse."""
    return _Parser(source, 0, []).script()


def simple_commands(source: str) -> list[sh.Simple]:
    """All of them, at any depth."""
    _Parser(source, 0, found := list[sh.Simple]()).script()
    return found


def bare(word: sh.Parts) -> str | None:
    """The text of a word that has no quotes and no expansions."""
    return word[0].text if len(word) == 1 and isinstance(word[0], sh.Literal) and not word[0].quoted else None


class _Parser(Scanner):
    def __init__(self, source: str, depth: int, simples: list[sh.Simple]) -> None:
        super().__init__(source)
        self.depth, self.simples = depth, simples
        self.documents: list[tuple[sh.Redirect, str, bool]] = []  # here-documents that the next line starts

    def script(self) -> sh.Statement:
        return self.block("")

    def nested(self, source: str | None = None) -> sh.Statement:
        if source is not None:
            return _Parser(source, self.depth, self.simples).script()
        outer, self.documents = self.documents, []
        body = self.block(")")
        self.documents = outer
        return body

    def blanks(self) -> None:
        self.match(_BLANKS)

    def lines(self) -> None:
        self.blanks()
        while self.take("\n"):
            while self.documents:
                self.here_document(*self.documents.pop(0))
            self.blanks()

    def here_document(self, redirect: sh.Redirect, delimiter: str, expands: bool) -> None:
        tabs = r"\t*" if redirect.operator == "<<-" else ""
        end = re.compile(rf"^{tabs}{re.escape(delimiter)}(?=$|\))|\Z", re.MULTILINE)
        found = end.search(self.source, self.position)
        assert found
        body, self.position = cut(self.source, self.position, found.start()), found.end()
        body = without(body, r"(?m)^\t+") if tabs else body
        redirect.target = (
            _Parser(body, self.depth, self.simples).parts("", quoted=True)
            if expands
            else (sh.Literal(body, True),)
        )

    def statements(self) -> sh.Block:
        self.depth += 1
        if self.depth > MAX_NESTING:
            self.fail(f"it is nested deeper than the limit of {MAX_NESTING}")
        found: list[sh.Statement] = []
        self.lines()
        while not _CLOSER.match(self.source, self.position):
            statement = self.chain()
            separator = self.match(_SEPARATOR)
            found.append(sh.Background(statement) if separator and separator[0] == "&" else statement)
            if not separator and not self.source.startswith("\n", self.position):
                break
            self.lines()
        self.depth -= 1
        return sh.Block(found)

    def closer(self, *expected: str) -> str:
        found = _CLOSER.match(self.source, self.position)
        if not found or found[0] not in expected:
            self.fail(f"`{expected[-1]}` is missing" if expected[-1] else "this is not expected here")
        self.position = found.end()
        return found[0]

    def block(self, closer: str) -> sh.Block:
        body = self.statements()
        self.closer(closer)
        return body

    def chain(self) -> sh.Statement:
        first, rest = self.pipeline(), []
        while link := self.match(_LINK):
            self.lines()
            rest.append((link[0], self.pipeline()))
        return sh.Chain(first, rest) if rest else first

    def pipeline(self) -> sh.Statement:
        negated = False
        while prefix := self.match(_PREFIX):
            negated ^= prefix[0] == "!"
            self.blanks()
        stages = [self.command()]
        while self.match(_PIPE):
            self.lines()
            stages.append(self.command())
        body = sh.Pipeline(stages) if len(stages) > 1 else stages[0]
        return sh.Not(body) if negated else body

    def command(self) -> sh.Statement:
        redirects: list[sh.Redirect] = []
        body = self.compound() or self.simple(redirects)
        while self.redirect(redirects):
            pass
        return sh.Redirected(body, redirects) if redirects else body

    def redirect(self, redirects: list[sh.Redirect]) -> bool:
        self.blanks()
        if not (found := self.match(_REDIRECT)):
            return False
        self.blanks()
        start = self.position
        redirects.append(
            sh.Redirect(found[1], found[2], self.word() or self.fail("a file's name is missing"))
        )
        if found[2] in ("<<", "<<-"):
            delimiter = re.sub(r"['\"\\]", "", self.since(start))
            self.documents.append((redirects[-1], delimiter, delimiter == self.since(start)))
        return True

    def simple(self, redirects: list[sh.Redirect]) -> sh.Simple:
        start = end = self.position
        command = sh.Simple("", [], [], [])
        while True:
            if not self.redirect(redirects):
                declaring = bool(command.words) and bare(command.words[0]) in DECLARING
                if (declaring or not command.words) and (name := self.match(_ASSIGNMENT)):
                    (command.declared if declaring else command.assignments).append(self.assignment(name[1]))
                elif word := self.word():
                    command.words.append(word)
                else:
                    break
            end = self.position
        if start == end:
            self.fail("a command is missing")
        command.written = cut(self.source, start, end)
        self.simples.append(command)
        return command

    def subscript(self) -> sh.Parts:
        index = self.parts("]", nests="[]")
        self.expect("]")
        return index

    def assignment(self, name: str) -> sh.Assignment:
        index = self.subscript() if self.take("[") else None
        appends = self.take("+")
        self.expect("=")
        if not self.take("("):
            return sh.Assignment(name, index, appends, self.word())
        items: list[tuple[sh.Parts | None, sh.Parts]] = []
        self.lines()
        while not self.take(")"):
            key = self.subscript() if self.match(_ARRAY_KEY) else None
            items.append((key, self.word() if key and self.take("=") else self.needed_word("`)`")))
            self.lines()
        return sh.Assignment(name, index, appends, (), items)

    def needed_word(self, otherwise: str) -> sh.Parts:
        self.blanks()
        return self.word() or self.fail(f"{otherwise} is missing")

    def compound(self) -> sh.Statement | None:
        start = self.position
        if arithmetic := self.arithmetic(start):
            return arithmetic
        if self.take("("):
            return sh.Subshell(self.block(")"))
        if not (opener := self.match(_OPENER)):
            name = self.match(_FUNCTION)
            return self.function(name[1]) if name else None
        self.blanks()
        match opener[0]:
            case "{":
                return self.block("}")
            case "if":
                return self.branches()
            case "while" | "until":
                return sh.While(opener[0], self.block("do"), self.block("done"))
            case "case":
                return self.case(start)
            case "[[":
                return self.test(start)
            case "function":
                return self.function((self.match(_FUNCTION_NAME) or self.fail("a name is missing"))[1])
        return self.counting_loop(start) if self.take("((") else self.loop(start)

    def function(self, name: str) -> sh.Function:
        self.lines()
        return sh.Function(name, self.command())

    def branches(self) -> sh.If:
        condition, then = self.block("then"), self.statements()
        closer = self.closer("elif", "else", "fi")
        if closer == "elif":
            return sh.If(condition, then, self.branches())
        return sh.If(condition, then, self.block("fi") if closer == "else" else sh.Block([]))

    def loop_body(self) -> sh.Statement:
        self.blanks()
        self.take(";")
        self.lines()
        self.closer("do")
        return self.block("done")

    def loop(self, start: int) -> sh.For:
        variable = bare(self.word()) or self.fail("the loop's variable is missing")
        self.lines()
        words: list[sh.Parts] = [(sh.Parameter("$@", True, "@"),)]
        if self.match(_IN):
            words = []
            while self.match(_BLANKS) and (word := self.word()):
                words.append(word)
        return sh.For(self.since(start), variable, words, self.loop_body())

    def counting_loop(self, start: int) -> sh.Statement:
        expressions = []
        for end in (";", ";", "))"):
            expression = self.parts(end[0], quoted=True, nests="()")
            expressions.append(expression or (sh.Literal("1", True),))
            self.expect(end)
        first, condition, step = (sh.Arithmetic(self.since(start), parts) for parts in expressions)
        return sh.Block([sh.Not(first), sh.While("for", condition, self.loop_body(), sh.Not(step))])

    def case(self, start: int) -> sh.Case:
        subject = self.needed_word("a word")
        statement = sh.Case(self.since(start), subject, [])
        self.lines()
        self.expect("in")
        self.lines()
        while not _CASE_END.match(self.source, self.position):
            self.take("(")
            patterns = [self.needed_word("a pattern")]
            while self.match(_BLANKS) and self.take("|"):
                patterns.append(self.needed_word("a pattern"))
            self.expect(")")
            body, end = self.statements(), self.match(_ARM_END)
            statement.arms.append((patterns, body, end[0] if end else ";;"))
            self.lines()
        self.closer("esac")
        return statement

    def test(self, start: int) -> sh.Test:
        words: list[sh.Parts] = []
        self.lines()
        while not self.match(_TEST_END):
            if words and bare(words[-1]) == "=~":
                words.append(self.parts(" \t\n)", nests="()"))
            elif operator := self.match(_TEST_OPERATOR):
                words.append((sh.Literal(operator[0], False),))
            else:
                words.append(self.needed_word("`]]`"))
            self.lines()
        return sh.Test(self.since(start), words)
