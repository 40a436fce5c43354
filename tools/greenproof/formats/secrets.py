"""Credentials that are known by their shape, wherever they stand."""

import functools
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from greenproof.formats.placeholders import is_opaque, is_placeholder

_KEY_LINE = r"-----%s [A-Z ]*PRIVATE KEY[A-Z ]*-----"
_KEY_TEXT = r"(?:[\s\w+/=:,]|-\w|\\+[rn/])"

# In RE2's syntax. Where there is a group, only that is the secret.
# A prefix that also ends ordinary words, as `sk-` ends `task-`, needs its `\b`.
SHAPES = {
    "a private key": rf"{_KEY_LINE % 'BEGIN'}(?:{_KEY_TEXT}*{_KEY_LINE % 'END'}|(?:\s+[\w+/=]{{16,}})+)",
    "a JWT": r"eyJ[\w-]{8,}={0,2}\.(?:e[wy3][\w-]+={0,2}\.[\w-]*|[\w-]*(?:\.[\w-]{8,}){3})",
    "an Anthropic key": r"sk-ant-[a-z]+\d\d-[\w-]{20,}",
    "an OpenAI key": r"sk-(?:proj|svcacct|admin|None)-[\w-]{20,}|sk-[[:alnum:]]{20}T3BlbkFJ[[:alnum:]]{20}",
    "a Stripe key": r"\b[sr]k_(?:live|test)_[[:alnum:]]{16,}|whsec_[[:alnum:]+/]{24,}",
    "an API key": r"\b(?:c?sk[-_](?:[a-z0-9]{2,4}-){0,2}|ek_)[[:alnum:]]{32,}|\bsk-lf-[0-9a-f-]{36}",
    "a GitHub token": r"gh[pousr]_[[:alnum:]]{36,}|github_pat_\w{40,}",
    "a GitLab token": r"gl(?:pat|ptt|dt|rt)-[\w-]{20,}",
    "an AWS access key": r"(?:AKIA|ASIA)[A-Z0-9]{16}\b",
    "an Amazon Bedrock key": r"\bABSK[[:alnum:]+/]{60,}=*|bedrock-api-key-[[:alnum:]+/]{40,}=*",
    "a Google API key": r"AIza[\w-]{35}",
    "a Google OAuth credential": r"ya29\.[\w.-]{30,}|GOCSPX-[\w-]{24,}|\b1//0[\w-]{40,}",
    "a Slack token": r"xox[abeprs]-\d[\w-]{20,}|xapp-\d-[\w-]{20,}",
    "a Slack webhook": r"hooks\.slack\.com/services/T\w+/B\w+/(\w{20,})",
    "a Discord webhook": r"discord\.com/api/webhooks/\d+/([\w-]{40,})",
    "a Hugging Face token": r"\bhf_[[:alnum:]]{34,}",
    "a Groq key": r"gsk_[[:alnum:]]{48,}",
    "an xAI key": r"\bxai-[[:alnum:]]{60,}",
    "a Replicate token": r"\br8_[[:alnum:]]{37,}",
    "a Perplexity key": r"pplx-[[:alnum:]]{40,}",
    "a Pinecone key": r"pcsk_\w{40,}",
    "a LangSmith key": r"lsv2_(?:pt|sk)_\w{32,}",
    "a Tavily key": r"tvly-(?:[a-z]+-)?[[:alnum:]]{30,}",
    "an NVIDIA key": r"nvapi-[\w-]{60,}",
    "a Databricks token": r"\bdapi[0-9a-f]{32}",
    "a DigitalOcean token": r"do[opr]_v1_[0-9a-f]{64}",
    "an npm token": r"\bnpm_[[:alnum:]]{36,}",
    "a PyPI token": r"pypi-AgE[\w-]{50,}",
    "a Docker Hub token": r"dckr_pat_[\w-]{24,}",
    "a SendGrid key": r"\bSG\.[\w-]{22}\.[\w-]{43}",
    "a Shopify token": r"shp(?:at|ca|pa|ss)_[0-9a-fA-F]{32}",
    "a Vault token": r"\bhv[sb]\.[\w-]{24,}",
    "a Telegram bot token": r"\d{8,10}:AA[\w-]{33}",
    "a password in a URL": r"://[^\s:/?#@\"'<>\\]*:([^\s/?#\"'<>\\]+)@[\w\[]",
    "a bearer token": r"\b[Bb]earer +([\w.~+/-]{16,}=*)",
    "a Basic credential": r"\bBasic +([[:alnum:]+/]{8,}=*)",
}
ANY_SHAPE = re.sub(r"\((?!\?)", "(?:", "|".join(SHAPES.values()))
_BASE64 = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/_-"
_BLOB_MARGIN = 120

Span = tuple[int, int]


class Token(NamedTuple):
    start: int
    end: int
    what: str


def byte_options() -> Any:
    import re2

    options = re2.Options()
    options.encoding, options.log_errors, options.max_mem = re2.Options.Encoding.LATIN1, False, 64 << 20
    return options


@functools.cache
def linear(pattern: str) -> Any:
    """A pattern over bytes that takes linear time on any input."""
    import re2

    return re2.compile(pattern.encode(), byte_options())


def _is_inside_blob(data: bytes, start: int, end: int) -> bool:
    """A long enough stretch of base64 holds any short prefix by chance."""
    before, after = data[max(0, start - _BLOB_MARGIN) : start], data[end : end + _BLOB_MARGIN]
    left, right = len(before) - len(before.rstrip(_BASE64)), len(after) - len(after.lstrip(_BASE64))
    return left > 0 and (left + right >= _BLOB_MARGIN or end - start > 3 * _BLOB_MARGIN)


def _is_login(encoded: bytes) -> bool:
    import binascii

    try:
        login = binascii.a2b_base64(encoded + b"==")
    except binascii.Error:
        return False
    return bool(re.fullmatch(rb"[ -~]*:[ -~]*", login)) and not all(map(is_placeholder, login.split(b":")))


def _may_be_real(what: str, value: bytes) -> bool:
    if what == "a private key":
        return re.search(rb"[\w+/]{16}", value) is not None
    if what == "a Basic credential":
        return _is_login(value)
    if what == "a bearer token" and not is_opaque(value):
        return False
    is_filler = len(value) >= 20 and len(set(value[-16:])) <= 2
    return not (is_filler or value.endswith(b"EXAMPLE") or is_placeholder(value))


def spans_of(pattern: str, data: bytes) -> Iterator[Span]:
    return (match.span() for match in linear(pattern).finditer(data))


def find_tokens(data: bytes, spans: Iterable[Span]) -> Iterator[Token]:
    """Those of the matches of `ANY_SHAPE` that may be real."""
    for start, end in spans:
        what, match = next((w, m) for w, shape in SHAPES.items() if (m := linear(shape).match(data, start)))
        if what == "a password in a URL" and data.startswith(b"sha256:", end - 1):
            continue  # an image's tag and digest
        if match.lastindex:
            start, end = match.span(1)
            if what == "a bearer token":
                what = shape_of(data[start:end]) or what
        elif what != "a private key" and _is_inside_blob(data, start, end) and b"." not in data[start:end]:
            continue
        if _may_be_real(what, data[start:end]):
            yield Token(start, end, what)


def shape_of(value: bytes) -> str | None:
    return next((token.what for token in find_tokens(value, spans_of(ANY_SHAPE, value))), None)


def redact(text: str) -> str:
    """The text with a `*` for each character of a known credential, so that columns stay."""
    data = text.encode("ascii", "replace")
    for start, end, _ in find_tokens(data, spans_of(ANY_SHAPE, data)):
        text = text[:start] + re.sub(r"[^\r\n]", "*", text[start:end]) + text[end:]
    return text
