"""Telling a stand-in such as `<REDACTED>` from a value that may be real."""

import re

_MARKER = re.compile(
    rb"(?i)redact(?:ed)?|filtered|dummy|fake|test(?:ing)?|example|placeholder|masked|scrubbed|saniti[sz]ed"
    rb"|removed|hidden|mock(?:ed)?|sample|changeme|your|none|null|censored|stub|invalid|omitted|replaced"
    rb"|anonymi[sz]ed|obfuscated|stripped|elided|unused|empty|undefined|foo|foobar|not|x{3,}"
)
_NOUN = re.compile(
    rb"(?i)(?:api|access|auth)?(?:key|token)|api|access|auth|secret|password|pass|bearer|basic|client|id|sk"
    rb"|value|here|my|a|refresh|session|cookie|credentials?|org|organization|proj|project|string|str"
    rb"|true|false|required|optional|include|omit"
)
_COUNTING = rb"\d{1,3}|0+|0?1234(?:5(?:6(?:7(?:8(?:90?)?)?)?)?)?"
_WORD = re.compile(rb"[a-z]{1,12}\d{0,3}|[A-Z]{1,12}\d{0,3}|[A-Z][a-z]{1,11}|" + _COUNTING)
_TEMPLATE = re.compile(rb"(?:<.*>|\[.*\]|\$?\{.*\}|\$[A-Z_]+|%\(.*\)s|__.*__)|[A-Z]+(?:_[A-Z]+)+")
_BLANKED = re.compile(rb"[\w-]{0,13}(?:\*{3,}|\.{3}|\xe2\x80\xa6)\w{0,4}|(?:[0xX*#._ <>\[\]-]|\xe2\x80\xa2)*")
_SIGNIFICANT = re.compile(rb"[A-Za-z0-9\x80-\xff]+")
_SCHEME = re.compile(rb"(?i)(?:bearer|basic|token|key|api-?key|digest|bot) +")


def without_scheme(value: bytes) -> bytes:
    """An Authorization value without a leading word such as `Bearer`."""
    scheme = _SCHEME.match(value)
    return value[scheme.end() :] if scheme else value


def is_placeholder(value: bytes) -> bool:
    """Every word must be plain, so that `test-` before a real key does not pass."""
    value = without_scheme(value.strip())
    if _BLANKED.fullmatch(value):
        return True
    if len(value) > 400:
        return False
    is_marked, words, others = False, _SIGNIFICANT.findall(value), 0
    for word in words:
        is_word = _WORD.fullmatch(word)
        if _MARKER.fullmatch(word.rstrip(b"0123456789") if is_word else word):
            is_marked = True
        elif not _NOUN.fullmatch(word):
            others += 1
            if others > 3 or not is_word:
                return False
    return bool(words) and (is_marked or not others or _TEMPLATE.fullmatch(value) is not None)


def is_opaque(value: bytes, length: int = 16) -> bool:
    """One unbroken string that mixes letters with digits, or cases, as no word or identifier does."""
    if len(value) < length or not re.fullmatch(rb"[\w+/=.~%:|!*@#$^-]+", value):
        return False
    if re.search(rb"[A-Za-z]", value) and re.search(rb"\d", value):
        return True
    return len(re.findall(rb"[a-z][A-Z]", value)) * 7 > len(value) or value.isdigit()
