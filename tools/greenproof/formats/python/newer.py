"""The syntax of Python 3.12 to 3.15, rewritten so that 3.11 parses it. Lines and columns stay."""

import re

_STRING = rb"""(?:(?<!\w)(r?[ft]|[ft]r))?('{3}|"{3}|'|")"""
_IN_CODE = re.compile(rb"#.*|" + _STRING, re.IGNORECASE)
_IN_FIELD = re.compile(rb"[{}]|" + _STRING, re.IGNORECASE)
_PARAMETERS = rb"\[(?:[^][]|\[(?:[^][]|\[[^][]*+\])*+\])*+\]"
_GENERIC = re.compile(rb"(?m)^([ \t]*+(?:async def|def|class|type) \w++)(%s)" % _PARAMETERS)
_ALIAS = re.compile(rb"(?m)^([ \t]*+)type (\w++)(?=[\s\\]*+=)")
_HANDLER = re.compile(rb"(?m)^([ \t]*+except\*?) ([\w.]++), ?([\w., ]++):")
_LAZY = re.compile(rb"(?m)^([ \t]*+)lazy( ++)(import|from)\b")
_BRACKETS = rb"[([{](?:[^][(){}]|[([{](?:[^][(){}]|[([{][^][(){}]*+[])}])*+[])}])*+[])}]"
_UNPACKING = re.compile(rb"([([{]\s*+)(\*\*?+)(?=(?:[^][(){},]|%s)+?\sfor\b)" % _BRACKETS)


def _blank(text: bytes) -> bytes:
    return re.sub(rb"\r?\n", rb"\\\g<0>", re.sub(rb"[^\r\n]", b" ", text))


def _field_end(source: bytes, position: int) -> int:
    depth = 1
    while depth and (token := _IN_FIELD.search(source, position)):
        depth += {b"{": 1, b"}": -1}.get(token[0], 0)
        position = _string_end(source, token, []) if token[2] else token.end()
    return position


def _string_end(source: bytes, start: re.Match[bytes], edits: list[tuple[int, int, bytes]]) -> int:
    """A field that 3.11 refuses becomes `{_}`, whose value is unknown."""
    prefix, quote, position = start[1], start[2], start.end()
    tokens = re.compile(rb"\\[^{]|" + quote + (rb"|\{\{?" if prefix else b""))
    if prefix:
        edits.append((*start.span(1), prefix.lower().replace(b"t", b"f")))
    while token := tokens.search(source, position):
        position = token.end()
        if token[0] == quote:
            break
        if token[0] == b"{":
            position = _field_end(source, position)
            field = source[token.start() : position]
            if quote in field or b"\\" in field or (b"\n" in field and len(quote) == 1):
                edits.append((token.start(), position, b"{_}" + _blank(field).replace(b" ", b"", 3)))
    return position


def _with_older_strings(source: bytes) -> bytes:
    edits: list[tuple[int, int, bytes]] = []
    position = 0
    while token := _IN_CODE.search(source, position):
        position = _string_end(source, token, edits) if token[2] else token.end()
    rewritten = bytearray(source)
    for start, end, text in reversed(edits):
        rewritten[start:end] = text
    return bytes(rewritten)


def in_older_syntax(source: bytes) -> bytes:
    source = _GENERIC.sub(lambda match: match[1] + _blank(match[2]), _with_older_strings(source))
    source = _UNPACKING.sub(lambda match: match[1] + b"~" * len(match[2]), source)  # whose value is unknown
    source = _LAZY.sub(rb"\1\3\2    ", source)
    return _HANDLER.sub(rb"\1(\2,\3):", _ALIAS.sub(rb"\1\2     ", source))
