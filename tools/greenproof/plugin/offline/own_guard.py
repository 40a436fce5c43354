"""The guard of a plain `pytest`, which has no `greenproof run` above it."""

import atexit
import contextlib
import gc
import os
import sys
import threading
import traceback
from collections.abc import Generator
from types import ModuleType

import pytest

from greenproof.core.project import Project
from greenproof.sandbox import processes
from greenproof.sandbox.guard import Guard
from greenproof.sandbox.layer.callers import project_file
from greenproof.sandbox.plan import Plan


def _obstacle_to_forking(embedded: bool) -> str | None:
    if sys.platform != "linux":
        return "it needs Linux"
    if embedded:
        return "pytest runs inside another program; start that with `greenproof run`"
    tracer = getattr(sys.gettrace(), "__module__", None)
    if tracer in ("bdb", "pdb") or {"pydevd", "debugpy"} & sys.modules.keys():
        return "a debugger is attached"
    if max(threading.active_count(), processes.thread_count()) > 1:
        return "a plugin has started a thread; use `greenproof run`"
    return None


def _fork_supervisor(guard: Guard) -> None:
    """Returns in the child, which goes on as pytest."""
    from greenproof.sandbox.kernel.parent import Parent
    from greenproof.sandbox.kernel.signals import exit_like

    sys.stdout.flush()
    sys.stderr.flush()
    parent = Parent(guard)
    gc.freeze()  # or each process copies every shared page at its next collection
    if (child := os.fork()) == 0:
        return parent.confine()
    code = int(pytest.ExitCode.INTERNAL_ERROR)
    try:
        with contextlib.closing(guard):
            ended = parent.wait(child)
            code = 1 if guard.conclude() and not ended else ended
    except BaseException:
        traceback.print_exc()
    finally:
        exit_like(code)


def _loaded_the_projects_plugin(config: pytest.Config, plan: Plan) -> bool:
    """`-p` loads it before us, with the developer's credentials. Only a new start undoes that."""

    def is_the_projects(module: object) -> bool:
        is_theirs = isinstance(module, ModuleType) and not module.__name__.startswith("greenproof.")
        return is_theirs and bool(project_file(plan, getattr(module, "__file__", None) or "<none>"))

    is_plain_pytest = not is_the_projects(sys.modules["__main__"])  # a script must not run twice
    return is_plain_pytest and any(map(is_the_projects, config.pluginmanager.get_plugins()))


def _conclude_at_exit(guard: Guard, owner: int) -> None:
    if os.getpid() == owner:
        with contextlib.closing(guard):
            breaches = guard.conclude()
        if breaches:
            sys.stdout.flush()
            os._exit(1)


class _Embedded:
    """With no parent to give the verdict, it has to be in what `pytest.main()` returns."""

    def __init__(self, guard: Guard) -> None:
        self._guard, self._broke = guard, False

    def conclude(self) -> None:
        with contextlib.closing(self._guard):
            self._broke = bool(self._guard.conclude())

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_cmdline_main(self) -> Generator[None, int, int]:
        code = yield  # pytest has cleaned up by now, and so called `conclude`
        return pytest.ExitCode.TESTS_FAILED if self._broke and not code else code


def start_guard(
    config: pytest.Config, project: Project, cleanup: contextlib.ExitStack, *, embedded: bool
) -> Guard:
    guard = Guard(project, {})
    if (obstacle := _obstacle_to_forking(embedded)) is None:
        _fork_supervisor(guard)
        if _loaded_the_projects_plugin(config, guard.plan):
            os.chdir(config.invocation_params.dir)
            os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], guard.environment)
    else:
        guard.announce(obstacle)
        if embedded:
            config.pluginmanager.register(verdict := _Embedded(guard))
            cleanup.callback(verdict.conclude)
        else:
            atexit.register(_conclude_at_exit, guard, os.getpid())
    return guard
