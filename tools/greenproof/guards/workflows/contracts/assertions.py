"""A contract's `equals`, `includes`, `matches`, `forbids` and `absent`, on one workflow, job or step."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from greenproof.core.finding import Place
from greenproof.core.project import Project
from greenproof.core.settings.contracts import Contract, by_path
from greenproof.formats.shell.script import written
from greenproof.formats.shell.text import cut, locate
from greenproof.guards.workflows.contracts import values
from greenproof.guards.workflows.contracts.paths import (
    Subject,
    Value,
    in_force_at,
    jobs_without,
    nearest,
    written_at,
)
from greenproof.guards.workflows.contracts.values import quoted


class Fault(NamedTuple):
    message: str
    place: Place | None  # None for the selected thing itself
    fix: str
    key: str


def _missing(subject: Subject, path: str, fix: str) -> Iterator[Fault]:
    if not in_force_at(subject, path):
        yield Fault(f"has no `{path}`", nearest(subject, path), fix, path)
        return
    for job in jobs_without(subject, path):
        own = f"{job.path}.{path.rpartition('.')[2]}"
        yield Fault(f"has no `{own}`", job.place, fix, own)


def _has(value: Value) -> str:
    return f"has {quoted(values.plain(value.node))} at `{value.path}`"


def _equals(subject: Subject, path: str, wanted: Any) -> Iterator[Fault]:
    fix = f"set `{path}` to {quoted(wanted)}"
    yield from _missing(subject, path, fix)
    if isinstance(wanted, dict):
        fix += f'. A table in `equals` is the whole value: for one key, write "{path}.KEY" in quotes'
    for value in in_force_at(subject, path):
        if not values.is_equal(value, wanted):
            yield Fault(f"{_has(value)}, not {quoted(wanted)}", value.place, fix, value.path)


def _is_somewhere(value: Value, item: Any) -> bool:
    texts = [text for _, each in values.texts_below(value) for text in each]
    return values.includes(value, item) if isinstance(item, dict) else values.holds_text(texts, item)


def _includes(subject: Subject, path: str, items: list[Any]) -> Iterator[Fault]:
    yield from _missing(subject, path, f"add `{path}`, with {', '.join(map(quoted, items))}")
    for value in in_force_at(subject, path):
        for item in items:
            if not (values.includes(value, item) if path else _is_somewhere(value, item)):
                where, key = f" in `{value.path}`" if path else "", f"{value.path} {item}"
                yield Fault(
                    f"lacks {quoted(item)}{where}", value.place if path else None, f"add it{where}", key
                )


def _matches(subject: Subject, path: str, patterns: list[str]) -> Iterator[Fault]:
    yield from _missing(subject, path, f"add `{path}`, with a value that matches {quoted(patterns[0])}")
    for value in in_force_at(subject, path):
        texts = [text for _, each in values.texts_below(value) for text in each]
        for pattern in patterns:
            if not any(re.search(pattern, text) for text in texts):
                message = f"{_has(value) if path else 'has only text'}, which does not match `{pattern}`"
                yield Fault(
                    message, value.place if path else None, "change it to match", f"{value.path} {pattern}"
                )


def _line_of(project: Project, value: Value, pattern: str) -> Place:
    found = value.node.text and re.search(pattern, values.spellings(value)[0])
    if (
        found
        and value.node.style in ("|", ">")
        and (where := locate(cut(written(project, value.node), *found.span())))
    ):
        return where[0]
    return value.place


def _forbids(project: Project, subject: Subject, path: str, patterns: list[str]) -> Iterator[Fault]:
    for pattern in patterns:
        below = (each for value in written_at(subject, path) for each in values.texts_below(value))
        guilty = {
            value.path: value for value, texts in below if any(re.search(pattern, text) for text in texts)
        }
        for value in guilty.values():
            message = f"has `{pattern}`, which is forbidden, in `{value.path}`"
            yield Fault(message, _line_of(project, value, pattern), "remove it", f"{value.path} {pattern}")


def faults(project: Project, contract: Contract, subject: Subject) -> Iterator[Fault]:
    for path, wanted in contract.equals.items():
        yield from _equals(subject, path, wanted)
    for path, items in by_path(contract.includes, nested=False):
        yield from _includes(subject, path, items)
    for path, patterns in by_path(contract.matches):
        yield from _matches(subject, path, patterns)
    for path, patterns in by_path(contract.forbids):
        yield from _forbids(project, subject, path, patterns)
    for path in contract.absent:
        for value in written_at(subject, path) if path else ():
            place = (value.key_node or value.node).place
            yield Fault(
                f"has `{value.path}`, which must be absent", place, f"remove `{value.path}`", value.path
            )
