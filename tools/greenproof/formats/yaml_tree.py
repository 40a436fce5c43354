"""YAML as a tree that keeps each scalar's text and position. No tag is ever constructed."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from msgspec import Struct

from greenproof.core.files import conflict_in
from greenproof.core.finding import Place, Unjudged
from greenproof.core.project import Project, once

MAX_DEPTH = 200
MAX_ALIASED_NODES = 1_000_000  # what aliases may add when they are expanded
_STANDARD_TAG = "tag:yaml.org,2002:"
_NO_KEYS: Mapping[str, Node] = {}


class Node(Struct, eq=False, gc=False):
    """A scalar (`str`), sequence (`list`) or mapping (`dict`). An alias is the node that it names."""

    value: str | list[Node] | dict[str, Node]
    keys: Mapping[str, Node]  # a mapping's key nodes, for their positions
    path: str
    line: int
    column: int
    start: int  # offsets in the text, with any anchor, tag and quotes
    end: int
    style: str  # a scalar's quote, `|` or `>`
    tag: str  # `str`, `seq` or `map` unless one is written

    @property
    def place(self) -> Place:
        return Place(self.path, self.line, self.column, self.end - self.start)

    @property
    def is_null(self) -> bool:
        return not self.style and self.value in ("", "~", "null", "Null", "NULL")

    @property
    def text(self) -> str | None:
        """A scalar as written. None for null, a sequence and a mapping."""
        return self.value if isinstance(self.value, str) and not self.is_null else None

    @property
    def items(self) -> list[Node]:
        return self.value if isinstance(self.value, list) else []

    @property
    def entries(self) -> dict[str, Node]:
        return self.value if isinstance(self.value, dict) else {}

    def get(self, *keys: str) -> Node | None:
        node: Node | None = self
        for key in keys:
            node = node.entries.get(key) if node else None
        return node

    def text_at(self, *keys: str) -> str | None:
        node = self.get(*keys)
        return node.text if node else None


class _Builder:
    """Builds from the parser's events, which is far quicker than converting PyYAML's own tree."""

    def __init__(self, path: str, text: str, merge_keys: bool, last_wins: bool) -> None:
        import yaml

        self.path, self.merge_keys, self.last_wins = path, merge_keys, last_wins
        self.next_event: Callable[[], Any] = yaml.CBaseLoader(text).get_event
        self.tags = {yaml.ScalarEvent: "str", yaml.SequenceStartEvent: "seq", yaml.MappingStartEvent: "map"}
        self.alias_event, self.document_event = yaml.AliasEvent, yaml.DocumentStartEvent
        self.anchors: dict[str, Node | None] = {}  # None until its value ends
        self.extents: dict[Node, tuple[int, int]] = {}
        self.aliased = 0

    def documents(self) -> Iterator[Node]:
        for event in iter(self.next_event, None):
            if type(event) is self.document_event:
                self.anchors.clear()
                yield from self._nodes(0)[0]

    def _nodes(self, depth: int) -> tuple[list[Node], int]:
        """The nodes up to the end of the open collection or document, and the offset of that end."""
        nodes: list[Node] = []
        while True:
            event = self.next_event()
            kind = self.tags.get(type(event))
            if kind is None:
                if type(event) is not self.alias_event:
                    return nodes, event.end_mark.index
                nodes.append(self._alias(event, depth))
                continue
            mark, anchor, end = event.start_mark, event.anchor, event.end_mark.index
            tag = kind if event.tag in (None, "!") else event.tag.removeprefix(_STANDARD_TAG)
            node = Node("", _NO_KEYS, self.path, mark.line + 1, mark.column + 1, mark.index, end, "", tag)
            if kind == "str":
                node.value, node.style = event.value, event.style or ""
            else:
                self._fill(node, kind, anchor, depth)
            if anchor:
                self.anchors[anchor] = node
            nodes.append(node)

    def _fill(self, node: Node, kind: str, anchor: str | None, depth: int) -> None:
        if depth >= MAX_DEPTH:
            raise Unjudged(f"YAML is nested deeper than the limit of {MAX_DEPTH}", node.place)
        if anchor:
            self.anchors[anchor] = None
        children, node.end = self._nodes(depth + 1)
        node.value, node.keys = (children, _NO_KEYS) if kind == "seq" else self._mapping(children)

    def _mapping(self, children: list[Node]) -> tuple[dict[str, Node], dict[str, Node]]:
        entries: dict[str, Node] = {}
        keys: dict[str, Node] = {}
        merged: list[Node] = []
        for key, value in zip(children[::2], children[1::2], strict=True):
            name = key.value
            if not isinstance(name, str):
                raise Unjudged("a YAML key must be a scalar", key.place)
            if name == "<<" and self.merge_keys and not key.style:
                merged += value.items or [value]
            elif name in entries and not self.last_wins:
                raise Unjudged(f"the key `{name}` is also on line {keys[name].line}", key.place)
            else:
                entries[name], keys[name] = value, key
        for source in merged:
            for name, value in source.entries.items():
                entries.setdefault(name, value)
                keys.setdefault(name, source.keys[name])
        return entries, keys

    def _alias(self, event: Any, depth: int) -> Node:
        place = Place(self.path, event.start_mark.line + 1, event.start_mark.column + 1)
        if event.anchor not in self.anchors:
            raise Unjudged(f"invalid YAML: no anchor `&{event.anchor}` comes before this alias", place)
        if (node := self.anchors[event.anchor]) is None:
            raise Unjudged("a YAML alias refers to a value that contains it", place)
        size, height = self._extent(node)
        self.aliased += size
        if self.aliased > MAX_ALIASED_NODES or depth + height > MAX_DEPTH:
            limit = f"{MAX_ALIASED_NODES:,} values and {MAX_DEPTH} levels"
            raise Unjudged(f"YAML aliases expand past the limit of {limit}", place)
        return node

    def _extent(self, node: Node) -> tuple[int, int]:
        """How many values the node holds with its aliases expanded, and in how many levels."""
        if node not in self.extents:
            inner = [self._extent(child) for child in node.items or node.entries.values()]
            size = 1 + len(node.keys) + sum(size for size, _ in inner)
            self.extents[node] = size, max((height + 1 for _, height in inner), default=0)
        return self.extents[node]


def parse_yaml(path: str, text: str, *, merge_keys: bool = False, last_wins: bool = False) -> list[Node]:
    """A node for each document. With `merge_keys`, `<<` is resolved, as GitHub does not and Compose does.

    With `last_wins`, a key may stand twice, as in GitLab.
    """
    import yaml

    try:
        return list(_Builder(path, text, merge_keys, last_wins).documents())
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        place = Place(path, mark.line + 1, mark.column + 1) if mark else Place(path)
        cause = " ".join(filter(None, (error.problem, error.context)))
        raise conflict_in(path, text) or Unjudged(f"invalid YAML: {cause}", place) from None
    except yaml.reader.ReaderError as error:
        line = text.encode().count(b"\n", 0, error.position) + 1
        raise Unjudged(f"invalid YAML: {error.reason}", Place(path, line)) from None
    except Unjudged as error:
        raise conflict_in(path, text) or error from None


@once
def load_yaml(
    project: Project, path: str, *, merge_keys: bool = False, last_wins: bool = False
) -> list[Node]:
    return parse_yaml(path, project.text(path), merge_keys=merge_keys, last_wins=last_wins)
