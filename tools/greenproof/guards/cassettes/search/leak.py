"""What a search for sensitive values gives back."""

import functools
import re
from typing import NamedTuple

from greenproof.formats.secrets import shape_of


class Hit(NamedTuple):
    start: int
    end: int
    rule: str
    what: str
    # Never reported, and no reason to scrub a file. It is replaced along with what is, and that must stay
    # so: baselines know a cassette by its hash once scrubbed.
    is_harmless: bool = False


class Leak(NamedTuple):
    """Lives only while its file is read: `value` is never reported or stored."""

    rule: str
    what: str
    way: tuple[str, ...]
    value: bytes
    is_harmless: bool


@functools.lru_cache(maxsize=4096)
def shown(name: str) -> str:
    """A header or field name for a message. A name that could itself be a secret is withheld."""
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+|\d+", name)
    is_plain = (
        re.fullmatch(r"[\w.: -]{1,60}", name, re.ASCII) and len(words) <= 9 and not shape_of(name.encode())
    )
    is_wordy = sum(map(str.isdigit, name)) <= 3 and all(len(word) <= 15 for word in words)
    return (
        f"`{name}`"
        if is_plain and is_wordy and sum(len(word) < 3 for word in words) <= 3
        else "(name withheld)"
    )
