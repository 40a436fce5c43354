"""Shell scripts: which commands they run, and how they can end. None of a script is executed."""

from __future__ import annotations

from collections.abc import Mapping
from types import MappingProxyType
from typing import TYPE_CHECKING

from greenproof.core.project import Project

if TYPE_CHECKING:  # a check that finds its results in the cache imports none of the model
    from greenproof.formats.shell.results import Outcome
    from greenproof.formats.shell.script import Fill
    from greenproof.formats.yaml_tree import Node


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
    from greenproof.formats.shell.reuse import follower
    from greenproof.formats.shell.script import Script, filled, with_gaps, written

    text, folder = filled(written(project, script), fill), with_gaps(cwd, "working-directory")
    values = {name: with_gaps(value, f"${name}") for name, value in env.items()}
    case = Script(text, script.place, shell or "", windows, folder, values)
    return follower(project).outcome(case, script, goals)
