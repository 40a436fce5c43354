"""Python 2's syntax, rewritten so that its names and calls can be read. Lines and columns stay."""

import re

_REWRITES = (
    (rb"(?m)((?:^|[:;])[ \t]*+(?:print|exec)) (?= *+[^\s=(>.,])", rb"\1,"),
    (rb"(?m)^([ \t]*+except [^:\n]+), ?\w+:", rb"\1:"),
    (rb"(\braise [\w.]++),", rb"\1+"),
    (rb"(?<=[ (,=])0(?=[0-7]+[\s,)])", rb"1"),
    (rb"(?<=[ (,=])(\d++)L\b", rb"\1 "),
    (rb"\bur(?=[\"'])", rb" r"),
    (rb" <> ", rb" != "),
)


def as_python3(source: bytes) -> bytes:
    for pattern, replacement in _REWRITES:
        source = re.sub(pattern, replacement, source)
    return source
