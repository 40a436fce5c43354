"""What one session of pytest or unittest did."""

import time
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from greenproof.core.files import write_atomically
from greenproof.core.finding import Unjudged

# `masked` is a failure that the quarantine register kept from blocking. `live` was left out for its mark.
Outcome = Literal["passed", "failed", "masked", "skipped", "xfailed", "xpassed", "live"]
FAILURES = ("failed", "masked")
PASSES = ("passed", "xpassed")
MASKED_PREFIX = "quarantined"  # begins the `<skipped>` message of a masked failure in JUnit
COMMIT_PROPERTY = "greenproof.commit"
SEED_VARIABLE = "GREENPROOF_SEED"  # seeds `random` before any conftest loads
UNMASK_VARIABLE = "GREENPROOF_UNMASK"  # the register is not applied, so that a repro command can fail


class Failure(Struct, omit_defaults=True):
    where: str = ""  # the file, line and phase. No message, as one can hold a secret.
    seed: int | None = None  # of `random`, in the process that ran the test
    worker: str = ""  # under xdist
    passed_later: bool = False  # a retry passed


class Session(Struct, omit_defaults=True):
    # By test id, with the path relative to the project's root, in the order in which the tests began.
    outcomes: dict[str, Outcome] = {}
    id: str = ""
    python: str = ""
    revision: str = ""  # the commit, and `+digest` of the changes that were not committed
    hash_seed: int | None = None
    seed_options: list[str] = []  # of plugins that shuffle, such as `--randomly-seed=7`
    retry_options: list[str] = []  # of plugins that retry, such as `--reruns`, however they were set
    failures: dict[str, Failure] = {}
    orders: dict[str, list[str]] = {}  # what each xdist worker with a failure ran
    stopped_early: bool = False  # by -x, an interrupt or an error in collection
    modules: list[str] = []  # files that were collected
    skipped_paths: list[str] = []  # files and folders that were skipped as a whole, as by `importorskip`
    left_out: list[str] = []  # tests and classes that were found in them and did not run
    partly_skipped: list[str] = []  # tests with a subtest that was skipped or xfailed
    marked_off: list[str] = []  # tests that were skipped or xfailed under a `skip` or `xfail` mark
    forgiven: list[str] = []  # tests that raised, and that a hook reported as passed, skipped or xfailed
    unrecorded_in: str = ""  # the Python in which pytest ran without the plugin, so nothing else is known

    def ran_before(self, test: str) -> list[str]:
        failure = self.failures.get(test)
        order = self.orders.get(failure.worker if failure else "") or list(self.outcomes)
        return order[: order.index(test)] if test in order else []


def refuse_unrecorded(sessions: list[Session]) -> None:
    if python := next((session.unrecorded_in for session in sessions if session.unrecorded_in), None):
        raise Unjudged(
            f"pytest ran without greenproof's plugin in {python}, so its tests were not recorded",
            fix="install greenproof in that environment, remove `-p no:greenproof`, or add `-p greenproof` "
            "if plugins do not load by themselves; then run the tests with `greenproof run --fresh`",
        )


def session_id() -> str:
    """Sorts by time."""
    return f"{time.time_ns():020}"


def save_session(run_folder: Path, name: str, session: Session) -> None:
    write_atomically(run_folder / f"session-{name}.json", msgspec.json.encode(session))


def read_sessions(run_folder: Path) -> list[Session]:
    """The sessions of a run so far, oldest first."""
    paths = sorted(run_folder.glob("session-*.json"))
    return [msgspec.json.decode(path.read_bytes(), type=Session) for path in paths]


def take_sessions(run_folder: Path) -> list[Session]:
    """Read and remove the sessions of a finished run, for its receipt."""
    sessions = read_sessions(run_folder)
    for path in run_folder.glob("session-*.json"):
        path.unlink()
    return sessions
