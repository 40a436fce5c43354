"""Just enough DNS to see which name a program asks for, and to answer it."""

import ipaddress
import struct
from collections.abc import Iterable
from typing import NamedTuple

from greenproof.sandbox.network.destinations import Address, parse_address

_HEADER = 12
_RECORD_TYPES = {4: 1, 6: 28}  # A and AAAA, by IP version
_MAX_RECORDS = 8  # so that a reply fits in 512 bytes


class Question(NamedTuple):
    name: str
    record_type: int
    query: bytes  # up to the end of the question


def parse_query(packet: bytes) -> Question | None:
    labels, at = [], _HEADER
    while at < len(packet) and 0 < packet[at] < 64:
        labels.append(packet[at + 1 : at + 1 + packet[at]])
        at += 1 + packet[at]
    if at + 5 > len(packet) or packet[at] or packet[4:6] != b"\0\1":
        return None
    name = b".".join(labels).decode("ascii", "backslashreplace").lower()
    return Question(name, int.from_bytes(packet[at + 1 : at + 3]), packet[: at + 5])


def reply(question: Question, addresses: Iterable[Address]) -> bytes:
    """With no address at all, the name does not exist."""
    known = list(addresses)
    records = [
        struct.pack("!HHHIH", 0xC000 | _HEADER, question.record_type, 1, 0, len(a.packed)) + a.packed
        for a in known
        if _RECORD_TYPES[a.version] == question.record_type
    ][:_MAX_RECORDS]
    header = struct.pack("!5H", 0x8580 if known else 0x8583, 1, len(records), 0, 0)
    return question.query[:2] + header + question.query[_HEADER:] + b"".join(records)


def reversed_address(name: str) -> Address | None:
    """The address that a reverse lookup asks about."""
    labels = name.split(".")[-3::-1]
    if name.endswith(".in-addr.arpa"):
        return parse_address(".".join(labels))
    if name.endswith(".ip6.arpa") and len(labels) == 32 and set(labels) <= set("0123456789abcdef"):
        return parse_address(str(ipaddress.IPv6Address(int("".join(labels), 16))))
    return None


def as_typed(name: str, search_domains: Iterable[str]) -> str:
    """The name without the service labels and the search domain that a resolver added."""
    while name.startswith("_") and "." in name:
        name = name.partition(".")[2]
    suffixes = (f".{domain.strip('.')}" for domain in search_domains)
    return min((name.removesuffix(suffix) for suffix in suffixes), key=len, default=name)
