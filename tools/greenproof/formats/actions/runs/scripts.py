"""A `run` step in all runs at once: its script is tried on the values that can reach it."""

from __future__ import annotations

import functools
import posixpath
import re
from typing import TYPE_CHECKING, Any

from msgspec import structs

from greenproof.core.finding import Problem
from greenproof.core.project import Project
from greenproof.formats.actions.expressions.syntax import embedded, parse_expression
from greenproof.formats.actions.expressions.values import UNKNOWN, to_text
from greenproof.formats.actions.footprint import note_reads
from greenproof.formats.actions.model import Action, Step
from greenproof.formats.actions.runs.endings import Ending, Pairs, ending_of, masked_on_purpose
from greenproof.formats.actions.runs.monorepo import is_elsewhere, project_folder
from greenproof.formats.actions.runs.needs import reads_results
from greenproof.formats.actions.runs.runner import may_be_windows
from greenproof.formats.actions.symbolic.combinations import MAX_COMBINATIONS, Combinations
from greenproof.formats.actions.symbolic.evaluate import Scope, located
from greenproof.formats.actions.symbolic.values import options_of, varies
from greenproof.formats.shell.losses import LOSSES
from greenproof.formats.shell.tree import WORKSPACE
from greenproof.formats.yaml_tree import Node

if TYPE_CHECKING:
    from greenproof.formats.shell.results import Command, Exit, Failure, Outcome

MAX_SWITCHES = 6  # with more values that vary, a script that is not a gate gets them all as unknown text
MAX_WRITTEN = 256  # combinations that are all tried if what a gate writes may differ in each
_FROM_GITHUB = {
    f"GITHUB_{key.upper()}": key
    for key in ("event_name", "ref", "ref_name", "ref_type", "base_ref", "head_ref", "actor", "repository")
}


def holds_results(scope: Scope, value: Any) -> bool:
    return varies(value) and any(choice.result_of for choice in Combinations(scope.logic, value).choices)


def _plain(value: Any) -> str | None:
    text = to_text(value)
    return None if UNKNOWN in text else text


def _environment(scope: Scope, script: str) -> dict[str, Any]:
    """A variable that differs between runs is split on only if the script has a visible use for it."""
    github = scope.contexts["github"]
    env = {name: github.get(key, UNKNOWN) for name, key in _FROM_GITHUB.items()}
    env |= {"RUNNER_OS": scope.contexts["runner"].get("os", UNKNOWN), **scope.contexts["env"]}
    varying = [name for name, value in env.items() if varies(value) and not name.startswith("PYTEST_")]
    words = set(re.findall(r"\w+", script))
    return env | {
        name: UNKNOWN for name in varying if name not in words and not holds_results(scope, env[name])
    }


class ScriptRun:
    def __init__(
        self, project: Project, scope: Scope, step: Step, script: Node, goals: tuple[str, ...]
    ) -> None:
        self.project, self.step, self.script, self.goals = project, step, script, goals
        self.exits: dict[Ending, Exit] = {}  # an example of each, for its words
        self.commands: list[Command] = []
        self.masked: dict[str, Failure] = {}  # the goals whose failure it can drop on purpose
        self._verdicts: set[frozenset[bool]] = set()
        text = script.text or ""
        with located(script.place):
            fills = {inner.strip(): scope.evaluate(parse_expression(inner)) for inner in embedded(text)}
        env = _environment(scope, text)
        if isinstance(step.owner, Action):
            file = posixpath.normpath(posixpath.join(WORKSPACE, project_folder(project), step.node.path))
            env["GITHUB_ACTION_PATH"] = fills["github.action_path"] = posixpath.dirname(file)
        setting = [scope.text(step.run_setting(key)) for key in ("shell", "working-directory")]
        given = Combinations(scope.logic, [fills, env, setting])
        self.is_told_results = any(choice.result_of for choice in given.choices)
        if len(given.choices) > MAX_SWITCHES and not self.is_told_results and not reads_results(step):
            fills, blurred, _ = given.blurred()
            env = blurred | {"RUNNER_OS": env["RUNNER_OS"]}
            given = Combinations(scope.logic, [fills, env, setting])
        self.fills, self.env, self.folder = fills, env, setting[1] if isinstance(setting[1], str) else ""
        self._job_names: set[str] = set()  # a written value that lists some is only known not to be empty
        self.ending = self._ending(given)  # an Ending, or a Choice of them

    def _ending(self, given: Combinations) -> Any:
        logic = given.logic
        if not given.choices:
            return logic.pick(self.endings(given.blurred()))
        tells_later_steps = self.is_told_results and re.search(
            r"GITHUB_(?:OUTPUT|ENV)", self.script.text or ""
        )
        if (
            given.are_at_most(MAX_WRITTEN if tells_later_steps else MAX_COMBINATIONS)
            or len(given.choices) == 1
        ):
            possible = logic.choice((holds, tuple(self.endings(plain))) for holds, plain in given.each())
            return logic.choice((holds, logic.pick(endings)) for holds, endings in options_of(possible))
        from greenproof.formats.actions.runs.wide_scripts.refiner import Refiner

        self._job_names = {choice.result_of for choice in given.choices if choice.result_of}
        logic.refiners.append(refiner := Refiner(self, given))
        return refiner.ending

    @property
    def depends_on_input(self) -> bool:
        """Whether what it is given changes whether it can fail on purpose."""
        return len(self._verdicts) > 1

    def _follow(self, plain: list[Any]) -> Outcome:
        from greenproof.formats.shell import run_step
        from greenproof.formats.shell.results import ANY_TEST

        filled, variables, (shell, folder) = plain
        given = to_text if self.is_told_results else _plain  # a gate can use the known parts of a value
        follow = functools.partial(
            run_step,
            self.project,
            self.script,
            shell=_plain(shell) or None,
            windows=variables["RUNNER_OS"] == "Windows",
            cwd=_plain(folder),
            env={name: given(value) for name, value in variables.items()},
            fill=lambda inner: given(filled.get(inner.strip(), UNKNOWN)),
        )
        outcome = follow(goals=self.goals)
        goals = tuple(goal for goal in self.goals if not self._is_only_elsewhere(outcome, goal))
        if any(how.command.loop for end in outcome.exits if end.ok for how in end.failed.values()):
            goals += (ANY_TEST,)  # which marks the commands that are run again
        if goals != self.goals:
            outcome = follow(goals=goals)
        if UNKNOWN in variables["RUNNER_OS"] and not shell and any(end.passed for end in outcome.exits):
            outcome = self._on_any_system(outcome, follow(goals=goals, windows=True))
        note_reads(self.project, outcome.reads)
        return outcome

    def _is_only_elsewhere(self, outcome: Outcome, goal: str) -> bool:
        commands = (c for c in outcome.commands if project_folder(self.project) and c.matches(goal))
        return {is_elsewhere(self.project, command) for command in commands} == {True}

    def _on_any_system(self, usual: Outcome, windows: Outcome) -> Outcome:
        """Adds, in doubt, the failures that only Windows would lose."""
        cause = "the runner's labels name no system, and on Windows only the last command sets the status"
        doubt = Problem(cause, self.step.place, "set `shell: bash`, or name the system in `runs-on`")
        lost = [
            structs.replace(end, doubt=doubt)
            for end in windows.exits
            if end.ok and not end.doubt and any(f.cause == LOSSES["windows"][0] for f in end.failed.values())
        ]
        return structs.replace(usual, exits=usual.exits + lost) if may_be_windows(self.step) else usual

    def _ending_of(self, outcome: Outcome, end: Exit) -> Ending:
        ending = ending_of(self.project, outcome, end, keeps_outputs=bool(self.step.id))
        if not self._job_names:
            return ending

        def blurred(pairs: Pairs) -> Pairs:
            words = ((name, value, re.findall(r"[\w-]+", value or "")) for name, value in pairs)
            return tuple(
                (name, value if self._job_names.isdisjoint(w) else UNKNOWN) for name, value, w in words
            )

        return structs.replace(ending, outputs=blurred(ending.outputs), env=blurred(ending.env))

    def endings(self, plain: list[Any], *, is_real: bool = True) -> list[Ending]:
        """For one combination of values, the most usual first. One that is not real leaves no record."""
        outcome = self._follow(plain)
        exits = {self._ending_of(outcome, end): end for end in reversed(outcome.exits)}
        if is_real:
            for end in outcome.exits:
                self.masked |= masked_on_purpose(self.project, outcome, end)
            self.exits = exits | self.exits
            self.commands += outcome.commands if self.goals else []
            self._verdicts.add(frozenset(end.ok for end in exits if end.ok or end.deliberate))
        return sorted(exits, key=lambda ending: ending.rank) or [Ending(False)]
