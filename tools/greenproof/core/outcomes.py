"""What one pytest session did, as the plugin records it under `greenproof run`."""

from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

# `masked` is a failure that the quarantine register kept from blocking. `live` was left out for its mark.
Outcome = Literal["passed", "failed", "masked", "skipped", "xfailed", "xpassed", "live"]


class Session(Struct):
    outcomes: dict[str, Outcome] = {}  # by test id, with the path relative to the project's root


def save_session(run_folder: Path, name: str, session: Session) -> None:
    (run_folder / f"session-{name}.json").write_bytes(msgspec.json.encode(session))


def take_sessions(run_folder: Path) -> list[Session]:
    """Read and remove the sessions of a finished run, oldest first, for its receipt."""
    paths = sorted(run_folder.glob("session-*.json"), key=lambda path: path.stat().st_mtime_ns)
    sessions = [msgspec.json.decode(path.read_bytes(), type=Session) for path in paths]
    for path in paths:
        path.unlink()
    return sessions
