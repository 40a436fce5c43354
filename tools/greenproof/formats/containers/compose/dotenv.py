"""A `.env` file as Compose reads it."""

import re
from collections import ChainMap
from collections.abc import Mapping

from greenproof.core.finding import Place, Unjudged
from greenproof.formats.containers.variables import expand_or_unknown
from greenproof.formats.traced import Traced, fill

_BLANK = re.compile(r"(?:\s+|#[^\r\n]*)*+")
_ENTRY = re.compile(
    r"""(?:export[ \t]+)?(?P<name>[\w.\[\]-]+)[ \t]*
    (?: [=:][ \t]*+ (?: '(?P<single>(?:\\.|[^'\\])*+)'
                      | "(?P<double>(?:\\.|[^"\\])*+)"
                      | (?!['"])(?P<plain>[^\r\n]*) )
      | [\r\n] | \Z )""",
    re.VERBOSE | re.DOTALL,
)
_ESCAPES = {'\\"': '"', "\\\\": "\\", "\\$": "$$", "\\n": "\n", "\\r": "\r", "\\t": "\t"}


def _unescaped(value: Traced) -> Traced:
    found = (match for match in re.finditer(r"\\.", value.text) if match[0] in _ESCAPES)
    return fill(value, ((*match.span(), value.stand_in(_ESCAPES[match[0]], "implied")) for match in found))


def parse_dotenv(path: str, text: str, outer: Mapping[str, Traced]) -> dict[str, Traced]:
    """The file's own variables. Its values can use earlier ones and `outer`, which wins."""
    variables: dict[str, Traced] = {}
    lookup = ChainMap(dict(outer), variables).get
    position = 0
    while (position := _BLANK.match(text, position).end()) < len(text):  # type: ignore[union-attr]
        entry = _ENTRY.match(text, position)
        if not entry:  # the line is not shown, as it may hold a secret
            place = Place(path, text.count("\n", 0, position) + 1)
            raise Unjudged("Compose cannot read this line", place, "write NAME=value, and close each quote")
        position, style = entry.end(), entry.lastgroup or "name"
        if style == "name":
            continue
        written = entry[style].partition(" #")[0].rstrip() if style == "plain" else entry[style]
        value = Traced.at(written, path, entry.start(style))
        if style != "single" and "$" in written:
            value = expand_or_unknown(_unescaped(value) if style == "double" else value, lookup)
        variables[entry["name"]] = value
    return variables
