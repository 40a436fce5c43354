"""Assertions on GitHub workflows, for pytest. It is the model behind `greenproof check workflows`.

Nothing is written, and a question that cannot be decided raises `Unjudged`.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec

from greenproof.core.finding import Finding, Unjudged
from greenproof.core.project import Project
from greenproof.core.settings.workflows import WorkflowSettings
from greenproof.formats.actions.model import Job, Step, Workflow, workflow_named
from greenproof.formats.actions.runs.simulation import Setup, Simulation, simulate
from greenproof.guards.workflows.judge import with_contracts
from greenproof.guards.workflows.proofs import prove

__all__ = ["Finding", "Job", "Simulation", "Step", "Unjudged", "Workflow", "Workflows"]


class Workflows:
    """The workflows of the repository that holds `path`, with the facts that its settings state."""

    def __init__(self, path: str | Path = ".") -> None:
        self._project = Project(path, static=True)

    def __getitem__(self, file: str) -> Workflow:
        return workflow_named(self._project, file)

    def simulate(
        self,
        file: str,
        event: str = "pull_request",
        *,
        branch: str | None = None,
        tag: str | None = None,
        action: str | None = None,
        changed: Sequence[str] = (),
        fail: Sequence[str] = (),
        cancel: Sequence[str] = (),
        values: Mapping[str, str | bool] = {},
    ) -> Simulation:
        """Each job's result, as `simulation["test"]`, when the named jobs fail and no other does."""
        return simulate(
            self._project, self[file], Setup(event, branch, tag, action, changed, fail, cancel, values)
        )

    def required(
        self,
        check: str,
        *,
        runs: Sequence[str] = (),
        may_skip: Sequence[str] = (),
        may_fail: Sequence[str] = (),
        branches: Sequence[str] | None = None,
        merge_queue: bool = False,
    ) -> list[Finding]:
        """The errors of a `[[workflows.required]]` table with these values."""
        table = {"check": check, "runs": runs, "may-skip": may_skip, "may-fail": may_fail}
        return self._errors(required=[table | {"branches": branches, "merge-queue": merge_queue}])

    def contract(self, workflow: str, job: str | None = None, **assertions: object) -> list[Finding]:
        """The errors of a `[[workflows.contract]]` table, with `only_on` for `only-on`."""
        table = {key.replace("_", "-"): value for key, value in assertions.items()}
        return self._errors(contract=[{"name": "the contract", "workflow": workflow, "job": job, **table}])

    def leaky_gates(self) -> list[Finding]:
        return self._errors()

    def _errors(self, **tables: Any) -> list[Finding]:
        project = Project(self._project.root, static=True)
        asked, stated = msgspec.convert(tables, WorkflowSettings), project.settings.workflows
        asked.assume, asked.known = stated.assume, stated.known
        project.settings = msgspec.structs.replace(project.settings, workflows=asked)
        judgement = with_contracts(
            project, lambda project, targets: prove(project, targets, finds_gates=not tables)
        )
        for problem in judgement.problems:
            raise Unjudged(problem.cause, problem.place, problem.fix)
        return [finding for finding in judgement.findings if not finding.only_warns]
