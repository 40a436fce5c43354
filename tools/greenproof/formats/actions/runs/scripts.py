"""A `run` step in all runs at once: its script is tried on the values that can reach it."""

from __future__ import annotations

import functools
import os
import posixpath
import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from msgspec import Struct, structs

from greenproof.core import locate
from greenproof.core.finding import Problem
from greenproof.core.project import Project
from greenproof.formats.actions.expressions.syntax import embedded, parse_expression
from greenproof.formats.actions.expressions.values import UNKNOWN, to_text
from greenproof.formats.actions.footprint import footprint, note_file
from greenproof.formats.actions.model import Action, Job, Step
from greenproof.formats.actions.runs.needs import reads_results
from greenproof.formats.actions.symbolic.combinations import Variants, outcome_of
from greenproof.formats.actions.symbolic.evaluate import Scope, located, varies
from greenproof.formats.shell.losses import LOSSES
from greenproof.formats.shell.tree import WORKSPACE
from greenproof.formats.yaml_tree import Node

if TYPE_CHECKING:
    from greenproof.formats.shell.results import Command, Exit, Failure, Outcome

MAX_SWITCHES = 6  # with more values that vary, a script that is not a gate gets them all as unknown text
# A gate that loops over a list of results. Unless it counts, a few unknown items stand for any number.
_LOOP = re.compile(r"\A(?:\s*(?:#|set -[a-z]|\w+=\w*$).*\n)*\s*for \w+ in \$", re.MULTILINE)
_COUNTS = re.compile(r"\(\(|\+=|\b(?:let|expr|wc)\b")
Pairs = tuple[tuple[str, str | None], ...]
_FROM_GITHUB = ("event_name", "ref", "ref_name", "ref_type", "base_ref", "head_ref", "actor", "repository")
_ON_PURPOSE = {LOSSES[way][0] for way in ("or", "make", "tox")}
_ONLY_IN_BASH = r"\b(?:sudo|apt|export|source|then|done)\b|\bset [-+]|\$\{?GITHUB_|\\\n|\.sh\b|\bbin/"


class Ending(Struct, frozen=True):
    """What the rest of the run can see of one way for a script to end."""

    ok: bool
    passed: frozenset[str] = frozenset()
    failed: frozenset[str] = (
        frozenset()
    )  # without those that a retry made good, or that are masked on purpose
    outputs: Pairs = ()
    env: Pairs = ()
    doubt: Problem | None = None
    unread: Problem | None = None  # code that cannot be read ran
    deliberate: bool = False  # it fails by its own decision


def holds_results(scope: Scope, value: Any) -> bool:
    return varies(value) and any(choice.is_result for choice in Variants(scope.logic, value).choices)


def _plain(value: Any) -> str | None:
    text = to_text(value)
    return None if UNKNOWN in text else text


def _with_gaps(value: Any) -> str | None:
    """A list of words keeps those that are known, and one gap stands for each run of the others."""
    text = re.sub(f"{UNKNOWN}(?: {UNKNOWN})+", UNKNOWN, to_text(value))
    return text if re.fullmatch(f"(?:{UNKNOWN} )?\\w+(?: {UNKNOWN})?", text) else _plain(value)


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


def is_elsewhere(project: Project, command: Command) -> bool:
    """Whether it is about another project of a monorepo: one beside this, or one above with settings."""
    own = os.path.relpath(project.root, project.top).replace(os.sep, "/")
    if own == "." or command.cwd is None or f"{command.cwd}/".startswith(f"{own}/"):
        return False
    words = (word.rpartition("=")[2] for argv in (*command.wrappers, command.argv) for word in argv)
    if any(
        f"{posixpath.normpath(posixpath.join(command.cwd, word))}/".startswith(f"{own}/") for word in words
    ):
        return False
    if command.cwd and not own.startswith(f"{command.cwd}/"):
        return True
    for name in (locate.SETTINGS_FILE, locate.PYPROJECT):
        note_file(project, posixpath.join(command.cwd, name))
    return bool(locate.settings_files(str(project.top / command.cwd)))


def _is_retried(outcome: Outcome, goal: str) -> bool:
    return any(c.matches(goal) and (c.rerun or c.after_or) for c in outcome.commands)


def _lost(outcome: Outcome, end: Exit) -> dict[str, Failure]:
    return {g: how for g, how in end.failed.items() if not (g in end.passed and _is_retried(outcome, g))}


def _is_on_purpose(project: Project, failure: Failure) -> bool:
    """`|| true` or make's `-`, but not a status that is saved and then forgotten."""
    if failure.cause not in _ON_PURPOSE:
        return False
    place = failure.command.place
    rest = project.text(place.path).split("\n", place.line - 1)[-1]
    return not re.match(r"(?:\\\s+|.)*?\|\|[\s{\\]*\w+=", rest)


def _may_be_windows(step: Step) -> bool:
    """For a runner whose labels name no system. Any script that only bash can run settles it."""
    scripts = (other.run or "" for other in step.owner.steps if not other.run_setting("shell"))
    return isinstance(step.owner, Job) and not re.search(_ONLY_IN_BASH, "\n".join(scripts))


def _ending(project: Project, outcome: Outcome, end: Exit, keeps_outputs: bool) -> Ending:
    stated = [fact.command for fact in project.settings.workflows.assume if fact.command]
    opaque = end.opaque if end.opaque and not any(map(end.opaque.names, stated)) else None
    outputs = {**end.outputs, **({"*": None} if opaque else {})} if keeps_outputs else {}
    return Ending(
        end.ok,
        end.passed,
        frozenset(
            g for g, how in _lost(outcome, end).items() if not (end.ok and _is_on_purpose(project, how))
        ),
        tuple(sorted(outputs.items())),
        tuple(sorted(end.env.items())),
        end.doubt,
        Problem(f"what `{opaque}` does cannot be read", opaque.place) if opaque else None,
        not end.ok and not end.by_chance and not end.failed,
    )


def _rank(ending: Ending) -> tuple[Any, ...]:
    return (not ending.ok, len(ending.failed), -len(ending.passed), ending.doubt is not None)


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
            folder = posixpath.dirname(
                os.path.relpath(project.root / step.node.path, project.top).replace(os.sep, "/")
            )
            env["GITHUB_ACTION_PATH"] = fills["github.action_path"] = f"{WORKSPACE}/{folder}"
        setting = [scope.text(step.run_setting(key)) for key in ("shell", "working-directory")]
        given = Variants(scope.logic, [fills, env])
        self.is_told_results = any(choice.is_result for choice in given.choices)
        if len(given.choices) > MAX_SWITCHES and not self.is_told_results and not reads_results(step):
            fills, unsplit = given.unsplit()
            env = unsplit | {"RUNNER_OS": env["RUNNER_OS"]}
        self.ending = outcome_of(scope.logic, self, [fills, env, setting])  # an Ending, or a Choice of them

    @property
    def depends_on_input(self) -> bool:
        """Whether what it is given changes whether it can fail on purpose."""
        return len(self._verdicts) > 1

    def _follow(
        self, plain: list[Any], given: Callable[[Any], str | None] = _plain
    ) -> tuple[Outcome, dict[Ending, Exit]]:
        from greenproof.formats.shell import run_step
        from greenproof.formats.shell.results import ANY_TEST

        filled, variables, (shell, folder) = plain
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
        places = {
            g: {is_elsewhere(self.project, c) for c in outcome.commands if c.matches(g)} for g in self.goals
        }
        goals = tuple(goal for goal in self.goals if places[goal] != {True})
        if any(how.command.loop for end in outcome.exits if end.ok for how in end.failed.values()):
            goals += (ANY_TEST,)  # which marks the commands that are run again
        if goals != self.goals:
            outcome = follow(goals=goals)
        if UNKNOWN in variables["RUNNER_OS"] and not shell and any(end.passed for end in outcome.exits):
            outcome = self._on_any_system(outcome, follow(goals=goals, windows=True))
        footprint(self.project).reads |= outcome.reads
        exits = {
            _ending(self.project, outcome, end, bool(self.step.id)): end for end in reversed(outcome.exits)
        }
        return outcome, exits

    def _on_any_system(self, usual: Outcome, windows: Outcome) -> Outcome:
        """Adds, in doubt, the failures that only Windows would lose."""
        cause = "the runner's labels name no system, and on Windows only the last command sets the status"
        doubt = Problem(cause, self.step.place, "set `shell: bash`, or name the system in `runs-on`")
        lost = [
            structs.replace(end, doubt=doubt)
            for end in windows.exits
            if end.ok and not end.doubt and any(f.cause == LOSSES["windows"][0] for f in end.failed.values())
        ]
        return structs.replace(usual, exits=usual.exits + lost) if _may_be_windows(self.step) else usual

    def outcomes(self, plain: Any) -> list[Ending]:
        outcome, exits = self._follow(plain)
        for end in (end for end in outcome.exits if end.ok):
            self.masked |= {
                g: how for g, how in _lost(outcome, end).items() if _is_on_purpose(self.project, how)
            }
        self.exits = exits | self.exits
        self.commands += outcome.commands if self.goals else []
        self._verdicts.add(frozenset(end.ok for end in exits if end.ok or end.deliberate))
        return sorted(exits, key=_rank) or [Ending(False)]

    def bounds(self, plain: Any) -> list[Ending] | None:
        if not _LOOP.search(text := self.script.text or "") or _COUNTS.search(text):
            exits = self._follow(plain)[1]
            return None if any(end.doubt for end in exits) else sorted(exits, key=_rank)
        return sorted(self._follow(plain, _with_gaps)[1], key=_rank)

    def are_alike(self, first: Ending, second: Ending) -> bool:
        return first.ok == second.ok
