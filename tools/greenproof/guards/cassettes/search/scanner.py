"""Decode, then search. The search also works out the replacement, so `check` and `scrub` cannot disagree."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from greenproof.core.finding import Unjudged
from greenproof.formats.cassettes import compression, encodings
from greenproof.formats.cassettes.changes import Change, changed, changed_pieces, outermost
from greenproof.formats.cassettes.encodings import Layer, escape, from_base64, is_text, to_base64, unescape
from greenproof.formats.cassettes.event_stream import Frame, read_frames, starts_frame
from greenproof.formats.cassettes.streams import find_streams
from greenproof.formats.secrets import Span, find_tokens, spans_of
from greenproof.guards.cassettes import PERSONAL, SECRET
from greenproof.guards.cassettes.search import personal
from greenproof.guards.cassettes.search.budget import MAX_LAYERS, STEPS_PER_LEAK, Budget
from greenproof.guards.cassettes.search.hints import HINTS, has_no_hint, hints_in
from greenproof.guards.cassettes.search.leak import Hit, Leak
from greenproof.guards.cassettes.search.named import find_loosely_named, find_named

# By precedence. "always" is for the copies of a known secret.
_SEARCHES = ("token", "named", "loose", "always", "percent", "base64", "email", "phone", "card", "entities")
_FINDERS = {
    "loose": find_loosely_named,
    "email": personal.find_emails,
    "phone": personal.find_phones,
    "card": personal.find_cards,
}
_MEDIA = re.compile(
    rb"\x89PNG|\xff\xd8\xff|GIF8|RIFF|ID3|OggS|fLaC|wOF[F2]|\x1aE\xdf\xa3|....ftyp", re.DOTALL
)
_SHORTEST = 7  # no shorter text holds anything that is searched for


class Way(NamedTuple):
    """How the bytes at hand were reached."""

    steps: tuple[str, ...]
    coding: str = ""  # the Content-Encoding, while the bytes are the body itself
    in_binary: bool = False  # lengths must stay, as the format around may state them
    in_media: bool = False

    def into(self, step: str, coding: str = "") -> "Way":
        if len(self.steps) > MAX_LAYERS:
            cause = f"encodings are nested deeper than the limit of {MAX_LAYERS}"
            raise Unjudged(cause, fix="record the cassette again")
        return Way((*self.steps, step), coding, self.in_binary, self.in_media)


class Joined(NamedTuple):
    pieces: list[bytes]
    is_whole: bool  # the pieces are certainly one body, and mean nothing by themselves


def _is_body(data: bytes | None, way: Way) -> bool:
    """Random bytes, which any word decodes to, are not."""
    if not data or len(data) < 16:
        return False
    is_packed = data.startswith(compression.MAGIC) or way.coding in ("br", "deflate")
    return is_packed or starts_frame(data) or is_text(data)


def _blanked(view: bytes, spans: Iterable[Change | Layer]) -> bytes:
    blanks = [Change(span.start, span.end, b"\x01" * (span.end - span.start)) for span in spans]
    return changed(view, blanks) if blanks else view


class Scanner:
    """For one file. `echoes` are secrets found elsewhere in it, which are replaced wherever they stand."""

    def __init__(self, ignored: Iterable[str] = (), echoes: Iterable[bytes] = ()) -> None:
        self.leaks: list[Leak] = []
        self.rewritten: list[tuple[bytes, bytes]] = []  # for headers that state a body's length
        self._ignored = frozenset(ignored)
        self._echoes = b"|".join(map(re.escape, sorted(echoes, key=len, reverse=True)))
        self._clean: set[bytes] = set()
        self._addresses: dict[bytes, int] = {}
        self._budget = Budget()

    def is_plain(self, text: str) -> bool:
        """A quick way to know that a short text holds nothing."""
        return len(text) < _SHORTEST or (len(text) < 200 and not self._echoes and has_no_hint(text))

    def cleaned(self, data: bytes, way: Way) -> bytes:
        changes = self._changes(data, way)
        return self._note(data, changed(data, changes)) if changes else data

    def replaced(self, data: bytes, hits: Iterable[Hit], way: Way) -> list[Change]:
        changes = []
        for start, end, rule, what, is_harmless in hits:
            if rule not in self._ignored and not (way.in_media and rule == PERSONAL):
                self.leaks.append(Leak(rule, what, way.steps, value := data[start:end], is_harmless))
                changes.append(Change(start, end, self._stand_in(value, what, way)))
                self._budget.spend(STEPS_PER_LEAK)
        return changes

    def joined(self, pieces: list[bytes], way: Way, *, as_text: bool = True) -> Joined:
        """The pieces of one body, each in base64 or not. Without `as_text`, only base64 is joined."""
        whole = b"".join(pieces)
        decoded = [part for part in map(from_base64, pieces) if part is not None] if whole.isascii() else []
        are_whole_quads = all(len(piece) % 4 == 0 for piece in pieces) or b"=" not in whole
        if len(decoded) == len(pieces) and are_whole_quads and self._reads_by_piece(pieces, decoded):
            if changes := self._changes(body := b"".join(decoded), way.into("base64", way.coding)):
                self._note(body, changed(body, changes))
                parts = changed_pieces(decoded, changes)
                return Joined([to_base64(part, like=_alphabet(whole)) for part in parts], True)
            if _is_body(body, way):
                return Joined(pieces, True)
        is_whole = _is_body(from_base64(whole) if is_text(whole) else whole, way)
        if (as_text or is_whole) and (changes := self._changes(whole, way)):
            self._note(whole, changed(whole, changes))
            pieces = changed_pieces(pieces, changes)
        return Joined(pieces, is_whole)

    @staticmethod
    def _reads_by_piece(pieces: list[bytes], decoded: list[bytes]) -> bool:
        """Base64 text that was cut anywhere decodes whole. Unpadded pieces decode only one by one."""
        return all(len(piece) % 4 == 0 for piece in pieces[:-1]) or is_text(b"".join(decoded))

    def _note(self, old: bytes, new: bytes) -> bytes:
        self.rewritten.append((old, new))
        return new

    def _stand_in(self, value: bytes, what: str, way: Way) -> bytes:
        if way.in_binary:
            return b"X" * len(value)
        if what == "an e-mail address":
            return b"redacted%d@example.com" % self._addresses.setdefault(value, len(self._addresses) + 1)
        return b"0" if value.isdigit() else b"REDACTED"  # a JSON number stays one

    def _changes(self, data: bytes, way: Way) -> list[Change]:
        if len(data) < _SHORTEST or data in self._clean:
            return []
        self._budget.spend(1, len(data))
        changes = self._in_text(data, way) if is_text(data) else self._in_binary(data, way)
        if not changes and not way.in_media and len(data) < 1 << 20:
            self._clean.add(data)
        return changes

    def _through(self, layer: Layer, way: Way) -> list[Change]:
        new = self.cleaned(layer.data, way)
        return [] if new is layer.data else [Change(layer.start, layer.end, layer.encode(new))]

    def _in_binary(self, data: bytes, way: Way) -> list[Change]:
        is_media = _MEDIA.match(data) is not None
        if starts_frame(data):
            return self._in_frames(data, way.into("AWS event stream"))
        if wrapping := None if is_media else compression.unpack(data, way.coding):
            name, plain, wrap = wrapping
            return self._through(Layer(0, len(data), plain, wrap), way.into(name)._replace(in_binary=False))
        inner = way.into("binary")._replace(in_binary=True, in_media=is_media)
        spans = self._budget.counted(spans_of(r"[\t\n\r -~]{10,}", data))
        return [
            Change(first + start, first + end, new)
            for first, last in spans
            for start, end, new in self._changes(data[first:last], inner)
        ]

    def _in_frames(self, data: bytes, way: Way) -> list[Change]:
        frames = list(self._budget.counted(read_frames(data)))
        payloads = [frame.payload for frame in frames]
        payloads = changed_pieces(payloads, self._changes(b"".join(payloads), way))
        new = [Frame(self.cleaned(f.headers, way), p) for f, p in zip(frames, payloads, strict=True)]
        return [] if new == frames else [Change(0, len(data), b"".join(frame.packed() for frame in new))]

    def _in_text(self, data: bytes, way: Way) -> list[Change]:
        """Each step blanks out what it has dealt with, so that one value is one finding."""
        hints = hints_in(data)
        if len(hints) == 1 and b"\\" not in data and not self._echoes:
            return []
        changes, view = self._in_streams(data, way) if "stream" in hints else ([], data)
        if strings := list(self._budget.counted(encodings.escaped_strings(view))):
            view = _blanked(view, strings)
            hints = hints_in(view)
        for hint in _SEARCHES:
            if hint in hints and (found := self._search(hint, view, data, way)):
                changes, view = changes + found, _blanked(view, found)
        covered = {change.start for change in changes}
        for string in strings:
            if string.start not in covered:
                changes += self._through(string, way.into("JSON string"))
        return outermost(changes)

    def _search(self, hint: str, view: bytes, data: bytes, way: Way) -> list[Change]:
        if hint == "percent":
            self._budget.spend(view.count(b"%") // 4)
            components = ([layer] for layer in encodings.percent_components(view))
            return self._in_layers(components, way, "percent-encoding")
        if hint == "base64":
            return self._in_layers(encodings.base64_runs(view), way, "base64")
        if hint == "entities":
            return self._in_layers(([layer] for layer in encodings.entity_runs(view)), way, "HTML entities")
        hits: Iterable[Hit]
        if hint == "always":
            copies = re.finditer(self._echoes, view) if self._echoes else ()
            hits = (Hit(*copy.span(), SECRET, "a copy") for copy in copies)
        elif hint == "token":
            hits = (Hit(a, b, SECRET, what) for a, b, what in find_tokens(view, self._spans(hint, view)))
        elif hint == "named":
            hits = find_named(view, self._spans(hint, view), data)
        else:
            hits = _FINDERS[hint](view, self._spans(hint, view))
        return self.replaced(data, hits, way)

    def _spans(self, hint: str, view: bytes) -> Iterator[Span]:
        return self._budget.counted(spans_of(HINTS[hint], view))

    def _in_layers(self, spans: Iterable[list[Layer]], way: Way, step: str) -> list[Change]:
        """Of each span's readings, the first that holds anything counts."""
        changes: list[Change] = []
        for readings in self._budget.counted(spans):
            changes += next(filter(None, (self._through(layer, way.into(step)) for layer in readings)), [])
        return changes

    def _in_streams(self, data: bytes, way: Way) -> tuple[list[Change], bytes]:
        stored: dict[tuple[int, int], bytes] = {}
        done = set()
        self._budget.spend(data.count(b'"') // 16 + data.count(b"data:") // 2)
        for name, spans, quoted in find_streams(data):
            old = [stored.get(span, data[span[0] : span[1]]) for span in spans]
            pieces = list(map(unescape, old)) if quoted else old
            new, is_whole = self.joined(pieces, way.into(name))
            if is_whole:
                done.update(spans)
            if new is not pieces:
                for span, written, before, after in zip(spans, old, pieces, new, strict=True):
                    if after != before:
                        stored[span] = escape(after, like=written) if quoted else after
        changes = [Change(*span, new) for span, new in stored.items()]
        return changes, _blanked(data, [*changes, *(Change(*span, b"") for span in done)])


def _alphabet(encoded: bytes) -> bytes:
    return b"----" if b"-" in encoded or b"_" in encoded else b""
