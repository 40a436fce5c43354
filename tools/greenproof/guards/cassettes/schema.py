"""Holding a team's own format to a JSON Schema. jsonschema's messages quote values, so none is passed on."""

import functools
import json
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from greenproof.core.files import decode
from greenproof.core.finding import Finding, Place, Unjudged
from greenproof.formats.cassettes.document import Document
from greenproof.formats.cassettes.tree import Node
from greenproof.guards.cassettes.search.leak import shown

_JSON_LITERAL = re.compile(r"true|false|-?(?:0|[1-9]\d{0,99})(?:\.\d+)?(?:[eE][+-]?\d+)?")
_MOST_FINDINGS = 20


@functools.lru_cache(maxsize=16)
def validator(file: str, data: bytes) -> Any:
    try:
        import jsonschema
        from referencing import Registry
    except ImportError:
        raise Unjudged("a JSON Schema needs jsonschema", Place(file), "install greenproof[schema]") from None
    try:
        schema = json.loads(decode(file, data))
        kind = jsonschema.validators.validator_for(schema if isinstance(schema, dict) else {})
        kind.check_schema(schema)
    except json.JSONDecodeError as error:
        raise Unjudged(f"invalid JSON: {error.msg}", Place(file, error.lineno, error.colno)) from None
    except jsonschema.SchemaError as error:
        raise Unjudged(f"is not a valid JSON Schema at {error.json_path}", Place(file)) from None
    return kind(schema, registry=Registry())  # an empty registry fetches nothing


def _entries(node: Node) -> dict[str, Node]:
    entries = {key.text: child for key, child in node.pairs}
    merged = entries.pop("<<", None)
    for source in (merged.items or [merged]) if merged else ():
        entries = _entries(source) | entries
    return entries


def _plain(node: Node) -> Any:
    if node.is_mapping:
        return {key: _plain(child) for key, child in _entries(node).items()}
    if node.children is not None:
        return [_plain(item) for item in node.children]
    if node.is_null:
        return None
    return json.loads(node.text) if not node.style and _JSON_LITERAL.fullmatch(node.text) else node.text


def _finding(document: Document, root: Node, error: Any, file: str) -> Finding:
    node, where = root, "$"
    for step in error.absolute_path:
        node = node.items[step] if isinstance(step, int) else _entries(node)[step]
        where += f"[{step}]" if isinstance(step, int) else "." + shown(step).strip("`")
    message = f"{where} breaks `{error.validator or 'false'}` of {file}"
    if error.validator == "required":
        message += ": it lacks " + ", ".join(
            key for key in error.validator_value if key not in error.instance
        )
    place = document.place(node.start)
    return Finding("cassettes/schema", message, place, "record the cassette again, or update the schema")


def judge_schema(path: str, document: Document | None, file: str, data: bytes) -> Iterator[Finding]:
    checker = validator(file, data)
    from referencing.exceptions import Unresolvable

    if document is None or not document.roots:
        message = f"the file holds no JSON or YAML for {file} to judge"
        yield Finding("cassettes/schema", message, Place(path), "narrow the schema's `path`")
        return
    try:
        for root in document.roots:
            yield from (
                _finding(document, root, e, file)
                for e in islice(checker.iter_errors(_plain(root)), _MOST_FINDINGS)
            )
    except Unresolvable:
        raise Unjudged("has a `$ref` that is not in the file", Place(file), "move it under `$defs`") from None
    except RecursionError:
        raise Unjudged("has a `$ref` that never ends", Place(file)) from None
