"""Editing the register's text in place, so that comments and layout stay."""

import json
import re
from typing import Any

import msgspec

from greenproof.core.finding import Place, Unjudged
from greenproof.formats.register import EMPTY_REGISTER, Entry, Register, Row, parse_register, plain_value
from greenproof.formats.yaml_tree import Node

_PLAIN = re.compile(r"[^\W\d_][\w ./=+()<>@\[\]:,'-]*|\d+[a-f][0-9a-f]*")
_ANOTHER_TYPE = re.compile(r"y|n|yes|no|on|off|true|false|null|\d+e\d+|0b[01]+", re.IGNORECASE)
_UNPRINTABLE = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")


def _scalar(key: str, value: object) -> str:
    text = str(value)
    if not isinstance(value, str) or key in ("added", "expires", "date", "was"):
        return text
    if _PLAIN.fullmatch(text) and not _ANOTHER_TYPE.fullmatch(text) and not re.search(r": |[: ]$", text):
        return text
    return _UNPRINTABLE.sub(lambda match: f"\\u{ord(match[0]):04x}", json.dumps(text, ensure_ascii=False))


def _mapping(fields: dict[str, Any]) -> list[str]:
    lines = []
    for key, value in fields.items():
        if isinstance(value, dict):
            lines += [f"{key}:", *_indented(_mapping(value), 2)]
        elif isinstance(value, list):
            lines += [f"{key}:", *_indented([line for item in value for line in _item(item)], 2)]
        else:
            lines.append(f"{key}: {_scalar(key, value)}")
    return lines


def _item(fields: dict[str, Any]) -> list[str]:
    first, *rest = _mapping(fields)
    return [f"- {first}", *_indented(rest, 2)]


def _indented(lines: list[str], width: int) -> list[str]:
    return [" " * width + line for line in lines]


class _Text:
    """The register as lines. Each edit returns the new text."""

    def __init__(self, register: Register) -> None:
        self.register = register
        self.newline = "\r\n" if "\r\n" in register.text else "\n"
        self.text = register.text if register.text.endswith("\n") else register.text + self.newline

    def line_start(self, offset: int) -> int:
        return self.text.rfind("\n", 0, offset) + 1

    def line_end(self, offset: int) -> int:
        return self.text.index("\n", offset) + 1

    def is_flow(self, node: Node) -> bool:
        return self.text[node.start : node.start + 1] in ("[", "{")

    def item_start(self, item: Node) -> tuple[int, int]:
        """The offset of the line with the item's dash, and the dash's column."""
        start = self.line_start(item.start)
        while start and not (dash := re.match(r" *-\s", self.text[start : self.line_end(start)])):
            start = self.line_start(start - 1)
        return start, dash.end() - 2 if start and dash else 0

    def end_of(self, node: Node) -> int:
        """The offset after the last line that holds a part of the value."""
        while not self.is_flow(node) and (children := node.items or list(node.entries.values())):
            node = max(children, key=lambda child: child.end)
        return self.line_end(len(self.text[: node.end].rstrip()) - 1)

    def above_comments(self, start: int) -> int:
        while start and self.text[self.line_start(start - 1) : start].lstrip().startswith("#"):
            start = self.line_start(start - 1)
        return start

    def replace(self, start: int, end: int, lines: list[str], indent: int = 0) -> str:
        middle = "".join(line + self.newline for line in _indented(lines, indent))
        return self.text[:start] + middle + self.text[end:]

    def as_block(self, key: Node, value: Node, lines: list[str]) -> str:
        """Write the lines under a key whose value is null or in brackets, keeping a comment after it."""
        end = self.line_end(max(value.end - 1, key.end))
        rest = self.text[max(value.end, key.end + 1) : end]
        block = "".join(line + self.newline for line in _indented(lines, key.column + 1))
        return f"{self.text[: key.end]}:{rest}{block}{self.text[end:]}"


def _values(register: Register) -> list[Any]:
    """Each row's meaning, whatever its spelling."""
    return [row.entry or plain_value(row.node) for row in register.rows]


def _comments(text: str) -> set[str]:
    return {line.strip() for line in text.splitlines() if line.lstrip().startswith("#")}


def _checked(register: Register, text: str, wanted: list[Any], dropped: str = "") -> str:
    """An edit that did more than was asked, as it can with anchors or unusual layout, is refused."""
    try:
        is_right = _values(parse_register(register.path, text.encode())) == wanted
    except Unjudged:
        is_right = False
    if not is_right or _comments(register.text) - _comments(text) - _comments(dropped):
        fix = "write `tests` as a block list without anchors, or edit the file by hand"
        raise Unjudged("cannot be edited safely in its present layout", Place(register.path), fix)
    return text


def _with_block_list(register: Register) -> tuple[Register, Node]:
    """The same register with a `tests` key, whose items, if it has any, are not in brackets."""
    text = _Text(register)
    tests = register.document.get("tests") if register.document else None
    if not register.text.strip():
        edited = EMPTY_REGISTER
    elif not register.document:
        register = parse_register(register.path, register.text.encode())
        edited = text.text + ("" if register.document else f"version: 1{text.newline}tests: []{text.newline}")
    elif not tests:
        edited = f"{text.text}tests: []{text.newline}"
    elif tests.items and text.is_flow(tests):
        lines = [f"- {' '.join(text.text[item.start : item.end].splitlines())}" for item in tests.items]
        edited = text.as_block(register.document.keys["tests"], tests, lines)
    else:
        return register, register.document
    return _with_block_list(
        parse_register(register.path, _checked(register, edited, _values(register)).encode())
    )


def with_entry_added(register: Register, entry: Entry) -> str:
    """In the order of ids, so that two branches that each add an entry seldom touch the same lines."""
    register, document = _with_block_list(register)
    text, rows, lines = _Text(register), register.rows, _item(msgspec.to_builtins(entry))
    index = next((i for i, row in enumerate(rows) if row.id > entry.id), len(rows))
    if not rows:
        edited = text.as_block(document.keys["tests"], document.entries["tests"], lines)
    else:
        start, indent = text.item_start(rows[min(index, len(rows) - 1)].node)
        at = text.above_comments(start) if index < len(rows) else text.end_of(rows[-1].node)
        edited = text.replace(at, at, lines, indent)
    values = _values(register)
    return _checked(register, edited, [*values[:index], entry, *values[index:]])


def without_entry(register: Register, index: int) -> str:
    register, document = _with_block_list(register)
    text, node, values = _Text(register), register.rows[index].node, _values(register)
    start, end = text.item_start(node)[0], text.end_of(node)
    edited = text.replace(start, end, [])
    if len(values) == 1:
        colon = edited.index(":", document.keys["tests"].end) + 1
        edited = f"{edited[:colon]} []{edited[colon:]}"
    return _checked(register, edited, values[:index] + values[index + 1 :], text.text[start:end])


def _with_renewal(text: _Text, row: Row, renewals: list[dict[str, Any]]) -> str:
    written = row.node.get("renewals")
    if written is None:
        end = text.end_of(row.node)
        return text.replace(end, end, _mapping({"renewals": renewals}), row.node.keys["id"].column - 1)
    if written.items and not text.is_flow(written):
        end = text.end_of(written)
        return text.replace(end, end, _item(renewals[-1]), text.item_start(written.items[-1])[1])
    lines = [line for renewal in renewals for line in _item(renewal)]
    return text.as_block(row.node.keys["renewals"], written, lines)


def with_entry_renewed(register: Register, index: int, entry: Entry) -> str:
    """`entry` differs from the row in `expires` and by one more renewal."""
    register, _ = _with_block_list(register)
    text, row, values = _Text(register), register.rows[index], _values(register)
    fields = msgspec.to_builtins(entry)
    if text.is_flow(row.node):
        start, indent = text.item_start(row.node)
        edited = text.replace(start, text.end_of(row.node), _item(fields), indent)
    else:
        # Both dates have ten characters, so no position moves.
        old, new = row.node.entries["expires"], str(entry.expires)
        written = text.text[old.start : old.end].replace(old.text or "", new)
        text.text = text.text[: old.start] + written + text.text[old.end :]
        edited = _with_renewal(text, row, fields["renewals"])
    return _checked(register, edited, [*values[:index], entry, *values[index + 1 :]])
