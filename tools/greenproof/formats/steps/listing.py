"""Working out the commands of a workflow's steps, for each matrix leg and each call's inputs."""

import contextlib
import os
import posixpath
import re
from collections.abc import Hashable
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from greenproof.core.finding import Place, Unjudged
from greenproof.core.project import Project, once
from greenproof.formats.actions.matrix import legs
from greenproof.formats.actions.model import Job, Step, Workflow
from greenproof.formats.actions.symbolic.evaluate import render
from greenproof.formats.shell.glance import may_run_watched
from greenproof.formats.shell.paths.journal import word_at
from greenproof.formats.shell.results import Command, Outcome
from greenproof.formats.shell.reuse import STEERS_TESTS, follower
from greenproof.formats.shell.script import Script, expressions_in, filled, with_gaps, written
from greenproof.formats.shell.text import is_known, marks_of
from greenproof.formats.shell.tree import WORKSPACE, Tree
from greenproof.formats.steps import Listing, WorkflowListing, action_of, callee_of, is_local, run_mode
from greenproof.formats.yaml_tree import Node

_SCRIPT_INPUTS = (
    "run",
    "command",
    "runcmd",
)  # of actions that retry, or that run in a container or on a display
_CAN_BE_SETTLED = re.compile(r"(?i)\b(matrix|inputs|env)\b|^['\d]")


class _Scope(Struct):
    job: Job
    matrix: dict[str, Any] | None
    inputs: dict[str, str] | None
    env: dict[str, str]
    carried: dict[str, str]  # what earlier steps wrote to $GITHUB_ENV
    action_path: str = ""
    windows: bool = False


@once
def _scalars(project: Project, node: Node | None) -> dict[str, Node]:
    """The first node of each text."""
    found = {node.text: node} if node and node.text else {}
    for child in reversed((*node.items, *node.entries.values())) if node else ():
        found |= _scalars(project, child)
    return found


def _contexts(expression: str, scope: _Scope) -> dict[str, Any]:
    """A context is left out, and so unknown, if the expression reads something unknown in it."""
    contexts: dict[str, Any] = {} if scope.matrix is None else {"matrix": scope.matrix}
    for title, values in (("env", scope.env), ("inputs", scope.inputs)):
        names = re.findall(rf"\b{title}\.([\w-]+)", expression)
        if values is not None and all(name in values and is_known(values[name]) for name in names):
            booleans = {"true": True, "false": False} if title == "inputs" else {}
            contexts[title] = {name: booleans.get(value, value) for name, value in values.items()}
    return contexts


def _script_input(step: Step) -> Node | None:
    """The script that a step hands to an action of another repository."""
    given = step.node.get("with") if step.uses and not is_local(step) else None
    found = (node for name, node in given.entries.items() if name.lower() in _SCRIPT_INPUTS) if given else ()
    return next((node for node in found if node.text), None)


def _identity(command: Command) -> Hashable:
    steering = [(name, word.text) for name, word in command.env.items() if STEERS_TESTS.search(name)]
    return (command.place, command.argv, command.wrappers, command.cwd, *steering)


class _Lister:
    def __init__(self, project: Project, workflow: Workflow, complete: bool) -> None:
        self.project, self.workflow, self.complete, self.tree = project, workflow, complete, Tree(project)
        self.listings: dict[str, Listing] = {}
        self.texts: dict[Hashable, str] = {}  # most are the same in each leg
        self.listed: dict[str, set[Hashable]] = {}  # for each step, the commands and outcomes that it has
        self.passed_over: list[tuple[Script, str]] = []  # in the present job
        self.has_greenproof = False  # likewise
        self.guessed: set[Place] = set()  # steps whose input may be no script after all

    def depends_on(self, path: str) -> None:
        inside = os.path.relpath(self.project.root / path, self.project.top).replace(os.sep, "/")
        self.tree.text(f"{WORKSPACE}/{inside}")

    def fill(self, expression: str, scope: _Scope) -> str | None:
        """A plain reference keeps the place where its value is written."""
        context, _, name = expression.partition(".")
        given = scope.env if context == "env" else scope.inputs if context == "inputs" else None
        if given and given.get(name):
            return given[name]
        if not _CAN_BE_SETTLED.search(expression):
            return (scope.action_path or None) if expression == "github.action_path" else None
        value = scope.matrix.get(name) if context == "matrix" and scope.matrix else None
        if not isinstance(value, str):
            value = render(f"${{{{ {expression} }}}}", _contexts(expression, scope))
        source = (
            _scalars(self.project, scope.job.node.get("strategy")).get(value) if context == "matrix" else None
        )
        return written(self.project, source) if source else value

    def text(self, node: Node | None, scope: _Scope) -> str:
        text = written(self.project, node) if node else ""
        if "${{" not in text:
            return text
        values = {expression: self.fill(expression, scope) for expression, _, _ in expressions_in(text)}
        key = (node, *((value, value and marks_of(value)) for value in values.values()))
        if key not in self.texts:
            self.texts[key] = filled(text, values.get)
        return self.texts[key]

    def values(self, node: Node | None, scope: _Scope) -> dict[str, str]:
        return {name: self.text(value, scope) for name, value in node.entries.items()} if node else {}

    def inputs(self, declared: Node | None, given: Node | None, scope: _Scope) -> dict[str, str]:
        entries = declared.entries.items() if declared else ()
        empty = {"boolean": "false", "number": "0"}
        defaults = {
            name: self.text(n.get("default"), scope) or empty.get(n.text_at("type") or "", "")
            for name, n in entries
        }
        return defaults | self.values(given, scope)

    def starting_job(self, job: Job) -> bool:
        """Whether all of its steps are listed. Those of a job with greenproof are, as they will be needed."""
        self.passed_over, self.has_greenproof = [], False
        self.job(job, job.id, None)
        for script, key in self.passed_over if self.has_greenproof else ():
            self.add(script, key)
        return self.has_greenproof or not self.passed_over

    def job(self, job: Job, key: str, inputs: dict[str, str] | None) -> None:
        matrices: list[Any] = [None]
        with contextlib.suppress(Unjudged):
            matrices = legs(job) or matrices
        callee, passed = callee_of(self.project, job), []
        if job.uses and is_local(job):
            self.tree.text(f"{WORKSPACE}/{job.uses[2:]}")
        labels = _scalars(self.project, job.node.get("runs-on")).values()
        for matrix in matrices:
            scope = _Scope(job, matrix, inputs, {}, {})
            scope.env = self.values(job.workflow.node.get("env"), scope)
            scope.env |= self.values(job.node.get("env"), scope)
            scope.windows = any("windows" in self.text(node, scope).lower() for node in labels)
            for step in job.steps:
                self.step(step, f"{key}/{step.index}", scope)
            declared = callee.events["workflow_call"].get("inputs") if callee else None
            if callee and (given := self.inputs(declared, job.node.get("with"), scope)) not in passed:
                passed.append(given)
                for inner in callee.jobs.values():
                    self.job(inner, f"{key}/{inner.id}", given)

    def step(self, step: Step, key: str, outer: _Scope) -> None:
        node = step.node.get("run") if step.run else _script_input(step)
        if key in self.listings and not (node or is_local(step)):
            return
        scope = replace(outer, env=outer.env | outer.carried)
        scope.env |= self.values(step.node.get("env"), scope)
        listing = self.listings.setdefault(key, Listing())
        for name in [name for name in scope.env if name not in listing.env]:
            listing.env[name] = word_at(scope.env[name], step.place)
        if node:
            script = self.script(step, node, scope)
            if self.complete or may_run_watched(script):
                scope.carried |= _carried(self.add(script, key))
            else:
                self.passed_over.append((script, key))
        elif is_local(step):
            self.action(step, key, scope)

    def action(self, step: Step, key: str, scope: _Scope) -> None:
        folder = posixpath.normpath(f"{WORKSPACE}/{(step.uses or '')[2:]}")
        for name in ("action.yml", "action.yaml"):
            self.tree.text(f"{folder}/{name}")
        if action := action_of(self.project, step):
            inputs = self.inputs(action.node.get("inputs"), step.node.get("with"), scope)
            for inner in action.steps:
                self.step(inner, f"{key}/{inner.index}", replace(scope, inputs=inputs, action_path=folder))

    def script(self, step: Step, node: Node, scope: _Scope) -> Script:
        settings = map(step.run_setting if step.run else step.input, ("shell", "working-directory"))
        shell, cwd = (self.text(each, scope) for each in settings)
        env = scope.env | ({"GITHUB_ACTION_PATH": scope.action_path} if scope.action_path else {})
        shell, windows = shell if is_known(shell) else "", scope.windows and not shell
        if not step.run:
            self.guessed.add(step.place)
        return Script(self.text(node, scope), step.place, shell, windows, cwd, env, only_lists=True)

    def add(self, script: Script, key: str) -> Outcome:
        outcome = follower(self.project).outcome(script, (self.workflow, key))
        listing, listed = self.listings[key], self.listed.setdefault(key, set())
        if id(outcome) not in listed:
            identities = list(map(_identity, outcome.commands))
            pairs = zip(outcome.commands, identities, strict=True)
            listing.commands += [command for command, identity in pairs if identity not in listed]
            listed.update(identities, [id(outcome)])
            for where, expressions in outcome.leaves.items():
                listing.leaves[where] = expressions.union(listing.leaves.get(where, ()))
            if script.place not in self.guessed:
                listing.problem = listing.problem or outcome.problem
            self.has_greenproof = self.has_greenproof or any(map(run_mode, outcome.commands))
            self.tree.add_reads(outcome.reads)
        return outcome


def _carried(outcome: Outcome) -> dict[str, str]:
    """What the script leaves in $GITHUB_ENV."""
    endings = [each.env for each in outcome.exits if each.ok]
    values = {name: {each.get(name) for each in endings} for ending in endings for name in ending}
    return {
        name: with_gaps(each.pop() if len(each) == 1 else None, f"${name}") for name, each in values.items()
    }


def list_workflow(project: Project, workflow: Workflow, *, complete: bool) -> WorkflowListing:
    """Unless it is to be complete, the steps that `may_run_watched` rules out get no commands."""
    lister = _Lister(project, workflow, complete)
    lister.depends_on(workflow.path)
    whole = [job.id for job in workflow.jobs.values() if lister.starting_job(job)]
    return WorkflowListing(lister.listings, whole, lister.tree.reads)
