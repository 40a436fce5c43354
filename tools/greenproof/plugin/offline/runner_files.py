"""Lets pytest and its plugins write the reports that their options name, also in the middle of a test."""

import contextlib
import os

import pytest

from greenproof.sandbox import layer, ledger
from greenproof.sandbox.plan import Plan
from greenproof.sandbox.writes.allowed import within

# Options of pytest and its plugins that name a place which they write while tests run.
_REPORT_OPTIONS = (
    *("xmlpath", "log_file", "basetemp", "debug", "report_log", "htmlpath", "allure_report_dir"),
    *("json_report_file", "output", "store_durations_path", "memray_bin_path"),
)


def _report_paths(config: pytest.Config, plan: Plan) -> list[str]:
    named = [getattr(config.option, name, None) for name in _REPORT_OPTIONS]
    for name, base in (("cache_dir", config.rootpath), ("log_file", "")):
        with contextlib.suppress(ValueError):  # its plugin is switched off
            named.append(config.getini(name) and os.path.join(base, config.getini(name)))
    paths = (
        os.path.join(config.invocation_params.dir, p) for p in named if p and isinstance(p, str | os.PathLike)
    )
    return list(filter(None, (within(plan.tree, os.path.realpath(path)) for path in paths)))


class RunnerFiles:
    def __init__(self, current: layer.Layer) -> None:
        self._layer = current

    @pytest.hookimpl(tryfirst=True)
    def pytest_configure(self, config: pytest.Config) -> None:
        for path in _report_paths(config, self._layer.plan):
            self._layer.writable.append(path)
            ledger.record(self._layer.plan, ledger.Entry("report", path))
