"""Working out the commands of a workflow's steps, for each matrix leg and each call's inputs."""

import contextlib
import os
import posixpath
import re
from collections.abc import Hashable
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from greenproof.core.finding import Unjudged
from greenproof.core.project import Project, once
from greenproof.formats.actions.expressions.values import UNKNOWN
from greenproof.formats.actions.matrix import legs
from greenproof.formats.actions.model import Job, Step, Workflow
from greenproof.formats.actions.symbolic.evaluate import render
from greenproof.formats.shell.glance import may_run_watched
from greenproof.formats.shell.paths.journal import word_at
from greenproof.formats.shell.results import Command, Outcome
from greenproof.formats.shell.script import Script, filled, with_gaps, written
from greenproof.formats.shell.step import follow
from greenproof.formats.shell.text import is_known
from greenproof.formats.shell.tree import KINDS, WORKSPACE, Tree
from greenproof.formats.steps import Listing, WorkflowListing, action_of, callee_of
from greenproof.formats.yaml_tree import Node

_READ_BY_PROGRAMS = "MAKEFLAGS TOXENV IFS OLDPWD"
_STEERS_TESTS = re.compile("PYTEST|GREENPROOF|RECORD|VCR|CASSETTE")
_COMPUTED_NAME = re.compile(r"\$\{!|\$[({]\w*\$|\$\((?:call|value) |\{env:\w*\{|\b(?:eval|jq)\b")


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


@once
def _outcomes(project: Project, workflow: Workflow) -> dict[Hashable, list[tuple[Script, Outcome]]]:
    return {}


@once
def _names_in(project: Project, text: str) -> frozenset[str] | None:
    """None if it may work out the name of a variable."""
    return None if _COMPUTED_NAME.search(text) else frozenset(re.findall(r"[^\W\d]\w*", text))


def _may_read(project: Project, script: Script, outcome: Outcome, names: list[str]) -> bool:
    tree = Tree(project)
    files = (tree.text(f"{WORKSPACE}/{path}") for path, stamp in outcome.reads.items() if stamp not in KINDS)
    texts = (_READ_BY_PROGRAMS, script.text, *script.env.values(), *filter(None, files))
    return any(map(_STEERS_TESTS.search, names)) or any(
        (read := _names_in(project, text)) is None or not read.isdisjoint(names) for text in texts
    )


def _identity(command: Command) -> Hashable:
    steering = [(name, word.text) for name, word in command.env.items() if _STEERS_TESTS.search(name)]
    return (command.place, command.argv, command.wrappers, command.cwd, *steering)


class _Lister:
    def __init__(self, project: Project, workflow: Workflow, complete: bool) -> None:
        self.project, self.workflow, self.complete, self.tree = project, workflow, complete, Tree(project)
        self.listings: dict[str, Listing] = {}
        self.listed: dict[str, set[Hashable]] = {}

    def depends_on(self, path: str) -> None:
        inside = os.path.relpath(self.project.root / path, self.project.top).replace(os.sep, "/")
        self.tree.text(f"{WORKSPACE}/{inside}")

    def fill(self, expression: str, scope: _Scope) -> str | None:
        """A plain reference keeps the place where its value is written."""
        context, _, name = expression.partition(".")
        traced = {
            "env": scope.env,
            "inputs": scope.inputs or {},
            "github": {"action_path": scope.action_path},
        }
        if value := traced.get(context, {}).get(name):
            return value
        if not re.search(r"(?i)\b(matrix|inputs|env)\b|^['\d]", expression):
            return None
        value = render(f"${{{{ {expression} }}}}", _contexts(expression, scope))
        source = (
            _scalars(self.project, scope.job.node.get("strategy")).get(value) if context == "matrix" else None
        )
        return written(self.project, source) if source else value

    def text(self, node: Node | None, scope: _Scope) -> str:
        return filled(written(self.project, node), lambda each: self.fill(each, scope)) if node else ""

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

    def job(self, job: Job, key: str, inputs: dict[str, str] | None) -> None:
        matrices: list[Any] = [None]
        with contextlib.suppress(Unjudged):
            matrices = legs(job) or matrices
        self.depends_on(job.workflow.path)
        callee, passed = callee_of(self.project, job), []
        if job.uses and job.uses[:1] in ".$":
            self.tree.text(f"{WORKSPACE}/{job.uses[2:]}")
        for matrix in matrices:
            scope = _Scope(job, matrix, inputs, {}, {})
            scope.env = self.values(job.workflow.node.get("env"), scope) | self.values(
                job.node.get("env"), scope
            )
            labels = _scalars(self.project, job.node.get("runs-on")).values()
            scope.windows = any("windows" in self.text(node, scope).lower() for node in labels)
            self.steps(job.steps, key, scope)
            declared = callee.events["workflow_call"].get("inputs") if callee else None
            if callee and (given := self.inputs(declared, job.node.get("with"), scope)) not in passed:
                passed.append(given)
                for inner in callee.jobs.values():
                    self.job(inner, f"{key}/{inner.id}", given)

    def steps(self, steps: list[Step], key: str, outer: _Scope) -> None:
        for step in steps:
            scope = replace(outer, env=outer.env | outer.carried)
            scope.env = scope.env | self.values(step.node.get("env"), scope)
            listing = self.listings.setdefault(f"{key}/{step.index}", Listing())
            if new := [name for name in scope.env if name not in listing.env]:
                listing.env |= {name: word_at(scope.env[name], step.place) for name in new}
            if step.run:
                script = self.script(step, scope)
                if self.complete or may_run_watched(script):
                    self.add(script, f"{key}/{step.index}", scope)
            elif step.uses and step.uses[:1] in ".$":
                folder = posixpath.normpath(f"{WORKSPACE}/{step.uses[2:]}")
                self.tree.text(f"{folder}/action.yml")
                self.tree.text(f"{folder}/action.yaml")
                if action := action_of(self.project, step):
                    inputs = self.inputs(action.node.get("inputs"), step.node.get("with"), scope)
                    self.steps(
                        action.steps, f"{key}/{step.index}", replace(scope, inputs=inputs, action_path=folder)
                    )

    def script(self, step: Step, scope: _Scope) -> Script:
        shell, cwd = (self.text(step.run_setting(key), scope) for key in ("shell", "working-directory"))
        env = scope.env | ({"GITHUB_ACTION_PATH": scope.action_path} if scope.action_path else {})
        text, windows = self.text(step.node.get("run"), scope), scope.windows and not shell
        return Script(text, step.place, shell * is_known(shell), windows, cwd, env, only_lists=True)

    def outcome(self, script: Script, key: str) -> Outcome:
        """Followed once for all the legs that agree on the variables that it can read."""
        case = (key, script.text, script.shell, script.windows, script.cwd, *script.env)
        earlier = _outcomes(self.project, self.workflow).setdefault(case, [])
        for other, outcome in earlier:
            differing = [name for name, value in script.env.items() if value != other.env[name]]
            if not differing or not _may_read(self.project, other, outcome, differing):
                return outcome
        earlier.append((script, follow(self.project, script, ())))
        return earlier[-1][1]

    def add(self, script: Script, key: str, scope: _Scope) -> None:
        listing, listed, outcome = (
            self.listings[key],
            self.listed.setdefault(key, set()),
            self.outcome(script, key),
        )
        if id(outcome) not in listed:
            listed.add(id(outcome))
            new = [(command, _identity(command)) for command in outcome.commands]
            listing.commands += [command for command, identity in new if identity not in listed]
            listed.update(identity for _, identity in new)
            listing.problem = listing.problem or outcome.problem
            self.tree.reads |= {
                path: stamp
                for path, stamp in outcome.reads.items()
                if stamp != "file" or path not in self.tree.reads
            }
        endings = [each.env for each in outcome.exits if each.ok]
        for name in {name for each in endings for name in each}:
            values = {each.get(name) for each in endings}
            scope.carried[name] = with_gaps(values.pop() if len(values) == 1 else UNKNOWN, f"${name}")


def list_workflow(project: Project, workflow: Workflow, *, complete: bool) -> WorkflowListing:
    lister = _Lister(project, workflow, complete)
    for job in workflow.jobs.values():
        lister.job(job, job.id, None)
    return WorkflowListing(lister.listings, lister.tree.reads)
