"""The `[cassettes]` table."""

from typing import Annotated

from msgspec import field

from greenproof.core.settings.declare import Safe, Table, setting


class CassetteSettings(Table):
    paths: Annotated[list[str], setting(Safe.MORE, "Where the cassettes are.")] = field(
        default_factory=lambda: ["**/cassettes/**"]
    )
    allow_headers: Annotated[list[str], setting(Safe.FEWER, "More headers that may hold a real value.")] = []
