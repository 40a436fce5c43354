"""The steps of one leg of a job, in all runs at once. Statements here presume that the leg has started."""

import re
from collections.abc import Iterator
from typing import Any

from msgspec import structs

from greenproof.core.finding import Problem
from greenproof.core.globs import name_matches
from greenproof.core.project import Project
from greenproof.core.settings.workflows import Assumption
from greenproof.formats.actions.expressions.values import UNKNOWN
from greenproof.formats.actions.model import LOCAL, Action, Step, listed, local_action, scalars
from greenproof.formats.actions.runs.endings import Ending, Pairs
from greenproof.formats.actions.runs.gate_actions import (
    Verdict,
    always_fails,
    can_judge,
    gate_inputs,
    is_failing_python,
)
from greenproof.formats.actions.runs.needs import STATE_A_GATE, reads_results
from greenproof.formats.actions.runs.scripts import ScriptRun, holds_results
from greenproof.formats.actions.symbolic.evaluate import Scope
from greenproof.formats.actions.symbolic.solver import FALSE, TRUE
from greenproof.formats.actions.symbolic.values import Partial, Unknown, options_of
from greenproof.formats.yaml_tree import Node

_RETRY_ACTIONS = ("nick-fields/retry", "nick-invision/retry", "wandalen/wretry.action")


def assumptions_about(project: Project, uses: str | None, *labels: str | None) -> Iterator[Assumption]:
    """The assumptions that name an action, a called workflow or a step."""
    for fact in project.settings.workflows.assume:
        names = [uses, uses.partition("@")[0]] if uses and fact.uses else labels if fact.step else []
        if any(name_matches(name.lower(), (fact.uses or fact.step or "").lower()) for name in names if name):
            yield fact


def promises(fact: Assumption, goal: str) -> bool:
    return any(stated.split()[: len(goal.split())] == goal.split() for stated in fact.runs)


class StepRun:
    def __init__(self, step: Step, reached: int, parent: "StepRun | None") -> None:
        self.step, self.reached, self.parent = step, reached, parent
        self.ok = TRUE  # if it is reached, and before `continue-on-error`
        self.nest: list[StepRun] = [self, *(parent.nest if parent else [])]  # and the steps that lead to it
        self.beside: set[StepRun] = set()  # earlier steps that may still be running
        self.cancelled_by: Step | None = None
        self.tolerated = FALSE
        self.proves: dict[str, int] = {}  # by goal, if it is reached
        self.loses: dict[str, int] = {}  # the goal failed, yet the script succeeds
        self.unread: list[Problem] = []  # code that it runs and that cannot be read
        self.script: ScriptRun | None = None
        self.may_fail: dict[str, int] = {}  # needed jobs that a gate action is told to excuse
        self.decides = False  # it can fail by its own decision
        self.sees_results = False
        self.is_guessed = False  # what it makes of the results cannot be read


def _may_export(run: StepRun) -> bool:
    """Whether it may set variables that cannot be seen."""
    if run.script:
        return any(end.unread or end.doubt or "*" in dict(end.env) for end in run.script.exits)
    return bool(run.step.uses) and not re.match(r"actions/(?!github-script)", run.step.action)


def _may_fail(scope: Scope, step: Step) -> int:
    allowed = scope.truth(scope.read(step.node.get("continue-on-error")))
    if step.action not in _RETRY_ACTIONS:
        return allowed
    return scope.logic.any(allowed, scope.test("==", scope.text(step.input("continue_on_error")), "true"))


def _runs_beside(earlier: Step, later: Step) -> bool:
    in_background = (earlier.node.text_at("background") or "").lower() == "true"
    return earlier.group is later.group if earlier.group else in_background


class Steps:
    def __init__(self, project: Project, scope: Scope, results: list[Any], goals: tuple[str, ...]) -> None:
        self.project, self.logic, self.results, self.goals = project, scope.logic, results, goals
        self.env: Partial = scope.contexts["env"]
        self.runs: list[StepRun] = []

    def play(self, scope: Scope, steps: list[Step], parent: StepRun | None = None) -> tuple[int, Scope]:
        """The statement that none of them fails, and the scope after the last."""
        logic, healthy, done = self.logic, TRUE, dict[str, Any]()
        inherited = scope.contexts["env"] if parent else {}
        unfinished: dict[StepRun, int] = {}  # in the background, with the statement that it fails the job
        for step in steps:
            healthy = logic.all(healthy, -self._await(step, unfinished))
            status = {"success": healthy, "failure": -healthy, "cancelled": FALSE}
            job = Partial("job", {"status": logic.either(healthy, "success", "failure")})
            here = scope.plus(status, job=job, steps=dict(done), env=self.env.plus(inherited))
            if own := step.node.get("env"):
                here = here.plus(env=here.contexts["env"].plus(here.texts(own)))
            starts = here.allows(step.node.get("if"))
            run = StepRun(step, logic.all(starts, parent.reached if parent else TRUE), parent)
            self.runs.append(run)
            outputs = self._perform(here, run)
            if not self.env.rest and _may_export(run):
                self.env = Partial("env", self.env)
            run.tolerated = _may_fail(here, step)
            fails = logic.all(starts, -run.ok)
            run.beside, unfinished[run] = set(unfinished), logic.all(fails, -run.tolerated)
            if step.id:
                done[step.id] = {
                    "outputs": logic.either(starts, outputs, {}),
                    "outcome": self._outcome(starts, fails),
                    "conclusion": self._outcome(starts, logic.all(fails, -run.tolerated)),
                }
        healthy = logic.all(healthy, -logic.any(*unfinished.values()))
        return healthy, scope.plus(steps=done, env=self.env.plus(inherited))

    def _await(self, step: Step, unfinished: dict[StepRun, int]) -> int:
        """Take out the steps that end before this one starts. Return the statement that one failed."""
        waited, cancelled = ({node.text for node in listed(step.node.get(key))} for key in ("wait", "cancel"))
        failures = []
        for run in list(unfinished):
            earlier = run.step
            if earlier.id in cancelled:
                del unfinished[run]
                run.ok, run.cancelled_by = FALSE, step
                for inner in self.runs:
                    inner.proves = dict.fromkeys(inner.proves, FALSE) if run in inner.nest else inner.proves
            elif not _runs_beside(earlier, step) or earlier.id in waited or step.node.get("wait-all"):
                failures.append(unfinished.pop(run))
        return self.logic.any(*failures)

    def _outcome(self, starts: int, fails: int) -> Any:
        succeeds = self.logic.all(starts, -fails)
        return self.logic.choice([(succeeds, "success"), (fails, "failure"), (-starts, "skipped")])

    def _all_in(self, accepted: list[str]) -> int:
        key = (id(self.results), *accepted)
        if key not in self.logic.memo:
            statements = (self.logic.where(result, accepted.__contains__) for result in self.results)
            self.logic.memo[key] = (self.logic.all(*statements), self.results)
        statement: int = self.logic.memo[key][0]
        return statement

    def _unreadable_gate(self, run: StepRun, problem: Problem) -> int:
        """For code that is told the results and cannot be read: it may pass when a need did not."""
        run.decides = run.is_guessed = True
        return self.logic.any(
            self._all_in(["success"]), self.logic.doubt(structs.replace(problem, fix=STATE_A_GATE))
        )

    def _perform(self, scope: Scope, run: StepRun) -> Any:
        step = run.step
        run.sees_results = bool(self.results) and reads_results(step)
        outputs: Any = Partial(f"steps.{step.id}.outputs")
        script = step.input("command") if step.action in _RETRY_ACTIONS else step.node.get("run")
        if facts := list(assumptions_about(self.project, step.uses, step.id, step.name)):
            run.ok = -self.logic.accident()
            for fact in facts:
                self._apply(run, fact, TRUE)
        elif script and is_failing_python(step):
            run.ok, run.decides = FALSE, True
        elif script:
            outputs = self._script(scope, run, script)
        elif (action := local_action(self.project, step)) and action.is_composite:
            outputs = self._composite(scope, run, action)
        elif step.uses:
            self._action(scope, run)
            outputs = self.logic.either(run.ok, outputs, {})
        return outputs

    def _apply(self, run: StepRun, fact: Assumption, succeeds: int) -> None:
        if fact.accepts is not None:
            run.decides = run.sees_results = True
            run.ok = self.logic.all(run.ok, self.logic.any(-succeeds, self._all_in(list(fact.accepts))))
        for goal in self.goals:
            if promises(fact, goal):
                proved = self.logic.all(succeeds, TRUE if fact.command else run.ok)
                run.proves[goal] = self.logic.any(run.proves.get(goal, FALSE), proved)
                run.loses[goal] = self.logic.any(
                    run.loses.get(goal, FALSE), run.loses.get(fact.command or "", FALSE)
                )

    def _script(self, scope: Scope, run: StepRun, script: Node) -> Any:
        logic, facts = self.logic, [fact for fact in self.project.settings.workflows.assume if fact.command]
        goals = (*self.goals, *(fact.command for fact in facts if fact.command))
        run.script = ScriptRun(self.project, scope, run.step, script, goals)
        run.sees_results |= run.script.is_told_results
        ok, endings = [], options_of(run.script.ending)
        for holds, ending in endings:
            was_seen = ending in run.script.exits  # else it stands for endings that may yet come to light
            if ending.ok and not was_seen and ending.doubt:
                ok.append(logic.all(holds, logic.doubt(ending.doubt)))
            elif ending.ok:
                unsure = run.sees_results and (ending.doubt or ending.unread)
                ok.append(logic.all(holds, self._unreadable_gate(run, unsure) if unsure else TRUE))
            run.decides |= ending.deliberate and was_seen
            self._credit(run, holds, ending, goals)
        run.ok = logic.any(*ok)
        logic.accidents += [holds for holds, end in endings if ok and not end.ok and not end.deliberate]
        for fact in facts:
            if fact.command in run.proves:
                self._apply(run, fact, run.proves[fact.command])
        self._export(run, endings)
        if not run.step.id:
            return {}
        name, unknown = f"steps.{run.step.id}.outputs", dict[str, Unknown]()
        return logic.choice((holds, _written(name, ending.outputs, unknown)) for holds, ending in endings)

    def _credit(self, run: StepRun, holds: int, ending: Ending, goals: tuple[str, ...]) -> None:
        logic = self.logic
        real = logic.doubt(ending.doubt) if ending.doubt and ending.ok and goals else TRUE
        assert run.script
        for goal in goals:
            if goal in ending.passed and goal not in ending.failed:
                run.proves[goal] = logic.any(run.proves.get(goal, FALSE), holds)
            elif real != TRUE and any(goal in other.passed for other in run.script.exits):
                run.proves[goal] = logic.any(run.proves.get(goal, FALSE), logic.all(holds, -real))
            if goal in ending.failed and ending.ok:
                run.loses[goal] = logic.any(run.loses.get(goal, FALSE), logic.all(holds, real))
        if (problem := ending.unread or ending.doubt) and ending in run.script.exits:
            run.unread.append(problem)

    def _export(self, run: StepRun, endings: list[tuple[int, Ending]]) -> None:
        """What the script writes to $GITHUB_ENV."""
        unknown = dict[str, Unknown]()
        written = [(holds, _written("env", ending.env, unknown)) for holds, ending in endings]
        for name in dict.fromkeys(name for _, values in written for name in values):
            before = self.env.get(name, "")
            after = self.logic.choice((holds, values.get(name, before)) for holds, values in written)
            self.env = self.env.plus({name: self.logic.either(run.reached, after, before)})

    def _composite(self, scope: Scope, run: StepRun, action: Action) -> Any:
        declared = action.node.get("inputs")
        inputs = {
            k.lower(): scope.text(v.get("default")) for k, v in (declared.entries if declared else {}).items()
        }
        inputs |= {key.lower(): value for key, value in scope.texts(run.step.node.get("with")).items()}
        run.sees_results |= holds_results(scope, inputs)
        run.ok, after = self.play(scope.plus(inputs=inputs), action.steps, run)
        outputs = action.node.get("outputs")
        return {
            key: after.text(node.get("value")) for key, node in (outputs.entries if outputs else {}).items()
        }

    def _action(self, scope: Scope, run: StepRun) -> None:
        logic, step, gate = self.logic, run.step, gate_inputs(run.step)
        given = step.node.get("with") if self.results or gate else None
        inputs = {key.lower(): value for key, value in scope.texts(given).items()}
        unread = Problem(f"what {step.action} does cannot be read", step.place)
        script = "".join(scalars(step.input("script")))
        run.sees_results |= bool(self.results) and holds_results(scope, [inputs, dict(scope.contexts["env"])])
        run.ok = -logic.accident()
        if gate:
            problem = Problem(f"the jobs that {step.action} judges or excuses are not known", step.place)
            verdict = Verdict(scope, inputs, lambda: logic.doubt(structs.replace(problem, fix=STATE_A_GATE)))
            verdict.judge(*gate)
            passes = self._unreadable_gate(run, problem) if verdict.passes is None else verdict.passes
            run.ok, run.may_fail = logic.all(run.ok, passes), verdict.may_fail
            run.decides = run.sees_results = True
        elif always_fails(step.action, script):
            run.ok, run.decides = FALSE, True
        elif run.sees_results and can_judge(step.action, script):
            run.ok = logic.all(run.ok, self._unreadable_gate(run, unread))
        if self.goals and _may_run(step, self.goals):
            run.unread.append(unread)


def _may_run(step: Step, goals: tuple[str, ...]) -> bool:
    """Whether an action that cannot be read might run one of the goals."""

    def mentions_one(*texts: str) -> bool:
        programs = {goal.split()[0] for goal in goals} | {"tox", "nox"}
        return not programs.isdisjoint(re.findall(r"\w+", " ".join(texts)))

    if mentions_one(*(text for key in ("run", "command", "script") for text in scalars(step.input(key)))):
        return True
    hints = step.action.startswith((*LOCAL, "docker:")) or mentions_one(
        step.action, *scalars(step.node.get("with"))
    )
    return hints and not re.search(r"^actions/(?!github-script)|setup|cache|codecov|report", step.action)


def _written(name: str, pairs: Pairs, unknown: dict[str, Unknown]) -> dict[str, Any]:
    """A step's outputs or variables. `unknown` keeps those that are not known the same in each ending."""

    def value_of(key: str, value: str | None) -> Any:
        if value not in (None, UNKNOWN):
            return value
        return unknown.setdefault(f"{key}={value}", Unknown(f"{name}.{key}", never=("",) if value else ()))

    values = {key: value_of(key, value) for key, value in pairs if key != "*"}
    if len(values) == len(pairs):
        return values
    partial = Partial(name, values)
    partial.rest = unknown.setdefault("*", Unknown(name))
    return partial
