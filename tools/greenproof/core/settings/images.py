"""The `[images]` table."""

from typing import Annotated

from greenproof.core.settings.declare import Safe, Table, setting


class ImageSettings(Table):
    compose: Annotated[
        list[str] | None,
        setting(Safe.COMPUTED, "The canonical compose files. Default: this project's own."),
    ] = None
    bind: Annotated[
        dict[str, str],
        setting(Safe.MORE, "Ties `file:name` to the compose service whose image it must equal."),
    ] = {}
