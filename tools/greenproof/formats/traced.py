"""Text that remembers where each part of it is written, so that a computed value can be edited."""

from __future__ import annotations

import bisect
import re
from collections.abc import Iterable, Iterator
from typing import Literal

from msgspec import Struct

from greenproof.core.finding import Place
from greenproof.core.project import Project, once
from greenproof.formats.yaml_tree import Node

# written: stands in the file as it is. number: likewise, but must stay an integer.
# implied: known, but not spelled out there. unset: a variable that the real program takes as empty.
# unknown: decided at run time. argument: likewise, by whoever calls the Python function that it is in.
# The last three are gaps, and their text is for display.
Kind = Literal["written", "number", "implied", "unset", "unknown", "argument"]
MAX_LENGTH = 10_000  # of a computed text


class Piece(Struct, frozen=True):
    """An empty written piece marks where text can be added."""

    text: str
    path: str
    start: int  # an offset in `Project.text(path)`
    kind: Kind = "written"


class Traced(Struct, frozen=True):
    pieces: tuple[Piece, ...] = ()

    @classmethod
    def at(cls, text: str, path: str, start: int, kind: Kind = "written") -> Traced:
        return cls((Piece(text, path, start, kind),))

    @classmethod
    def join(cls, parts: Iterable[Traced]) -> Traced:
        return cls(tuple(piece for part in parts for piece in part.pieces))

    @property
    def text(self) -> str:
        pieces = self.pieces
        return pieces[0].text if len(pieces) == 1 else "".join([piece.text for piece in pieces])

    @property
    def gaps(self) -> list[Piece]:
        return [piece for piece in self.pieces if piece.kind in ("unset", "unknown", "argument")]

    def spans(self) -> Iterator[tuple[int, Piece]]:
        """Each piece with its offset in `text`."""
        offset = 0
        for piece in self.pieces:
            yield offset, piece
            offset += len(piece.text)

    def cut(self, start: int, end: int | None = None) -> Traced:
        end = len(self.text) if end is None else end
        kept = []
        for offset, piece in self.spans():
            first, last = max(start - offset, 0), min(end - offset, len(piece.text))
            if first < last or (not piece.text and start < offset <= end):
                shift = first if piece.kind in ("written", "number") else 0
                kept.append(Piece(piece.text[first:last], piece.path, piece.start + shift, piece.kind))
        return Traced(tuple(kept))

    def strip(self) -> Traced:
        text = self.text
        return self.cut(len(text) - len(text.lstrip()), len(text.rstrip()))

    def stand_in(self, text: str, kind: Kind) -> Traced:
        """Other text, at the place where this starts."""
        return Traced.at(text, self.pieces[0].path, self.pieces[0].start, kind)

    def without_unset(self) -> Traced:
        return Traced(tuple(piece for piece in self.pieces if piece.kind != "unset"))

    def end_mark(self) -> Traced:
        """The place just after this text."""
        last = self.pieces[-1]
        is_written = last.kind == "written"
        return Traced.at("", last.path, last.start + len(last.text)) if is_written else Traced()

    def __add__(self, other: Traced) -> Traced:
        return Traced(self.pieces + other.pieces)


def fill(template: Traced, fields: Iterable[tuple[int, int, Traced]]) -> Traced:
    """The template with each `start:end` replaced by a value.

    When a value ends the text without being all of it, as in `redis:${TAG}`, additions go to the template.
    """
    parts, done, size = [], 0, len(template.text)
    for start, end, value in fields:
        parts += [template.cut(done, start), value]
        if start and end == size and not _is_inside(value, template):
            parts.append(template.end_mark())
        done = end
    return Traced.join([*parts, template.cut(done)])


def _is_inside(value: Traced, template: Traced) -> bool:
    return any(
        inner.path == outer.path and outer.start <= inner.start < outer.start + len(outer.text)
        for inner in value.pieces[-1:]
        for outer in template.pieces
    )


def locate(text: str, path: str, source: str, start: int, end: int) -> Traced:
    """Find `text` in `source[start:end]`, where quotes and line breaks may interrupt it."""
    if (found := source.rfind(text, start, end)) >= 0:
        return Traced.at(text, path, found)
    pieces, rest = [], text
    for word in reversed(list(re.compile(r"""[^\s"'\\]+""").finditer(source, start, end))):
        spaced = rest.rstrip(" \t\r\n\"'\\")
        if not spaced.endswith(word[0]):
            break
        if gap := rest[len(spaced) :]:
            pieces.append(Piece(gap, path, word.end(), "implied"))
        pieces.append(Piece(word[0], path, word.start()))
        rest = spaced.removesuffix(word[0])
    return Traced.at(text, path, start, "implied") if rest else Traced(tuple(reversed(pieces)))


@once
def source_of(project: Project, path: str) -> str:
    return project.text(path)


def scalar(project: Project, node: Node | None) -> Traced:
    """A YAML scalar's text. Empty for anything else."""
    if node is None or not (text := (node.text or "").strip()):
        return Traced()
    return locate(text, node.path, source_of(project, node.path), node.start, node.end)


@once
def _line_starts(project: Project, path: str) -> list[int]:
    return [0, *(match.end() for match in re.finditer(r"\r\n?|\n", source_of(project, path)))]


def place_at(project: Project, piece: Piece) -> Place:
    starts = _line_starts(project, piece.path)
    line = bisect.bisect_right(starts, piece.start)
    width = 0 if piece.kind == "implied" else len(piece.text)
    return Place(piece.path, line, piece.start - starts[line - 1] + 1, width)


def offset_at(project: Project, place: Place) -> int:
    starts = _line_starts(project, place.path)
    return starts[min(max(place.line, 1), len(starts)) - 1] + max(place.column - 1, 0)
