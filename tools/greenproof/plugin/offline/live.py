"""The marks `live` and `expects_block`, and which tests each mode runs."""

from collections.abc import Generator
from typing import Any

import pytest

from greenproof.core.finding import counted
from greenproof.plugin.offline.reports import EXPECTS_BLOCK_MARK, LIVE_MARK, is_live

_KEY = "greenproof-live"


class LiveTests:
    def __init__(self, mode: str) -> None:
        self._mode = mode
        self._left_out = 0

    def pytest_configure(self, config: pytest.Config) -> None:
        for line in (
            f"{LIVE_MARK}: needs the network or credentials, and runs only under `greenproof run --live`",
            f"{EXPECTS_BLOCK_MARK}(*destinations): tries to connect on purpose, to exercise a fallback",
        ):
            config.addinivalue_line("markers", line)

    def _leave_out(self, config: pytest.Config, items: list[pytest.Item], *, live: bool) -> None:
        if left_out := [item for item in items if is_live(item) == live]:
            items[:] = [item for item in items if is_live(item) != live]
            config.hook.pytest_deselected(items=left_out)

    def pytest_deselected(self, items: list[pytest.Item]) -> None:
        if self._mode != "live":
            self._left_out += sum(map(is_live, items))

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(
        self, config: pytest.Config, items: list[pytest.Item]
    ) -> Generator[None, None, None]:
        yield  # a conftest may add the mark
        self._leave_out(config, items, live=self._mode != "live")
        getattr(config, "workeroutput", {})[_KEY] = self._left_out
        if self._mode != "guarded":
            for item in items:
                if item.get_closest_marker(EXPECTS_BLOCK_MARK):
                    item.add_marker(pytest.mark.skip(reason=f"nothing blocks it under --{self._mode}"))

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        self._left_out = max(self._left_out, getattr(node, "workeroutput", {}).get(_KEY, 0))

    def pytest_terminal_summary(self, terminalreporter: "pytest.TerminalReporter") -> None:
        if self._left_out:
            tests = counted(self._left_out, "live test")
            terminalreporter.line(f"greenproof: {tests} left out; `greenproof run --live` runs them")
