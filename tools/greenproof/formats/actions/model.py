"""Workflows, jobs, steps and composite actions. Each keeps its YAML node, for values and positions."""

from __future__ import annotations

import os
import posixpath
from collections.abc import Callable, Iterator
from typing import TypeVar

from greenproof.core.finding import Place, Problem, Unjudged
from greenproof.core.project import Project, once
from greenproof.core.suggest import did_you_mean
from greenproof.formats.yaml_tree import Node, load_yaml

MAX_CALL_DEPTH = 10  # GitHub's own limit, for workflows and for composite actions
MAX_EXPANSION = 10_000  # jobs below one call, or steps below one action
LOCAL = ("./", "$/")
T = TypeVar("T", "Workflow", "Action")


class Step:
    """`owner` is the job or composite action that lists it. `group` is the `parallel` list that holds it."""

    def __init__(self, owner: Job | Action, index: int, node: Node, group: Node | None = None) -> None:
        self.owner, self.index, self.node, self.group = owner, index, node, group
        self.id, self.name = node.text_at("id"), node.text_at("name")
        self.uses, self.run = node.text_at("uses"), node.text_at("run")

    @property
    def place(self) -> Place:
        """The `run` or `uses` key."""
        key = self.node.keys.get("run") or self.node.keys.get("uses")
        return key.place if key else Place(self.node.path, self.node.line)

    @property
    def action(self) -> str:
        """`uses` without its version, in lower case. Empty for a `run` step."""
        return (self.uses or "").partition("@")[0].lower()

    @property
    def label(self) -> str:
        return self.name or self.id or self.uses or (self.run or "").strip().partition("\n")[0]

    def input(self, name: str) -> Node | None:
        return entry(self.node.get("with"), name)

    def run_setting(self, key: str) -> Node | None:
        """`shell` or `working-directory`: the step's, else its job's default, else the workflow's."""
        found = self.node.get(key)
        if found is None and isinstance(self.owner, Job):
            holders = (self.owner.node, self.owner.workflow.node)
            return next(filter(None, (node.get("defaults", "run", key) for node in holders)), None)
        return found


class Job:
    def __init__(self, workflow: Workflow, key: Node, node: Node) -> None:
        self.workflow, self.node, self.id = workflow, _mapping(node, f"the job `{key.value}`"), str(key.value)
        self.place = key.place
        self.uses = node.text_at("uses")  # the workflow that it calls
        self.steps = _steps(self, node.get("steps"))
        self.needs: list[Job] = []

    def __repr__(self) -> str:
        return f"{self.workflow.file}:{self.id}"

    def place_of(self, key: str) -> Place:
        """One of the job's keys, or its id when it has no such key."""
        return self.node.keys[key].place if key in self.node.keys else self.place

    def ancestors(self) -> list[Job]:
        """The jobs that it needs, directly or not, nearest first."""
        found, seen = [self], {self}
        for job in found:
            found += [need for need in job.needs if need not in seen]
            seen.update(job.needs)
        return found[1:]


class Workflow:
    """`jobs` is by id, and each job comes after those that it needs."""

    def __init__(self, node: Node) -> None:
        self.node, self.path = _mapping(node, "a workflow"), node.path
        self.file = posixpath.basename(self.path)
        for key in ("on", "jobs"):
            if (value := node.get(key)) is None or value.is_null:
                raise Unjudged(f"the workflow has no `{key}`", Place(self.path, node.line))
        self.events = _events(node.entries["on"])  # each with its filters, or its own name's node
        jobs = _mapping(node.entries["jobs"], "`jobs`")
        self.jobs = _in_order([Job(self, jobs.keys[name], job) for name, job in jobs.entries.items()])

    def job(self, name: str) -> Job | None:
        return self.jobs.get(name) or next(
            (j for j in self.jobs.values() if j.id.lower() == name.lower()), None
        )


class Action:
    """A local action. `steps` is empty unless it is composite."""

    def __init__(self, node: Node) -> None:
        self.node, self.path = _mapping(node, "an action"), node.path
        self.is_composite = (node.text_at("runs", "using") or "").lower() == "composite"
        self.steps = _steps(self, node.get("runs", "steps")) if self.is_composite else []


def entry(mapping: Node | None, name: str) -> Node | None:
    """GitHub compares keys without case."""
    entries = mapping.entries if mapping else {}
    return next((node for key, node in entries.items() if key.lower() == name.lower()), None)


def listed(node: Node | None) -> list[Node]:
    """The items of a value that may be one scalar or a list."""
    return [] if node is None or node.is_null else node.items if isinstance(node.value, list) else [node]


def scalars(node: Node | None) -> Iterator[str]:
    if node and isinstance(node.value, str):
        yield node.value
    elif node:
        for inner in node.items or node.entries.values():
            yield from scalars(inner)


def _mapping(node: Node, what: str) -> Node:
    if not isinstance(node.value, dict):
        raise Unjudged(f"{what} must be a mapping", node.place)
    seen: dict[str, Node] = {}
    for name, key in node.keys.items():
        if name == "<<":
            raise Unjudged("GitHub does not read YAML merge keys", key.place, "write the keys out")
        if (first := seen.setdefault(name.lower(), key)) is not key:
            raise Unjudged(f"the key `{name}` is also on line {first.line}, in another case", key.place)
    return node


def _steps(owner: Job | Action, node: Node | None) -> list[Step]:
    def flatten(steps: Node) -> Iterator[tuple[Node, Node | None]]:
        if not isinstance(steps.value, list):
            raise Unjudged("steps must be a list", steps.place)
        for step in steps.items:
            group = _mapping(step, "a step").get("parallel")
            yield from flatten(group) if group else [(step, None if steps is node else steps)]

    return [Step(owner, index, *step) for index, step in enumerate(flatten(node))] if node else []


def _events(on: Node) -> dict[str, Node]:
    return on.entries if isinstance(on.value, dict) else {node.text or "": node for node in listed(on)}


def _in_order(jobs: list[Job]) -> dict[str, Job]:
    by_id = {job.id.lower(): job for job in jobs}
    for job in jobs:
        for node in listed(job.node.get("needs")):
            name = node.text or ""
            if name.lower() not in by_id:
                fix = did_you_mean(name, (other.id for other in jobs if other is not job))
                raise Unjudged(f"`{job.id}` needs `{name}`, which is not a job here", node.place, fix)
            job.needs.append(by_id[name.lower()])
        job.needs = list(dict.fromkeys(job.needs))
    ordered: dict[str, Job] = {}
    for job in jobs:
        trail = {job: iter(job.needs)}  # a stack, as chains can be longer than Python's
        while trail:
            last = next(reversed(trail))
            need = next((need for need in trail[last] if need.id not in ordered), None)
            if need is None:
                ordered[trail.popitem()[0].id] = last
            elif need in trail:
                cycle = " -> ".join(j.id for j in [*list(trail)[list(trail).index(need) :], need])
                raise Unjudged(f"`needs` has a cycle: {cycle}", last.place_of("needs"), "remove one of them")
            else:
                trail[need] = iter(need.needs)
    return ordered


def _document(project: Project, path: str) -> Node:
    documents = load_yaml(project, path)
    if len(documents) != 1:
        raise Unjudged(f"must hold one YAML document, not {len(documents)}", Place(path, 1))
    return documents[0]


def from_top(project: Project, path: str) -> str:
    """The project's name for a path that a workflow gives from the top of the checkout."""
    return project.relative(project.top / path)


@once
def workflow_paths(project: Project) -> list[str]:
    folder = from_top(project, ".github/workflows")
    try:
        names = os.listdir(project.root / folder)
    except (FileNotFoundError, NotADirectoryError):
        return []
    except OSError as error:
        raise Unjudged(f"cannot be read: {error.strerror}", Place(folder)) from None
    return [f"{folder}/{name}" for name in sorted(names) if name.endswith((".yml", ".yaml"))]


@once
def load_workflow(project: Project, path: str) -> Workflow:
    return Workflow(_document(project, path))


@once
def load_workflows(project: Project) -> tuple[list[Workflow], list[Problem]]:
    """The workflows that can be read, and why the others cannot. A file of comments alone is neither."""
    workflows, problems = [], []
    for path in workflow_paths(project):
        try:
            if not all(document.is_null for document in load_yaml(project, path)):
                workflows.append(load_workflow(project, path))
        except Unjudged as error:
            problems.append(error.problem)
    return workflows, problems


def _callee(project: Project, job: Job) -> Workflow | None:
    if not (job.uses or "").startswith(LOCAL):
        return None
    path = from_top(project, (job.uses or "")[2:])
    if not project.is_file(path):
        raise Unjudged(f"`{job.id}` calls {job.uses}, which does not exist", job.place_of("uses"))
    callee = load_workflow(project, path)
    if "workflow_call" not in callee.events:
        fix = f"add `workflow_call` to the `on` of {callee.file}"
        raise Unjudged(f"`{job.id}` calls {callee.file}, which cannot be called", job.place_of("uses"), fix)
    return callee


def _refuse_runaway(first: T, below: Callable[[T], list[T | None]], what: str, place: Place) -> None:
    """`below` lists a file's jobs or steps, each as the file that it leads to."""
    level: dict[T, tuple[tuple[str, ...], int]] = {first: ((), 1)}  # with a way there, and how many there are
    size = 0
    while level:
        deeper: dict[T, tuple[tuple[str, ...], int]] = {}
        for file in level:
            above: tuple[str, ...]
            above, times = level[file]
            trail, inner = (*above, file.path), below(file)
            if file.path in above or len(trail) >= MAX_CALL_DEPTH:
                fault = "in a cycle" if file.path in above else f"more than {MAX_CALL_DEPTH} deep"
                raise Unjudged(f"{what} each other {fault}: {' -> '.join(trail)}", place)
            if (size := size + times * len(inner)) > MAX_EXPANSION:
                raise Unjudged(f"{what} each other past the limit of {MAX_EXPANSION:,} jobs or steps", place)
            for each in filter(None, inner):
                deeper[each] = (trail, times + deeper.get(each, ((), 0))[1])
        level = deeper


@once
def called_workflow(project: Project, job: Job) -> Workflow | None:
    """The local workflow that a job calls, else None. Following these always ends: a cycle is Unjudged."""

    def below(workflow: Workflow) -> list[Workflow | None]:
        return [_callee(project, inner) for inner in workflow.jobs.values()]

    if callee := _callee(project, job):
        _refuse_runaway(callee, below, "workflows call", job.place_of("uses"))
    return callee


@once
def _action_in(project: Project, folder: str) -> Action | None:
    paths = (from_top(project, posixpath.join(folder, name)) for name in ("action.yml", "action.yaml"))
    path = next(filter(project.is_file, paths), None)
    return Action(_document(project, path)) if path else None


def _action(project: Project, step: Step) -> Action | None:
    return _action_in(project, step.uses[2:]) if step.uses and step.uses.startswith(LOCAL) else None


@once
def local_action(project: Project, step: Step) -> Action | None:
    """The action of this repository that a step uses. Following these always ends: a cycle is Unjudged.

    None too when the folder holds no action, as an earlier step may check one out there.
    """
    if action := _action(project, step):
        _refuse_runaway(
            action, lambda outer: [_action(project, s) for s in outer.steps], "actions use", step.place
        )
    return action


def workflow_named(project: Project, name: str) -> Workflow:
    """By its file's name or path."""
    paths = {posixpath.basename(path): path for path in workflow_paths(project)}
    if (file := os.path.basename(name)) not in paths:
        raise Unjudged(f"there is no workflow `{file}` in .github/workflows", fix=did_you_mean(file, paths))
    return load_workflow(project, paths[file])
