"""The receipts that `greenproof run` leaves under `.greenproof/runs/`."""

import os
from collections import defaultdict
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct, field

from greenproof.core.files import STATE_FOLDER, read_bytes, state_folder, write_atomically
from greenproof.core.finding import Place, Unjudged, counted
from greenproof.core.outcomes import Session
from greenproof.core.project import Project, once
from greenproof.core.tree import Tree, differences, snapshot

Mode = Literal["guarded", "unguarded", "live"]
Isolation = Literal["kernel", "python", "none"]
RECEIPT_FILE = "receipt.json"
UNFINISHED = -1000  # the exit code of a run that is still going, or was killed
RUN_AGAIN = "run the tests again with `greenproof run`"
RUN_AFRESH = "run the tests again with `greenproof run --fresh`"


class Receipt(Struct, kw_only=True):
    version: Literal[1] = 1
    id: str = field(default_factory=lambda: os.urandom(8).hex())  # its folder, unique across machines
    command: str  # for display: the program's name, as arguments can hold secrets
    mode: Mode
    isolation: Isolation
    exit_code: int
    commit: str | None = None
    ci_job: str | None = None  # `ci.yml:test` on GitHub, the job's name elsewhere, None outside CI
    sessions: list[Session] = []
    metric_files: dict[str, str] = {}  # SHA-256 of each `hygiene.metric` file that the run wrote
    breaches: list[str] = []  # how it broke isolation, in words
    key: str = ""  # a digest that is equal for runs of the same command
    replaces: list[str] = []  # earlier runs, which a copied folder may bring back
    shard: tuple[int, int] | None = None
    platform: str = ""  # such as `CPython 3.12 on linux x86_64`
    tree: Tree | None = None
    outputs: list[str] = []  # data files beside source and tests that the run wrote
    rewritten: list[str] = []  # Python files that were written while it ran
    arcs_digest: str | None = None  # of the coverage data beside the receipt

    @property
    def label(self) -> str:
        shard = " (shard {}/{})".format(*self.shard) if self.shard else ""
        return f"`{self.command}`{shard}"


def run_folder(root: Path, receipt: Receipt) -> Path:
    return root / STATE_FOLDER / "runs" / receipt.id


def save_receipt(project: Project, receipt: Receipt) -> None:
    """A receipt that names no tree is for the project as it is now."""
    receipt.tree = receipt.tree or snapshot(project)
    try:
        data = msgspec.json.encode(receipt)
    except UnicodeEncodeError as error:
        raise Unjudged(f"the name {error.object!a} is not UTF-8", fix="rename the file") from None
    write_atomically(state_folder(project.root, "runs", receipt.id) / RECEIPT_FILE, data)


def receipt_paths(root: Path) -> list[Path]:
    return sorted((root / STATE_FOLDER).glob(f"runs/*/{RECEIPT_FILE}"))


def read_receipt(project: Project, path: Path) -> Receipt:
    name = project.relative(path)
    try:
        receipt = msgspec.json.decode(read_bytes(project.root, name, limit=1 << 30), type=Receipt)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise Unjudged(f"is damaged, or from another version: {error}", Place(name), RUN_AFRESH) from None
    receipt.id = path.parent.name
    return receipt


def staleness(project: Project, receipt: Receipt, others: list[Receipt]) -> list[str]:
    """How the project differs from the one that `receipt` is about."""
    outputs = {path for run in (receipt, *others) for path in run.outputs}
    return list(differences(project, receipt.tree or Tree(), outputs))


def _refuse_stale(project: Project, receipt: Receipt, runs: list[Receipt]) -> None:
    if receipt.exit_code == UNFINISHED:
        raise Unjudged(f"the run of {receipt.label} did not finish", fix=f"let it end, or {RUN_AFRESH}")
    if changes := staleness(project, receipt, runs):
        more = f", and {counted(len(changes) - 3, 'more change')}" if changes[3:] else ""
        cause = f"the run of {receipt.label} is stale: {', '.join(changes[:3])}{more}"
        raise Unjudged(cause, fix=RUN_AGAIN)
    if receipt.rewritten:
        cause = f"was written while {receipt.label} ran, so the run may be of other code"
        raise Unjudged(cause, Place(receipt.rewritten[0]), f"write it first, then {RUN_AGAIN}")


def _refuse_missing_shards(runs: list[Receipt]) -> None:
    """Each shard must have come from as many jobs and platforms as the others of its set."""
    sets: dict[tuple[bool, int], dict[int, set[tuple[str, str | None]]]] = defaultdict(dict)
    for run in runs:
        if run.shard:
            index, total = run.shard
            sets[run.mode == "live", total].setdefault(index, set()).add((run.platform, run.ci_job))
    for (_, total), seen in sets.items():
        fullest = max(seen.values(), key=len)
        if missing := [i for i in range(1, total + 1) if len(seen.get(i, ())) < len(fullest)]:
            names = ", ".join(f"{index}/{total}" for index in missing[:10])
            absent = sorted({platform for platform, _ in fullest - seen.get(missing[0], set())})
            where = f" for {' and '.join(absent)}" if len(fullest) > 1 else ""
            fix = f"copy each shard's {STATE_FOLDER}/ here (upload-artifact needs `include-hidden-files`)"
            raise Unjudged(f"missing shard{'s' * (len(missing) > 1)} {names}{where}", fix=fix)


@once
def current_runs(project: Project) -> list[Receipt]:
    """The recorded runs, failed and live ones too. Empty when there is none.

    Raises `Unjudged` if one is damaged, unfinished or of another tree, or if a shard is missing.
    """
    runs = [read_receipt(project, path) for path in receipt_paths(project.root)]
    replaced = {earlier for run in runs for earlier in run.replaces}
    runs = [run for run in runs if run.id not in replaced]
    for run in runs:
        _refuse_stale(project, run, runs)
    _refuse_missing_shards(runs)
    return runs
