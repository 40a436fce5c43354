"""AWS event streams: frames of a prelude, headers and a payload, with two checksums."""

import struct
import zlib
from collections.abc import Iterator
from typing import NamedTuple

from greenproof.core.finding import Unjudged

_PRELUDE = struct.Struct(">III")  # the frame's length, the headers' length, and a checksum of both
_OVERHEAD = _PRELUDE.size + 4


class Frame(NamedTuple):
    headers: bytes
    payload: bytes

    def packed(self) -> bytes:
        lengths = struct.pack(">II", _OVERHEAD + len(self.headers) + len(self.payload), len(self.headers))
        message = lengths + zlib.crc32(lengths).to_bytes(4) + self.headers + self.payload
        return message + zlib.crc32(message).to_bytes(4)


def starts_frame(data: bytes, at: int = 0) -> bool:
    if len(data) - at < _OVERHEAD or data[at]:
        return False
    length, headers, checksum = _PRELUDE.unpack_from(data, at)
    return bool(checksum == zlib.crc32(data[at : at + 8]) and length >= headers + _OVERHEAD)


def read_frames(data: bytes) -> Iterator[Frame]:
    at = 0
    while at < len(data):
        if not starts_frame(data, at) or at + _PRELUDE.unpack_from(data, at)[0] > len(data):
            raise Unjudged("an AWS event stream is broken or cut short", fix="record the cassette again")
        length, headers, _ = _PRELUDE.unpack_from(data, at)
        payload = at + _PRELUDE.size + headers
        yield Frame(data[at + _PRELUDE.size : payload], data[payload : at + length - 4])
        at += length
