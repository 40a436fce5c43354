"""Encodings inside text: JSON strings, base64, percent-encoding and HTML entities."""

import base64
import binascii
import functools
import json
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple
from urllib.parse import quote_from_bytes, unquote_to_bytes

from greenproof.core.finding import Unjudged
from greenproof.formats.secrets import linear

STRING_CONTENT = rb'[^"\\\n]*+(?:\\.[^"\\\n]*+)*+'
_STRING = re.compile(rb'"(' + STRING_CONTENT + rb')"')
_JSON = json.JSONDecoder()

# Twelve bytes of ASCII, or the magic of a compressed body. Ids, hashes and words hardly ever hold these.
_ASCII_QUAD = r"[C-Za-f][A-HQ-Xg-nw-z0-3][ABEFIJMNQRUVYZcdghklopstwx014589][\w+/-]"
BASE64_HINT = rf"(?:{_ASCII_QUAD}){{4}}|H4sI|KLUv[/_]|\be[AFJN][\w+/-]{{22}}"
_BASE64_RUN = re.compile(rb"[\w+/-]+={0,2}")
_WRAPPED_RUN = re.compile(rb"([\w+/-]{60,76})(\r?\n[ \t]*)(?:[\w+/-]{60,76}\2)*[\w+/-]+={0,2}(?![^\s\"'<])")
_URL_SAFE = bytes.maketrans(b"-_", b"+/")
_GLUED_RUN_BYTES = 2000

PERCENT_HINT = r"%[0-9A-Fa-f]{2}|\w=[\w.*~-]+\+"
_COMPONENT = r"[^\x00-\x20\"<>&?=\\]"
_ENCODED_COMPONENT = rf"{_COMPONENT}*%[0-9A-Fa-f]{{2}}{_COMPONENT}*|=[\w.*~-]+\+{_COMPONENT}*"

# Those that can hide a name's quotes, or an address.
ENTITY_HINT = r"&(?:quot|apos|commat|#0*(?:34|39|64)|#[xX]0*(?:22|27|40));"
_TEXT_WITH_ENTITIES = rf"[^<>\"'\n\x01]*{ENTITY_HINT}[^<>\"'\n\x01]*"
_CONTROL = bytes(range(8))


class Layer(NamedTuple):
    """A span that decodes to `data`."""

    start: int
    end: int
    data: bytes
    encode: Callable[[bytes], bytes]


def as_bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")


def as_text(data: bytes) -> str:
    try:
        return data.decode("utf-8", "surrogatepass")
    except UnicodeDecodeError:
        cause = "a binary body is stored as text, and would not be text once scrubbed"
        raise Unjudged(cause, fix="record the cassette again") from None


def is_text(data: bytes) -> bool:
    if any(map(data.__contains__, _CONTROL)):
        return False
    try:
        return data.isascii() or bool(data.decode("utf-8", "surrogatepass"))
    except UnicodeDecodeError:
        return False


def unescape(content: bytes) -> bytes:
    """What stands between a JSON string's quotes, decoded. Invalid escapes leave it as it is."""
    if b"\\" not in content:
        return content
    try:
        return as_bytes(_JSON.raw_decode(f'"{content.decode("utf-8", "surrogatepass")}"')[0])
    except ValueError:
        return content


def escape(data: bytes, like: bytes) -> bytes:
    return json.dumps(as_text(data), ensure_ascii=like.isascii())[1:-1].encode(errors="backslashreplace")


def escaped_strings(data: bytes) -> Iterator[Layer]:
    """Strings that hold an escape. The others read the same without decoding."""
    position = 0
    while (first := data.find(b'"', position)) >= 0 and (backslash := data.find(b"\\", first)) >= 0:
        string = _STRING.match(data, data.rfind(b'"', first, backslash))
        if not string:
            position = data.find(b"\n", backslash) + 1 or len(data)
        else:
            position = string.end()
            if (plain := unescape(content := string[1])) != content:
                yield Layer(*string.span(1), plain, functools.partial(escape, like=content))


def from_base64(encoded: bytes) -> bytes | None:
    """Either alphabet, with or without padding and line breaks."""
    bare = encoded.translate(_URL_SAFE, b"\r\n\t ").rstrip(b"=")
    try:
        return binascii.a2b_base64(bare + b"=" * (-len(bare) % 4), strict_mode=True)
    except binascii.Error:
        return None


def to_base64(data: bytes, like: bytes) -> bytes:
    encoded = base64.urlsafe_b64encode(data) if b"-" in like or b"_" in like else base64.b64encode(data)
    if len(b"".join(like.split())) % 4:
        encoded = encoded.rstrip(b"=")
    if wrapped := _WRAPPED_RUN.match(like):
        width = len(wrapped[1])
        return wrapped[2].join(encoded[i : i + width] for i in range(0, len(encoded), width))
    return encoded


def base64_runs(data: bytes) -> Iterator[list[Layer]]:
    """For each run that may hold text or a compressed body, its possible readings, likeliest first."""
    position, hint = 0, linear(rf"[\w+/-]*?(?:{BASE64_HINT})")
    while found := hint.search(data, position):
        run = _WRAPPED_RUN.match(data, found.start()) or _BASE64_RUN.match(data, found.start())
        assert run
        start, position = run.span()
        readings = []
        # A path or a prefix can be glued to the front of a short run.
        for skip in range(4 if position - start <= _GLUED_RUN_BYTES else 1):
            encoded = run[0][skip:]
            if (plain := from_base64(encoded)) is None:
                plain = from_base64(encoded := encoded.rstrip(b"=")[:-1])
            if plain:
                encode = functools.partial(to_base64, like=encoded)
                readings.append(Layer(start + skip, start + skip + len(encoded), plain, encode))
                if is_text(plain):
                    break
        yield readings


def _to_percent(data: bytes, like: bytes) -> bytes:
    safe = bytes(set(like) & set(b"/:@,;'()!*$[]{}|#"))
    encoded = quote_from_bytes(data, safe).encode()
    return encoded.replace(b"%20", b"+") if b"+" in like else encoded


def percent_components(data: bytes) -> Iterator[Layer]:
    for match in linear(_ENCODED_COMPONENT).finditer(data):
        start, end = match.span()
        start += data[start] == ord("=")
        encoded = data[start:end]
        in_form = data[start - 1 : start] == b"=" and b"%20" not in encoded
        plain = unquote_to_bytes(encoded.replace(b"+", b" ") if in_form else encoded)
        yield Layer(
            start,
            end,
            plain,
            functools.partial(_to_percent, like=encoded if in_form else encoded.replace(b"+", b"")),
        )


def entity_runs(data: bytes) -> Iterator[Layer]:
    import html

    for match in linear(_TEXT_WITH_ENTITIES).finditer(data):
        plain = as_bytes(html.unescape(as_text(match[0])))
        yield Layer(match.start(), match.end(), plain, lambda new: as_bytes(html.escape(as_text(new))))
