"""Running pytest afresh and offline, for a repro command, `release --verify` and `add`."""

import contextlib
import os
import re
import shlex
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from greenproof.core.outcomes import FAILURES, SEED_VARIABLE, UNMASK_VARIABLE, Session, read_sessions
from greenproof.core.project import Project
from greenproof.core.run_context import FOLDER_VARIABLE, MODE_VARIABLE, ROOT_VARIABLE
from greenproof.formats.register import covers

COLLECT_SECONDS = 120


class OutOfTime(Exception):
    pass


class Rerun(Struct):
    arguments: list[str]
    variables: dict[str, str] = {}

    def __str__(self) -> str:
        assignments = [f"{name}={shlex.quote(value)}" for name, value in self.variables.items()]
        return " ".join([*assignments, shlex.join(["python", "-m", "pytest", *self.arguments])])

    def unmasked(self) -> str:
        """The command for a listed test, which fails only without the register."""
        return f"{UNMASK_VARIABLE}=1 {self}"


class Pytest:
    """A child that the plugin guards, with a temporary folder and a process group of its own."""

    def __init__(self, project: Project, rerun: Rerun, pipes: tuple[int, ...] = ()) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="greenproof-probe-", ignore_cleanup_errors=True)
        self.folder = Path(self._folder.name)
        (self.folder / "run").mkdir()
        dropped = ("PYTEST_CURRENT_TEST", MODE_VARIABLE, SEED_VARIABLE)
        env = {name: value for name, value in os.environ.items() if name not in dropped} | rerun.variables
        env |= {ROOT_VARIABLE: str(project.root), FOLDER_VARIABLE: str(self.folder / "run")}
        env |= {UNMASK_VARIABLE: "1", "TMPDIR": str(self.folder)}
        with open(self.folder / "output", "wb") as output:
            self.process = subprocess.Popen(
                [sys.executable, "-m", "pytest", *rerun.arguments],
                cwd=project.root,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                pass_fds=pipes,
                start_new_session=True,
            )

    def output(self) -> str:
        return (self.folder / "output").read_text(errors="replace")

    def close(self) -> None:
        if self.process.returncode is None:  # not yet waited for, so the id is still its own
            with contextlib.suppress(ProcessLookupError, PermissionError):
                if hasattr(os, "killpg"):
                    os.killpg(self.process.pid, signal.SIGKILL)
            self.process.kill()
            self.process.wait()
        self._folder.cleanup()


def run_once(project: Project, rerun: Rerun, deadline: float | None = None) -> tuple[Session, str]:
    """What the session recorded, and what pytest printed."""
    with contextlib.closing(Pytest(project, rerun)) as child:
        try:
            child.process.wait(deadline and max(deadline - time.monotonic(), 0))
        except subprocess.TimeoutExpired:
            raise OutOfTime from None
        return next(iter(read_sessions(child.folder / "run")), Session()), child.output()


def outcome_of(session: Session, listed: str) -> str:
    """`failed` if any of its parameters did, else `passed` if one did, else `skipped` or `absent`."""
    outcomes = {outcome for test, outcome in session.outcomes.items() if covers(listed, test)}
    if not outcomes.isdisjoint((*FAILURES, "xfailed")):
        return "failed"
    return "absent" if not outcomes else "skipped" if outcomes.isdisjoint(("passed", "xpassed")) else "passed"


def collected_ids(project: Project, path: str) -> list[str]:
    """Empty when pytest cannot collect the file."""
    with contextlib.suppress(OutOfTime):
        session, _ = run_once(
            project, Rerun(["--collect-only", "-q", f"./{path}"]), time.monotonic() + COLLECT_SECONDS
        )
        return [*session.outcomes, *session.left_out]
    return []


def parse_repro(command: str) -> Rerun | None:
    """The pytest call in a repro command, with its seeds and zone. Nothing else in it is run."""
    lexer = shlex.shlex(command, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    try:
        words = list(lexer)
        start = next(i for i, word in enumerate(words) if os.path.basename(word) in ("pytest", "py.test"))
    except (ValueError, StopIteration):
        return None
    end = next((i for i, word in enumerate(words) if i > start and re.fullmatch(r"[|&;<>()]+", word)), None)
    pairs = (word.partition("=") for word in words[:start])
    variables = {name: value for name, _, value in pairs if name in ("PYTHONHASHSEED", SEED_VARIABLE, "TZ")}
    return Rerun(words[start + 1 : end], variables)


def repeats(project: Project, test: str, repro: str, count: int) -> Iterator[tuple[Rerun, str, str]]:
    """Each repeat, its outcome and its output. They alternate between the repro and the test on new seeds."""
    recorded = parse_repro(repro)
    for index in range(count):
        seed = str(int.from_bytes(os.urandom(4)))
        alone = Rerun([test], {"PYTHONHASHSEED": seed, SEED_VARIABLE: seed})
        rerun = recorded if recorded and index % 2 == 0 else alone
        session, output = run_once(project, rerun)
        if rerun is recorded and outcome_of(session, test) == "absent":  # it names a test that is gone
            recorded, rerun = None, alone
            session, output = run_once(project, rerun)
        yield rerun, outcome_of(session, test), output
