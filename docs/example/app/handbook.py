"""The pages that answers come from, and a search over them."""

import re
from typing import NamedTuple


class Page(NamedTuple):
    name: str
    text: str


PAGES = (
    Page("refunds", "A refund is paid within five days of a return."),
    Page("shipping", "Shipping takes two days, and is free for orders over fifty euros."),
    Page("accounts", "Reset a password, or close an account, on the settings page."),
)


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w{4,}", text.lower()))


def search(question: str) -> Page:
    return max(PAGES, key=lambda page: len(_words(page.text) & _words(question)))
