"""A contract's `equals`, `includes`, `matches`, `forbids` and `absent`, on one workflow, job or step."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from greenproof.core.finding import Place
from greenproof.core.project import Project
from greenproof.core.settings.contracts import Contract, by_path
from greenproof.formats.shell.script import written
from greenproof.formats.shell.text import cut, locate
from greenproof.formats.yaml_tree import Node
from greenproof.guards.workflows.contracts import values
from greenproof.guards.workflows.contracts.values import Value, quoted


class Fault(NamedTuple):
    message: str
    place: Place | None  # None for the selected thing itself
    fix: str
    key: str


def _at(node: Node, path: str) -> list[Value]:
    return values.values_at(node, path) if path else [Value(node)]


def _missing(node: Node, path: str, fix: str) -> Fault:
    return Fault(f"has no `{path}`", values.nearest(node, path), fix, path)


def _has(value: Value) -> str:
    return f"has {quoted(values.plain(value.node))} at `{value.path}`"


def _equals(node: Node, path: str, wanted: Any) -> Iterator[Fault]:
    fix = f"set `{path}` to {quoted(wanted)}"
    if not (found := _at(node, path)):
        yield _missing(node, path, fix)
    if isinstance(wanted, dict):
        fix += f'. A table in `equals` is the whole value: for one key, write "{path}.KEY" in quotes'
    for value in found:
        if not values.is_equal(value, wanted):
            yield Fault(f"{_has(value)}, not {quoted(wanted)}", value.place, fix, value.path)


def _is_somewhere(value: Value, item: Any) -> bool:
    texts = [text for _, each in values.texts_below(value) for text in each]
    return values.includes(value, item) if isinstance(item, dict) else values.holds_text(texts, item)


def _includes(node: Node, path: str, items: list[Any]) -> Iterator[Fault]:
    if not (found := _at(node, path)):
        yield _missing(node, path, f"add `{path}`, with {', '.join(map(quoted, items))}")
    for value in found:
        for item in items:
            if not (values.includes(value, item) if path else _is_somewhere(value, item)):
                where, key = f" in `{value.path}`" if path else "", f"{value.path} {item}"
                yield Fault(
                    f"lacks {quoted(item)}{where}", value.place if path else None, f"add it{where}", key
                )


def _matches(node: Node, path: str, patterns: list[str]) -> Iterator[Fault]:
    if not (found := _at(node, path)):
        yield _missing(node, path, f"add `{path}`, with a value that matches {quoted(patterns[0])}")
    for value in found:
        texts = [text for _, each in values.texts_below(value) for text in each]
        for pattern in patterns:
            if not any(re.search(pattern, text) for text in texts):
                message = f"{_has(value) if path else 'has only text'}, which does not match `{pattern}`"
                yield Fault(
                    message, value.place if path else None, "change it to match", f"{value.path} {pattern}"
                )


def _line_of(project: Project, value: Value, pattern: str) -> Place:
    found = value.node.text and re.search(pattern, values.spellings(value)[0])
    where = (
        locate(cut(written(project, value.node), *found.span()))
        if found and value.node.style in ("|", ">")
        else None
    )
    return where[0] if where else value.place


def _forbids(project: Project, node: Node, path: str, patterns: list[str]) -> Iterator[Fault]:
    for pattern in patterns:
        below = (each for value in _at(node, path) for each in values.texts_below(value))
        guilty = {
            value.path: value for value, texts in below if any(re.search(pattern, text) for text in texts)
        }
        for value in guilty.values():
            message = f"has `{pattern}`, which is forbidden, in `{value.path}`"
            yield Fault(message, _line_of(project, value, pattern), "remove it", f"{value.path} {pattern}")


def faults(project: Project, contract: Contract, node: Node) -> Iterator[Fault]:
    for path, wanted in contract.equals.items():
        yield from _equals(node, path, wanted)
    for path, items in by_path(contract.includes, nested=False):
        yield from _includes(node, path, items)
    for path, patterns in by_path(contract.matches):
        yield from _matches(node, path, patterns)
    for path, patterns in by_path(contract.forbids):
        yield from _forbids(project, node, path, patterns)
    for path in contract.absent:
        for value in values.values_at(node, path):
            place = (value.key_node or value.node).place
            yield Fault(
                f"has `{value.path}`, which must be absent", place, f"remove `{value.path}`", value.path
            )
