"""The receipts that `greenproof run` leaves under `.greenproof/runs/`."""

from typing import Literal

import msgspec
from msgspec import Struct

from greenproof.core.files import STATE_FOLDER
from greenproof.core.finding import Place, Unjudged
from greenproof.core.outcomes import Session
from greenproof.core.project import Project, once

Mode = Literal["guarded", "unguarded", "live"]
Isolation = Literal["kernel", "python", "none"]
RECEIPT_FILE = "receipt.json"


class Receipt(Struct, kw_only=True):
    version: Literal[1] = 1
    command: str  # for display: the program's name, as arguments can hold secrets
    mode: Mode
    isolation: Isolation
    exit_code: int
    commit: str | None = None
    ci_job: str | None = None  # `ci.yml:test` on GitHub, the job's name elsewhere, None outside CI
    sessions: list[Session] = []
    metric_files: dict[str, str] = {}  # SHA-256 of each `hygiene.metric` file that the run wrote


@once
def current_runs(project: Project) -> list[Receipt]:
    """The recorded runs, failed and live ones too. Empty when there is none."""
    receipts = []
    for path in sorted((project.root / STATE_FOLDER).glob(f"runs/*/{RECEIPT_FILE}")):
        try:
            receipts.append(msgspec.json.decode(path.read_bytes(), type=Receipt))
        except msgspec.DecodeError as error:
            raise Unjudged(
                f"is damaged: {error}", Place(project.relative(path)), "run the tests again"
            ) from None
    return receipts
