"""Values that their name gives away, such as what stands under `client_secret`."""

import functools
import re
from collections.abc import Iterable, Iterator
from typing import Literal
from urllib.parse import unquote_to_bytes

from greenproof.formats.cassettes.encodings import STRING_CONTENT, unescape
from greenproof.formats.placeholders import is_opaque, is_placeholder, without_scheme
from greenproof.formats.secrets import Span, shape_of
from greenproof.guards.cassettes import PERSONAL, SECRET
from greenproof.guards.cassettes.search.leak import Hit, shown
from greenproof.guards.cassettes.search.personal import is_phone

Kind = Literal["password", "credential", "token", "parameter", "phone"]
Context = Literal["field", "query", "prose"]

_KINDS = re.compile(
    # Cursors, model vocabulary, and switches such as `has_password`.
    r"(?P<none>(?:.*_)?(?:page|next|prev|previous|continuation|continue|cursor|sync|paging|pagination|scroll"
    r"|start|starting|resume|resumption|delta|change|marker|idempotency|request|client|eos|bos|pad|unk|sep"
    r"|cls|mask|stop|end|special|first|last|per|max|skip|forward|backward|offset|after|before|seek|batch"
    r"|public_?key|hashed)_?token"
    r"|(?:has|is|use|requires?|include|allow|with)_.*)"
    r"|(?P<password>.*(?:password|passwd|passphrase)s?|(?:.*_)?pwd)"
    r"|(?P<credential>.*(?:secret|apikey|credential|authorization)s?"
    r"|(?:.*_)?(?:cookie|j?sessionid|phpsessid|x_(?:amz|goog)_signature)"
    r"|(?:.*_)?(?:api|access|secret|private|subscription|licen[sc]e|signing|encryption|master|account|app"
    r"|application|auth|admin|functions|shared|service|session)_?keys?"
    r"|(?:.*_)?(?:access|refresh|id|auth|oauth|api|session|security|bearer|private|bot|secret)_?tokens?)"
    r"|(?P<token>.*token|(?:.*_)?(?:auth|jwt|bearer|code_verifier|pass(?:code)?|authorization_code"
    r"|client_assertion|secret_string|secret_key_base|(?:api_?key|token|secret)_value|(?:consumer|client|write"
    r"|ingest|openai|anthropic|azure|gemini|google|groq|mistral|cohere|stripe|aws|llm)_key))"
    r"|(?P<parameter>key|sig|signature|code|hmac|appid)"
    r"|(?P<phone>(?:.*_)?(?:(?:tele|cell|mobile)?phone|mobile|msisdn|tel|fax)(?:_?(?:number|no|num))?s?)"
)
_ENDING = (
    r"(?i:keys?|token|(?:access|api|auth|refresh)_?tokens|secrets?|secret_?string|(?:secret|key|token)_?value|key_?base"
    r"|assertion|pass|passw(?:or)?ds?|pwd"
    r"|passphrase|credentials?|auth|authorization|cookie|sess(?:ion)?id|sig|signature|jwt|bearer|verifier|code"
    r"|hmac|appid|phones?|mobile|msisdn|\btel|fax|(?:phone|mobile)[_-]?(?:numbers?|no|num))"
)
_SEPARATORS = (
    r"(?:\]|%5[Dd]|\*\*)?\\*[\"']?\s*(?:=>|[:=])"  # JSON, forms, headers, code and Markdown
    r"|\"\s*,\s*\"[Vv]alue\"\s*:|[\"']\s+(?:value|content)="  # a name and value pair, in JSON and in HTML
    r"|\"\r?\n(?:[\w-]+:[^\n]*\n)*\r?\n"  # a multipart field
    r"|>| is:? "  # XML; prose
)
NAMED_HINT = rf"{_ENDING}(?:{_SEPARATORS})"
_SEPARATOR = re.compile(_SEPARATORS.encode())
_NAME = re.compile(rb"(?i)(?:(?:api|access|secret) |(?<=%[0-9A-F]{2})|(?<!%)(?<!%[0-9A-F]))[a-z_][\w-]*$")
_QUOTED = rb'"(' + STRING_CONTENT + rb")\"|'([^'\n]*)'|\\+\"([^\"\\\n]*)\\+\""
_FIRST_QUOTED = re.compile(rb'\s*(?:(\[)\s*|\{\s*"value"\s*:\s*)?(?:' + _QUOTED + rb")")
_NEXT_QUOTED = re.compile(rb"\s*(,)\s*(?:" + _QUOTED + rb")")
_IN_QUERY = re.compile(rb"([^\s\"'`&<>#;\\\x01]{0,4000}[^\s\"'`&<>#;\\\x01.,)])")
_BARE = re.compile(
    rb"[ \t]*(?:\*\* +)?[`*]*"
    rb"((?:(?:Token|Key|Bearer) )?[^\s\"'`&<>,;(){}\[\]\\\x01]{0,4000}[\w=!/+])(?![\w(\[])"
)
_ELEMENT = re.compile(rb"(?:<!\[CDATA\[)?([^<\n]{1,4000}?)(?:\]\]>)?</")
_DIALLED = re.compile(rb" ?(\(?\d[\d ().-]{7,20}\d)(?![\w:/])")
_IN_PAGING = re.compile(rb'(?i)(?:pagin(?:g|ation)|cursor|next\w*)"\s*:\s*\{[^{}]*$')
# Where the name is not straight before its value: an option, a pair, and a pair that starts with its value.
LOOSE = (
    r" --[a-z-]*(?:key|token|secret|password) +[\"']?[\w+/=.~-]{16,}"
    r'|\[\s*"[\w-]*(?i:key|token|secret|password|authorization)"\s*,\s*"[\w+/=.~ -]{16,}"\s*\]'
    r'|\{\s*"value"\s*:\s*"[\w+/=.~-]{16,}"\s*,\s*"(?:name|key)"\s*:\s*"[\w-]+"'
)
_LOOSE_WORD = re.compile(rb"(?:Bearer |Token )?[\w+/=.~-]+")
_LINE = re.compile(rb"([^\r\n]+)")
_NOT_A_VALUE = re.compile(
    rb"(?i)https?://|arn:|[/~.][\w./-]*\.\w{2,5}$|(?:os\.|process\.env|self\.|settings\.|config\.|env[.:/])"
    rb"|(?:same-origin|[a-z]+(?:[_-][a-z]+)*[_-](?:key|token|secret|password))$"
)
_FILE_NAME = re.compile(
    rb"\.(?:pdf|png|jpe?g|gif|webp|txt|csv|jsonl?|xml|html|md|zip|gz|mp[34]|wav|docx|xlsx)$"
)
_SENTENCE = re.compile(
    rb"(?i)\b(?:the|an?|is|are|of|to|for|not|no|your|must|be|required|invalid|password|key)\b|[.?:]$"
)


@functools.lru_cache(maxsize=4096)
def kind_of(name: str) -> Kind | None:
    snake = re.sub(r"[\W_]+|(?<=[a-z0-9])(?=[A-Z])", "_", name[-80:]).strip("_").lower()
    match = _KINDS.fullmatch(snake)
    return None if not match or match.lastgroup == "none" else match.lastgroup  # type: ignore[return-value]


def _is_secret(kind: Kind, value: bytes, context: Context) -> bool:
    value = without_scheme(value)
    if len(value) < 4 or _NOT_A_VALUE.match(value) or is_placeholder(value):
        return False
    if kind == "parameter":
        return context == "query" and is_opaque(value, 20) and not _FILE_NAME.search(value)
    if kind == "token":
        return is_opaque(value)
    if context == "prose":
        return is_opaque(value, 8)
    if kind == "credential" and len(value) < 12 and value.isalpha():  # no machine issues a word
        return False
    is_sentence = b" " in value and _SENTENCE.search(value) and not re.search(rb"^[\w.-]+=\S{16}", value)
    return not is_sentence


def judge_named(name: str, value: bytes, context: Context) -> tuple[str, str] | None:
    """The rule that a value under this name breaks, and what to call the value."""
    kind = kind_of(name)
    if kind == "phone":
        return (PERSONAL, "a phone number") if is_phone(value) else None
    if kind is None or not _is_secret(kind, value, context):
        return None
    signs = context == "query" and name.lower().endswith(("sig", "signature"))
    return SECRET, shape_of(value) or ("a URL's signature" if signs else f"a value under {shown(name)}")


def _values(view: bytes, at: int, separator: bytes, before: bytes) -> Iterator[tuple[int, int, Context]]:
    context: Context = "field"
    if separator == b">":
        match = _ELEMENT.match(view, at) if before in (b"<", b":") else None
    elif separator.endswith(b"\n"):
        match = _LINE.match(view, at) if before == b'"' else None
    elif match := _FIRST_QUOTED.match(view, at):
        in_list = match[1]
        while match:
            yield *match.span(match.lastindex or 0), "prose" if b"is" in separator else "field"
            match = _NEXT_QUOTED.match(view, match.end()) if in_list else None
    elif (
        separator.endswith(b"=")
        and (match := _IN_QUERY.match(view, at))
        and _is_query(view, before, match.end())
    ):
        context = "query"
    elif (match := _BARE.match(view, at)) and not (b'"' in separator and match[1].isdigit()):
        context = "prose"
    if match:
        yield *match.span(1), context


def _is_query(view: bytes, before: bytes, end: int) -> bool:
    return before in (b"", b"?", b"&", b";", b"#", b"[") or view[end : end + 1] == b"&"


def find_named(view: bytes, spans: Iterable[Span], data: bytes) -> Iterator[Hit]:
    """`view` is `data` with what was already read blanked out."""
    read_to = 0
    for start, end in spans:
        if start < read_to - 100:  # or `key=key=...` would be read once for each name in it
            continue
        separator = _SEPARATOR.search(view, start, end)
        name = separator and _NAME.search(view, max(0, start - 50), separator.start())
        if not (separator and name and kind_of(label := name[0].decode())):
            continue
        if label == "token" and _IN_PAGING.search(view, max(0, start - 200), start):
            continue
        if kind_of(label) == "phone" and (number := _DIALLED.match(view, end)) and b" " in number[1]:
            if is_phone(number[1]):
                yield Hit(*number.span(1), PERSONAL, "a phone number")
            continue
        before = view[max(0, name.start() - 1) : name.start()]
        before = b"[" if separator[0].startswith(b"%5") else before
        for first, last, context in _values(view, end, separator[0], before):
            read_to = read_to if context == "field" else last
            value = unquote_to_bytes(data[first:last]) if context == "query" else unescape(data[first:last])
            if verdict := judge_named(label, value, context):
                yield Hit(first, last, *verdict)


def find_loosely_named(view: bytes, spans: Iterable[Span]) -> Iterator[Hit]:
    for start, end in spans:
        name, value, *more = _LOOSE_WORD.finditer(view, start, end)
        label = (more[-1] if more else name)[0].decode().lstrip("-")
        if is_opaque(without_scheme(value[0])) and (verdict := judge_named(label, value[0], "prose")):
            yield Hit(*value.span(), *verdict)
