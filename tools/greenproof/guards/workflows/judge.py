"""Judging a repository's workflows."""

import contextlib
from collections.abc import Callable, Mapping, Sequence

from msgspec import Struct

from greenproof.core.cache import cached_map
from greenproof.core.finding import Judgement, Problem, Unjudged, counted
from greenproof.core.project import Project
from greenproof.formats.actions.footprint import Footprint, footprint, note_file
from greenproof.formats.actions.model import Job, Step, Workflow, workflow_paths

Targets = Mapping[int, Sequence[Workflow | Job | Step]]


class _Kept(Struct):
    judgement: Judgement
    footprint: Footprint


def _proofs(project: Project, targets: Targets) -> Judgement:
    def compute(*key: object) -> _Kept:
        from greenproof.guards.workflows.proofs import prove

        for path in workflow_paths(project):
            note_file(project, f".github/workflows/{path.rpartition('/')[2]}")
        return _Kept(prove(project, targets), footprint(project))

    def is_fresh(kept: _Kept) -> bool:
        # A problem may be a passing one, such as a time limit, and a file too large has no stamp.
        is_whole = not kept.judgement.problems and "unreadable" not in kept.footprint.reads.values()
        return is_whole and kept.footprint.still_holds(project)

    selected = [
        (i, t.node.path, t.node.start, type(t).__name__) for i, found in targets.items() for t in found
    ]
    key = (workflow_paths(project), project.settings_file.path, project.settings_file.text, selected)
    [kept] = cached_map(project.root, "workflows", compute, [key], _Kept, fresh=is_fresh)
    return Judgement(problems=[kept]) if isinstance(kept, Problem) else kept.judgement


def with_contracts(project: Project, prove: Callable[[Project, Targets], Judgement]) -> Judgement:
    """What `prove` decides about runs, and what contracts say about the text."""
    contracts = project.settings.workflows.contract
    if not contracts:
        return prove(project, {})
    from greenproof.guards.workflows.contracts.judge import judge_contracts
    from greenproof.guards.workflows.contracts.selection import select

    timed = {}
    for index, contract in enumerate(contracts):
        if contract.only_on is not None or contract.after:
            with contextlib.suppress(Unjudged):  # `judge_contracts` meets it too
                timed[index] = select(project, contract)
    judgement, textual = prove(project, timed), judge_contracts(project)
    judgement.findings += textual.findings
    judgement.problems += [problem for problem in textual.problems if problem not in judgement.problems]
    return judgement


def judge(project: Project) -> Judgement:
    settings = project.settings.workflows
    if not workflow_paths(project) and not settings.required and not settings.contract:
        return Judgement("no workflows found", applicable=False)
    judgement = with_contracts(project, _proofs)
    if project.root != project.top and (project.root / ".github/workflows").is_dir():
        judgement.notes.append(
            "this project's .github/workflows is not judged: GitHub reads only the one at the top"
        )
    counts = {
        "workflow": judgement.facts.get("workflows", 0),
        "required check": len(settings.required),
        "aggregate gate": len(judgement.facts.get("gates", ())),
        "contract": len(settings.contract),
    }
    judgement.summary = ", ".join(counted(number, noun) for noun, number in counts.items())
    return judgement
