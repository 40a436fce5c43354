"""Values at dotted paths, compared as GitHub reads them."""

import contextlib
import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from greenproof.core.finding import Place
from greenproof.core.globs import name_matches
from greenproof.formats.actions.expressions.syntax import (
    Expr,
    ExpressionError,
    parse_condition,
    parse_template,
)
from greenproof.formats.actions.expressions.values import scalar, to_text
from greenproof.formats.shell.script import EXPRESSION
from greenproof.formats.yaml_tree import Node

# One item may be written without the list around it, and the order means nothing.
_SETS = (
    "on", "needs", "types", "runs-on", "workflows",
    "branches", "branches-ignore", "tags", "tags-ignore", "paths", "paths-ignore",
)  # fmt: skip
_SHORT_FOR = {"environment": "name", "container": "image", "concurrency": "group"}
_FREE_FORM = ("with", "env", "outputs", "matrix", "secrets")  # the keys below these are the user's own


class Value(NamedTuple):
    node: Node
    keys: tuple[str, ...] = ()
    key_node: Node | None = None

    @property
    def path(self) -> str:
        return ".".join(self.keys)

    @property
    def place(self) -> Place:
        one_line = self.node.text is not None and self.node.style not in ("|", ">")
        return self.node.place if one_line or not self.key_node else self.key_node.place

    @property
    def role(self) -> str:
        """Its key, if that is one of GitHub's."""
        return self.keys[-1].lower() if self.keys and not set(self.keys[:-1]) & set(_FREE_FORM) else ""

    @property
    def text(self) -> str:
        return to_text(scalar(self.node))

    @property
    def entries(self) -> dict[str, "Value"]:
        node = self.node
        if node.text and self.role in _SHORT_FOR:
            return {_SHORT_FOR[self.role]: Value(node, (*self.keys, _SHORT_FOR[self.role]))}
        if self.role == "on" and not node.entries:
            return {
                item.text or "": Value(item, (*self.keys, item.text or "")) for item in node.items or [node]
            }
        if node.items:
            return {
                str(index): Value(item, (*self.keys, str(index))) for index, item in enumerate(node.items)
            }
        return {key: Value(child, (*self.keys, key), node.keys[key]) for key, child in node.entries.items()}

    @property
    def members(self) -> list["Value"]:
        """A list's items, a mapping's keys, or the scalar itself."""
        nodes = self.node.items or list(self.node.keys.values()) or ([self.node] if self.node.text else [])
        return [Value(node, (*self.keys, "-")) for node in nodes]


def _below(value: Value, parts: list[str]) -> Iterator[Value]:
    if not parts:
        yield value
    for key, child in value.entries.items() if parts else ():
        size = key.count(".") + 1 if "*" not in parts[0] else 1
        wanted = ".".join(parts[:size])
        if name_matches(key, wanted) or (
            value.keys[-1:] != ("env",) and name_matches(key.lower(), wanted.lower())
        ):
            yield from _below(child, parts[size:])


def values_at(node: Node, path: str) -> list[Value]:
    """A part of the path is a key, an index from 0, or a pattern with `*`."""
    return list(_below(Value(node), re.sub(r"\[(\d+|\*)\]", r".\1", path).split(".")))


def nearest(node: Node, path: str) -> Place | None:
    """Where the longest part of a missing path is written."""
    parents = (path[: dot.start()] for dot in reversed(list(re.finditer(r"\.", path))))
    return next((value.place for parent in parents for value in values_at(node, parent)), None)


def _folded(tree: Expr) -> Any:
    if tree.op == "literal":
        return tree.value
    args = [_folded(arg) for arg in tree.args]
    if tree.op == "index":
        return (tree.op, args[0], args[1].lower() if isinstance(args[1], str) else args[1])
    return (tree.op, tree.value, *(sorted(args, key=repr) if tree.op in ("==", "!=") else args))


def _meaning(text: str, role: str) -> Any:
    with contextlib.suppress(ExpressionError):
        tree = parse_condition(text) if role == "if" else parse_template(text.strip())
        return to_text(tree.value) if tree.op == "literal" else _folded(tree)
    return text


def is_equal(value: Value, wanted: Any) -> bool:
    node = value.node
    if isinstance(wanted, dict):
        entries = value.entries if value.role == "on" or not node.items else {"": value}
        if node.text and not entries and value.keys[-2:-1] != ("on",):
            return False
        pairs = [(next(_below(value, key.split(".")), None), item) for key, item in wanted.items()]
        return len(entries) == len(wanted) and all(found and is_equal(found, item) for found, item in pairs)
    items, members = wanted if isinstance(wanted, list) else [wanted], value.members
    if value.role in _SETS and not any(member.text.startswith("!") for member in members):
        return all(any(is_equal(m, item) for m in members) for item in items) and all(
            any(is_equal(member, item) for item in items) for member in members
        )
    if isinstance(wanted, list):
        return (
            isinstance(node.value, list) and len(members) == len(items) and all(map(is_equal, members, items))
        )
    if value.role in _SHORT_FOR and list(node.entries) == [_SHORT_FOR[value.role]]:
        return is_equal(value.entries[_SHORT_FOR[value.role]], wanted)
    text = to_text(wanted) if isinstance(wanted, str | int | float) else str(wanted)
    if value.role == "uses":
        return (value.text if "@" in text else value.text.partition("@")[0]).lower() == text.lower()
    return isinstance(node.value, str) and _meaning(value.text, value.role) == _meaning(text, value.role)


def _respaced(text: str, padding: str = " ") -> str:
    """With one spacing inside each `${{ }}`."""
    return EXPRESSION.sub(
        lambda found: "${{" + padding + _respaced_expression(found[1]) + padding + "}}", text
    )


def _respaced_expression(text: str) -> str:
    def spaced(found: re.Match[str]) -> str:
        return found[1] or (f" {found[2]} " if found[2] else ", " if found[3] else "")

    return re.sub(r"('[^']*')|(==|!=|<=|>=|&&|\|\||[<>])|(,)|\s", spaced, text)


def spellings(value: Value) -> list[str]:
    """The texts in which to look for something. The lines that a script only comments on are left out."""
    text = value.text
    if value.role == "run":
        text = re.sub(r"(?m)^[ \t]*#(?!!|.*\$\{\{).*", lambda comment: " " * len(comment[0]), text)
    if value.role == "if" and "${{" not in text:
        return [text, _respaced_expression(text), _respaced(f"${{{{{text}}}}}")]
    return [text, _respaced(text), _respaced(text, "")]


def texts_below(value: Value) -> Iterator[tuple[Value, list[str]]]:
    """Each scalar, also as `key: value`, and each key that holds more."""
    node = value.node
    if isinstance(node.value, str):
        yield value, spellings(value)
    for key, child in value.entries.items() if not isinstance(node.value, str) else ():
        yield from texts_below(child)
        if child.key_node:
            yield child, [key, *(f"{key}: {text}" for text in spellings(child) if child.node.text), f"{key}:"]


def holds_text(texts: list[str], item: Any) -> bool:
    text = to_text(item)
    if re.search(r"^\^|\.[*+]|\\[.bdsw]|\(\w*\|\w", text) and "[[" not in text:  # plainly meant as a pattern
        with contextlib.suppress(re.error):
            if not re.search(text, "") and any(re.search(text, each) for each in texts):
                return True
    return any(part in each for each in texts for part in (text, _respaced(text), _respaced_expression(text)))


def includes(value: Value, item: Any) -> bool:
    if isinstance(item, dict):
        candidates = value.members if value.node.items and value.role != "on" else [value]
        return any(all(_has_entry(each, key, inner) for key, inner in item.items()) for each in candidates)
    if isinstance(value.node.value, str) and value.role not in _SETS:
        return holds_text(spellings(value), item)
    return any(is_equal(member, item) for member in value.members)


def _has_entry(value: Value, key: str, wanted: Any) -> bool:
    def has(found: Value) -> bool:
        if isinstance(wanted, list):
            return all(includes(found, item) for item in wanted)
        return includes(found, wanted) if isinstance(wanted, dict) else is_equal(found, wanted)

    return any(map(has, _below(value, key.split("."))))


def plain(node: Node) -> Any:
    if isinstance(node.value, dict):
        return {key: plain(child) for key, child in node.value.items()}
    return [plain(item) for item in node.value] if isinstance(node.value, list) else to_text(scalar(node))


def quoted(value: Any) -> str:
    text = value.strip() if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
    text = " ".join(text.split())
    return f"`{text if len(text) <= 120 else text[:119] + '…'}`" if text else "empty"
