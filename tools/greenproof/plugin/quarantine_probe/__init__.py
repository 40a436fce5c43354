"""Options that change what a test runs under. `diagnose` and its repro commands load this with `-p`.

It also keeps the tests in one process and in the order of the arguments. PYTEST_DONT_REWRITE
"""

from collections.abc import Generator

import pytest

from greenproof.plugin.quarantine_probe.knobs import Knobs
from greenproof.plugin.quarantine_probe.load import busy_processes, busy_threads

KNOBS = pytest.StashKey[Knobs]()
# What other plugins' options must be for a probe to be repeatable.
_STEADY = {
    "numprocesses": 0,
    "dist": "no",
    "randomly_reorganize": False,
    "randomly_reset_seed": False,
    "random_order_enabled": False,
    "maxfail": 0,
}


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("greenproof").addoption
    add("--probe-seed", type=int, metavar="N", help="seed `random` and NumPy")
    add("--probe-clock", metavar="TIME", help="start the clock at this local time, in ISO format")
    add("--probe-load", type=int, default=0, metavar="N", help="share a core with N busy processes")
    add("--probe-threads", type=int, default=0, metavar="N", help="keep N threads busy while each test runs")
    add("--probe-serve", metavar="IN,OUT", help="collect, then fork a probe for each request on these pipes")


def _turn_knobs(config: pytest.Config) -> None:
    options = config.known_args_namespace
    config.stash[KNOBS].seed(options.probe_seed)
    config.stash[KNOBS].set_clock(options.probe_clock)


def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    options = early_config.known_args_namespace
    early_config.stash[KNOBS] = Knobs(options.probe_load, options.probe_threads)
    _turn_knobs(early_config)


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> Generator[None, object, object]:
    changed = {name: value for name, value in _STEADY.items() if getattr(config.option, name, None)}
    is_needed = any(getattr(config.option, name) != value for name, value in changed.items())
    vars(config.option).update(changed)
    if config.option.probe_serve:
        from greenproof.plugin.quarantine_probe.forks import ForkServer

        config.pluginmanager.register(ForkServer(config, config.stash[KNOBS], is_needed))
    return (yield)


@pytest.hookimpl(wrapper=True)
def pytest_runtestloop(session: pytest.Session) -> Generator[None, object, object]:
    _turn_knobs(session.config)  # again, as a forked probe does, whatever the imports used up
    return (yield)


@pytest.hookimpl(wrapper=True, trylast=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, None, None]:
    knobs = item.config.stash[KNOBS]
    with busy_processes(knobs.processes), busy_threads(knobs.threads):
        return (yield)
