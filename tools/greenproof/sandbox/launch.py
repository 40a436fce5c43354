"""Starting the command of `greenproof run`."""

import contextlib
import os
import signal
import subprocess
from collections.abc import Callable

from msgspec import Struct

from greenproof.core.evidence import Isolation, Mode
from greenproof.core.finding import Unjudged
from greenproof.core.project import Project
from greenproof.core.run_context import BELOW_PYTEST
from greenproof.sandbox.guard import Guard, with_startup
from greenproof.sandbox.messages import say

Task = Callable[[], object]
_UNISOLATED = {
    "live": "only live tests run, with network and credentials",
    "unguarded": "tests have the network, credentials and the working tree",
}


class Ended(Struct, frozen=True):
    exit_code: int  # the command's, or 1 if that was 0 and it broke isolation
    isolation: Isolation
    breaches: list[str] = []


def _run_on_windows(command: list[str], env: dict[str, str], guard: Guard | None, meanwhile: Task) -> int:
    if guard:
        guard.announce("it needs Linux")
    with subprocess.Popen(command, env=env) as child:
        handler = signal.signal(signal.SIGINT, signal.SIG_IGN)  # the console sends it to the child too
        try:
            meanwhile()
            return child.wait()
        finally:
            signal.signal(signal.SIGINT, handler)


def _run_on_posix(command: list[str], env: dict[str, str], guard: Guard | None, meanwhile: Task) -> int:
    from greenproof.sandbox.kernel.parent import Parent

    parent = Parent(guard)
    try:
        child = subprocess.Popen(command, env=env, close_fds=False, preexec_fn=parent.confine)
    except BaseException:
        parent.abandon()
        raise
    child.returncode = parent.wait(child.pid, meanwhile)
    return child.returncode if child.returncode >= 0 else 128 - child.returncode


def _run(command: list[str], env: dict[str, str], guard: Guard | None, meanwhile: Task) -> int:
    env = {name: value for name, value in env.items() if name not in BELOW_PYTEST}  # a test may start a run
    try:
        return (_run_on_windows if os.name == "nt" else _run_on_posix)(command, env, guard, meanwhile)
    except OSError as error:
        raise Unjudged(f"cannot start {command[0]}: {error.strerror}") from None


def launch(
    project: Project, command: list[str], mode: Mode, variables: dict[str, str], meanwhile: Task
) -> Ended:
    """Run `command` to its end, with `variables` added to what it may see of the environment.

    `meanwhile` is called once the command has started. Its connections wait until that returns.
    """
    if mode != "guarded":
        say(f"isolation: none (--{mode}: {_UNISOLATED[mode]})")
        return Ended(_run(command, with_startup(os.environ | variables), None, meanwhile), "none")
    with contextlib.closing(Guard(project, variables)) as guard:
        code = _run(command, guard.environment, guard, meanwhile)
        breaches = guard.conclude()
        isolation: Isolation = "kernel" if guard.plan.is_supervised else "python"
        return Ended(code or int(bool(breaches)), isolation, breaches)
