"""Everything that is decided by modelling runs: required checks, aggregate gates, `only-on` and `after`."""

from collections.abc import Mapping, Sequence

from greenproof.core.finding import Finding, Judgement, Place
from greenproof.core.project import Project
from greenproof.formats.actions.model import Job, Step, Workflow, load_workflows
from greenproof.formats.actions.validate import validate
from greenproof.guards.workflows.gate_candidates import holds_candidate
from greenproof.guards.workflows.judging import judging


def _valid_workflows(project: Project, judgement: Judgement) -> list[Workflow]:
    workflows, problems = load_workflows(project)
    judgement.problems += problems
    valid = []
    for workflow in workflows:
        with judging(judgement, Place(workflow.path)):
            validate(project, workflow)
            valid.append(workflow)
    return valid


def _distinct(findings: list[Finding]) -> list[Finding]:
    """One for each cause, however many events and legs show it. An error stands for a warning."""
    by_cause: dict[object, Finding] = {}
    for finding in sorted(findings, key=lambda finding: finding.only_warns):
        by_cause.setdefault((finding.rule, finding.place, finding.key), finding)
    return list(by_cause.values())


def prove(
    project: Project, targets: Mapping[int, Sequence[Workflow | Job | Step]], *, finds_gates: bool = True
) -> Judgement:
    """`targets` is what each contract selects, by its position in the settings."""
    judgement = Judgement()
    workflows = _valid_workflows(project, judgement)
    all_read, covered = not judgement.problems, set[Job]()
    for index in range(len(project.settings.workflows.required)):
        from greenproof.guards.workflows.required.judge import judge_required

        with judging(judgement, project.setting_place("workflows", "required", index)):
            covered |= judge_required(project, index, workflows, judgement, all_read=all_read)
    gates: list[Job] = []
    for workflow in workflows if finds_gates else []:
        # Those in `covered` are judged as part of a required check.
        if candidates := [
            j for j in workflow.jobs.values() if j not in covered and holds_candidate(project, j)
        ]:
            from greenproof.guards.workflows.gates import judge_gates

            gates += judge_gates(project, workflow, candidates, judgement)
    for index, selected in targets.items():
        from greenproof.guards.workflows.start_conditions import judge_start

        for target in selected:
            with judging(judgement, Place(target.node.path, target.node.line)):
                judge_start(project, index, target, workflows, judgement)
    return Judgement(
        findings=_distinct(judgement.findings),
        problems=list(dict.fromkeys(judgement.problems)),
        notes=list(dict.fromkeys(judgement.notes)),
        facts={"workflows": len(workflows), "gates": list(map(repr, gates))},
    )
