"""A `run` step in all runs at once: its script is tried on the values that can reach it."""

from __future__ import annotations

import posixpath
import re
from typing import TYPE_CHECKING, Any

from msgspec import Struct, field

from greenproof.core.finding import Problem
from greenproof.core.project import Project
from greenproof.formats.actions.evaluate import Scope, located, varies
from greenproof.formats.actions.expressions import embedded, parse_expression
from greenproof.formats.actions.model import Action, Step
from greenproof.formats.actions.surroundings import footprint
from greenproof.formats.actions.trials import Variants, outcome_of
from greenproof.formats.actions.values import UNKNOWN, to_text
from greenproof.formats.yaml_tree import Node

if TYPE_CHECKING:
    from greenproof.formats.shell.results import Command, Exit, Outcome

Pairs = tuple[tuple[str, str | None], ...]
_FROM_GITHUB = ("event_name", "ref", "ref_name", "ref_type", "base_ref", "head_ref", "actor", "repository")


class Ending(Struct, frozen=True):
    """What the rest of the run can see of one way for a script to end."""

    ok: bool
    passed: frozenset[str] = frozenset()
    failed: frozenset[str] = frozenset()  # without those that a retry made good
    outputs: Pairs = ()
    env: Pairs = ()
    doubt: Problem | None = None
    unread: Problem | None = None  # code that cannot be read ran
    deliberate: bool = False  # it fails by its own decision


class ScriptRun(Struct):
    ending: Any = None  # an Ending, or a Choice of them
    exits: dict[Ending, Exit] = field(default_factory=dict)  # one example of each, for its words
    commands: list[Command] = []


def holds_results(scope: Scope, value: Any) -> bool:
    return varies(value) and any(choice.is_result for choice in Variants(scope.world, value).choices)


def _plain(value: Any) -> str | None:
    text = to_text(value)
    return None if UNKNOWN in text else text


def _environment(scope: Scope, script: str) -> dict[str, Any]:
    """A variable that differs between runs is split on only if the script has a visible use for it."""
    github = scope.contexts["github"]
    words = set(re.findall(r"\w+", script))
    env = {f"GITHUB_{key.upper()}": github.get(key, UNKNOWN) for key in _FROM_GITHUB}
    env |= {"RUNNER_OS": scope.contexts["runner"].get("os", UNKNOWN), **scope.contexts["env"]}
    return {
        name: value
        if not varies(value) or name in words or name.startswith("PYTEST_") or holds_results(scope, value)
        else UNKNOWN
        for name, value in env.items()
    }


def _is_retried(outcome: Outcome, goal: str) -> bool:
    return any(c.matches(goal) and (c.rerun or c.after_or) for c in outcome.commands)


def _ending(outcome: Outcome, end: Exit, stated: list[str], keeps_outputs: bool) -> Ending:
    opaque = end.opaque if end.opaque and not any(map(end.opaque.names, stated)) else None
    outputs = {**end.outputs, **({"*": None} if opaque else {})} if keeps_outputs else {}
    return Ending(
        end.ok,
        end.passed,
        frozenset(goal for goal in end.failed if not (goal in end.passed and _is_retried(outcome, goal))),
        tuple(sorted(outputs.items())),
        tuple(sorted(end.env.items())),
        end.doubt,
        Problem(f"what `{opaque}` does cannot be read", opaque.place) if opaque else None,
        not end.ok and not end.by_chance and not end.failed,
    )


def _rank(ending: Ending) -> tuple[Any, ...]:
    return (not ending.ok, len(ending.failed), -len(ending.passed), ending.doubt is not None)


def run_script(
    project: Project, scope: Scope, step: Step, script: Node, goals: tuple[str, ...]
) -> tuple[ScriptRun, bool]:
    """Also whether the results of needed jobs reach the script."""
    from greenproof.formats.shell import run_step

    text, found = script.text or "", ScriptRun()
    with located(script.place):
        fills = {inner.strip(): scope.evaluate(parse_expression(inner)) for inner in embedded(text)}
    env = _environment(scope, text)
    if isinstance(step.owner, Action):
        env["GITHUB_ACTION_PATH"] = posixpath.dirname(
            posixpath.relpath(project.root / step.node.path, project.top)
        )
        fills |= {key: env["GITHUB_ACTION_PATH"] for key in fills if key == "github.action_path"}
    setting = [scope.text(step.run_setting(key)) for key in ("shell", "working-directory")]
    stated = [fact.command for fact in project.settings.workflows.assume if fact.command]

    def endings(plain: list[Any], *, is_real: bool = True) -> list[Ending]:
        filled, variables, (shell, folder) = plain
        outcome = run_step(
            project,
            script,
            shell=_plain(shell) or None,
            windows=variables["RUNNER_OS"] == "Windows",
            cwd=_plain(folder),
            env={name: _plain(value) for name, value in variables.items()},
            fill=lambda inner: _plain(filled.get(inner.strip(), UNKNOWN)),
            goals=goals,
        )
        exits = {_ending(outcome, end, stated, step.id is not None): end for end in reversed(outcome.exits)}
        if is_real:
            found.exits = exits | found.exits
            found.commands += outcome.commands if goals else []
        footprint(project).reads |= outcome.reads
        return sorted(exits, key=_rank) or [Ending(False)]

    def rules_out(plain: list[Any], claimed: Ending) -> bool:
        return all(end.ok != claimed.ok and not end.doubt for end in endings(plain, is_real=False))

    found.ending = outcome_of(scope.world, endings, [fills, env, setting], rules_out)
    return found, holds_results(scope, [fills, env])
