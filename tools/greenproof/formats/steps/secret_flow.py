"""Which secrets reach a job, and which of its steps."""

import re
from collections.abc import Iterable, Iterator
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from greenproof.core.finding import Place
from greenproof.core.project import Project, once
from greenproof.formats.actions.expressions.syntax import Expr, parse_template, references
from greenproof.formats.actions.model import Action, Job, Step
from greenproof.formats.actions.symbolic.evaluate import located
from greenproof.formats.shell.script import expressions_in, written
from greenproof.formats.shell.text import cut, locate
from greenproof.formats.steps import Chain, StepRun, action_of, callee_of, chain_steps
from greenproof.formats.yaml_tree import Node

TOKEN = "GITHUB_TOKEN"
EVERY_SECRET = "*"
_YES_OR_NO = ("==", "!=", "!", "<", "<=", ">", ">=", "contains", "startswith", "endswith")
_MAY_CARRY = re.compile(r"(?i)secrets|token|github\b(?!\.\w)|env|inputs|steps")
# These actions put what they are given, or what they get with it, into the environment of later steps.
_EXPORTING = re.compile(
    r"aws-actions/(configure-aws-credentials|aws-secretsmanager-get-secrets)|google-github-actions/auth"
    r"|hashicorp/vault-action|1password/load-secrets-action|webfactory/ssh-agent|.*/secrets-(to-env|fetch)-action"
    r"|infisical/secrets-action|bitwarden/sm-action"
)
_CREDENTIAL = re.compile(r"(?i)token|secret|password|credential|(?<!cache.)key|\*")  # names of outputs


class Source(Struct, frozen=True):
    """One way for a secret to come in."""

    secret: str  # in upper case, as the repository names it
    place: Place
    through: str
    kind: Literal["reference", "inherit", "checkout"] = "reference"

    @property
    def what(self) -> str:
        return "every secret" if self.secret == EVERY_SECRET else f"the secret {self.secret}"


Reach = dict[Source, list[StepRun]]  # the steps that can read each, which may be none
_Held = dict[Source, frozenset[str]]  # in a value: each with the `${{ }}` that it came through
_Table = dict[str, _Held]  # by name in lower case


class _Scope(Struct):
    secrets: _Table | None = None  # those that a call passes. None: the repository's own.
    inputs: _Table = {}
    env: _Table = {}
    outputs: _Table = {}  # by the step's id
    credentials: _Table = {}  # likewise: what a remote action may have exchanged for a token
    given: dict[str, str] = {}  # the inputs as they are written
    has_environment: bool = False


def _union(parts: Iterable[_Held]) -> _Held:
    held: _Held = {}
    for part in parts:
        held |= {source: texts.union(held.get(source, ())) for source, texts in part.items()}
    return held


def _through(held: _Held, way: str) -> _Held:
    return {replace(source, through=way): texts for source, texts in held.items()}


def _revealed(tree: Expr) -> Iterator[tuple[str, ...]]:
    """The context paths whose value can be in the result. Asking whether a secret is set gives none away."""
    if tree.op in ("index", "*", "context"):
        yield from references(tree)
    elif tree.op not in _YES_OR_NO:
        results = {"&&": tree.args[-1:], "case": (*tree.args[1::2], *tree.args[-1:])}.get(tree.op, tree.args)
        for result in results:
            yield from _revealed(result)


def _entries(node: Node | None) -> dict[str, Node]:
    """A mapping's, by name in lower case. A computed mapping may have any name."""
    return {name.lower(): value for name, value in node.entries.items()} or {"*": node} if node else {}


def _look_up(table: _Table, name: str) -> _Held:
    return _union(table.values()) if name == "*" else _union((table.get(name, {}), table.get("*", {})))


def _at_path(path: tuple[str, ...], scope: _Scope, place: Place, through: str) -> _Held:
    context, name, _, output = [*(key.lower() for key in path), "*", "*", "*"][:4]
    if context in ("env", "inputs"):
        return _look_up(scope.env if context == "env" else scope.inputs, name)
    if context == "steps" and path[2:3] not in (("outcome",), ("conclusion",)):
        exchanged = _look_up(scope.credentials, name) if _CREDENTIAL.search(output) else {}
        return _through(_look_up(scope.outputs, name) | exchanged, "a step's output")
    if (context, name) in (("github", "*"), ("github", "token"), ("secrets", TOKEN.lower())):
        return {Source(TOKEN, place, through): frozenset()}
    if context != "secrets":
        return {}
    passed = _look_up(scope.secrets or {}, name)
    is_own = scope.secrets is None or (scope.has_environment and not passed)
    return {Source(name.upper(), place, through): frozenset()} if is_own else passed


class _Flow:
    def __init__(self, project: Project, chain: Chain) -> None:
        self.project = project
        self.runs = iter(chain_steps(project, chain))  # in the order in which they are visited
        self.visited: list[StepRun] = []
        self.reach: Reach = {}
        self.left: dict[Source, None] = {}  # by earlier steps of the present job, for all later ones

    def held(self, node: Node | None, scope: _Scope, through: str) -> _Held:
        if node is None:
            return {}
        parts = [self.held(child, scope, through) for child in (*node.items, *node.entries.values())]
        text = node.text or ""
        for expression, start, end in expressions_in(text):
            if _MAY_CARRY.search(expression):
                with located(node.place):
                    paths = list(_revealed(parse_template(text[start:end])))
                place, _ = locate(cut(written(self.project, node), start, end)) or (node.place, 0)
                held = _union(_at_path(path, scope, place, through) for path in paths)
                parts.append({source: texts | {text[start:end]} for source, texts in held.items()})
        return _union(parts)

    def table(self, node: Node | None, scope: _Scope, through: str) -> _Table:
        return {name: self.held(value, scope, through) for name, value in _entries(node).items()}

    def note(self, sources: Iterable[Source], run: StepRun | None = None) -> None:
        for source in sources:
            self.reach.setdefault(source, []).extend([run] if run else [])

    def called(self, caller: Job, scope: _Scope) -> _Scope:
        """A called workflow has only what each call hands it, under the names that the call chooses."""
        secrets = (
            scope.secrets
            if inherits(caller)
            else self.table(caller.node.get("secrets"), scope, "the call's `secrets`")
        )
        callee = callee_of(self.project, caller)
        declared = callee.events["workflow_call"].get("inputs") if callee else None
        inputs = self.table(caller.node.get("with"), scope, "the call's `with`")
        return _Scope(secrets, inputs, given=_given(declared, caller.node.get("with")))

    def job(self, job: Job, outer: _Scope) -> None:
        scope = replace(outer, outputs={}, credentials={}, has_environment=bool(job.node.get("environment")))
        scope.env = self.table(job.workflow.node.get("env"), scope, "the workflow's `env`")
        scope.env |= self.table(job.node.get("env"), scope, "the job's `env`")
        self.left = {}
        containers = [("container", job.node.get("container"))]
        containers += [("services", service) for service in _entries(job.node.get("services")).values()]
        for key, container in containers:
            settings = self.table(container, scope, f"the job's `{key}`")
            self.note(settings.pop("credentials", ()))  # only the runner sees these, to pull the image
            self.left |= dict.fromkeys(_look_up(settings, "*"))
        for step in job.steps:
            self.step(step, scope)
        if job.uses:
            self.call(job, outer)

    def call(self, job: Job, outer: _Scope) -> None:
        scope, inherited = self.called(job, outer), inherits(job)
        self.note([inherited] if inherited else _look_up(scope.secrets or {}, "*"))
        self.note(_look_up(scope.inputs, "*"))
        for inner in callee.jobs.values() if (callee := callee_of(self.project, job)) else ():
            self.job(inner, scope)

    def step(self, step: Step, outer: _Scope) -> None:
        self.visited.append(run := next(self.runs))
        scope = replace(outer, env=outer.env | self.table(step.node.get("env"), outer, "the step's `env`"))
        keys = ("with", "run", "working-directory", "shell")
        own = [self.held(step.node.get(key), scope, f"the step's `{key}`") for key in keys]
        held = _union((*scope.env.values(), *own))
        self.note((*held, *self.left), run)
        left = _left_by(run, held)
        if action := action_of(self.project, step):
            left["$GITHUB_OUTPUT"] = self.action(action, run, scope)
        elif step.uses and step.id:
            outer.credentials[step.id.lower()] = own[0]
        if step.id:
            outer.outputs[step.id.lower()] = left.get("$GITHUB_OUTPUT", {})
        for where in ("$GITHUB_ENV", "a file"):
            self.left |= dict.fromkeys(_through(left.get(where, {}), where))
        if step.action.rstrip("/") == "actions/checkout":
            self.checkout(step, scope)

    def action(self, action: Action, run: StepRun, outer: _Scope) -> _Held:
        """What its outputs may hold."""
        declared, given = action.node.get("inputs"), run.step.node.get("with")
        inputs = self.table(given, outer, "the step's `with`")
        for name, node in declared.entries.items() if declared else ():
            if name.lower() not in inputs:
                inputs[name.lower()] = self.held(
                    node.get("default"), outer, f"the default of the input `{name}`"
                )
                self.note(inputs[name.lower()], run)
        scope = replace(outer, inputs=inputs, outputs={}, credentials={}, given=_given(declared, given))
        first = len(self.visited)
        for step in action.steps:
            self.step(step, scope)
        for source in _look_up(inputs, "*"):
            if self.reach.get(source, [])[-1:] == [
                run
            ]:  # no step names it, so which one reads it is not known
                self.reach[source] += self.visited[first:]
        return self.held(action.node.get("outputs"), scope, "a step's output")

    def checkout(self, step: Step, scope: _Scope) -> None:
        persists = step.input("persist-credentials")
        text = (persists.text or "").strip().lower() if persists else "true"
        if found := re.fullmatch(r"\$\{\{\s*inputs\.([\w-]+)\s*\}\}", text):
            text = scope.given.get(found[1], text)
        if re.search(r"^true$|\$\{\{(?!\s*false\s*\}\})", text):
            given = _union(self.held(step.input(key), scope, "") for key in ("token", "ssh-key"))
            place, way = (persists or step).place, "the credentials that checkout leaves"
            left = [
                Source(secret, place, way, "checkout")
                for secret in [each.secret for each in given] or [TOKEN]
            ]
            self.note(left)
            self.left |= dict.fromkeys(left)


def _given(declared: Node | None, given: Node | None) -> dict[str, str]:
    texts = {name: node.text_at("default") for name, node in _entries(declared).items()}
    texts |= {name: node.text for name, node in _entries(given).items()}
    return {name: (text or "").strip().lower() for name, text in texts.items()}


def _left_by(run: StepRun, held: _Held) -> dict[str, _Held]:
    """What the step writes for later ones, by where it writes it."""
    left = {
        where: {source: texts for source, texts in held.items() if texts & expressions}
        for where, expressions in run.leaves.items()
    }
    script = run.step.node.text_at("with", "script") or ""
    if run.problem:
        script += (run.step.run or "").replace("$", "")
    elif any(command.opaque for command in run.commands):  # as in Python's `os.environ["GITHUB_ENV"]`
        script += run.step.run or ""
    if _EXPORTING.fullmatch(run.step.action) or re.search(r"exportVariable|(?<![${])GITHUB_ENV", script):
        left["$GITHUB_ENV"] = held
    if re.search(r"setOutput|(?<![${])GITHUB_OUTPUT", script):
        left["$GITHUB_OUTPUT"] = held
    return left


def inherits(job: Job) -> Source | None:
    node = job.node.get("secrets")
    return Source(EVERY_SECRET, node.place, "`secrets: inherit`", "inherit") if node and node.text else None


@once
def reach_of(project: Project, chain: Chain) -> Reach:
    """For the chain's last job, with the jobs of the local workflows that it calls."""
    flow, scope = _Flow(project, chain), _Scope()
    for caller in chain[:-1]:
        scope = flow.called(caller, scope)
    flow.job(chain[-1], scope)
    return flow.reach
