"""Compressed bodies. Magic bytes decide, as plain bodies are often stored under a gzip header."""

import contextlib
import functools
import zlib
from collections.abc import Callable
from importlib import import_module
from typing import Any, NamedTuple

from greenproof.core.finding import Unjudged

MAX_UNPACKED_BYTES = 64 << 20
_GZIP, _ZSTD = b"\x1f\x8b\x08", b"\x28\xb5\x2f\xfd"
_ZLIB = (b"\x78\x01", b"\x78\x5e", b"\x78\x9c", b"\x78\xda")
_UTF16 = {b"\xff\xfe": "utf-16-le", b"\xfe\xff": "utf-16-be"}
MAGIC = (_GZIP, _ZSTD, *_ZLIB)


class Unpacked(NamedTuple):
    name: str
    data: bytes
    pack: Callable[[bytes], bytes]


def _too_large(name: str) -> Unjudged:
    cause = f"a {name} body unpacks past the limit of {MAX_UNPACKED_BYTES >> 20} MiB"
    return Unjudged(cause, fix="record a smaller response")


def _optional(package: str, name: str) -> Any:
    try:
        return import_module(package)
    except ImportError:
        raise Unjudged(f"a {name} body cannot be read without {package}", fix=f"install {package}") from None


def _members(name: str, data: bytes, start: Callable[[], Any], step: int) -> bytes | None:
    """Every stream in `data`, or None if one is broken. `step` bytes unpack to 16 MiB at most."""
    parts, size, position = [], 0, 0
    end = len(data.rstrip(b"\0\r\n"))
    while position < end:
        stream = start()
        while not stream.eof:
            if position >= len(data):
                return None
            piece = data[position : position + step]
            parts.append(stream.decompress(piece))
            size, position = size + len(parts[-1]), position + len(piece)
            if size > MAX_UNPACKED_BYTES:
                raise _too_large(name)
        position -= len(stream.unused_data)
    return b"".join(parts)


def _zlib(name: str, data: bytes, window: int) -> Unpacked | None:
    try:
        plain = _members(name, data, functools.partial(zlib.decompressobj, window), 16_000)
    except zlib.error:
        return None
    return None if plain is None else Unpacked(name, plain, functools.partial(zlib.compress, wbits=window))


def _zstd(data: bytes) -> Unpacked | None:
    zstandard = _optional("zstandard", "zstd")
    try:
        plain = _members("zstd", data, zstandard.ZstdDecompressor().decompressobj, 500)
    except zstandard.ZstdError:
        return None
    return None if plain is None else Unpacked("zstd", plain, zstandard.compress)


def _brotli(data: bytes) -> Unpacked | None:
    brotli = _optional("brotli", "Brotli")
    stream = brotli.Decompressor()
    if not hasattr(stream, "can_accept_more_data"):
        raise Unjudged("this version of brotli cannot bound its memory", fix="install brotli>=1.2")
    try:
        plain = stream.process(data, output_buffer_limit=MAX_UNPACKED_BYTES)
    except brotli.error:
        return None
    if len(plain) >= MAX_UNPACKED_BYTES:
        raise _too_large("Brotli")
    pack = functools.partial(brotli.compress, quality=5)
    return Unpacked("Brotli", plain, pack) if stream.is_finished() else None


def unpack(data: bytes, declared: str = "") -> Unpacked | None:
    """Binary data that is other data, compressed or in another character encoding.

    `declared` is its Content-Encoding, if it is a body.
    """
    if data.startswith(b"\x1f\xc2\x8b"):  # gzip, stored in JSON with a character for each byte
        plain = data.decode(errors="replace").encode("latin-1", "replace")
        return Unpacked("Latin-1", plain, lambda new: new.decode("latin-1").encode())
    if data.startswith(b"\x1f\xef\xbf\xbd\x08"):
        raise Unjudged("a gzip body was damaged by being stored as text", fix="record the cassette again")
    if codec := _UTF16.get(data[:2]):
        with contextlib.suppress(UnicodeError):
            return Unpacked("UTF-16", data.decode(codec).encode(), lambda new: new.decode().encode(codec))
    return _decompressed(data, declared)


def _decompressed(data: bytes, declared: str) -> Unpacked | None:
    if data.startswith((b"%PDF-", b"PK\x03\x04")):
        return None
    if data.startswith(_GZIP[:2] if declared == "gzip" else _GZIP):
        name, found = "gzip", _zlib("gzip", data, 31)
    elif data.startswith(_ZSTD):
        name, found = "zstd", _zstd(data)
    elif declared == "br":
        name, found = "Brotli", _brotli(data)
    else:
        name, found = "deflate", _zlib("deflate", data, 15 if data.startswith(_ZLIB) else -15)
        if found is None and data.startswith(_ZLIB) and _starts_as_text(data):
            declared = name
        if declared != name:
            return found if found and found.data else None
    if found is None:
        raise Unjudged(f"a {name} body is broken or cut short", fix="record the cassette again")
    return found


def _starts_as_text(data: bytes) -> bool:
    """Two magic bytes turn up by chance. Text that comes out of them does not."""
    try:
        start = zlib.decompressobj().decompress(data[:400], 16)
    except zlib.error:
        return False
    return len(start) == 16 and start.isascii() and start.decode().replace("\n", " ").isprintable()
