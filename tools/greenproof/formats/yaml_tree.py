"""YAML as a tree that keeps each scalar's text and position. No tag is ever constructed."""

from __future__ import annotations

from typing import Any

from greenproof.core.finding import Place, Unjudged
from greenproof.core.project import Project, once

MAX_DEPTH = 200
MAX_ALIASED_NODES = 1_000_000  # what aliases may add when they are expanded
_STANDARD_TAG = "tag:yaml.org,2002:"


class Node:
    """A scalar (`str`), sequence (`list`) or mapping (`dict`). An alias is the node that it names."""

    __slots__ = ("column", "end", "keys", "line", "path", "start", "style", "tag", "value")

    def __init__(self, path: str, raw: Any) -> None:
        self.value: str | list[Node] | dict[str, Node] = ""
        self.keys: dict[str, Node] = {}  # a mapping's key nodes, for their positions
        self.path = path
        self.line: int = raw.start_mark.line + 1
        self.column: int = raw.start_mark.column + 1
        self.start: int = raw.start_mark.index  # offsets in the text, with any anchor, tag and quotes
        self.end: int = raw.end_mark.index
        self.style: str = getattr(raw, "style", None) or ""  # a scalar's quote, `|` or `>`
        self.tag: str = raw.tag.removeprefix(_STANDARD_TAG)  # `str`, `seq` or `map` unless one is written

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
    def __init__(self, path: str, merge_keys: bool) -> None:
        self.path, self.merge_keys = path, merge_keys
        self.built: dict[int, tuple[Node, int, int] | None] = {}  # node, size, height; None while open
        self.size = self.aliased = self.deepest = 0

    def build(self, raw: Any, depth: int) -> Node:
        if id(raw) in self.built:
            return self._alias(raw, depth)
        node, size_before, deepest_before = Node(self.path, raw), self.size, self.deepest
        self.built[id(raw)] = None
        self.size, self.deepest = self.size + 1, depth
        if depth > MAX_DEPTH:
            raise Unjudged(f"YAML is nested deeper than the limit of {MAX_DEPTH}", node.place)
        if raw.id == "scalar":
            node.value = raw.value
        elif raw.id == "sequence":
            node.value = [self.build(item, depth + 1) for item in raw.value]
        else:
            node.value = self._mapping(node, raw, depth + 1)
        self.built[id(raw)] = (node, self.size - size_before, self.deepest - depth)
        self.deepest = max(self.deepest, deepest_before)
        return node

    def _alias(self, raw: Any, depth: int) -> Node:
        built = self.built[id(raw)]
        if built is None:
            raise Unjudged("a YAML alias refers to a value that contains it", Node(self.path, raw).place)
        node, size, height = built
        self.size, self.aliased = self.size + size, self.aliased + size
        self.deepest = max(self.deepest, depth + height)
        if self.aliased > MAX_ALIASED_NODES or self.deepest > MAX_DEPTH:
            limit = f"{MAX_ALIASED_NODES:,} values and {MAX_DEPTH} levels"
            raise Unjudged(f"YAML aliases expand past the limit of {limit}", node.place)
        return node

    def _mapping(self, node: Node, raw: Any, depth: int) -> dict[str, Node]:
        entries: dict[str, Node] = {}
        merged: list[Node] = []
        for raw_key, raw_value in raw.value:
            key, value = self.build(raw_key, depth), self.build(raw_value, depth)
            if not isinstance(key.value, str):
                raise Unjudged("a YAML key must be a scalar", key.place)
            if self.merge_keys and key.value == "<<" and not key.style:
                merged += value.items or [value]
            elif key.value in entries:
                raise Unjudged(
                    f"the key `{key.value}` is also on line {node.keys[key.value].line}", key.place
                )
            else:
                entries[key.value], node.keys[key.value] = value, key
        for source in merged:
            for name, value in source.entries.items():
                entries.setdefault(name, value)
                node.keys.setdefault(name, source.keys[name])
        return entries


def parse_yaml(path: str, text: str, *, merge_keys: bool = False) -> list[Node]:
    """A node for each document. With `merge_keys`, `<<` is resolved, as GitHub does not and Compose does."""
    import yaml

    try:
        documents = list(yaml.compose_all(text, Loader=yaml.CBaseLoader))
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        place = Place(path, mark.line + 1, mark.column + 1) if mark else Place(path)
        cause = " ".join(filter(None, (error.problem, error.context)))
        raise _conflict(path, text) or Unjudged(f"invalid YAML: {cause}", place) from None
    except yaml.reader.ReaderError as error:
        line = text.encode().count(b"\n", 0, error.position) + 1
        raise Unjudged(f"invalid YAML: {error.reason}", Place(path, line)) from None
    except RecursionError:
        raise Unjudged(f"YAML is nested deeper than the limit of {MAX_DEPTH}", Place(path)) from None
    builder = _Builder(path, merge_keys)
    return [builder.build(document, 0) for document in documents]


def _conflict(path: str, text: str) -> Unjudged | None:
    offset = f"\n{text}".find("\n<<<<<<< ")
    place = Place(path, text.count("\n", 0, offset) + 1)
    return Unjudged("holds merge conflict markers", place, "resolve the conflict") if offset >= 0 else None


@once
def load_yaml(project: Project, path: str, *, merge_keys: bool = False) -> list[Node]:
    return parse_yaml(path, project.text(path), merge_keys=merge_keys)
