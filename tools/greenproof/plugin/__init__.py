"""The pytest plugin. It does nothing outside `greenproof run` unless the project has settings.

Every pytest start imports this file, so it imports next to nothing until it has found a project.
"""

import contextlib
import os
import sys
from collections.abc import Generator, Iterator
from importlib import import_module
from typing import TYPE_CHECKING

import pytest

from greenproof.core.locate import settings_root
from greenproof.core.run_context import FOLDER_VARIABLE, MODE_VARIABLE, ROOT_VARIABLE

if TYPE_CHECKING:
    from greenproof.core.project import Project

# Each has `start(config, project)`, called before any conftest loads.
PARTS = ("quarantine", "recorder", "fixtures", "measure")
_TEST_VARIABLE = "PYTEST_CURRENT_TEST"
_WAITING: "pytest.StashKey[Project]" = pytest.StashKey()


def _leave_the_run(config: pytest.Config) -> None:
    """A pytest that a test starts is that test's business, and no part of the run's evidence."""
    names = (ROOT_VARIABLE, FOLDER_VARIABLE, MODE_VARIABLE)
    hidden = {name: os.environ.pop(name) for name in names if name in os.environ}
    hidden[_TEST_VARIABLE] = os.environ[_TEST_VARIABLE]  # the inner session would leave it unset
    config.add_cleanup(lambda: os.environ.update(hidden))


def _find_root(config: pytest.Config) -> str | None:
    if root := os.environ.get(ROOT_VARIABLE):
        return root
    paths = [argument.partition("::")[0] for argument in config.known_args_namespace.file_or_dir]
    usual = [str(config.rootpath), str(config.invocation_params.dir)]
    defaults = [] if paths else [str(config.rootpath / path) for path in config.getini("testpaths")]
    existing = filter(os.path.exists, [*paths, *usual, *defaults])
    starts = dict.fromkeys(os.path.dirname(path) if os.path.isfile(path) else path for path in existing)
    return next(filter(None, map(settings_root, starts)), None)


@contextlib.contextmanager
def _starting() -> Iterator[None]:
    """Bad input becomes a usage error. Our modules load as they are, as rewriting asserts is slow."""
    finders = sys.meta_path[:]
    sys.meta_path[:] = [finder for finder in finders if type(finder).__name__ != "AssertionRewritingHook"]
    from greenproof.core.finding import Unjudged

    try:
        yield
    except Unjudged as error:
        fix = f"; {error.problem.fix}" if error.problem.fix else ""
        raise pytest.UsageError(f"greenproof: {error}{fix}") from None
    finally:
        sys.meta_path[:] = [*finders, *(finder for finder in sys.meta_path if finder not in finders)]


def pytest_addoption(pluginmanager: pytest.PytestPluginManager) -> None:
    """The first hook that a plugin gets, so the guard also covers the plugins that load later."""
    config = pluginmanager.get_plugin("pytestconfig")
    if isinstance(config, pytest.Config) and hasattr(config, "known_args_namespace"):
        _enter(config)


def _enter(config: pytest.Config) -> None:
    if _TEST_VARIABLE in os.environ:
        _leave_the_run(config)
    if (root := _find_root(config)) is None:
        return
    with _starting():
        from greenproof.core.project import Project
        from greenproof.plugin import offline

        project = config.stash[_WAITING] = Project(root)
        offline.start(config, project)


def _start_parts(config: pytest.Config) -> None:
    if project := config.stash.get(_WAITING, None):
        del config.stash[_WAITING]
        with _starting():
            for part in PARTS:
                import_module(f"{__name__}.{part}").start(config, project)


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Generator[None, None, None]:
    _start_parts(early_config)
    return (yield)


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: pytest.Config) -> None:
    _start_parts(config)  # when a conftest loaded the plugin, the hook above has passed
