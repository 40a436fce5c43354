"""The fixtures of `greenproof.testing`, and the check of every script after each test.

PYTEST_DONT_REWRITE
"""

import sys
from collections.abc import Generator
from types import ModuleType
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from greenproof.core.project import Project
    from greenproof.testing import FakeClock, FixedRandom, Script, SequentialIds


def start(config: pytest.Config, project: "Project") -> None:
    config.pluginmanager.import_plugin(__name__)


def clock() -> "FakeClock":
    """A clock that moves only when told to, and records its sleeps."""
    from greenproof.testing import FakeClock

    return FakeClock()


def ids() -> "SequentialIds":
    """Gives `id-1`, `id-2` and so on, or UUIDs that count."""
    from greenproof.testing import SequentialIds

    return SequentialIds()


def rng() -> "FixedRandom":
    """A `random.Random` whose `random()` is always 0.5."""
    from greenproof.testing import FixedRandom

    return FixedRandom(0.5)


def script() -> "Script[Any]":
    """A scripted fake with no steps yet: `script.add(...)`."""
    from greenproof.testing import Script

    return Script()


def _is_taken(registry: Any, name: str) -> bool:
    """One that asks for its own name, as `def clock(clock)` does, builds on ours."""
    return any(name not in other.argnames for other in registry.getfixturedefs(name, registry.session) or ())


def pytest_plugin_registered(plugin_name: str, plugin: object, manager: pytest.PytestPluginManager) -> None:
    """Of two plugins' fixtures with one name pytest takes the later, so ours are offered only if free."""
    if plugin_name == "funcmanage":
        offered = ModuleType(f"{__name__}.offered")
        for function in (clock, ids, rng, script):
            if not _is_taken(plugin, function.__name__):
                setattr(offered, function.__name__, pytest.fixture(function))
        manager.register(offered)


def _faults(*, unused: bool, given: tuple[object, ...] = ()) -> list[str]:
    # Until a test imports the kit there is no script, and no reason to load it.
    module = sys.modules.get("greenproof.testing.script")
    return list(module.settle(unused=unused, given=given)) if module else []


def _fail_on(faults: list[str]) -> None:
    if faults:
        pytest.fail("\n".join(faults), pytrace=False)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup() -> None:
    # Scripts made during collection belong to the tests that get or call them.
    _faults(unused=False)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, None, None]:
    __tracebackhide__ = True
    try:
        yield
    except BaseException as error:
        for fault in _faults(unused=False):
            error.add_note(fault)
        raise
    _fail_on(_faults(unused=True, given=tuple((getattr(item, "funcargs", None) or {}).values())))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_teardown() -> Generator[None, None, None]:
    __tracebackhide__ = True
    yield
    _fail_on(_faults(unused=False))
