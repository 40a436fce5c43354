"""Puts a pytest process under a guard: the one above it, or else one of its own."""

import atexit
import contextlib
import gc
import os
import sys
import threading
import traceback
from collections.abc import Generator
from typing import TYPE_CHECKING

import pytest

from greenproof.core.project import Project
from greenproof.core.run_context import MODE_VARIABLE
from greenproof.plugin.offline.blame import Session
from greenproof.plugin.offline.live import LiveTests
from greenproof.sandbox import layer, ledger, processes
from greenproof.sandbox.layer.callers import PYTEST_PID_VARIABLE
from greenproof.sandbox.layer.socket_patches import patch_sockets
from greenproof.sandbox.plan import GUARD_VARIABLE, Plan
from greenproof.sandbox.writes.allowed import within

if TYPE_CHECKING:
    from greenproof.sandbox.guard import Guard

# Options of pytest and its plugins that name a place which they write while tests run.
_REPORT_OPTIONS = (
    *("xmlpath", "log_file", "basetemp", "debug", "report_log", "htmlpath", "allure_report_dir"),
    *("json_report_file", "output", "store_durations_path", "memray_bin_path"),
)


def _is_embedded() -> bool:
    """Whether a host program called `pytest.main()`, and will go on afterwards."""
    return not any(f.f_code.co_name.endswith("console_main") for f, _ in traceback.walk_stack(None))


def _obstacle_to_forking() -> str | None:
    if sys.platform != "linux":
        return "it needs Linux"
    if _is_embedded():
        return "pytest runs inside another program; start that with `greenproof run`"
    tracer = getattr(sys.gettrace(), "__module__", None)
    if tracer in ("bdb", "pdb") or {"pydevd", "debugpy"} & sys.modules.keys():
        return "a debugger is attached"
    if max(threading.active_count(), processes.thread_count()) > 1:
        return "a plugin has started a thread; use `greenproof run`"
    return None


def _fork_supervisor(guard: "Guard") -> None:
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


def _set_environment(variables: dict[str, str]) -> None:
    for name in os.environ.keys() - variables.keys():
        del os.environ[name]
    os.environ.update(variables)


def _conclude_at_exit(guard: "Guard", owner: int) -> None:
    if os.getpid() == owner:
        with contextlib.closing(guard):
            breaches = guard.conclude()
        if breaches:
            sys.stdout.flush()
            os._exit(1)


class _Embedded:
    """With no parent to give the verdict, it has to be in what `pytest.main()` returns."""

    def __init__(self, guard: "Guard") -> None:
        self._guard, self._broke = guard, False

    def conclude(self) -> None:
        with contextlib.closing(self._guard):
            self._broke = bool(self._guard.conclude())

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_cmdline_main(self) -> Generator[None, int, int]:
        code = yield  # pytest has cleaned up by now, and so called `conclude`
        return pytest.ExitCode.TESTS_FAILED if self._broke and not code else code


def _own_guard(config: pytest.Config, project: Project, cleanup: contextlib.ExitStack) -> Plan:
    from greenproof.sandbox.guard import Guard

    guard = Guard(project, {})
    if (obstacle := _obstacle_to_forking()) is None:
        _fork_supervisor(guard)
    else:
        guard.announce(obstacle)
        if _is_embedded():
            config.pluginmanager.register(embedded := _Embedded(guard))
            cleanup.callback(embedded.conclude)
        else:
            atexit.register(_conclude_at_exit, guard, os.getpid())
    _set_environment(guard.environment)
    return guard.plan


def _drop_refilled_variables(plan: Plan) -> None:
    """make's `include .env` and `uv run --env-file` read the file where the Python layer cannot."""
    from greenproof.sandbox.credentials.env_files import assignments
    from greenproof.sandbox.credentials.variables import is_kept

    for name, line in assignments(plan.hidden_files):
        value = os.environ.get(name)
        if value and value in line and not is_kept(name, value, plan.keep_env):
            del os.environ[name]


def _report_paths(config: pytest.Config, plan: Plan) -> list[str]:
    named = [getattr(config.option, name, None) for name in _REPORT_OPTIONS]
    for name, base in (("cache_dir", config.rootpath), ("log_file", "")):
        with contextlib.suppress(ValueError):  # its plugin is switched off
            named.append(config.getini(name) and os.path.join(base, config.getini(name)))
    paths = (
        os.path.join(config.invocation_params.dir, p) for p in named if p and isinstance(p, str | os.PathLike)
    )
    return list(filter(None, (within(plan.tree, os.path.realpath(path)) for path in paths)))


class _Reports:
    def __init__(self, current: layer.Layer) -> None:
        self._layer = current

    @pytest.hookimpl(tryfirst=True)
    def pytest_configure(self, config: pytest.Config) -> None:
        for path in _report_paths(config, self._layer.plan):
            self._layer.writable.append(path)
            ledger.record(self._layer.plan, ledger.Entry("report", path))


def start(config: pytest.Config, project: Project) -> None:
    mode = os.environ.get(MODE_VARIABLE, "guarded")
    config.pluginmanager.register(LiveTests(mode), "greenproof-live")
    if mode != "guarded":
        return
    cleanup = contextlib.ExitStack()
    cleanup.callback(_set_environment, dict(os.environ))
    plan = Plan.load(os.environ.get(GUARD_VARIABLE))
    if plan is None or plan.root != os.path.realpath(project.root):
        plan = _own_guard(config, project, cleanup)
    elif plan.hidden_files and PYTEST_PID_VARIABLE not in os.environ:
        _drop_refilled_variables(plan)
    os.environ[PYTEST_PID_VARIABLE] = str(os.getpid())
    current = layer.enter(plan)
    cleanup.callback(layer.leave, current)
    for part in ("network", "writes"):  # now, before a test can replace what they import
        current.part(part)
    patch_sockets(cleanup, supervised=plan.is_supervised)
    session = Session(current, cleanup)
    for plugin in (_Reports(current), session, session.variables):
        config.pluginmanager.register(plugin)
    if _is_embedded():  # otherwise the guard stays until the process ends, to cover `atexit`
        config.add_cleanup(cleanup.close)
