"""The `[policy]` table."""

from typing import Annotated

from greenproof.core.settings.declare import Safe, Table, setting


class PolicySettings(Table):
    label: Annotated[
        str | None,
        setting(Safe.SAME, "The pull-request label that a loosening needs, in place of a trailer."),
    ] = None
