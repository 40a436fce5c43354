"""The `[quarantine]` table."""

from typing import Annotated

from greenproof.core.settings.declare import Safe, Table, setting


class QuarantineSettings(Table):
    # Moving the register is free: its entries are compared wherever it is.
    register: Annotated[str, setting(Safe.FREE, "The register of flaky tests.")] = "quarantine.yaml"
    max_days: Annotated[int, setting(Safe.LOWER, "The longest term of an entry.", ge=1, le=3650)] = 30
    max_renewals: Annotated[int, setting(Safe.LOWER, "How often an entry can be renewed.", ge=0)] = 2
    max_entries: Annotated[int, setting(Safe.LOWER, "The most entries at one time.", ge=0)] = 20
    grace_days: Annotated[
        int, setting(Safe.LOWER, "Days for which an expired entry spares other changes.", ge=0, le=3650)
    ] = 0
