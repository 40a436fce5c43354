"""What each value of a cassette is. Keys tell, so vcrpy, HAR and a team's own format read alike."""

import functools
import re
from collections import defaultdict
from collections.abc import Hashable
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from greenproof.formats.cassettes.document import scalar_bytes
from greenproof.formats.cassettes.streams import holds_pieces, strands
from greenproof.formats.cassettes.tree import Node

Role = Literal["header", "header lines", "cookie", "url", "body", "base64 body", "key", "other"]

_MEANINGS = re.compile(
    r"(?i)(?P<headers>(?:.*[_.-]|re[qs]\w*|raw|http)?headers?)|(?P<cookies>(?:re[qs]\w*)?cookies)"
    r"|(?P<request>req(?:uest)?(?:_sample|_stream|_proto)?)"
    r"|(?P<response>res(?:p|ponse)?(?:_sample|_stream|_proto)?)"
    r"|(?P<url>(?:.*_)?ur[il]|path|query(?:_?string)?|params)|(?P<base64>.*(?:base64|b64).*)"
    r"|(?P<size>size|bodysize)|(?P<body>.*body|content|json|postdata|.*chunks?)"
)
_STREAM_KEY = re.compile(r"(?i)delta|chunk|event|stream|frame")
_VALUE_KEYS = ("value", "values")


class Message:
    """A request, a response, or an entry of a format that has neither."""

    def __init__(self, side: str, number: int) -> None:
        self.side, self.number = side, number
        self.label = f"{side} {number}" if number else side
        self.is_http = side in ("request", "response")
        self.coding = ""  # its Content-Encoding
        self.is_decoded = False  # HAR stores a body decoded, whatever the header says
        self.measures: list[Node] = []  # values that state the body's length or checksum


class Value(Struct, gc=False):
    node: Node
    name: str  # the key or header that it stands under
    role: Role
    message: Message


class _Scope(Struct, gc=False):
    message: Message
    role: Role = "other"
    path: tuple[str, ...] = ()  # the keys since the message began
    streamed: bool = False
    indexes: tuple[str, ...] = ()


@functools.lru_cache(maxsize=4096)
def _meaning(key: str) -> tuple[str | None, bool]:
    match = _MEANINGS.fullmatch(key[-100:])
    return match and match.lastgroup, _STREAM_KEY.search(key) is not None


def _entered(scope: _Scope, key: str) -> _Scope:
    meaning, streams = _meaning(key)
    role, streamed = scope.role, scope.streamed or streams
    if meaning in ("request", "response") and role == "other" and not scope.message.is_http:
        return _Scope(Message(meaning, scope.message.number), role, (), streamed)
    if meaning == "base64" and role != "cookie":
        role = "base64 body"
    elif role == "other" and meaning in ("url", "body"):
        role = "url" if meaning == "url" else "body"
    return _Scope(scope.message, role, (*scope.path, key), streamed, scope.indexes)


def _pair_name(fields: dict[str, str]) -> str | None:
    """The name in `{name: ..., value: ...}`."""
    return (fields.get("name") or fields.get("key")) if "value" in fields or "values" in fields else None


def _word(node: Node) -> str:
    return scalar_bytes(node).decode("latin-1").strip().lower() if node.tag else node.text.strip().lower()


class Layout:
    def __init__(self, roots: list[Node]) -> None:
        self.values: list[Value] = []  # every scalar, keys too
        self.lists: list[list[Value]] = []  # strings side by side, which may be chunks of one body
        self._deltas: dict[Hashable, list[tuple[Hashable, Value]]] = defaultdict(list)
        for number, root in enumerate(roots, 1):
            self._visit(
                root, "", _Scope(Message("entry", number) if len(roots) > 1 else Message("the file", 0))
            )

    @property
    def deltas(self) -> list[list[Value]]:
        """The same field of events that are stored one by one."""
        return [strand for pieces in self._deltas.values() for strand in strands(pieces)]

    def _visit(self, node: Node, name: str, scope: _Scope) -> None:
        if node.is_mapping:
            self._mapping(node, name, scope)
        elif node.children is not None:
            self._sequence(node.children, name, scope)
        else:
            self.values.append(value := Value(node, name, scope.role, scope.message))
            if scope.streamed and node.text and holds_pieces(name):
                owner = scope.message if scope.message.is_http else None
                self._deltas[owner, scope.path].append((scope.indexes, value))

    def _sequence(self, items: list[Node], name: str, scope: _Scope) -> None:
        if all(item.children is None for item in items):
            self.values += (values := [Value(item, name, scope.role, scope.message) for item in items])
            if len(values) > 1:
                self.lists.append(values)
            return
        if scope.role == "body" and len(scope.path) == 1 and name != "content":  # a body of events
            scope = replace(scope, streamed=True)
        is_top = scope.message.side == "the file" and scope.role == "other"
        for number, item in enumerate(items, 1):
            self._visit(item, name, replace(scope, message=Message("entry", number)) if is_top else scope)

    def _fields(self, node: Node, message: Message) -> tuple[list[tuple[str, Node]], dict[str, str]]:
        """Takes note of a mapping's keys. Returns its entries, and the text under each key."""
        entries = []
        for key, child in node.pairs:
            if key.children is None:
                self.values.append(Value(key, "", "key", message))
            else:
                self._visit(key, "", _Scope(message))
            entries.append((key.text, child))
        return entries, {key: child.text for key, child in entries}

    def _mapping(self, node: Node, name: str, scope: _Scope) -> None:
        message = scope.message
        entries, fields = self._fields(node, message)
        message.is_decoded |= "mimeType" in fields
        if index := fields.get("index"):
            scope = replace(scope, indexes=(*scope.indexes, index))
        if scope.role == "body" and fields.get("encoding", "").lower() == "base64":
            scope = replace(scope, role="base64 body")
        for key, child in entries:
            meaning, streams = _meaning(key)
            if key in _VALUE_KEYS:
                self._visit(child, _pair_name(fields) or name, scope)
            elif meaning is None and child.children is None and not (streams or scope.streamed):
                self.values.append(Value(child, key, scope.role, message))
            elif meaning == "headers" and scope.role == "other":
                self._headers(child, message)
            elif meaning == "cookies" and scope.role == "other":
                self._cookies(child, "", message)
            else:
                self._visit(child, key, _entered(scope, key))
                if meaning == "size" and len(scope.path) < 2:
                    message.measures.append(child)

    def _headers(self, node: Node, message: Message) -> None:
        """A mapping, a list of pairs of either kind, or lines."""
        items = node.items
        entries, fields = self._fields(node, message)
        if node.children is None:
            self.values.append(Value(node, "", "header lines", message))
        elif len(items) == 2 and re.fullmatch(r":?[\w.-]+", name := _word(items[0])):
            self._visit(items[0], "", _Scope(message))
            self._header(name, items[1], message)
        else:
            for item in items:
                self._headers(item, message)
        pair = _pair_name(fields)
        for key, child in entries:
            if key == "<<":
                self._headers(child, message)
            elif pair and key not in _VALUE_KEYS:
                self._visit(child, "", _Scope(message))
            else:
                self._header((pair or key).lower(), child, message)

    def _header(self, name: str, node: Node, message: Message) -> None:
        if node.children is not None:
            entries = self._fields(node, message)[0] if node.is_mapping else None
            for child in node.children if entries is None else (child for _, child in entries):
                self._header(name, child, message)
            return
        self.values.append(Value(node, name, "header", message))
        if name == "content-encoding":
            message.coding = _word(node)
        elif name in ("content-length", "x-amz-crc32"):
            message.measures.append(node)

    def _cookies(self, node: Node, name: str, message: Message) -> None:
        entries, fields = self._fields(node, message)
        if node.children is None:
            self.values.append(Value(node, name, "cookie", message))
        for item in node.items:
            self._cookies(item, name, message)
        for key, child in entries:
            if "value" in fields and key != "value":
                self._visit(child, "", _Scope(message))
            else:
                self._cookies(child, _pair_name(fields) or key, message)
