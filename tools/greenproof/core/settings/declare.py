"""How a setting is declared: what it means, and which way it can move without weakening the gate."""

import enum
from typing import Annotated, Any

from msgspec import Meta, Struct


class Safe(enum.Enum):
    """The safe direction. An optional setting that is left unset counts as its loosest value."""

    HIGHER = "higher"  # numbers, dates, and true over false
    LOWER = "lower"
    MORE = "more"  # each old item stays, or an item at least as strict replaces it
    FEWER = "fewer"  # each new item was there before, or one at least as loose was
    WIDER = "wider"  # a pattern that selects all that the old one did
    NARROWER = "narrower"
    SAME = "same"  # once it is set, any change can weaken
    FREE = "free"  # no effect on a verdict
    NESTED = "nested"  # a table: its own settings say
    COMPUTED = "computed"  # guards/policy compares what the value amounts to, such as the files selected


def setting(safe: Safe, description: str, **constraints: Any) -> Meta:
    return Meta(description=description, extra={"safe": safe}, **constraints)


Reason = Annotated[str, setting(Safe.FREE, "Why this is needed.", pattern=r"\S")]


class Table(Struct, rename="kebab", forbid_unknown_fields=True):
    """A TOML table. Raise ValueError in `__post_init__` for a fault that the types cannot express."""
