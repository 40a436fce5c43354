"""The `[workflows]` table."""

from typing import Annotated

from greenproof.core.settings.contracts import Contract
from greenproof.core.settings.declare import Safe, Table, setting


class RequiredCheck(Table):
    check: Annotated[str, setting(Safe.SAME, "The name of a required status check.")]
    runs: Annotated[list[str], setting(Safe.MORE, "Commands without whose success it cannot pass.")] = []
    may_skip: Annotated[list[str], setting(Safe.FEWER, "Jobs that their own `if` may skip.")] = []
    branches: Annotated[
        list[str] | None, setting(Safe.COMPUTED, "The protected branches. Default: the default branch.")
    ] = None
    merge_queue: Annotated[bool, setting(Safe.HIGHER, "Whether a merge queue waits for it too.")] = False


class WorkflowSettings(Table):
    required: Annotated[list[RequiredCheck], setting(Safe.MORE, "Required status checks.")] = []
    contract: Annotated[list[Contract], setting(Safe.MORE, "Statements that workflows must keep true.")] = []
