"""Values compared as GitHub reads them."""

import contextlib
import json
import re
from collections.abc import Iterator
from typing import Any

from greenproof.formats.actions.expressions.syntax import (
    Expr,
    ExpressionError,
    parse_condition,
    parse_template,
)
from greenproof.formats.actions.expressions.values import scalar, to_text
from greenproof.formats.actions.matrix import legs
from greenproof.formats.shell.script import EXPRESSION
from greenproof.formats.yaml_tree import Node
from greenproof.guards.workflows.contracts.paths import SHORT_FOR, Value, below

# One item may be written without the list around it, and the order means nothing.
_SETS = (
    "on", "needs", "types", "runs-on", "workflows",
    "branches", "branches-ignore", "tags", "tags-ignore", "paths", "paths-ignore",
)  # fmt: skip
_VARIABLE = re.compile(r"\$\{\{\s*env\.([\w-]+)\s*\}\}")
# A comment that fills its line or follows balanced quotes. GitHub fills in a `${{ }}` even there.
_COMMENT = re.compile(r"""(?m)^((?:[^#'"\n]|'[^'\n]*'|"[^"\n]*"|(?<=\S)#)*+)(#(?!!|.*\$\{\{).*)""")


def _folded(tree: Expr, *, as_truth: bool) -> Any:
    """One form for the ways to write an expression. Where only its truth matters, order does not."""
    if tree.op == "literal":
        return tree.value
    if tree.op == "!" and (opposite := {"==": "!=", "!=": "=="}.get(tree.args[0].op)):
        return _folded(Expr(opposite, tree.args[0].args), as_truth=as_truth)
    is_logical = as_truth and tree.op in ("&&", "||", "!")
    args = [_folded(arg, as_truth=is_logical) for arg in tree.args]
    if tree.op == "index":
        return (tree.op, args[0], args[1].lower() if isinstance(args[1], str) else args[1])
    if is_logical and tree.op != "!":
        args = [
            part
            for arg in args
            for part in (arg[2:] if isinstance(arg, tuple) and arg[0] == tree.op else [arg])
        ]
    return (tree.op, tree.value, *(sorted(args, key=repr) if is_logical or tree.op in ("==", "!=") else args))


def _meaning(text: str, role: str) -> Any:
    with contextlib.suppress(ExpressionError):
        tree = parse_condition(text) if role == "if" else parse_template(text.strip())
        return to_text(tree.value) if tree.op == "literal" else _folded(tree, as_truth=role == "if")
    return text


def _with_variables(text: str, value: Value) -> str:
    """With each `${{ env.NAME }}` as its `env` gives it."""
    return _VARIABLE.sub(lambda found: value.subject.variable(found[1]) or found[0], text)


def is_equal(value: Value, wanted: Any) -> bool:
    node = value.node
    if isinstance(wanted, dict):
        entries = value.entries if value.role == "on" or not node.items else {"": value}
        if node.text and not entries and value.keys[-2:-1] != ("on",):
            return False
        pairs = [(next(below(value, key.split(".")), None), item) for key, item in wanted.items()]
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
    if value.role in SHORT_FOR and list(node.entries) == [SHORT_FOR[value.role]]:
        return is_equal(value.entries[SHORT_FOR[value.role]], wanted)
    text = to_text(wanted) if isinstance(wanted, str | int | float) else str(wanted)
    if value.role == "uses":
        return (value.text if "@" in text else value.text.partition("@")[0]).lower() == text.lower()
    texts = {value.text, _with_variables(value.text, value)} if isinstance(node.value, str) else set()
    return any(_meaning(each, value.role) == _meaning(text, value.role) for each in texts)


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
    """The texts in which to look. A script's comments are left out, and the commands below it are added."""
    text = value.text
    if value.role == "run":
        text = _COMMENT.sub(lambda found: found[1] + " " * len(found[2]), text)
    if value.role == "if" and "${{" not in text:
        return [text, _respaced_expression(text), _respaced(f"${{{{{text}}}}}")]
    listed = value.subject.commands if value.keys == ("run",) else ()
    layers = ((*each.wrappers, each.argv) for each in listed if each.place.path != value.node.path)
    commands = (" ".join(word for layer in each for word in layer) for each in layers)
    return [text, _respaced(text), _respaced(text, ""), _respaced(_with_variables(text, value)), *commands]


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
    if (axis := _axis(value)) is not None:
        return to_text(item) in axis
    return any(is_equal(member, item) for member in value.members)


def _axis(value: Value) -> set[str] | None:
    """For a list in a job's matrix, the values that its legs have after `exclude` and `include`."""
    job, (*above, name) = value.subject.job, value.keys or ("",)
    if (
        not job
        or above != ["strategy", "matrix"]
        or name in ("include", "exclude")
        or not (found := legs(job))
    ):
        return None
    texts = {
        to_text(leg[name.lower()]) for leg in found if isinstance(leg.get(name.lower()), str | int | float)
    }
    return texts if all(member.node.text and "${{" not in member.text for member in value.members) else None


def _has_entry(value: Value, key: str, wanted: Any) -> bool:
    def has(found: Value) -> bool:
        if isinstance(wanted, list):
            return all(includes(found, item) for item in wanted)
        return includes(found, wanted) if isinstance(wanted, dict) else is_equal(found, wanted)

    return any(map(has, below(value, key.split("."))))


def plain(node: Node) -> Any:
    if isinstance(node.value, dict):
        return {key: plain(child) for key, child in node.value.items()}
    return [plain(item) for item in node.value] if isinstance(node.value, list) else to_text(scalar(node))


def quoted(value: Any) -> str:
    text = value.strip() if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
    text = " ".join(text.split())
    return f"`{text if len(text) <= 120 else text[:119] + '…'}`" if text else "empty"
