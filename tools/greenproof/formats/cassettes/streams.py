"""Finding the pieces of one text in the events of SSE, NDJSON and other streams."""

import functools
import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Hashable, Iterator
from itertools import groupby
from typing import NamedTuple, TypeVar

from greenproof.formats.cassettes.encodings import STRING_CONTENT

T = TypeVar("T")

STREAM_HINT = (
    r'(?:^|[\r\n])data:|\}\s*\{\s*"|^\s*\[\s*\{'
    r'|"\w*(?i:chunk|base64|b64|event|delta|stream|frame)\w*"\s*:\s*\['
)
_PIECE_NAME = re.compile(
    r"(?i)(?:text|content|arguments|args|delta|thinking|json|reasoning|response|completion|generation|output"
    r"|input|token|chunk|data|bytes|base64|b64|value|message|transcript|refusal|answer|plan|piece|payload"
    r"|fragment|audio|summary|reply|stdout|stderr|patch)$|^[cdtv]$"
)
_FIELD = re.compile(rb'"(\w++)"\s*+:\s*+"(' + STRING_CONTENT + rb')"')
_STRING = re.compile(rb'"(' + STRING_CONTENT + rb')"')
_STRING_LIST = re.compile(rb'"(\w+)"\s*:\s*\[((?:\s*+"' + STRING_CONTENT + rb'"\s*+,?){2,})\s*+\]')
_LIST_NAME = re.compile(
    r"(?i)chunk|stream|base64|b64|body|content|data|parts|pieces|frames|events|deltas|args"
)
_LIST_START = re.compile(rb'\[\s*+"')
_INDEX = re.compile(rb'ndex"\s*:\s*(\d+)')
_EVENT_END = re.compile(rb'\n|\}\{"')
_SSE = re.compile(rb"(?:^|[\r\n])data:")
_PLAIN_DATA = re.compile(rb"data: ?(?![ {]|\[DONE\])([^\r\n]+)|data: ( [^\r\n]*)")


class Stream(NamedTuple):
    name: str
    spans: list[tuple[int, int]]
    quoted: bool = True  # the spans are the contents of JSON strings


@functools.lru_cache(maxsize=4096)
def holds_pieces(field: str) -> bool:
    return _PIECE_NAME.search(field) is not None


def lists_pieces(field: str) -> bool:
    return _LIST_NAME.search(field) is not None


def strands(pieces: list[tuple[Hashable, T]]) -> list[list[T]]:
    """Choices and tool calls take turns in a stream, and each has its index."""
    by_index = defaultdict(list)
    for index, piece in pieces:
        by_index[index].append(piece)
    take_turns = sum(1 for _ in groupby(index for index, _ in pieces)) > len(by_index)
    in_order = [] if take_turns or len(by_index) == 1 else [[piece for _, piece in pieces]]
    return [strand for strand in [*by_index.values(), *in_order] if len(strand) > 1]


def _indexed(
    data: bytes, spans: list[tuple[int, int]], ends: list[int]
) -> list[tuple[Hashable, tuple[int, int]]]:
    events = (bisect_right(ends, start) for start, _ in spans)
    indexes = functools.cache(lambda event: tuple(_INDEX.findall(data, ends[event - 1], ends[event])))
    return [(indexes(event), span) for event, span in zip(events, spans, strict=True)]


def find_streams(data: bytes) -> Iterator[Stream]:
    kind = "SSE" if _SSE.search(data[:2000]) else "streamed"
    fields = defaultdict(list)
    for match in _FIELD.finditer(data):
        if match[2]:
            fields[match[1]].append(match.span(2))
    if b'"logprob"' in data:  # these tokens are alternatives, not a sequence
        fields.pop(b"token", None)
    ends = [0, len(data)]
    if len(set(_INDEX.findall(data))) > 1:
        ends[1:1] = (match.end() for match in _EVENT_END.finditer(data))
    for field, spans in fields.items():
        if len(spans) > 1 and holds_pieces(name := field.decode()):
            yield from (Stream(f"{kind} {name}", strand) for strand in strands(_indexed(data, spans, ends)))
    for match in _STRING_LIST.finditer(data) if _LIST_START.search(data) else ():
        if lists_pieces(match[1].decode()):
            yield Stream("chunks", [item.span(1) for item in _STRING.finditer(data, *match.span(2))])
    if kind == "SSE":
        yield from _plain_events(data)


def _plain_events(data: bytes) -> Iterator[Stream]:
    matches = (
        m for m in _PLAIN_DATA.finditer(data) if data[m.start() - 1 : m.start()] in (b"", b"\n", b"\r")
    )
    spans = [match.span(match.lastindex or 0) for match in matches]
    if len(spans) > 1:
        quoted = all(_STRING.fullmatch(data, *span) for span in spans)
        yield Stream("SSE data", [(start + quoted, end - quoted) for start, end in spans], quoted)
