"""The tree of a shell script. `written` is a node's own text, traced to its file."""

from __future__ import annotations

from msgspec import Struct


class Literal(Struct):
    text: str
    quoted: bool


class Parameter(Struct):
    written: str
    quoted: bool
    name: str
    prefix: str = ""  # `#` for the length, `!` for indirection
    index: Parts | None = None
    operator: str = ""
    operand: Parts = ()
    replacement: Parts = ()


class Substitution(Struct):
    written: str
    quoted: bool
    body: Statement
    as_file: bool = False  # <(...)


class Arithmetic(Struct):
    written: str
    expression: Parts


Part = Literal | Parameter | Substitution | Arithmetic
Parts = tuple[Part, ...]  # one word


class Assignment(Struct):
    name: str
    index: Parts | None
    appends: bool
    value: Parts
    items: list[tuple[Parts | None, Parts]] | None = None  # an array's keys and values


class Redirect(Struct):
    descriptor: str
    operator: str
    target: Parts  # for a here-document, its body


class Simple(Struct):
    written: str
    assignments: list[Assignment]
    words: list[Parts]
    declared: list[Assignment]  # the arguments of `export`, `local` and their like


class Redirected(Struct):
    body: Statement
    redirects: list[Redirect]


class Pipeline(Struct):
    stages: list[Statement]


class Not(Struct):
    body: Statement


class Chain(Struct):
    first: Statement
    rest: list[tuple[str, Statement]]  # each after `&&` or `||`


class Block(Struct):
    statements: list[Statement]


class Background(Struct):
    body: Statement


class Subshell(Struct):
    body: Statement


class If(Struct):
    condition: Statement
    then: Statement
    otherwise: Statement


class While(Struct):
    keyword: str  # `while`, `until`, `for` with three expressions, or nothing for PowerShell's `try`
    condition: Statement
    body: Statement
    step: Statement | None = None


class For(Struct):
    written: str
    variable: str
    words: list[Parts]
    body: Statement


class Case(Struct):
    written: str
    subject: Parts
    arms: list[tuple[list[Parts], Statement, str]]  # patterns, body, and `;;`, `;&` or `;;&`


class Function(Struct, eq=False):
    name: str
    body: Statement


class Test(Struct):
    """`[[ ... ]]`"""

    written: str
    words: list[Parts]


Statement = (
    Simple | Redirected | Pipeline | Not | Chain | Block | Background | Subshell
    | If | While | For | Case | Function | Test | Arithmetic
)  # fmt: skip
