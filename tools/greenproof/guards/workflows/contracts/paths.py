"""The values at a contract's dotted paths."""

import re
from collections.abc import Iterator

from msgspec import Struct

from greenproof.core.finding import Place
from greenproof.core.globs import name_matches
from greenproof.formats.actions.expressions.values import scalar, to_text
from greenproof.formats.actions.model import Job
from greenproof.formats.shell.results import Command
from greenproof.formats.steps import StepRun
from greenproof.formats.yaml_tree import Node

SHORT_FOR = {"environment": "name", "container": "image", "concurrency": "group"}
_FREE_FORM = ("with", "env", "outputs", "matrix", "secrets")  # the keys below these are the user's own
_OF_EACH_JOB = ("timeout-minutes", "runs-on", "permissions", "if")  # written or by default
_KEYS = (
    "name", "id", "if", "uses", "run", "with", "env", "shell", "working-directory", "continue-on-error",
    "timeout-minutes", "needs", "runs-on", "permissions", "environment", "concurrency", "outputs", "defaults",
    "strategy", "container", "services", "secrets", "on", "jobs", "run-name", "steps",
)  # fmt: skip


class Subject(Struct):
    """A workflow, a job or a step."""

    name: str  # for a message
    node: Node
    place: Place
    job: Job | None = None
    above: list[Node] = []  # the steps, the job and the workflow around it, nearest first
    commands: list[Command] = []  # a step's

    @classmethod
    def of_step(cls, name: str, run: StepRun) -> "Subject":
        above = [*(step.node for step in reversed(run.via)), run.job.node, run.workflow.node]
        return cls(name, run.step.node, run.step.place, None, above, run.commands)

    def variable(self, name: str) -> str | None:
        return next(filter(None, (each.text_at("env", name) for each in (self.node, *self.above))), None)


class Value(Struct):
    subject: Subject
    node: Node
    keys: tuple[str, ...] = ()
    key_node: Node | None = None

    def child(self, node: Node, key: str, key_node: Node | None = None) -> "Value":
        return Value(self.subject, node, (*self.keys, key), key_node)

    @property
    def path(self) -> str:
        return ".".join(self.keys)

    @property
    def place(self) -> Place:
        one_line = self.node.text is not None and self.node.style not in ("|", ">")
        return self.node.place if one_line or not self.key_node else self.key_node.place

    @property
    def role(self) -> str:
        """Its key, if that is one of GitHub's."""
        return self.keys[-1].lower() if self.keys and not set(self.keys[:-1]) & set(_FREE_FORM) else ""

    @property
    def text(self) -> str:
        return to_text(scalar(self.node))

    @property
    def entries(self) -> dict[str, "Value"]:
        node, role = self.node, self.role
        if node.text and role in SHORT_FOR:
            return {SHORT_FOR[role]: self.child(node, SHORT_FOR[role])}
        if role == "on" and not node.entries:
            return {item.text or "": self.child(item, item.text or "") for item in node.items or [node]}
        if node.items:
            return {str(index): self.child(item, str(index)) for index, item in enumerate(node.items)}
        return {key: self.child(child, key, node.keys[key]) for key, child in node.entries.items()}

    @property
    def members(self) -> list["Value"]:
        """A list's items, a mapping's keys, or the scalar itself."""
        nodes = self.node.items or list(self.node.keys.values()) or ([self.node] if self.node.text else [])
        return [self.child(node, "-") for node in nodes]


def below(value: Value, parts: list[str]) -> Iterator[Value]:
    """A variable's name has to be exact. Other keys ignore case, and `_` may stand for `-`."""
    if not parts:
        yield value
        return
    for key, child in value.entries.items():
        size = key.count(".") + 1 if "*" not in parts[0] else 1
        wanted = ".".join(parts[:size])
        if value.keys[-1:] != ("env",):
            key, wanted = (each.lower().replace("_", "-") for each in (key, wanted))
        if name_matches(key, wanted):
            yield from below(child, parts[size:])


def _parts(path: str) -> list[str]:
    """Each is a key, an index from 0, or a pattern with `*`."""
    return re.sub(r"\[(\d+|\*)\]", r".\1", path).split(".") if path else []


def written_at(subject: Subject, path: str) -> list[Value]:
    """With the variables that it inherits."""
    parts = _parts(path)
    holders = [subject.node, *(subject.above if parts[1:] and parts[0] == "env" else ())]
    found = [value for holder in holders for value in below(Value(subject, holder), parts)]
    return list({value.path: value for value in reversed(found)}.values())[::-1]


def in_force_at(subject: Subject, path: str) -> list[Value]:
    """What is written there, or else the setting above it that takes effect."""
    if (found := written_at(subject, path)) or not path:
        return found
    parts = _parts(path)
    for holder in subject.above if not subject.node.get(parts[0]) else ():
        if parts[0] in ("shell", "working-directory") and (defaults := holder.get("defaults", "run")):
            found = found or list(below(Value(subject, defaults), parts))
        elif parts[0] == "permissions":
            found = found or list(below(Value(subject, holder), parts))
    return found


def jobs_without(subject: Subject, path: str) -> Iterator[Value]:
    """For `jobs.*.timeout-minutes`, the jobs that leave it to GitHub's default."""
    match _parts(path):
        case ["jobs", pattern, key] if "*" in pattern and key in _OF_EACH_JOB:
            for job in below(Value(subject, subject.node), ["jobs", pattern]):
                cannot_have = job.node.get("uses") and key in ("timeout-minutes", "runs-on")
                inherits = key == "permissions" and subject.node.get(key)
                if not (cannot_have or inherits or job.node.get(key)):
                    yield job


def meant_key(key: str) -> str:
    """The key of a workflow, job or step that this one misspells. One that is like none may be new."""
    key = key.lower().replace("_", "-")
    if not key or key in _KEYS or "*" in key:
        return ""
    import difflib

    return "".join(difflib.get_close_matches(key, _KEYS, 1, 0.85))


def nearest(subject: Subject, path: str) -> Place | None:
    """Where the longest part of a missing path is written."""
    parents = (path[: dot.start()] for dot in reversed(list(re.finditer(r"\.", path))))
    return next((value.place for parent in parents for value in written_at(subject, parent)), None)
