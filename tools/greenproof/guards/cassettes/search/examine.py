"""One cassette: where its leaks are, and what it is without them."""

import zlib
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from greenproof.core.finding import Place, Unjudged
from greenproof.formats.cassettes import compression
from greenproof.formats.cassettes.changes import changed
from greenproof.formats.cassettes.document import Document, read_document, scalar_bytes
from greenproof.formats.cassettes.encodings import as_bytes, as_text, is_text
from greenproof.formats.cassettes.roles import Layout, Value
from greenproof.formats.cassettes.streams import lists_pieces
from greenproof.formats.cassettes.tree import BINARY, TOO_DEEP, Node
from greenproof.guards.cassettes.search import headers
from greenproof.guards.cassettes.search.leak import Hit, Leak, shown
from greenproof.guards.cassettes.search.named import judge_named, kind_of
from greenproof.guards.cassettes.search.personal import judge_card
from greenproof.guards.cassettes.search.scanner import Scanner, Way

_STEPS = {"url": "URL", "cookie": "cookies", "header lines": "headers", "key": "a key"}


class Examined(NamedTuple):
    leaks: list[tuple[Leak, Place]]
    scrubbed: bytes
    document: Document | None = None
    urls: tuple[tuple[bytes, bytes], ...] = ()  # of requests, before and after

    @property
    def reported(self) -> list[tuple[Leak, Place]]:
        return [(leak, place) for leak, place in self.leaks if not leak.is_harmless]


def _way(value: Value) -> Way:
    label = value.message.label
    if value.role == "header":
        return Way((label, f"header {shown(value.name)}"))
    if value.role in _STEPS:
        return Way((label, _STEPS[value.role]))
    return Way((label,), "" if value.role == "other" or value.message.is_decoded else value.message.coding)


class _Examination:
    def __init__(self, document: Document, scanner: Scanner, allowed: tuple[str, ...]) -> None:
        self.document, self.scanner, self.allowed = document, scanner, allowed
        self.leaks: list[tuple[Leak, Place]] = []
        self.new: dict[Node, bytes] = {}
        self.settled: set[Node] = set()
        self.urls: list[tuple[bytes, bytes]] = []

    def run(self) -> Examined:
        document, layout = self.document, Layout(self.document.roots)
        for values in layout.lists:
            self._read(self._chunks, values)
        for values in layout.deltas:
            self._read(self._deltas, values)
        for value in self._suspects(layout.values):
            self._read(self._single, [value])
        spans = [*self._comments(layout)]
        spans += [(node.start, node.end, document.respelled(node, new)) for node, new in self.new.items()]
        return Examined(self.leaks, document.with_spans(spans) if spans else b"", document, tuple(self.urls))

    def _suspects(self, values: list[Value]) -> Iterator[Value]:
        """Most values are short and plain, and stand under a name that says nothing."""
        is_plain, allowed = self.scanner.is_plain, self.allowed
        for value in values:
            node, role = value.node, value.role
            if role == "header":
                is_harmless = headers.is_allowed(value.name, allowed)
            else:
                is_harmless = role == "key" or (role in ("body", "other") and not kind_of(value.name))
            if not (is_harmless and not node.tag and is_plain(node.text)) and node not in self.settled:
                yield value

    def _bytes(self, node: Node) -> bytes:
        return self.new[node] if node in self.new else scalar_bytes(node)

    def _read(self, search: Callable[[list[Value]], None], values: list[Value]) -> None:
        """Gives a place to what the search finds or refuses."""
        first = values[0]
        try:
            search(values)
        except Unjudged as error:
            cause = f"{first.message.label}: {error.problem.cause}"
            raise Unjudged(cause, self.document.place(first.node.start), error.problem.fix) from None
        if len(self.scanner.leaks) > len(self.leaks):
            node = next((value.node for value in values if value.node in self.new), first.node)
            self._locate(node.start, node.end)
            self._restate(first)

    def _locate(self, start: int, end: int) -> None:
        """At the value itself where it can be read in the file, else where its scalar starts."""
        for leak in self.scanner.leaks[len(self.leaks) :]:
            at = self.document.text.find(leak.value.decode(errors="replace"), start, end)
            self.leaks.append((leak, self.document.place(max(at, start))))

    def _restate(self, value: Value) -> None:
        """Clients refuse a body that is not as long as its header says."""
        rewritten, self.scanner.rewritten = self.scanner.rewritten, []
        if value.role not in ("body", "base64 body", "other") or not value.message.measures:
            return
        stated = {b"%d" % f(old): b"%d" % f(new) for old, new in rewritten for f in (len, zlib.crc32)}
        for node in value.message.measures:
            if (new := stated.get(old := self._bytes(node), old)) != old:
                self.new[node] = new

    def _chunks(self, values: list[Value]) -> None:
        first = values[0]
        if first.node.tag == BINARY:  # a pickled buffer has its position beside it
            values = [value for value in values if value.node.style]
        are_numbers = not first.node.style and first.node.text[:1] in "-0123456789"
        if first.role == "base64 body" or not (are_numbers or first.role in ("url", "cookie")):
            self._join(values, "chunks", as_text=lists_pieces(first.name) or first.node.tag == BINARY)

    def _deltas(self, values: list[Value]) -> None:
        self._join(values, f"streamed {shown(values[0].name).strip('`')}", as_text=True)

    def _join(self, values: list[Value], step: str, *, as_text: bool) -> None:
        way, old = _way(values[0]), [self._bytes(value.node) for value in values]
        new, is_whole = self.scanner.joined(old, way.into(step, way.coding), as_text=as_text)
        for value, before, after in zip(values, old, new, strict=True):
            if after != before:
                self.new[value.node] = after
            if is_whole and not kind_of(value.name):
                self.settled.add(value.node)

    def _by_position(self, value: Value, data: bytes) -> Iterable[Hit]:
        name, role = value.name, value.role
        if value.node.is_null:
            return ()
        if role == "header":
            return headers.judge_header(name, data, self.allowed)
        if role == "header lines":
            return headers.judge_header_lines(data, self.allowed)
        if role == "cookie":
            return headers.judge_cookie(name, data)
        if verdict := judge_named(name, data, "query" if role == "url" else "field"):
            return [Hit(0, len(data), *verdict)]
        return judge_card(0, data, name, quoted=bool(value.node.style)) if data.isdigit() else ()

    def _single(self, values: list[Value]) -> None:
        (value,) = values
        way, old = _way(value), self._bytes(value.node)
        new = changed(old, self.scanner.replaced(old, self._by_position(value, old), way))
        if value.role == "base64 body":
            new = self.scanner.joined([new], way).pieces[0]
        elif not new.isdigit():
            new = self.scanner.cleaned(new, way)
        if new != old:
            self.new[value.node] = new
            if value.role == "url" and value.message.side != "response":
                self.urls.append((old, new))

    def _comments(self, layout: Layout) -> Iterator[tuple[int, int, str]]:
        for start, end in self.document.comments(value.node for value in layout.values):
            old = as_bytes(self.document.text[start:end])
            if (new := self.scanner.cleaned(old, Way(("a comment",)))) != old:
                self._locate(start, end)
                yield start, end, as_text(new)


def _examine_body(path: str, data: bytes, scanner: Scanner) -> Examined:
    scrubbed = scanner.cleaned(data, Way(("the file",)))
    has_lines = bool(scanner.leaks) and is_text(data)
    starts = (data.find(leak.value) if has_lines else -1 for leak in scanner.leaks)
    places = [Place(path, data.count(b"\n", 0, start) + 1 if start >= 0 else 0) for start in starts]
    return Examined(list(zip(scanner.leaks, places, strict=True)), scrubbed)


def examine(path: str, data: bytes, allowed: tuple[str, ...], scanner: Scanner) -> Examined:
    try:
        packed = compression.unpack(data) if path.endswith(".gz") else None
        document = read_document(path, packed.data if packed else data)
        if document is None:
            return _examine_body(path, data, scanner)
        examined = _Examination(document, scanner, allowed).run()
    except Unjudged as error:
        raise Unjudged(error.problem.cause, error.problem.place or Place(path), error.problem.fix) from None
    except RecursionError:  # aliases can stack one deep value on another
        raise Unjudged(TOO_DEEP, Place(path)) from None
    if not examined.leaks:
        return examined._replace(scrubbed=data)
    return examined._replace(scrubbed=packed.pack(examined.scrubbed)) if packed else examined
