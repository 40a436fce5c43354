"""Whose code caused an event, and recording it."""

import sys
from collections.abc import Iterator
from types import FrameType

from greenproof.sandbox import processes
from greenproof.sandbox.ledger import Entry, Kind, record
from greenproof.sandbox.plan import Plan
from greenproof.sandbox.unmocked import os
from greenproof.sandbox.writes.allowed import within

PYTEST_PID_VARIABLE = "GREENPROOF_PYTEST_PID"  # the pytest process above, for where /proc cannot tell
TEST_VARIABLE = "PYTEST_CURRENT_TEST"
_OWN_FOLDER = os.path.dirname(os.path.dirname(__file__))
_PROGRAM = os.path.basename(sys.executable or "python")
_INSTALLED = ("site-packages", "dist-packages")
_RUNNER_PACKAGES = ("__main__", "pluggy", "_pytest", "execnet")
_PREFIXES = tuple({os.path.join(prefix, "") for prefix in (sys.prefix, sys.base_prefix)})


def package(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]


def frames() -> Iterator[FrameType]:
    """The stack from the caller outward, as far as the pytest hook that it runs in."""
    frame: FrameType | None = sys._getframe(1)
    while frame and package(frame) != "pluggy":
        if not frame.f_code.co_filename.startswith(_OWN_FOLDER):
            yield frame
        frame = frame.f_back


def passes_keyword(name: str) -> bool:
    """Some events leave an argument out, so look for its keyword in the calling function."""
    caller = next(frames(), None)
    return caller is not None and any(isinstance(c, tuple) and name in c for c in caller.f_code.co_consts)


def project_file(plan: Plan, filename: str) -> str | None:
    """The tree's name for a source file, unless it belongs to an installed package."""
    if filename.startswith("<") or any(name in filename for name in _INSTALLED):
        return None
    if any(filename.startswith(prefix) and not plan.tree.startswith(prefix[:-1]) for prefix in _PREFIXES):
        return None
    try:
        return within(plan.tree, filename) or within(plan.tree, os.path.realpath(filename))
    except OSError:  # the name is relative, and the working folder has gone
        return None


def project_frames(plan: Plan) -> Iterator[FrameType]:
    return (frame for frame in frames() if project_file(plan, frame.f_code.co_filename))


def current_test() -> str:
    return os.environ.get(TEST_VARIABLE, "").rpartition(" (")[0]


def _is_under_the_runner() -> bool:
    """A thread and an exit handler have neither a hook nor the main program beneath them."""
    frame: FrameType | None = sys._getframe()
    while frame and package(frame) not in _RUNNER_PACKAGES:
        frame = frame.f_back
    return frame is not None


def is_project_at_work(plan: Plan, *, in_test_process: bool) -> bool:
    """Whether a test or the project's code is running, and not just the runner or another tool."""
    if TEST_VARIABLE in os.environ or any(project_frames(plan)):
        return True
    if in_test_process:
        return not _is_under_the_runner()
    return sys.argv[:1] in (["-c"], ["-"], [""]) and "_pytest" not in sys.modules


def shown(plan: Plan, path: str) -> str:
    return os.path.relpath(path, plan.root).replace(os.sep, "/")


def _place(plan: Plan) -> str:
    """The project's innermost line, or else the library that acts by itself, as in a thread of its own."""
    for frame in project_frames(plan):
        return f" at {shown(plan, frame.f_code.co_filename)}:{frame.f_lineno}"
    libraries = [package(frame) for frame in frames() if "-packages" in frame.f_code.co_filename]
    return next((f" in {name}" for name in reversed(libraries) if name not in _RUNNER_PACKAGES), "")


def report(plan: Plan, kind: Kind, action: str, subject: str) -> None:
    owner = os.environ.get(PYTEST_PID_VARIABLE, "")
    lineage = processes.lineage(os.getpid()) or (os.getpid(), os.getppid())
    text = f"{_PROGRAM} {action} {subject}" + _place(plan)
    record(plan, Entry(kind, subject, text, (*lineage, *([int(owner)] if owner.isdigit() else []))))
