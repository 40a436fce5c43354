"""The strings that an expression can be, each part traced to its literal."""

import ast
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from greenproof.formats.python.values.follow import (
    MAX_VALUES,
    External,
    Follower,
    FromEnvironment,
    Picks,
    Value,
    agree,
    given,
    is_none,
)
from greenproof.formats.python.values.scopes import Each, Module, Scope, start_of
from greenproof.formats.traced import MAX_LENGTH, Kind, Piece, Traced, fill

_LITERAL = re.compile(r"""#.*|([A-Za-z]{0,2})('''|\"\"\"|'|")((?:\\.|(?!\2)[^\\])*+)\2""")
_FIELD = re.compile(r"\{(\w*)\}|\{[^{}]*\}")


class Text(NamedTuple):
    traced: Traced
    picks: Picks = frozenset()


def _literal(module: Module, node: ast.expr, expected: str) -> Traced:
    """Adjacent literals become pieces, so that an edit keeps the quotes and comments between them."""
    start, end = module.span(node)
    found = [match for match in _LITERAL.finditer(module.source, start, end) if match[2]]
    traced = Traced(tuple(Piece(match[3], module.path, match.start(3)) for match in found))
    written = _FIELD.sub("{}", traced.text) if isinstance(node, ast.JoinedStr) else traced.text
    return traced if found and written == expected else Traced.at(expected, module.path, start, "implied")


def _depends_on_parameter(value: Value) -> bool:
    pending, seen = [(value.node, value.scope)], set()
    for node, scope in pending:
        if isinstance(node, ast.arg):
            return True
        if node in seen or isinstance(node, ast.stmt):
            continue
        seen.add(node)
        if isinstance(node, ast.Name):
            pending += [(binding.value, binding.scope) for binding in scope.lookup(node.id, start_of(node))]
        elif isinstance(node, External | Each):
            inner = node.call if isinstance(node, External) else node.iterable
            pending += [(inner, scope)] if inner else []
        else:
            pending += [(child, scope) for child in ast.iter_child_nodes(node)]
    return False


def _gap(value: Value, origin: Value) -> Text:
    """Shown as it is written, or as `origin` is when the value has no place in the source."""
    placed = value if getattr(value.node, "end_lineno", None) else origin
    module = placed.scope.module
    start, end = module.span(placed.node)
    shown = re.split("[\r\n]", module.source[start : min(end, start + 80)])[0] or "its value"
    return Text(
        Traced.at(shown, module.path, start, "argument" if _depends_on_parameter(value) else "unknown")
    )


def product(options: list[list[Text]]) -> list[tuple[list[Traced], Picks]] | None:
    """Each choice of one option from every list that can occur together. None when there are too many."""
    rows: list[tuple[list[Traced], Picks]] = [([], frozenset())]
    for texts in options:
        rows = [
            ([*row, t.traced], picks | t.picks)
            for row, picks in rows
            for t in texts
            if agree(picks | t.picks)
        ]
        if len(rows) > MAX_VALUES:
            return None
    return rows


class Texts:
    def __init__(self, follower: Follower, is_left_out: Callable[[str], object]) -> None:
        """`is_left_out` names results of outside calls that give no text, not even an unknown one."""
        self.follower, self.is_left_out = follower, is_left_out
        self._known: dict[ast.AST, list[Text] | None] = {}

    def of(self, node: ast.expr, scope: Scope) -> list[Text]:
        return self.of_values(self.follower.follow(node, scope), Value(node, scope))

    def of_values(self, values: list[Value], origin: Value) -> list[Text]:
        """A None among other values is taken for a default that the code replaces."""
        found = []
        for value in [value for value in values if not is_none(value)] or values:
            if value.node not in self._known:
                self._known[value.node] = None  # which ends a cycle
                self._known[value.node] = self._built(value.node, value.scope)
            texts = self._known[value.node]
            if texts is None:
                texts = [_gap(value, origin)]
            found += [Text(t.traced, t.picks | value.picks) for t in texts if agree(t.picks | value.picks)]
        return list(dict.fromkeys(found))

    def _built(self, node: ast.AST, scope: Scope) -> list[Text] | None:
        match node:
            case External() if self.is_left_out(node.name):
                return []
            case FromEnvironment():
                return [Text(node.text)]
            case ast.Constant(str(text)) if hasattr(node, "lineno"):
                return [Text(_literal(scope.module, node, text))]
            case ast.Constant(int() | float() as number) if hasattr(node, "lineno"):
                start, end = scope.module.span(node)
                is_plain = scope.module.source[start:end] == str(number) and isinstance(number, int)
                kind: Kind = "number" if is_plain else "implied"
                return [Text(Traced.at(str(number), scope.module.path, start, kind))]
            case ast.JoinedStr():
                return self._formatted(node, scope)
            case ast.BinOp(left, ast.Add(), right):
                return self._combined([left, right], scope, Traced.join)
            case ast.BinOp(left, ast.Mod(), right):
                fields = right.elts if isinstance(right, ast.Tuple) else [right]
                return self._templated(
                    left,
                    scope,
                    "%[sd]|%.",
                    lambda matches: fields if all(m[0][1] in "sd" for m in matches) else None,
                )
            case ast.Call(ast.Attribute(template, "format")):
                return self._templated(
                    template, scope, _FIELD.pattern, lambda matches: _format_fields(node, matches)
                )
            case ast.Call(ast.Attribute(separator, "join"), [ast.List(parts) | ast.Tuple(parts)]):
                spaced = [each for part in parts for each in (separator, part)]
                return self._combined(spaced[1:], scope, Traced.join)
            case ast.Call(ast.Attribute(inner, "strip"), []):
                return [Text(text.traced.strip(), text.picks) for text in self.of(inner, scope)]
        return None

    def _combined(
        self, nodes: list[ast.expr], scope: Scope, make: Callable[[list[Traced]], Traced]
    ) -> list[Text] | None:
        rows = product([self.of(node, scope) for node in nodes])
        if rows is None or any(
            sum(len(part.text) + len(part.pieces) for part in row) > MAX_LENGTH for row, _ in rows
        ):
            return None
        return [Text(make(row), picks) for row, picks in rows]

    def _filled(
        self, template: Traced, matches: list[re.Match[str]], fields: list[ast.expr] | None, scope: Scope
    ) -> list[Text] | None:
        if fields is None or len(fields) != len(matches):
            return None
        return self._combined(
            fields,
            scope,
            lambda row: fill(template, ((*m.span(), part) for m, part in zip(matches, row, strict=True))),
        )

    def _formatted(self, node: ast.JoinedStr, scope: Scope) -> list[Text] | None:
        fields = [part for part in node.values if isinstance(part, ast.FormattedValue)]
        if any(field.format_spec or field.conversion not in (-1, ord("s")) for field in fields):
            return None
        shape = "".join(str(part.value) if isinstance(part, ast.Constant) else "{}" for part in node.values)
        template = _literal(scope.module, node, shape)
        return self._filled(
            template, list(_FIELD.finditer(template.text)), [field.value for field in fields], scope
        )

    def _templated(
        self,
        node: ast.expr,
        scope: Scope,
        pattern: str,
        fields: Callable[[list[re.Match[str]]], list[ast.expr] | None],
    ) -> list[Text] | None:
        found = []
        for template, picks in self.of(node, scope):
            matches = list(re.finditer(pattern, template.text))
            if template.gaps or (texts := self._filled(template, matches, fields(matches), scope)) is None:
                return None
            found += [Text(text.traced, text.picks | picks) for text in texts]
        return found


def _format_fields(call: ast.Call, matches: list[re.Match[str]]) -> list[ast.expr]:
    def arguments() -> Iterator[ast.expr | None]:
        for index, match in enumerate(matches):
            name = match[1] or ""
            position = int(name) if name.isdigit() else index if match[0] == "{}" else None
            yield given(call, position, name)

    return list(filter(None, arguments()))
