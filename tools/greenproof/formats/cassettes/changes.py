"""Replacing spans of bytes, also where the bytes are stored in pieces."""

from bisect import bisect_right
from collections.abc import Iterable
from itertools import accumulate, pairwise
from typing import NamedTuple

_KEPT_WHOLE = 40  # a stand-in is not cut up, as half of one may look like a real value


class Change(NamedTuple):
    start: int
    end: int
    new: bytes


def outermost(changes: Iterable[Change]) -> list[Change]:
    """In order, without those that overlap an earlier or wider one."""
    kept: list[Change] = []
    for change in sorted(changes, key=lambda change: (change.start, -change.end)):
        if not kept or change.start >= kept[-1].end:
            kept.append(change)
    return kept


def changed(data: bytes, changes: Iterable[Change]) -> bytes:
    parts, position = [], 0
    for start, end, new in outermost(changes):
        parts += [data[position:start], new]
        position = end
    return b"".join([*parts, data[position:]])


def _cut_within(change: Change, cut: int) -> int:
    if len(change.new) <= _KEPT_WHOLE:
        return len(change.new)
    offset = len(change.new) * (cut - change.start) // (change.end - change.start)
    while offset < len(change.new) and change.new[offset] & 0xC0 == 0x80:  # inside a UTF-8 character
        offset += 1
    return offset


def changed_pieces(pieces: list[bytes], changes: Iterable[Change]) -> list[bytes]:
    """As many pieces as before, given changes to the pieces joined up."""
    ordered = outermost(changes)
    ends = [change.end for change in ordered]
    growth = list(accumulate((len(new) - (end - start) for start, end, new in ordered), initial=0))

    def moved(cut: int) -> int:
        done = bisect_right(ends, cut)
        if done < len(ordered) and ordered[done].start < cut:
            return ordered[done].start + growth[done] + _cut_within(ordered[done], cut)
        return cut + growth[done]

    data = changed(b"".join(pieces), ordered)
    return [data[a:b] for a, b in pairwise(map(moved, accumulate(map(len, pieces), initial=0)))]
