"""Learning cheaply which searches a text is worth."""

import functools
from typing import Any

from greenproof.formats.cassettes import encodings
from greenproof.formats.cassettes.streams import STREAM_HINT
from greenproof.formats.secrets import ANY_SHAPE, byte_options, linear
from greenproof.guards.cassettes.search import personal
from greenproof.guards.cassettes.search.named import LOOSE, NAMED_HINT

HINTS = {
    "always": "",
    "stream": STREAM_HINT,
    "named": NAMED_HINT,
    "loose": LOOSE,
    "entities": encodings.ENTITY_HINT,
    "token": ANY_SHAPE,
    "percent": encodings.PERCENT_HINT,
    "email": personal.EMAIL,
    "phone": personal.PHONE,
    "card": personal.CARD,
}
_HINT_NAMES = list(HINTS)


@functools.cache
def _hint_set() -> Any:
    import re2

    hints = re2.Set.SearchSet(byte_options())
    for pattern in HINTS.values():
        hints.Add(pattern.encode())
    hints.Compile()
    return hints


def hints_in(data: bytes) -> list[str]:
    """RE2 answers nothing, not even `always`, when it runs out of memory. Then every search is made."""
    found = _hint_set().Match(data)
    hints = [_HINT_NAMES[index] for index in found] if found else _HINT_NAMES
    # Apart from the others, as together they have so many states that building those takes longer.
    return [*hints, "base64"] if linear(encodings.BASE64_HINT).search(data) else hints


@functools.lru_cache(maxsize=1 << 14)
def has_no_hint(text: str) -> bool:
    return text.isprintable() and "\\" not in text and len(hints_in(encodings.as_bytes(text))) == 1
