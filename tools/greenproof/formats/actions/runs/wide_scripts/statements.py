"""Questions about a script's statements that their syntax alone answers."""

import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from msgspec import Struct, structs

from greenproof.formats.actions.runs.needs import RESULTS
from greenproof.formats.actions.runs.wide_scripts.uses import WORD
from greenproof.formats.actions.symbolic.combinations import MARK
from greenproof.formats.shell.grammar import syntax as sh

_PRINTERS = {
    "echo",
    "printf",
    "cat",
    "jq",
    "sort",
    "sed",
    "awk",
    "column",
    "head",
    "tail",
    "tee",
    "tr",
    "cut",
}
_DOES_MORE = {
    "jq": r"\s-\w*e|--exit|(?<![:\w])(?:error|halt)",
    "printf": r"\s-v",
    "tee": r"\s(?!-|\S*SUMMARY)\S",
}
_LEAVING = {"exit", "return", "break", "continue", "exec", "source", ".", "trap"}


def below(node: Any, kind: Any) -> Iterator[Any]:
    if isinstance(node, kind):
        yield node
    if isinstance(node, (Struct, list, tuple)):
        for inner in structs.astuple(node) if isinstance(node, Struct) else node:
            yield from below(inner, kind)


def spelled(word: sh.Parts) -> str:
    """With each variable's name for its value."""
    return "".join(p.text if isinstance(p, sh.Literal) else getattr(p, "name", "x") for p in word)


def program(command: sh.Simple) -> str:
    return spelled(command.words[0]) if command.words else ""


def programs(node: Any) -> set[str]:
    return set(map(program, below(node, sh.Simple)))


def only_logs(redirects: list[sh.Redirect]) -> bool:
    targets = (spelled(redirect.target) for redirect in redirects if redirect.operator.startswith(">"))
    return all(re.fullmatch(r"GITHUB_STEP_SUMMARY|/dev/\w+|[12]", target) for target in targets)


def only_prints(node: sh.Statement) -> bool:
    if isinstance(node, sh.Redirected):
        return only_logs(node.redirects) and only_prints(node.body)
    if isinstance(node, sh.Pipeline):
        return all(map(only_prints, node.stages))
    if not isinstance(node, sh.Simple) or program(node) not in _PRINTERS:
        return False
    return not re.search(_DOES_MORE.get(program(node), r"\bexit\b|\+\+|\+="), node.written)


def surely_fails(statements: list[sh.Statement], functions: Collection[str]) -> bool:
    before, last = statements[:-1], statements[-1] if statements else None
    if not isinstance(last, sh.Simple) or not re.fullmatch(r"exit [1-9]\d?", last.written.strip()):
        return False
    return not any(below(before, sh.Function)) and programs(before).isdisjoint({*_LEAVING, *functions})


def assigned(node: Any) -> set[str]:
    names = {assignment.name for assignment in below(node, sh.Assignment)}
    for arithmetic in below(node, sh.Arithmetic):
        names.update(re.findall(r"(\w+)\s*(?:\+\+|--|[-+]?=(?!=))", arithmetic.written))
    return names


def set_anew(statement: sh.Statement) -> Iterator[str]:
    """The variables that it surely sets without regard to their old values."""
    for each in (*statement.assignments, *statement.declared) if isinstance(statement, sh.Simple) else ():
        read = {part.name for part in below(each, sh.Parameter)}
        read.update(word for part in below(each, sh.Arithmetic) for word in WORD.findall(part.written))
        if not each.appends and each.index is None and each.name not in read:
            yield each.name


def marks_in(node: Any, env: Mapping[str, str]) -> list[str]:
    parts = below(node, (sh.Literal, sh.Parameter))
    texts = (part.text if isinstance(part, sh.Literal) else env.get(part.name, "") for part in parts)
    return list(dict.fromkeys(re.findall(MARK, "".join(texts))))


def shape(
    statement: sh.Statement, env: Mapping[str, str], functions: Collection[str], own: str
) -> tuple[str, set[str]]:
    """Equal for statements that differ only in their `own` marks, in what they print, and in their labels.

    The labels are the words that it assigns, or passes to a function.
    """
    labels, slots = set[str](), {ord(mark): f"<{number}>" for number, mark in enumerate(own)}

    def outline(node: Any, is_label: bool = False) -> Any:
        if isinstance(node, sh.Literal) and is_label:
            labels.update(words := WORD.findall(node.text))
            kept = [word for word in words if word.isdecimal() or word in RESULTS]
            return kept, bool(words), outline(re.findall(MARK, node.text))
        if isinstance(node, sh.Simple) and program(node) in functions:
            return program(node), outline(node.words[1:], is_label=True)
        if isinstance(node, sh.Assignment):
            return node.name, node.appends, outline([node.index, node.value, node.items], is_label=True)
        if isinstance(node, sh.Parameter) and marks_in(node, env):
            return outline([env.get(node.name), node.prefix, node.operator, node.operand])
        if isinstance(node, sh.Block):
            return [outline(each) for each in node.statements if not only_prints(each)]
        if isinstance(node, Struct):
            fields = [value for name, value in structs.asdict(node).items() if name != "written"]
            return type(node), outline(fields, is_label)
        if isinstance(node, (list, tuple)):
            return [outline(each, is_label) for each in node]
        return node.translate(slots) if isinstance(node, str) else node

    return repr(outline(statement)), labels
