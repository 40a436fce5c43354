"""E-mail addresses, phone numbers and card numbers."""

import re
from collections.abc import Iterable, Iterator

from greenproof.formats.placeholders import is_opaque
from greenproof.formats.secrets import Span
from greenproof.guards.cassettes import PERSONAL, SECRET
from greenproof.guards.cassettes.search.leak import Hit

_ACCENTED = r"\xc3[\x80-\xbf]"
EMAIL = (
    rf"[[:alnum:]][\w.+-]*(?:{_ACCENTED})?@(?:[[:alnum:]](?:[[:alnum:]-]|{_ACCENTED})*\.)+"
    r"(?:[a-z]{2,}|[A-Z]{2,}|Com\b|Org\b|Net\b)"
)
PHONE = (
    r"\+[1-9](?:[ .()-]{0,2}\d){8,14}|(?:\([2-9]\d\d\) ?|\b[2-9]\d\d[.-])\d{3}[.-]\d{4}"
    r"|\b0[1-9]\d-\d{4}-\d{4}"  # a mobile's, in Korea and Japan
)
CARD = r"\b[2-6]\d{3}(?:\d{9,15}|(?:[ -]\d{4}){3}|[ -]\d{6}[ -]\d{4,5})\b"

# Without a list, `app@agent.tool` and `logo@2x.png` would be addresses.
_TOP_LEVEL = re.compile(
    rb"a[cdefgilmoqrstuwxz]|b[abd-jmnorstwyz]|c[acdfghik-oru-z]|d[ejkmoz]|e[cegrstu]|f[ijkmor]|g[ad-ilmnp-uwy]"
    rb"|h[kmnrtu]|i[del-oq-t]|j[emop]|k[eghimnprwyz]|l[abcikr-vy]|m[acdeghk-z]|n[acefgilopruz]|om"
    rb"|p[aefghklmrstwy]|qa|r[eosuw]|s[a-eghik-or-vxyz]|t[cdfghj-ortvwz]|u[agksyz]|v[acegiun]|w[fs]|y[et]"
    rb"|z[amw]|com|org|net|edu|gov|mil|int|info|biz|name|pro|dev|app|xyz|tech|cloud|online|site"
    rb"|store|email|mail|blog|live|life|club|space|website|digital|agency|studio|design|media|news|health|law"
    rb"|legal|bank|finance|capital|ventures|group|global|world|team|company|solutions|systems|services|network"
    rb"|software|consulting|academy|school|university|art|one|top|work|link|page|social|eco|coop|aero|travel"
    rb"|museum|asia|africa|berlin|london|nyc|paris|tokyo|swiss|cat|eus|scot|wales|inc|llc|ltd|gmbh|mobi|shop"
    rb"|care|clinic|dental|center|church|community|education|energy|engineering|events|expert|foundation|fund"
    rb"|guru|ninja|partners|photography|plus|rocks|today|vip|zone|icu|fun"
)
_RESERVED_TOP_LEVEL = (b"test", b"example", b"invalid", b"localhost", b"local", b"internal", b"lan", b"tld")
_CALLED_ADDRESS = re.compile(rb"(?i)(?:e-?mail\w*[\"']?\s*[:=]\s*[\"']|mailto:)$")
# A test account, a message's id, a cipher's name, and the address that GitHub shows for a person.
_NO_MAILBOX = re.compile(
    rb"(?:test(?:user)?\d{0,2}|[0-9a-fA-F.-]{24,})@.*|.*@(?:mail\.gmail|openssh|users\.noreply\.github)\.com"
)
_NOBODYS_DOMAIN = re.compile(
    rb"(?:^|\.)example\.[a-z]+(?:\.[a-z]{2})?$"
    rb"|(?:^|\.)(?:(?:your|my)-?(?:domain|company|email)|domain|company|test|acme|gserviceaccount)\.com$"
)
_NOBODYS_MAILBOX = re.compile(
    rb"git|(?:no|do-?not)[_-]?reply|support|help|info|sales|security|contact|privacy|legal|abuse|press|billing"
    rb"|hello|team|feedback|postmaster|webmaster|example|user(?:name)?|you|your[\w.-]*(?:name|email)|foo"
)
# Ranges that are kept for fiction, and North America's toll-free ones.
_NOBODYS_PHONE = re.compile(
    rb"1?(?:(?:\d{3})?55501\d\d|555\d{7}|8(?:00|33|44|55|66|77|88)\d{7}|0?1?23456789?0?)"
    rb"|(?:440?|0)(?:7700900|2079460|1632960)\d{3}|\d{0,3}(\d)\1{6,}"
)
_ISSUED = re.compile(
    rb"4\d{15}(?:\d{3})?|(?:5[1-5]|2[3-6]|22(?=[2-9])|27(?=[0-2])|35|62|65)\d{14}|6(?:011|4[4-9]\d)\d{12}"
    rb"|3[47]\d{13}|3[068]\d{12}"
)
# Published by payment providers for tests. Those made of three digits or fewer need no entry.
_TEST_CARDS = {
    b"378282246310005",
    b"371449635398431",
    b"4012888888881881",
    b"4000056655665556",
    b"5200828282828210",
}
_HARMLESS_CARD = re.compile(
    rb"400000\d+|3566002020360505|3530111333300000|2223003122003222|3056930009020004|6011000990139424"
    rb"|6011111111111117|378734493671000|30569309025904|38520000023237"
)
_LABEL = re.compile(rb"([\w-]*)[\"']?\s*[:=]\s*(?:\[[\s\d\",]*|[\"'])?$")
_NUMBER_LABEL = re.compile(
    r"(?i:\b|_)ids?$|[a-z]Ids?$|(?i:seed|time|stamp|hash|nonce|cursor|token|_at$|^id$)"
)
_BYLINE_BYTES = 1500
_INSTITUTION = re.compile(rb"Universi[td]|Institut|Research|Laborator|Department|College")
_ABSTRACT = re.compile(rb"\n[ #*]*+(?:Abstract|ABSTRACT)[ *]*+(?:\r?\n|\xe2\x80\x94)")
_CARD_LABEL = re.compile(r"(?i)card|\bpan\b|^cc|number")


def digits_of(value: bytes) -> bytes:
    return re.sub(rb"\D", b"", value)


def is_phone(value: bytes) -> bool:
    digits = digits_of(value)
    if not re.fullmatch(rb"[\d ().+-]+(?: ?(?:x|ext\.?) ?\d+)?", value) or not 7 <= len(digits) <= 15:
        return False
    return not _NOBODYS_PHONE.fullmatch(digits)


def _is_card(value: bytes, label: str, quoted: bool) -> bool:
    """One long number in ten passes the Luhn test, so one stored as a number needs a telling label."""
    digits = digits_of(value)
    if not _ISSUED.fullmatch(digits) or digits in _TEST_CARDS or len(set(digits)) <= 3:
        return False
    if _NUMBER_LABEL.search(label) or not ((quoted and len(digits) < 19) or _CARD_LABEL.search(label)):
        return False
    weighted = ((digit - 48) * (1 + place % 2) for place, digit in enumerate(reversed(digits)))
    return sum(number // 10 + number % 10 for number in weighted) % 10 == 0


def judge_card(start: int, value: bytes, label: str, quoted: bool) -> Iterator[Hit]:
    if _is_card(value, label, quoted):
        is_harmless = bool(_HARMLESS_CARD.fullmatch(digits_of(value))) or label.endswith("id_str")
        yield Hit(start, start + len(value), PERSONAL, "a card number", is_harmless)


def _is_in_byline(view: bytes, start: int, end: int) -> bool:
    """A paper prints its authors' addresses between their institutions and its abstract."""
    has_institution = _INSTITUTION.search(view, max(0, start - _BYLINE_BYTES), start)
    return bool(has_institution and _ABSTRACT.search(view, end, end + _BYLINE_BYTES))


def _has_real_ending(domain: bytes, before: bytes) -> bool:
    ending = domain.lower().rpartition(b".")[2]
    return bool(
        _TOP_LEVEL.fullmatch(ending) or (ending not in _RESERVED_TOP_LEVEL and _CALLED_ADDRESS.search(before))
    )


def find_emails(view: bytes, spans: Iterable[Span]) -> Iterator[Hit]:
    for start, end in spans:
        start += view[start - 1 : start + 1] in (b"\\n", b"\\t", b"\\r")
        mailbox, _, domain = view[start:end].rpartition(b"@")
        if re.search(rb"://(?:[^\s/@\"]*:)?$", view[max(0, start - 100) : start]):  # a URL's user
            if view[start - 1] == ord("/") and is_opaque(mailbox, 20):
                yield Hit(start, start + len(mailbox), SECRET, "a token in a URL")
        elif not (
            not mailbox
            or len(mailbox) > 64
            or view[end : end + 1] == b"("  # a matrix product
            or not _has_real_ending(domain, view[max(0, start - 40) : start])
            or _NOBODYS_DOMAIN.search(domain.lower())
            or _NOBODYS_MAILBOX.fullmatch(mailbox.lower())
        ):
            is_harmless = bool(_NO_MAILBOX.fullmatch(view, start, end)) or _is_in_byline(view, start, end)
            yield Hit(start, end, PERSONAL, "an e-mail address", is_harmless)


def _stands_alone(view: bytes, start: int, end: int) -> bool:
    """Not a part of a longer number, an id or base64."""
    glued_left = re.search(rb"(?:(?<!\\)[\w+]|\d[.-]|[A-Za-z]-)$", view[max(0, start - 2) : start])
    return not glued_left and not re.match(rb"\w|[.-]\d", view[end : end + 2])


def find_phones(view: bytes, spans: Iterable[Span]) -> Iterator[Hit]:
    for start, end in spans:
        if view[max(0, start - 2) : start] in (b"1-", b"1."):
            start -= 2
        if american := re.match(rb"\+1(?:\D*\d){10}(?!\d)", view[start:end]):
            end = start + american.end()
        value, digits = view[start:end], digits_of(view[start:end])
        is_decimal = re.fullmatch(rb"\+\d+\.\d+(?:[ -].*)?", value) and not american
        is_short = len(digits) < 10 or (value.startswith(b"+1") and not (american and digits[1] > ord("1")))
        if not (is_decimal or is_short) and _stands_alone(view, start, end) and is_phone(value):
            yield Hit(start, end, PERSONAL, "a phone number")


def find_cards(view: bytes, spans: Iterable[Span]) -> Iterator[Hit]:
    for start, end in spans:
        before, value, after = view[max(0, start - 60) : start], view[start:end], view[end : end + 6]
        in_table = not value.isdigit() and (re.search(rb"\b\d{4} $", before) or re.match(rb" \d{4}\b", after))
        if in_table or before.endswith((b".", b"/", b"-")) or not _stands_alone(view, start, end):
            continue
        label = _LABEL.search(before)
        is_number = (
            re.search(rb'(?:":|[\[,])\s*$', before) and re.match(rb"\s*[,\]}]|\n", after) and value.isdigit()
        )
        yield from judge_card(start, value, label[1].decode() if label else "", quoted=not is_number)
