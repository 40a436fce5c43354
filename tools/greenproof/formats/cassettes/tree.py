"""YAML and JSON as one light tree. No tag is ever constructed.

Unlike `yaml_tree`, it keeps a repeated key, as real cassettes have them and the hidden value can leak. No
error quotes the file, and it is quick enough for tens of megabytes.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from greenproof.core.finding import Place, Unjudged
from greenproof.formats.yaml_tree import MAX_ALIASED_NODES, MAX_DEPTH

BINARY = "tag:yaml.org,2002:binary"
TOO_DEEP = f"is nested deeper than the limit of {MAX_DEPTH} levels"
_JSON_TOKEN = re.compile(r'"[^"\\]*+(?:\\.[^"\\]*+)*+"|[\[\]{}]|[^\s,:\[\]{}"]+')
_NOT_SPACE = re.compile(r"\S")


class Node(Struct, eq=False, gc=False):
    """An alias is the node that it names. Offsets are in the text, with any anchor, tag and quotes."""

    start: int
    end: int = 0
    text: str = ""
    style: str | None = ""  # a scalar's quote, `|` or `>`
    tag: str | None = None
    children: "list[Node] | None" = None  # a mapping's keys and values take turns
    is_mapping: bool = False

    @property
    def is_null(self) -> bool:
        return not self.style and self.text in ("", "~", "null", "Null", "NULL")

    @property
    def items(self) -> "list[Node]":
        return [] if self.is_mapping else self.children or []

    @property
    def pairs(self) -> "list[tuple[Node, Node]]":
        children = self.children if self.is_mapping and self.children else []
        return list(zip(children[::2], children[1::2], strict=True))


def place_at(path: str, text: str, offset: int) -> Place:
    return Place(path, text.count("\n", 0, offset) + 1, offset - text.rfind("\n", 0, offset))


class _Anchors:
    """A long scalar weighs more than a short one, as each use of it may be read again."""

    def __init__(self) -> None:
        self.nodes: dict[str, Node] = {}
        self._weights: dict[Node, int] = {}
        self.expanded = 0

    def _weight(self, node: Node) -> int:
        if node not in self._weights:
            self._weights[node] = 1 + len(node.text) // 64 + sum(map(self._weight, node.children or ()))
        return self._weights[node]

    def use(self, name: str) -> Node:
        node = self.nodes.get(name)
        if node is None or not node.end:
            raise Unjudged("a YAML alias names no value that ends before it")
        self.expanded += self._weight(node)
        if self.expanded > MAX_ALIASED_NODES:
            raise Unjudged(f"YAML aliases expand past the limit of {MAX_ALIASED_NODES:,} values")
        return node


def _from_events(path: str, text: str, events: Iterator[Any]) -> list[Node]:
    import yaml

    roots: list[Node] = []
    siblings, anchors = roots, _Anchors()
    parents: list[tuple[Node, list[Node]]] = []
    scalar, mapping, sequence = yaml.ScalarEvent, yaml.MappingStartEvent, yaml.SequenceStartEvent
    for event in events:
        kind = type(event)
        if kind is scalar:
            node = Node(event.start_mark.index, event.end_mark.index, event.value, event.style, event.tag)
            siblings.append(node)
        elif kind is mapping or kind is sequence:
            siblings.append(node := Node(event.start_mark.index, is_mapping=kind is mapping))
            parents.append((node, siblings))
            siblings = node.children = []
            if len(parents) > MAX_DEPTH:
                raise Unjudged(TOO_DEEP, place_at(path, text, node.start))
        else:
            if isinstance(event, yaml.CollectionEndEvent):
                node, siblings = parents.pop()
                node.end = event.end_mark.index  # type: ignore[union-attr]
            elif kind is yaml.AliasEvent:
                try:
                    siblings.append(anchors.use(event.anchor))
                except Unjudged as error:
                    raise Unjudged(
                        error.problem.cause, place_at(path, text, event.start_mark.index)
                    ) from None
            continue
        if event.anchor:
            anchors.nodes[event.anchor] = node
    return roots


def parse_yaml(path: str, text: str) -> list[Node]:
    import yaml

    try:
        return _from_events(path, text, iter(yaml.CBaseLoader(text).get_event, None))
    except yaml.MarkedYAMLError as error:
        place = place_at(path, text, error.problem_mark.index if error.problem_mark else 0)
        too_deep = "nesting depth" in str(error.problem)
        raise Unjudged(TOO_DEEP if too_deep else f"invalid YAML: {error.problem}", place) from None
    except yaml.reader.ReaderError as error:
        line = text.encode().count(b"\n", 0, error.position) + 1
        raise Unjudged(f"invalid YAML: {error.reason}", Place(path, line)) from None


def _validate_json(path: str, text: str) -> None:
    decoder, end = json.JSONDecoder(parse_int=str), 0
    try:
        while start := _NOT_SPACE.search(text, end):
            end = decoder.raw_decode(text, start.start())[1]
    except json.JSONDecodeError as error:
        raise Unjudged(f"invalid JSON: {error.msg}", Place(path, error.lineno, error.colno)) from None
    except RecursionError:
        raise Unjudged(TOO_DEEP, Place(path)) from None


def parse_json(path: str, text: str) -> list[Node]:
    """A node for each value at the top, as JSON Lines has several."""
    _validate_json(path, text)
    siblings: list[Node] = []
    parents: list[tuple[Node, list[Node]]] = []
    for match in _JSON_TOKEN.finditer(text):
        token, (start, end) = match[0], match.span()
        if token[0] == '"':
            siblings.append(Node(start, end, json.loads(token) if "\\" in token else token[1:-1], '"'))
        elif token in "[{":
            siblings.append(node := Node(start, is_mapping=token == "{"))
            parents.append((node, siblings))
            siblings = node.children = []
            if len(parents) > MAX_DEPTH:
                raise Unjudged(TOO_DEEP, place_at(path, text, start))
        elif token in "]}":
            node, siblings = parents.pop()
            node.end = end
        else:
            siblings.append(Node(start, end, token))
    return siblings
