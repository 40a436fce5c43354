"""Which tests a session found, before an argument, an option or a hook selected among them."""

import os
from collections import defaultdict
from collections.abc import Generator
from typing import Any

import pytest

from greenproof.core.outcomes import Session
from greenproof.core.run_context import MODE_VARIABLE
from greenproof.plugin.node_ids import TestIds
from greenproof.plugin.offline.reports import LIVE_MARK

_KEY = "greenproof-census"


class Census:
    """It only keeps pytest's nodes, and names them if the session is recorded."""

    def __init__(self, ids: TestIds) -> None:
        self.ids = ids
        self.in_live_run = os.environ.get(MODE_VARIABLE) == "live"
        self.nodes: dict[str, list[pytest.Item | pytest.Collector]] = defaultdict(list)
        self.found: dict[str, set[str]] = defaultdict(set)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        report = yield
        if report.skipped:
            self.nodes["skipped"].append(collector)
        elif isinstance(collector, pytest.Module | pytest.Class):
            self.nodes["modules" if isinstance(collector, pytest.Module) else "classes"].append(collector)
            self.nodes["tests"] += report.result
        return report

    def _name_nodes(self) -> None:
        self.nodes["live"] = [node for node in self.nodes["tests"] if node.get_closest_marker(LIVE_MARK)]
        for kind, nodes in self.nodes.items():
            self.found[kind].update(map(self.ids.of, nodes))

    def send(self, worker_output: dict[str, Any]) -> None:
        self._name_nodes()
        worker_output[_KEY] = {kind: list(ids) for kind, ids in self.found.items()}

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        for kind, ids in getattr(node, "workeroutput", {}).get(_KEY, {}).items():
            self.found[kind].update(ids)

    def fill(self, session: Session) -> None:
        self._name_nodes()
        found = self.found
        left_out = found["tests"] - found["classes"] - session.outcomes.keys()
        if not self.in_live_run:
            session.outcomes.update(dict.fromkeys(sorted(found["live"] & left_out), "live"))
        session.modules, session.skipped_paths = sorted(found["modules"]), sorted(found["skipped"])
        session.left_out = sorted(left_out - found["live"])
