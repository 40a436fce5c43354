"""The jobs of a workflow, and of those that it calls, in all runs that an event can start."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from typing import Any

from greenproof.core.finding import Unjudged
from greenproof.formats.actions.expressions.values import UNKNOWN, to_text
from greenproof.formats.actions.matrix import Leg, leg_name, legs_in
from greenproof.formats.actions.model import Job, Workflow, called_workflow, entry
from greenproof.formats.actions.runs.events import Event
from greenproof.formats.actions.runs.needs import needs_context, result_of
from greenproof.formats.actions.runs.runner import runner_context
from greenproof.formats.actions.runs.steps import StepRun, Steps
from greenproof.formats.actions.symbolic.combinations import possible_texts
from greenproof.formats.actions.symbolic.evaluate import Scope
from greenproof.formats.actions.symbolic.solver import FALSE, TRUE
from greenproof.formats.actions.symbolic.values import Deferred, Partial, Unknown

MAX_LEGS = 50_000  # in one run, with called workflows expanded
_ON_GITHUB = {"ACT": ""}  # which only nektos/act sets
_EMPTY_INPUTS = {"boolean": False, "number": 0}


class Run:
    """`looks_into(job)` says whose steps or called jobs matter. Any other job just succeeds or fails."""

    def __init__(self, event: Event, looks_into: Callable[[Job], bool], goals: tuple[str, ...] = ()) -> None:
        self.event, self.looks_into, self.goals = event, looks_into, goals
        self.project, self.logic = event.project, event.logic
        self.legs = 0
        self.outputs: dict[str, Any] = {}  # set by a simulation, by `needs.JOB.outputs.NAME`
        self.cancelled_alone = self.logic.dispute(
            "a job that is cancelled on its own, as by a timeout, reads `cancelled` and not `failure`"
        )
        self.top = Call(self, event.workflow, event.scope, None)


class Call:
    """A workflow in a run: the one that the event starts, or one that a leg calls."""

    def __init__(self, run: Run, workflow: Workflow, scope: Scope, caller: LegRun | None) -> None:
        self.run, self.workflow, self.scope, self.caller = run, workflow, scope, caller
        self.starts = caller.job.starts if caller else TRUE
        self._jobs: dict[Job, JobRun] = {}

    def job(self, job: Job) -> JobRun:
        if job not in self._jobs:
            wanted = {job, *job.ancestors()} if any(need not in self._jobs for need in job.needs) else None
            for other in filter(wanted.__contains__, self.workflow.jobs.values()) if wanted else [job]:
                if other not in self._jobs:
                    self._jobs[other] = JobRun(self, other)
        return self._jobs[job]

    @functools.cached_property
    def env(self) -> dict[str, Any]:
        return self.scope.texts(self.workflow.node.get("env"))

    def jobs(self) -> list[JobRun]:
        return [self.job(job) for job in self.workflow.jobs.values()]


class JobRun:
    """`succeeds`, `fails` and `cancelled` are about its own checks. `result` is what dependants are told."""

    def __init__(self, call: Call, job: Job) -> None:
        self.call, self.job, logic = call, job, call.run.logic
        self.needs = needs = [call.job(need) for need in job.needs]
        # The status functions of a job look at all its ancestors.
        self.all_well: int = logic.all(*(s for need in needs for s in (need.all_well, need.reads("success"))))
        self.any_failed: int = logic.any(
            *(s for need in needs for s in (need.any_failed, need.reads("failure")))
        )
        self.any_cancelled: int = logic.any(
            *(s for need in needs for s in (need.any_cancelled, need.cancelled))
        )
        cancelled = logic.all(self.any_cancelled, -call.run.cancelled_alone)
        context = needs_context(call.run.project, job, {need.job.id: need for need in needs})
        status = {"success": self.all_well, "failure": self.any_failed, "cancelled": cancelled}
        self.scope = call.scope.plus(status, needs=context)
        self.starts: int = logic.all(call.starts, self.scope.allows(job.node.get("if")))
        self.is_detailed = call.run.looks_into(job)
        self.is_stopped = logic.accident()
        self.legs = self._legs()
        self._conclude()

    def _legs(self) -> list[LegRun]:
        matters = self.is_detailed or "${{" in (self.job.node.text_at("continue-on-error") or "")
        legs = legs_in(self.scope, self.job) if matters else None
        self.call.run.legs += len(legs or [None])
        if self.call.run.legs > MAX_LEGS:
            raise Unjudged(f"the run has more than the limit of {MAX_LEGS:,} jobs and legs", self.job.place)
        if not legs:
            return [LegRun(self, None, {})]
        return [LegRun(self, leg, {"job-index": i, "job-total": len(legs)}) for i, leg in enumerate(legs)]

    def _conclude(self) -> None:
        logic = self.call.run.logic
        inner = [job for leg in self.legs if leg.call for job in leg.call.jobs()]
        self.fails: int = logic.any(*(leg.fails for leg in self.legs))
        stopped = (
            logic.any(*(job.cancelled for job in inner)) if inner else logic.all(self.starts, self.is_stopped)
        )
        self.cancelled: int = logic.all(stopped, -self.fails)
        self.succeeds: int = logic.all(self.starts, -self.fails, -stopped)
        failure = logic.any(*(logic.all(leg.fails, -leg.tolerated) for leg in self.legs))
        # With more wrong than some legs that may fail.
        self.fails_wholly: int = logic.any(
            failure, logic.all(self.fails, *(leg.tolerated for leg in self.legs))
        )
        # A call whose jobs are all skipped may read either way.
        hollow = logic.all(logic.accident(), *(-job.starts for job in inner)) if inner else FALSE
        skipped = logic.any(-self.starts, hollow)
        success = logic.all(-skipped, -failure, -self.cancelled)
        self._reads = {
            "success": success,
            "failure": failure,
            "cancelled": self.cancelled,
            "skipped": skipped,
        }
        self.result: Any = result_of(self.job.id, self._reads)

    def reads(self, result: str) -> int:
        return self._reads[result]

    @property
    def name(self) -> str:
        """Its id, after those of its callers."""
        return f"{self.call.caller.job.name} / {self.job.id}" if self.call.caller else self.job.id

    def inner(self) -> Iterator[JobRun]:
        """Itself and the jobs that it calls, at any depth."""
        yield self
        for leg in self.legs:
            for job in leg.call.jobs() if leg.call else []:
                yield from job.inner()

    def ancestors(self) -> list[JobRun]:
        """The jobs that it and its callers need, directly or not, in the order in which they run."""
        needed = set(self.job.ancestors())
        own = [self.call.job(job) for job in self.call.workflow.jobs.values() if job in needed]
        return [*self.call.caller.job.ancestors(), *own] if self.call.caller else own

    def outputs(self, names: set[str] | None) -> dict[str, Any]:
        if self.job.uses and not self.legs[0].call:
            return {name: self._output(name) for name in names or ()}
        callee = self.legs[0].call
        declared = (
            callee.workflow.events["workflow_call"].get("outputs") if callee else self.job.node.get("outputs")
        )
        keys = declared.entries if declared else {}
        return {key: self._output(key) for key in keys if names is None or key.lower() in names}

    def _output(self, name: str) -> Any:
        logic = self.call.run.logic
        if (key := (self, name.lower())) not in logic.memo:
            path, given = f"needs.{self.job.id}.outputs.{name}", self.call.run.outputs
            values = [leg.output(name) for leg in self.legs if (leg.call or leg.after) and path not in given]
            if values:
                logic.memo[key] = logic.either(self.starts, logic.pick(values), "")
            else:
                logic.memo[key] = logic.either(self.succeeds, given.get(path, Unknown(path)), "")
        return logic.memo[key]

    def checks(self) -> Iterator[tuple[str, int, LegRun | None]]:
        """Each name that it can report, when, and for which leg. A skipped matrix or call has no legs."""
        logic, expands = self.call.run.logic, bool(self.job.uses or self.job.node.get("strategy", "matrix"))
        prefixes = self.call.caller.names if self.call.caller else [(TRUE, "")]
        for holds, prefix in prefixes:
            lead = prefix and f"{prefix} / "
            if expands:
                bare = self.job.node.text_at("name") or self.job.id
                yield lead + bare, logic.all(holds, self.call.starts, -self.starts), None
        for leg in self.legs if not self.job.uses or not self.legs[0].call else []:
            for holds, name in leg.names:
                reported = logic.all(holds, self.starts if expands else self.call.starts)
                yield (f"{name} / {UNKNOWN}" if self.job.uses else name), reported, leg


class LegRun:
    """`leg` is None where the legs are not known, or do not matter."""

    def __init__(self, job: JobRun, leg: Leg | None, strategy: dict[str, int]) -> None:
        self.job, self.leg, run = job, leg, job.call.run
        matrix = leg.values if leg else Partial("matrix")
        self.scope = job.scope.plus(matrix=matrix, strategy=Partial("strategy", strategy))
        self.tolerated = self.scope.truth(self.scope.read(job.job.node.get("continue-on-error")))
        self.breaks = run.logic.accident()
        self.steps: list[StepRun] = []
        self.after: Scope | None = None
        self.call: Call | None = None
        if job.is_detailed and (callee := called_workflow(run.project, job.job)):
            self.call = Call(run, callee, run.event.scope.plus(inputs=self._inputs(callee)), self)
            self.fails: int = run.logic.any(*(inner.reads("failure") for inner in self.call.jobs()))
            return
        healthy = self._play() if job.is_detailed and job.job.steps else TRUE
        self.fails = run.logic.all(job.starts, run.logic.any(-healthy, self.breaks))

    def _inputs(self, callee: Workflow) -> dict[str, Any]:
        declared, inputs = callee.events["workflow_call"].get("inputs"), {}
        for name, node in (declared.entries if declared else {}).items():
            given = entry(self.job.job.node.get("with"), name) or node.get("default")
            kind = node.text_at("type") or "string"
            if kind not in _EMPTY_INPUTS:
                inputs[name] = self.scope.text(given)
            else:
                inputs[name] = self.scope.read(given) if given else _EMPTY_INPUTS[kind]
        return inputs

    def _play(self) -> int:
        job, run, scope = self.job.job, self.job.call.run, self.scope
        env = Partial("", _ON_GITHUB | self.job.call.env | scope.texts(job.node.get("env")))
        scope = scope.plus(env=env, runner=runner_context(scope, job))
        caller = self.job.call.caller
        needs = self.job.needs or (caller.job.needs if caller else [])
        steps = Steps(run.project, scope, [need.result for need in needs], run.goals)
        healthy, self.after = steps.play(scope, job.steps)
        self.steps = steps.runs
        return healthy

    def output(self, name: str) -> Any:
        if self.call:
            node = entry(self.call.workflow.events["workflow_call"].get("outputs"), name)
            jobs = {
                job.job.id: {"result": job.result, "outputs": job.outputs(None)} for job in self.call.jobs()
            }
            return self.call.scope.plus(self.scope.status, jobs=jobs).text(node and node.get("value"))
        assert self.after
        return self.after.text(entry(self.job.job.node.get("outputs"), name))

    @functools.cached_property
    def names(self) -> list[tuple[int, str]]:
        """Its check's possible names. A name with an expression in it gets no matrix values added."""
        job, logic = self.job.job, self.scope.logic
        written = job.node.get("name")
        name = self.scope.text(written) if written and written.text else job.id
        if job.node.get("strategy", "matrix") and "${{" not in (job.node.text_at("name") or ""):
            name = Deferred(leg_name, [name, *(self.leg.naming if self.leg else [UNKNOWN])])
        own = [(holds, to_text(text).strip() or job.id) for holds, text in possible_texts(logic, name)]
        if not (caller := self.job.call.caller):
            return own
        return [(logic.all(s, t), f"{outer} / {inner}") for s, outer in caller.names for t, inner in own]

    @property
    def label(self) -> str:
        values = self.leg.naming if self.leg else []
        plain = possible_texts(self.scope.logic, Deferred(leg_name, [self.job.name, *values]))
        return plain[0][1].replace(UNKNOWN, "…")
