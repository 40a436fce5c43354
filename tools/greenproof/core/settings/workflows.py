"""The `[workflows]` table."""

from typing import Annotated, Literal

from greenproof.core.settings.contracts import Contract
from greenproof.core.settings.declare import Reason, Safe, Table, setting


class RequiredCheck(Table):
    check: Annotated[str, setting(Safe.SAME, "The name of a required status check.")]
    runs: Annotated[list[str], setting(Safe.MORE, "Commands without whose success it cannot pass.")] = []
    may_skip: Annotated[list[str], setting(Safe.FEWER, "Jobs that their own `if` may skip.")] = []
    may_fail: Annotated[list[str], setting(Safe.FEWER, "Jobs whose failure it may accept.")] = []
    branches: Annotated[
        list[str] | None, setting(Safe.COMPUTED, "The protected branches. Default: the default branch.")
    ] = None
    merge_queue: Annotated[bool, setting(Safe.HIGHER, "Whether a merge queue waits for it too.")] = False

    def __post_init__(self) -> None:
        if self.branches == [] or not all(text.strip() for text in (self.check, *self.runs)):
            raise ValueError("`check`, `branches` and each of `runs` must not be empty")


class Assumption(Table):
    """What something that cannot be read does. It is named by one of `command`, `uses` and `step`."""

    reason: Reason
    command: Annotated[str | None, setting(Safe.SAME, "A command, with arguments.")] = None
    uses: Annotated[str | None, setting(Safe.SAME, "An action or a called workflow.")] = None
    step: Annotated[str | None, setting(Safe.SAME, "A step's id or name.")] = None
    runs: Annotated[list[str], setting(Safe.FEWER, "Commands that have succeeded when it does.")] = []
    accepts: Annotated[
        list[Literal["success", "failure", "cancelled", "skipped"]] | None,
        setting(Safe.SAME, "It fails unless each job that its job needs has one of these results."),
    ] = None

    def __post_init__(self) -> None:
        if sum(bool(name and name.strip()) for name in (self.command, self.uses, self.step)) != 1:
            raise ValueError("needs exactly one of `command`, `uses` and `step`")


class WorkflowSettings(Table):
    required: Annotated[list[RequiredCheck], setting(Safe.MORE, "Required status checks.")] = []
    contract: Annotated[list[Contract], setting(Safe.MORE, "Statements that workflows must keep true.")] = []
    assume: Annotated[list[Assumption], setting(Safe.FEWER, "What code that cannot be read does.")] = []
    known: Annotated[
        dict[str, str | bool], setting(Safe.FEWER, "Values that the files do not show, such as `vars.X`.")
    ] = {}

    def __post_init__(self) -> None:
        for path in self.known:
            if not path.startswith(("github.", "vars.")):
                raise ValueError(
                    f"`known` takes quoted paths that start with `github.` or `vars.`, not `{path}`"
                )
