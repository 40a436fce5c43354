"""The parts of `[[workflows.contract]]` that are read off the workflow's text."""

from collections.abc import Iterator

from greenproof.core.finding import Finding, Judgement, Place, Related, Unjudged, counted
from greenproof.core.globs import name_matches
from greenproof.core.project import Project
from greenproof.core.settings.contracts import Contract, StepSelector
from greenproof.core.suggest import did_you_mean
from greenproof.formats.actions.model import Job, load_workflows, workflow_paths
from greenproof.formats.steps import StepRun, job_steps, permissions, secret_flow, within
from greenproof.formats.yaml_tree import Node
from greenproof.guards.workflows.contracts import selection
from greenproof.guards.workflows.contracts.assertions import faults

Subject = tuple[str, Node, Place]  # how to name it, its values and its place


def _name(job: Job, run: StepRun | None = None) -> str:
    return f"the step `{run.step.label}` of `{job.id}`" if run else f"the job `{job.id}`"


def _in_words(selector: StepSelector) -> str:
    return ", ".join(
        f'{key} = "{value}"' for key in selector.__struct_fields__ if (value := getattr(selector, key))
    )


class _Judge:
    def __init__(self, project: Project, index: int, contract: Contract) -> None:
        self.project, self.index, self.contract = project, index, contract
        self.workflows = selection.workflows_of(project, contract)
        self.jobs = selection.jobs_of(project, contract)
        self.steps = selection.selected_steps(project, contract)

    def setting(self, *keys: str) -> Place:
        return self.project.setting_place("workflows", "contract", self.index, *keys)

    def finding(self, rule: str, message: str, place: Place, fix: str, key: str) -> Finding:
        stated = self.setting("name")
        related = (Related(stated, "the contract is stated here"),) if place.path != stated.path else ()
        name = self.contract.name
        return Finding(
            f"workflows/contract-{rule}", f"{name}: {message}", place, fix, f"{name}|{key}", related
        )

    def subjects(self) -> list[Subject]:
        if self.contract.step:
            return [(_name(job, run), run.step.node, run.step.place) for job, run in self.steps]
        if self.contract.job:
            return [(_name(job), job.node, job.place) for job in self.jobs]
        return [(each.file, each.node, Place(each.path, each.node.line)) for each in self.workflows]

    def require_readable(self, *selectors: StepSelector | None) -> None:
        """A script that cannot be read may run the command."""
        if any(selector and selector.runs for selector in selectors):
            for run in (run for job in self.jobs for run in job_steps(self.project, job)):
                if run.problem:
                    raise Unjudged(run.problem.cause, run.problem.place, run.problem.fix)

    def selection(self, subjects: list[Subject]) -> Iterator[Finding]:
        contract, fix = self.contract, "correct the selector, or bring back what it names"
        if not self.workflows:
            files = (path.rpartition("/")[2] for path in workflow_paths(self.project))
            fix = did_you_mean(contract.workflow, files) or fix
            yield self.finding(
                "selection", f"no workflow is named `{contract.workflow}`", self.setting("workflow"), fix, ""
            )
        elif not self.jobs and (contract.step or contract.count != 0):
            fix = (
                did_you_mean(contract.job or "", (job for each in self.workflows for job in each.jobs)) or fix
            )
            message = f"{contract.workflow} has no job `{contract.job}`"
            yield self.finding("selection", message, self.setting("job"), fix, "")
        elif contract.step and not subjects and contract.count != 0:
            message = f"no step of `{contract.job or '*'}` has {_in_words(contract.step)}"
            place = self.jobs[0].place if len(self.jobs) == 1 else self.setting("step")
            yield self.finding("selection", message, place, fix, "")
        elif contract.count not in (None, len(subjects)):
            noun = "step" if contract.step else "job" if contract.job else "workflow"
            message = f"it selects {counted(len(subjects), noun)}, not {contract.count}"
            fix = (
                "remove the extra ones"
                if len(subjects) > (contract.count or 0)
                else "bring back the missing ones"
            )
            yield self.finding("selection", message, subjects[-1][2], f"{fix}, or change `count`", "count")

    def values(self, subjects: list[Subject]) -> Iterator[Finding]:
        for name, node, place in subjects:
            for fault in faults(self.project, self.contract, node):
                yield self.finding(
                    "value", f"{name} {fault.message}", fault.place or place, fault.fix, f"{name}|{fault.key}"
                )

    def comes_first(self, job: Job, first: StepRun, second: StepRun) -> bool:
        steps = job_steps(self.project, job)
        if first.job is not second.job:
            return first.job in second.job.ancestors()
        if first is not second:
            return steps.index(first) < steps.index(second)
        listed = [command for run in within(first, steps) for command in run.commands]
        sites = [(command.callers, command.place) for command in listed]  # matrix legs repeat them
        patterns = [
            selector.runs or "" for selector in (self.contract.step, self.contract.before) if selector
        ]
        earlier, later = (
            [
                sites.index(site)
                for site, command in zip(sites, listed, strict=True)
                if pattern and command.matches(pattern)
            ]
            for pattern in patterns
        )
        return bool(earlier and later) and max(earlier) < min(later)

    def order(self, before: StepSelector) -> Iterator[Finding]:
        pairs = [
            (job, run, later)
            for job, run in self.steps
            for later in selection.steps_of(self.project, job, before)
        ]
        if self.steps and not pairs:
            message = f"no step of `{self.steps[0][0].id}` has {_in_words(before)}"
            yield self.finding(
                "selection",
                message,
                self.steps[0][0].place,
                "correct `before`, or bring the step back",
                "before",
            )
        for job, run, later in pairs:
            if not self.comes_first(job, run, later):
                message = f"{_name(job, run)} does not come before `{later.step.label}`"
                yield self.finding(
                    "order",
                    message,
                    run.step.place,
                    f"move it above line {later.step.node.line}",
                    _name(job, run),
                )

    def holders(self) -> list[Job]:
        """The jobs whose token and secrets the contract is about."""
        return list(dict.fromkeys(run.job for _, run in self.steps)) if self.contract.step else self.jobs

    def permissions(self, most: dict[str, str]) -> Iterator[Finding]:
        allowed = ", ".join(f"{scope}: {level}" for scope, level in most.items())
        for job in self.holders():
            for grant in permissions.grants(self.project, job):
                limit = most.get(grant.scope, most.get(permissions.EVERY_SCOPE, "none"))
                if permissions.LEVELS.index(grant.level) > permissions.LEVELS.index(limit):
                    message = f"{_name(job)} has `{grant}`, and the contract allows `{{{allowed}}}`"
                    if grant.is_default:
                        message = f"{_name(job)} sets no `permissions`, so its token may be able to write"
                    fix = f"give the job `permissions: {{{allowed}}}`"
                    yield self.finding("permission", message, grant.place, fix, f"{job.id}|{grant.scope}")

    def secrets(self, allowed: list[str]) -> Iterator[Finding]:
        steps = {run.step for _, run in self.steps}
        for job in self.holders():
            for reach in secret_flow.reaches(self.project, job):
                reached = next((run for run in reach.steps if steps & {*run.via, run.step}), None)
                if (reached or not steps) and not any(name_matches(reach.secret, a.upper()) for a in allowed):
                    fix = {
                        "checkout": "set `persist-credentials: false` under the step's `with`",
                        "inherit": "pass the secrets by name",
                    }.get(reach.kind, "remove it, or add it to the contract's `secrets`")
                    message = f"{reach.what} reaches {_name(job, reached)} through {reach.through}"
                    yield self.finding("secret", message, reach.place, fix, f"{job.id}|{reach.secret}")

    def findings(self) -> Iterator[Finding]:
        contract, subjects = self.contract, self.subjects()
        self.require_readable(contract.step, contract.before)
        broken = [problem.place.path for problem in load_workflows(self.project)[1] if problem.place]
        if not any(selection.names_workflow(contract, path) for path in broken):
            yield from self.selection(subjects)
        yield from self.values(subjects)
        if contract.before:
            yield from self.order(contract.before)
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
                shared = finding.rule.endswith(
                    ("permission", "secret")
                )  # one line, however many jobs it serves
                found.setdefault((finding.place, finding.rule if shared else finding.key), finding)
        except Unjudged as error:
            judgement.problems += [error.problem] * (error.problem not in judgement.problems)
        judgement.findings += found.values()
    return judgement
