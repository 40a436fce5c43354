"""The parts of `[[workflows.contract]]` that are read off the workflow's text."""

import re
from collections.abc import Iterator

from greenproof.core.finding import Finding, Judgement, Place, Related, Unjudged, counted
from greenproof.core.globs import name_matches
from greenproof.core.project import Project
from greenproof.core.settings.contracts import Contract, StepSelector, by_path
from greenproof.core.suggest import did_you_mean
from greenproof.formats.actions.model import Job, load_workflows, workflow_paths
from greenproof.formats.steps import Chain, StepRun, chains_to, job_steps
from greenproof.formats.steps.permissions import EVERY_SCOPE, LEVELS, grants
from greenproof.formats.steps.secret_flow import reach_of
from greenproof.guards.workflows.contracts import selection
from greenproof.guards.workflows.contracts.assertions import faults
from greenproof.guards.workflows.contracts.order import comes_first
from greenproof.guards.workflows.contracts.paths import Subject, meant_key

_SECRET_FIXES = {
    "checkout": "set `persist-credentials: false` under the step's `with`",
    "inherit": "pass the secrets by name",
    "reference": "remove it, or add it to the contract's `secrets`",
}


def _name(job: Job, run: StepRun | None = None) -> str:
    return f"the step `{run.step.label}` of `{job.id}`" if run else f"the job `{job.id}`"


def _in_words(selector: StepSelector) -> str:
    given = ((key, getattr(selector, key)) for key in selector.__struct_fields__)
    return ", ".join(f'{key} = "{value}"' for key, value in given if value)


class _Judge:
    def __init__(self, project: Project, index: int, contract: Contract) -> None:
        self.project, self.index, self.contract = project, index, contract
        self.workflows = selection.workflows_of(project, contract)
        self.jobs = selection.jobs_of(project, contract)
        self.steps = selection.selected_steps(project, contract)

    def setting(self, *keys: str) -> Place:
        return self.project.setting_place("workflows", "contract", self.index, *keys)

    def finding(self, rule: str, message: str, place: Place, fix: str, key: str) -> Finding:
        stated, name = self.setting("name"), self.contract.name
        related = (Related(stated, "the contract is stated here"),) if place.path != stated.path else ()
        rule = f"workflows/contract-{rule}"
        return Finding(rule, f"{name}: {message}", place, fix, f"{name}|{key}", related)

    def subjects(self) -> list[Subject]:
        if self.contract.step:
            return [Subject.of_step(_name(job, run), run) for job, run in self.steps]
        if self.contract.job:
            return [Subject(_name(job), job.node, job.place, job, [job.workflow.node]) for job in self.jobs]
        return [Subject(each.file, each.node, Place(each.path, each.node.line)) for each in self.workflows]

    def require_known_keys(self) -> None:
        """A misspelled path would always be absent."""
        forbidden = [path for path, _ in by_path(self.contract.forbids)]
        for setting, paths in (("absent", self.contract.absent), ("forbids", forbidden)):
            for key in (re.split(r"[.\[]", path)[0] for path in paths):
                if meant := meant_key(key):
                    cause = f"`{key}` is not a key of a workflow"
                    raise Unjudged(cause, self.setting(setting), f"did you mean `{meant}`?")

    def require_readable(self, *selectors: StepSelector | None) -> None:
        """A script that cannot be read may run the command."""
        if any(selector and selector.runs for selector in selectors):
            for run in (run for job in self.jobs for run in job_steps(self.project, job)):
                if run.problem:
                    raise Unjudged(run.problem.cause, run.problem.place, run.problem.fix)

    def empty_selection(self) -> tuple[str, Place, str] | None:
        """The message, its place and the fix."""
        contract, fix = self.contract, "correct the selector, or bring back what it names"
        if not self.workflows:
            files = (path.rpartition("/")[2] for path in workflow_paths(self.project))
            fix = did_you_mean(contract.workflow, files) or fix
            return f"no workflow is named `{contract.workflow}`", self.setting("workflow"), fix
        if not self.jobs and (contract.step or contract.count != 0):
            names = (job for workflow in self.workflows for job in workflow.jobs)
            fix = did_you_mean(contract.job or "", names) or fix
            return f"{contract.workflow} has no job `{contract.job}`", self.setting("job"), fix
        if contract.step and not self.steps and contract.count != 0:
            place = self.jobs[0].place if len(self.jobs) == 1 else self.setting("step")
            return f"no step of `{contract.job or '*'}` has {_in_words(contract.step)}", place, fix
        return None

    def selection(self, subjects: list[Subject]) -> Iterator[Finding]:
        contract = self.contract
        if empty := self.empty_selection():
            yield self.finding("selection", *empty, "")
        elif contract.count is not None and contract.count != len(subjects):
            noun = "step" if contract.step else "job" if contract.job else "workflow"
            message = f"it selects {counted(len(subjects), noun)}, not {contract.count}"
            fix = "remove the extra ones" if len(subjects) > contract.count else "bring back the missing ones"
            yield self.finding("selection", message, subjects[-1].place, f"{fix}, or change `count`", "count")

    def values(self, subjects: list[Subject]) -> Iterator[Finding]:
        for subject in subjects:
            for fault in faults(self.project, self.contract, subject):
                message, key = f"{subject.name} {fault.message}", f"{subject.name}|{fault.key}"
                yield self.finding("value", message, fault.place or subject.place, fault.fix, key)

    def order(self, step: StepSelector, before: StepSelector) -> Iterator[Finding]:
        later = {job: selection.steps_of(self.project, job, before) for job in dict(self.steps)}
        if self.steps and not any(later.values()):
            job, fix = self.steps[0][0], "correct `before`, or bring the step back"
            message = f"no step of `{job.id}` has {_in_words(before)}"
            yield self.finding("selection", message, job.place, fix, "before")
        for job, run in self.steps:
            for other in later[job]:
                if not comes_first(job_steps(self.project, job), run, other, step, before):
                    message = f"{_name(job, run)} does not come before `{other.step.label}`"
                    fix = f"move it above line {other.step.node.line}"
                    yield self.finding("order", message, run.step.place, fix, _name(job, run))

    def chains(self) -> list[Chain]:
        """To the jobs whose token and secrets the contract is about."""
        jobs = dict.fromkeys(run.job for _, run in self.steps) if self.contract.step else self.jobs
        return [chain for job in jobs for chain in chains_to(self.project, job)]

    def permissions(self, most: dict[str, str]) -> Iterator[Finding]:
        allowed = ", ".join(f"{scope}: {level}" for scope, level in most.items())
        for chain in self.chains():
            for grant in grants(self.project, chain):
                job, limit = chain[-1], most.get(grant.scope, most.get(EVERY_SCOPE, "none"))
                if LEVELS.index(grant.level) > LEVELS.index(limit):
                    message = f"{_name(job)} has `{grant}`, and the contract allows `{{{allowed}}}`"
                    if grant.is_default:
                        message = f"{_name(job)} sets no `permissions`, so its token may be able to write"
                    fix = f"give the job `permissions: {{{allowed}}}`"
                    yield self.finding("permission", message, grant.place, fix, f"{job.id}|{grant.scope}")

    def secrets(self, allowed: list[str]) -> Iterator[Finding]:
        steps = {run.step for _, run in self.steps}
        for chain in self.chains():
            for source, runs in reach_of(self.project, chain).items():
                job, reached = chain[-1], next((run for run in runs if steps & {*run.via, run.step}), None)
                is_allowed = any(name_matches(source.secret, name.upper()) for name in allowed)
                if (reached or not steps) and not is_allowed:
                    message = f"{source.what} reaches {_name(job, reached)} through {source.through}"
                    fix = _SECRET_FIXES[source.kind]
                    yield self.finding("secret", message, source.place, fix, f"{job.id}|{source.secret}")

    def findings(self) -> Iterator[Finding]:
        contract, subjects = self.contract, self.subjects()
        self.require_known_keys()
        self.require_readable(contract.step, contract.before)
        broken = [problem.place.path for problem in load_workflows(self.project)[1] if problem.place]
        if not any(selection.names_workflow(contract, path) for path in broken):
            yield from self.selection(subjects)
        yield from self.values(subjects)
        if contract.step and contract.before:
            yield from self.order(contract.step, contract.before)
        if contract.permissions is not None:
            yield from self.permissions({**contract.permissions})
        if contract.secrets is not None:
            yield from self.secrets(contract.secrets)


def judge_contracts(project: Project) -> Judgement:
    contracts = project.settings.workflows.contract
    judgement = Judgement(counted(len(contracts), "contract"), applicable=bool(contracts))
    for index, contract in enumerate(contracts):
        found: dict[tuple[Place, str], Finding] = {}
        try:
            for finding in _Judge(project, index, contract).findings():
                # One line to edit, however many jobs it serves.
                shared = finding.rule.endswith(("permission", "secret"))
                found.setdefault((finding.place, finding.rule if shared else finding.key), finding)
        except Unjudged as error:
            judgement.problems += [error.problem] * (error.problem not in judgement.problems)
        judgement.findings += found.values()
    return judgement
