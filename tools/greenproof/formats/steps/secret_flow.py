"""Which secrets reach a job, and which of its steps."""

import re
from collections.abc import Iterator
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from greenproof.core.finding import Place
from greenproof.core.project import Project, once
from greenproof.formats.actions.expressions.syntax import Expr, parse_template, references
from greenproof.formats.actions.model import Job, entry
from greenproof.formats.actions.symbolic.evaluate import located
from greenproof.formats.shell.script import EXPRESSION, written
from greenproof.formats.shell.text import cut, locate
from greenproof.formats.steps import StepRun, action_of, call_chains, callee_of, job_steps, within
from greenproof.formats.yaml_tree import Node

TOKEN = "GITHUB_TOKEN"
EVERY_SECRET = "*"
_YES_OR_NO = ("==", "!=", "!")


class Reach(Struct, frozen=True):
    secret: str  # in upper case, as the repository names it
    place: Place
    through: str
    steps: tuple[StepRun, ...]  # those that can read it
    kind: Literal["reference", "inherit", "checkout"] = "reference"

    @property
    def what(self) -> str:
        return "every secret" if self.secret == EVERY_SECRET else f"the secret {self.secret}"


def _revealed(tree: Expr) -> Iterator[str]:
    """The secrets whose value can be in the result. Asking whether one is set gives none away."""
    if tree.op in ("index", "*", "context"):
        for context, *keys in references(tree):
            if context == "secrets":
                yield keys[0].upper() if keys else EVERY_SECRET
            elif context == "github" and [key.lower() for key in keys[:1]] in ([], ["*"], ["token"]):
                yield TOKEN
    elif tree.op not in _YES_OR_NO:
        for arg in tree.args[-1:] if tree.op == "&&" else tree.args:
            yield from _revealed(arg)


def _mentions(project: Project, node: Node | None) -> Iterator[tuple[str, Place]]:
    if node is None:
        return
    for child in (*node.items, *node.entries.values()):
        yield from _mentions(project, child)
    for found in EXPRESSION.finditer(node.text or ""):
        if re.search(r"(?i)secrets|token|github\b(?!\.\w)", found[1]):
            with located(node.place):
                secrets = dict.fromkeys(_revealed(parse_template(found[0])))
            for secret in secrets:
                where = locate(cut(written(project, node), *found.span()))
                yield secret, where[0] if where else node.place


def _sets(holder: Node, name: str) -> bool:
    return holder.get("env", name) is not None


def _of_env(
    project: Project, holder: Node, title: str, under: list[StepRun], steps: list[StepRun]
) -> Iterator[Reach]:
    env = holder.get("env")
    for name, node in (env.entries or {"": env}).items() if env else ():
        for secret, place in _mentions(project, node):
            reached = []
            for run in under:
                nested = [run.workflow.node, run.job.node, *(step.node for step in (*run.via, run.step))]
                if not any(_sets(inner, name) for inner in nested[nested.index(holder) + 1 :]):
                    reached.append(run)
            if reached:
                yield Reach(secret, place, f"{title} `env`", tuple(reached))
            yield from _handed_on(Reach(secret, place, "", ()), name, reached, steps)


def _handed_on(reach: Reach, variable: str, holders: list[StepRun], steps: list[StepRun]) -> Iterator[Reach]:
    """A script that uses the secret and writes to $GITHUB_ENV or $GITHUB_OUTPUT may pass it on."""
    for run in holders:
        script = run.step.run or ""
        if not variable or re.search(rf"\b{re.escape(variable)}\b", script):
            later = steps[steps.index(run) + 1 :]
            if "GITHUB_ENV" in script:
                yield replace(reach, through="$GITHUB_ENV", steps=tuple(later))
            elif "GITHUB_OUTPUT" in script and run.step.id:
                name = f"steps.{run.step.id}.outputs".lower()
                readers = (
                    each for each in later if any(name in text.lower() for text in _texts(each.step.node))
                )
                yield replace(reach, through="a step's output", steps=tuple(readers))


def _texts(node: Node) -> list[str]:
    return [
        node.text or "",
        *(text for child in (*node.items, *node.entries.values()) for text in _texts(child)),
    ]


def _of_step(project: Project, run: StepRun, steps: list[StepRun]) -> Iterator[Reach]:
    step = run.step
    inside = within(run, steps)
    yield from _of_env(project, step.node, "the step's", inside, steps)
    for key in ("with", "run", "working-directory"):
        for secret, place in _mentions(project, step.node.get(key)):
            yield (reach := Reach(secret, place, f"the step's `{key}`", tuple(inside)))
            yield from _handed_on(reach, "", [run], steps)
    inputs = action.node.get("inputs") if (action := action_of(project, step)) else None
    for name, declared in inputs.entries.items() if inputs else ():
        for secret, place in _mentions(project, None if step.input(name) else declared.get("default")):
            yield Reach(secret, place, f"the default of the input `{name}`", tuple(inside))
    persists = step.input("persist-credentials")
    if step.action == "actions/checkout" and (
        not persists or re.search(r"(?i)^true$|\$\{\{(?! *false *\}\})", persists.text or "")
    ):
        given = [secret for key in ("token", "ssh-key") for secret, _ in _mentions(project, step.input(key))]
        later = tuple(steps[steps.index(run) + 1 :])
        for secret in given or [TOKEN]:
            yield Reach(
                secret,
                persists.place if persists else step.place,
                "the credentials that checkout leaves",
                later,
                "checkout",
            )


def _own(project: Project, job: Job) -> Iterator[Reach]:
    """Under the names that the job's own workflow uses."""
    steps = [run for run in job_steps(project, job) if run.job is job]
    yield from _of_env(project, job.workflow.node, "the workflow's", steps, steps)
    yield from _of_env(project, job.node, "the job's", steps, steps)
    for key in ("container", "services"):
        for secret, place in _mentions(project, job.node.get(key)):
            yield Reach(secret, place, f"the job's `{key}`", tuple(steps))
    for run in steps:
        yield from _of_step(project, run, steps)


def _as_passed(project: Project, reach: Reach, callers: tuple[Job, ...], job: Job) -> Iterator[Reach]:
    """A called workflow has only what each call hands it, under the names that the call chooses."""
    passed = callers[-1].node.get("secrets") if callers else None
    if not callers or reach.secret == TOKEN:
        yield reach
    elif passed and passed.text:
        yield from _as_passed(project, reach, callers[:-1], job)
    else:
        node = passed if reach.secret == EVERY_SECRET else entry(passed, reach.secret)
        for secret, place in _mentions(project, node):
            renamed = replace(reach, secret=secret, place=place, through="the call's `secrets`")
            yield from _as_passed(project, renamed, callers[:-1], job)
        if job.node.get("environment") and not node:
            yield reach


def _inherited(job: Job) -> list[Reach]:
    node = job.node.get("secrets")
    return (
        [Reach(EVERY_SECRET, node.place, "`secrets: inherit`", (), "inherit")] if node and node.text else []
    )


def _below(project: Project, job: Job, callers: tuple[Job, ...]) -> Iterator[Reach]:
    found = list(_own(project, job))
    if callee := callee_of(project, job):
        for inner in callee.jobs.values():
            yield from _below(project, inner, (*callers, job))
    passed = (*_mentions(project, job.node.get("secrets")), *_mentions(project, job.node.get("with")))
    found += [Reach(secret, place, "the call's `secrets`", ()) for secret, place in passed]
    for reach in found:
        yield from _as_passed(project, reach, callers, job)
    yield from _inherited(job)


@once
def reaches(project: Project, job: Job) -> list[Reach]:
    """Under any caller, and with the jobs of the local workflows that it calls. A place may come twice."""
    return [reach for callers in call_chains(project, job) for reach in _below(project, job, callers)]


def inherited_by(project: Project, job: Job) -> list[Reach]:
    """Each `secrets: inherit` that hands every secret of the repository to the job's workflow."""
    chains = [callers for callers in call_chains(project, job) if callers and all(map(_inherited, callers))]
    return [reach for callers in chains for reach in _inherited(callers[-1])]
