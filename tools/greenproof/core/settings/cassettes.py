"""The `[cassettes]` table."""

from typing import Annotated

from msgspec import field

from greenproof.core.settings.declare import Safe, Table, setting

DEFAULT_PATH = "**/cassettes/**"


class Schema(Table):
    path: Annotated[str, setting(Safe.SAME, "The cassettes that must fit it.")]
    file: Annotated[str, setting(Safe.SAME, "The JSON Schema.")]


class CassetteSettings(Table):
    paths: Annotated[list[str], setting(Safe.MORE, "Where the cassettes are.")] = field(
        default_factory=lambda: [DEFAULT_PATH]
    )
    allow_headers: Annotated[list[str], setting(Safe.FEWER, "More headers that may hold a real value.")] = []
    max_kb: Annotated[int, setting(Safe.LOWER, "The largest size of a cassette, in KB.", gt=0)] = 5120
    schema: Annotated[list[Schema], setting(Safe.MORE, "JSON Schemas for formats of your own.")] = []
