"""Text that remembers where it is written, and text with parts that are unknown."""

import bisect
import enum
import functools
import re
from collections.abc import Iterable
from operator import itemgetter

from greenproof.core.finding import Place
from greenproof.formats.yaml_tree import Node

_LINE_END = re.compile(r"\r\n?|\n")
MAX_TEXT = 4 << 20  # characters in one value


class TooMuch(Exception):
    """Past a limit of ours."""


def check_size(size: int) -> None:
    if size > MAX_TEXT:
        raise TooMuch


class File:
    def __init__(self, path: str, text: str) -> None:
        self.path, self.text = path, text

    @functools.cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(match.end() for match in _LINE_END.finditer(self.text))]

    def place(self, offset: int, width: int) -> Place:
        line = bisect.bisect_right(self._line_starts, offset)
        return Place(self.path, line, offset - self._line_starts[line - 1] + 1, width)


# From this index on, the text comes from that offset of the file: copied (True), or only caused by it.
Mark = tuple[int, File | None, int, bool]
_INDEX = itemgetter(0)


class Traced(str):
    __slots__ = ("marks",)
    marks: tuple[Mark, ...]


def _traced(text: str, marks: Iterable[Mark]) -> str:
    traced = Traced(text)
    traced.marks = tuple(marks)
    return traced


def marks_of(text: str) -> tuple[Mark, ...]:
    return text.marks if isinstance(text, Traced) else ((0, None, 0, False),)


def size_of(text: str) -> int:
    """About the bytes that it takes."""
    return len(text) + 200 * len(marks_of(text))


def cut(text: str, start: int, end: int | None = None) -> str:
    """`text[start:end]`, still traced."""
    if not isinstance(text, Traced):
        return text[start:end]
    end = len(text) if end is None else end
    if start == 0 and end == len(text):
        return text
    marks, piece = text.marks, Traced(text[start:end])
    after = bisect.bisect_right(marks, start, key=_INDEX) if len(marks) > 1 else 1
    index, file, offset, copied = marks[after - 1]
    piece.marks = ((0, file, offset + (start - index) * copied, copied),)
    if after < len(marks) and marks[after][0] < end:
        later = marks[after : bisect.bisect_left(marks, end, key=_INDEX)]
        piece.marks += tuple([(mark[0] - start, *mark[1:]) for mark in later])
    return piece


def join(parts: Iterable[str], separator: str = "") -> str:
    if separator:
        parts = [piece for part in parts for piece in (separator, part)][1:]
    parts = list(filter(None, parts))
    if len(parts) == 1:
        return parts[0]
    if Traced not in map(type, parts):
        return "".join(parts)
    marks: list[Mark] = []
    length = 0
    for part in parts:
        for index, file, offset, copied in marks_of(part):
            marks.append((index + length, file, offset, copied))
        length += len(part)
    return _traced("".join(parts), marks)


def strip(text: str, characters: str | None = None) -> str:
    start = len(text) - len(text.lstrip(characters))
    return cut(text, start, start + len(text.strip(characters)))


def pieces(text: str, pattern: str = r"\S+") -> list[str]:
    return [cut(text, *match.span()) for match in re.finditer(pattern, text)]


def without(text: str, pattern: str, instead: str = "") -> str:
    """`re.sub` with a fixed replacement, still traced."""
    edges = [0, *(edge for match in re.finditer(pattern, text) for edge in match.span()), len(text)]
    if len(edges) == 2:
        return text
    return join((cut(text, start, end) for start, end in zip(edges[::2], edges[1::2], strict=True)), instead)


def caused_by(text: str, origin: str) -> str:
    """`text`, placed where `origin` is written unless it has a place of its own."""
    return text if isinstance(text, Traced) else _traced(text, [(0, *marks_of(origin)[0][1:3], False)])


def file_text(file: File) -> str:
    """With the line ends that a checkout on Linux has."""
    return without(_traced(file.text, [(0, file, 0, True)]), "\r(?=\n)")


def scalar_text(file: File, node: Node) -> str:
    """A scalar's value, traced through its indentation, folding and quotes."""
    value, marks, position = node.text or "", [(0, file, node.start, False)], node.start
    if node.style in ("|", ">"):
        header_end = _LINE_END.search(file.text, position)
        position = header_end.start() if header_end else node.end
    for line in re.finditer(r"\S(?:.*\S)?", value):
        whole = file.text.find(line[0], position, node.end) >= 0
        for piece in [line] if whole else re.compile(r"[\w./:@=-]+|\S").finditer(value, *line.span()):
            found = file.text.find(piece[0], position, node.end)
            marks.append((piece.start(), file, max(found, position), found >= 0))
            position = found + len(piece[0]) if found >= 0 else position
    return _traced(value, marks[1:] if value[:1].strip() else marks)


def locate(text: str) -> tuple[Place, int] | None:
    """Where the text starts, and its offset if it is written there just so, else -1."""
    for _, file, offset, _ in marks_of(text):
        if file:
            if file.text.startswith(text, offset):
                return file.place(offset, len(text.partition("\n")[0])), offset
            return file.place(offset, 0), -1
    return None


class Origin(enum.IntEnum):
    """Why a value is unknown. Each kind has a range of private-use characters that stand for its values."""

    FREE = 0xF0000  # an input that can really be anything, such as a branch's name or git's output
    OPAQUE = 0x100000  # it has one value, which cannot be worked out
    UNSET = 0x108000  # a variable that nothing in sight sets


_RANGE = 0x7FF0
UNKNOWN = re.compile("[\U000f0000-\U0010ffff]")
_characters: dict[tuple[str, Origin, int], str] = {}
_names: dict[str, str] = {}
_sources: dict[str, frozenset[str]] = {}


def unknown(
    name: str, origin: Origin = Origin.FREE, identity: object = None, inputs: Iterable[str] = ()
) -> str:
    """A character for a value that is made from the inputs. The first three arguments tell values apart."""
    key = (str(name), origin, hash(identity))
    made_from = sources(_characters.get(key, ""), *inputs)
    character = _characters.setdefault(key, chr(origin + len(_characters) % _RANGE))
    _names[character] = shown(name)
    _sources[character] = made_from | {str(name)} if name.startswith("${{") else made_from
    return caused_by(character, name)


def sources(*texts: str) -> frozenset[str]:
    """The `${{ }}` expressions, as they are written, whose unknown values went into the texts."""
    characters = (each for text in texts if not text.isascii() for each in UNKNOWN.findall(text))
    return frozenset().union(*(_sources.get(each, ()) for each in characters))


def is_known(text: str) -> bool:
    return text.isascii() or not UNKNOWN.search(text)


def origins(*texts: str) -> set[Origin]:
    found = {ord(character) for text in texts for character in UNKNOWN.findall(text)}
    return {max(origin for origin in Origin if origin <= code) for code in found}


def derived(name: str, *inputs: str) -> str:
    """The unknown result of working on `inputs`. It is free only if they are."""
    return unknown(name, Origin.FREE if origins(*inputs) == {Origin.FREE} else Origin.OPAQUE, inputs, inputs)


def shown(text: str) -> str:
    """Plain text, with each unknown part as it is written."""
    return (
        str(text) if text.isascii() else UNKNOWN.sub(lambda match: _names.get(match[0], match[0]), str(text))
    )
