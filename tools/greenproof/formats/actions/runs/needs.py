"""The `needs` context of a job, and whether its text reads the results in it."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, Protocol

from greenproof.core.finding import Unjudged
from greenproof.core.project import Project, once
from greenproof.formats.actions.footprint import note_file
from greenproof.formats.actions.model import Job, Step, from_top, local_action, scalars
from greenproof.formats.actions.symbolic.solver import FALSE
from greenproof.formats.actions.symbolic.values import Choice

RESULTS = ("success", "failure", "cancelled", "skipped")
STATE_A_GATE = "say which results it `accepts` in a `[[workflows.assume]]` table"
READS_RESULTS = re.compile(
    r"\bneeds\s*(?:\.\s*[\w*-]+|\[[^\]]*\])\s*(?:\.\s*result\b|\[\s*'result'|\))|\(\s*needs\s*\)",
    re.IGNORECASE,
)
_SCRIPT_PATH = re.compile(r"[\w./-]+\.(?:sh|bash|jq|py|js)\b")


class Needed(Protocol):
    result: Any

    def outputs(self, names: set[str] | None) -> dict[str, Any]: ...


def _step_texts(project: Project, steps: list[Step]) -> Iterator[str]:
    for step in steps:
        if action := local_action(project, step):
            yield from scalars(action.node)
            yield from _step_texts(project, action.steps)
        for path in _SCRIPT_PATH.findall(step.run or ""):
            note_file(project, path)
            try:
                yield project.text(from_top(project, path))
            except Unjudged:
                continue


@once
def job_text(project: Project, job: Job) -> str:
    """All that the job says, apart from its list of needs."""
    return "\n".join(
        text for key, node in job.node.entries.items() if key != "needs" for text in scalars(node)
    )


def reads_results(step: Step) -> bool:
    return any(map(READS_RESULTS.search, (*scalars(step.node), *scalars(step.owner.node.get("env")))))


def weighs_results(project: Project, job: Job) -> bool:
    return bool(job.needs and job.steps and READS_RESULTS.search(job_text(project, job)))


def result_of(job: str, statements: Mapping[str, int]) -> Any:
    possible = [result for result in RESULTS if statements[result] != FALSE]
    return Choice([(statements[result], result) for result in RESULTS], job) if possible[1:] else possible[0]


def needs_context(project: Project, job: Job, needed: Mapping[str, Needed]) -> dict[str, Any]:
    """With only the outputs that it, its actions or its scripts may read."""
    if not needed or "needs" not in (text := job_text(project, job)).lower():
        return {}
    if READS_RESULTS.search(text):
        text = "\n".join([text, *_step_texts(project, job.steps)])
    names = re.findall(r"\.outputs\b(?:(?:\.|\[['\"])([\w-]+))?|\[['\"]outputs", text.lower())
    wanted = set(names) if all(names) else None
    return {name: {"result": run.result, "outputs": run.outputs(wanted)} for name, run in needed.items()}
