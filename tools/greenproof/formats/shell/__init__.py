"""Shell scripts: which commands they run, and how they can end. None of a script is executed."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from types import MappingProxyType
from typing import TYPE_CHECKING

from greenproof.core.project import Project, once

if TYPE_CHECKING:  # a check that finds its results in the cache imports none of the model
    from greenproof.formats.shell.results import Outcome
    from greenproof.formats.shell.script import Fill
    from greenproof.formats.yaml_tree import Node


@once
def _outcomes(project: Project) -> dict[Hashable, Outcome]:
    return {}


def run_step(
    project: Project,
    script: Node,
    *,
    shell: str | None = None,
    windows: bool = False,
    cwd: str | None = "",
    env: Mapping[str, str | None] = MappingProxyType({}),
    fill: Fill = lambda expression: None,
    goals: tuple[str, ...] = (),
) -> Outcome:
    """Follow a `run` scalar. `cwd` is from the top of the checkout, and None stands for an unknown value."""
    from greenproof.formats.shell.script import Script, filled, with_gaps, written
    from greenproof.formats.shell.step import follow

    text, outcomes = filled(written(project, script), fill), _outcomes(project)
    key = (script, text, shell, windows, cwd, goals, *env.items())
    if key not in outcomes:
        values = {name: with_gaps(value, f"${name}") for name, value in env.items()}
        folder = with_gaps(cwd, "working-directory")
        outcomes[key] = follow(
            project, Script(text, script.place, shell or "", windows, folder, values), goals
        )
    return outcomes[key]
