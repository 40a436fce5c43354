"""Puts a pytest process under a guard: the one above it, or else one of its own."""

import contextlib
import os
import traceback

import pytest

from greenproof.core.project import Project
from greenproof.core.run_context import MODE_VARIABLE
from greenproof.plugin.offline.blame import Session
from greenproof.plugin.offline.live import LiveTests
from greenproof.plugin.offline.runner_files import RunnerFiles
from greenproof.sandbox import layer
from greenproof.sandbox.credentials.assignments import drop_refilled_variables
from greenproof.sandbox.layer.callers import PYTEST_PID_VARIABLE
from greenproof.sandbox.layer.socket_patches import patch_sockets
from greenproof.sandbox.plan import GUARD_VARIABLE, Plan


def _is_embedded() -> bool:
    """Whether a host program called `pytest.main()`, and will go on afterwards."""
    return not any(f.f_code.co_name.endswith("console_main") for f, _ in traceback.walk_stack(None))


def _set_environment(variables: dict[str, str]) -> None:
    for name in os.environ.keys() - variables.keys():
        del os.environ[name]
    os.environ.update(variables)


def start(config: pytest.Config, project: Project) -> None:
    mode = os.environ.get(MODE_VARIABLE, "guarded")
    config.pluginmanager.register(LiveTests(mode), "greenproof-live")
    if mode != "guarded":
        return
    cleanup = contextlib.ExitStack()
    cleanup.callback(_set_environment, dict(os.environ))
    plan = Plan.load(os.environ.get(GUARD_VARIABLE))
    if plan is None or plan.root != os.path.realpath(project.root):
        from greenproof.plugin.offline.own_guard import start_guard

        guard = start_guard(config, project, cleanup, embedded=_is_embedded())
        plan = guard.plan
        _set_environment(guard.environment)
    elif PYTEST_PID_VARIABLE not in os.environ:
        drop_refilled_variables(plan)
    os.environ[PYTEST_PID_VARIABLE] = str(os.getpid())
    current = layer.enter(plan)
    cleanup.callback(layer.leave, current)
    for part in ("network", "writes"):  # now, before a test can replace what they import
        current.part(part)
    patch_sockets(cleanup, supervised=plan.is_supervised)
    session = Session(current, cleanup)
    for plugin in (RunnerFiles(current), session, session.variables):
        config.pluginmanager.register(plugin)
    if _is_embedded():  # otherwise the guard stays until the process ends, to cover `atexit`
        config.add_cleanup(cleanup.close)
