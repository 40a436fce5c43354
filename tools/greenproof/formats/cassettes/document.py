"""A cassette file as trees of values, and the same file with some values replaced."""

import base64
import codecs
import json
import re
from collections.abc import Iterable, Iterator
from itertools import pairwise

from greenproof.core.files import decode
from greenproof.core.finding import Place, Unjudged
from greenproof.formats.cassettes.encodings import as_bytes, as_text, from_base64
from greenproof.formats.cassettes.tree import BINARY, Node, parse_json, parse_yaml

_JSON_SUFFIXES = (".json", ".har", ".jsonl", ".ndjson")
_YAML_START = re.compile(rb"^(?:\w*interactions:|- request:|---\s|%YAML)|!!binary", re.MULTILINE)
_PROPERTIES = re.compile(r"(?:[&!]\S*\s+)*")
_SAFE_PLAIN = re.compile(r"(?:\w+ )?REDACTED|https?://[\w@.+/=:?&%-]*\w|0|[1-9]\d*")
_BLOCK = re.compile(r"(\|.*\n)\n*( *)")


class Document:
    def __init__(self, path: str, data: bytes, *, is_json: bool) -> None:
        self.path, self.text, self.is_json = path, decode(path, data), is_json
        self.roots = (parse_json if is_json else parse_yaml)(path, self.text)
        self._encoding = "utf-8-sig" if data.startswith(codecs.BOM_UTF8) else "utf-8"
        self._last_placed = 0, 1

    def place(self, offset: int) -> Place:
        """Counts on from the last answer, as most questions come in order."""
        known, line = self._last_placed
        line += self.text.count("\n", known, offset) - self.text.count("\n", offset, known)
        self._last_placed = offset, line
        return Place(self.path, line, offset - self.text.rfind("\n", 0, offset))

    def comments(self, scalars: Iterable[Node]) -> Iterator[tuple[int, int]]:
        """The spans of YAML comments, given every scalar and key."""
        if self.is_json or "#" not in self.text:
            return
        edges = [(0, 0), *sorted({(node.start, node.end) for node in scalars}), (len(self.text), 0)]
        for (_, start), (end, _) in pairwise(edges):
            if (mark := self.text.find("#", start, end)) >= 0:
                line_end = self.text.find("\n", self.text.rfind("#", start, end), end)
                yield mark, end if line_end < 0 else line_end

    def respelled(self, node: Node, value: bytes) -> str:
        """What to write in the node's place, in its style where the new value allows."""
        if self.is_json:
            text = as_text(value)
            return text if text.isdigit() and not node.style else json.dumps(text)
        written = self.text[node.start : node.end]
        properties = _PROPERTIES.match(written)
        assert properties
        source = written[properties.end() :].replace("\r\n", "\n")
        text = base64.encodebytes(value).decode() if node.tag == BINARY else as_text(value)
        spelled = (
            _as_block(node, source, text) or _as_flow(node, source, text) + source[len(source.rstrip()) :]
        )
        return properties[0] + (spelled.replace("\n", "\r\n") if "\r\n" in written else spelled)

    def with_spans(self, spans: Iterable[tuple[int, int, str]]) -> bytes:
        parts, position = [], 0
        for start, end, new in sorted(spans):
            parts += [self.text[position:start], new]
            position = end
        return "".join([*parts, self.text[position:]]).encode(self._encoding)


def _as_block(node: Node, source: str, text: str) -> str | None:
    block = _BLOCK.match(source)
    if not block or not text.strip() or not text.replace("\n", "").replace("\t", "").isprintable():
        return None

    def spell(content: str) -> str:
        lines = (line and block[2] + line for line in content.rstrip("\n").split("\n"))
        return block[1] + "\n".join(lines) + source[len(source.rstrip("\n")) :]

    def edges(content: str) -> tuple[str, int]:
        return content[: len(content) - len(content.lstrip())], len(content) - len(content.rstrip("\n"))

    return spell(text) if edges(text) == edges(node.text) and spell(node.text) == source else None


def _as_flow(node: Node, source: str, text: str) -> str:
    """Quoted, and folded at the same indent if the old value was."""
    import yaml

    if not node.style and _SAFE_PLAIN.fullmatch(text):
        return text
    fold = re.search(r"\n +(?=\S)", source) if node.style not in ("|", ">") else None
    style = "'" if fold and node.style != '"' else '"'
    dumped: str = yaml.dump(text, Dumper=yaml.CSafeDumper, default_style=style, width=80 if fold else -1)
    dumped = dumped.removesuffix("...\n").rstrip("\n")
    return re.sub(r"\n *(?!\n)", fold[0], dumped) if fold else dumped


def scalar_bytes(node: Node) -> bytes:
    data = as_bytes(node.text)
    if node.tag != BINARY:
        return data
    if (decoded := from_base64(data)) is None:
        raise Unjudged("a !!binary value is not base64", fix="record the cassette again")
    return decoded


def read_document(path: str, data: bytes) -> Document | None:
    """None for a file that is neither YAML nor JSON, such as a body stored by itself."""
    if data.startswith(b"version https://git-lfs"):
        raise Unjudged("is a Git LFS pointer, not the cassette", Place(path), "git lfs pull")
    name, content = path.lower().removesuffix(".gz"), data.removeprefix(codecs.BOM_UTF8)
    if name.endswith(_JSON_SUFFIXES):
        return Document(path, data, is_json=True)
    is_yaml = name.endswith((".yaml", ".yml"))
    if re.match(rb"\s*[\[{]", content):
        try:
            return Document(path, data, is_json=True)
        except Unjudged:
            if not is_yaml and b'"headers"' in content:
                raise
    return Document(path, data, is_json=False) if is_yaml or _YAML_START.search(content) else None
