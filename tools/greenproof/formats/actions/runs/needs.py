"""The `needs` context of a job, kept small enough for a script to be tried on it."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any, Protocol

from greenproof.core.finding import Unjudged
from greenproof.core.project import Project, once
from greenproof.formats.actions.footprint import note_file
from greenproof.formats.actions.model import Job, Step, from_top, local_action
from greenproof.formats.actions.symbolic.logic import Choice, Logic, options_of
from greenproof.formats.yaml_tree import Node

RESULTS = ("success", "failure", "cancelled", "skipped")
MAX_UNNAMED = 6
READS_RESULTS = re.compile(
    r"\bneeds\s*(?:\.\s*[\w*-]+|\[[^\]]*\])\s*(?:\.\s*result\b|\[\s*'result'|\))|\(\s*needs\s*\)",
    re.IGNORECASE,
)
_SCRIPT_PATH = re.compile(r"[\w./-]+\.(?:sh|bash|jq|py|js)\b")


class Needed(Protocol):
    result: Any

    def outputs(self, names: set[str] | None) -> dict[str, Any]: ...


def scalars(node: Node | None) -> Iterator[str]:
    if node and isinstance(node.value, str):
        yield node.value
    elif node:
        for inner in node.items or node.entries.values():
            yield from scalars(inner)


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


def result_of(logic: Logic, statements: Mapping[str, int]) -> Any:
    result = logic.choice((statements[name], name) for name in RESULTS)
    if isinstance(result, Choice):
        result.is_result = True
    return result


def _pooled(logic: Logic, results: list[Any]) -> list[Any]:
    """As many results, holding the same kinds, of which only four vary on their own."""
    present = {name: logic.any(*(logic.where(r, name.__eq__) for r in results)) for name in RESULTS}
    first = {
        name: logic.all(present[name], *(-present[n] for n in RESULTS[:i])) for i, name in enumerate(RESULTS)
    }
    filler = result_of(logic, first)

    def slot(kind: str) -> Any:
        chosen = logic.either(present[kind], kind, filler)
        return result_of(logic, {name: logic.where(chosen, name.__eq__) for name in RESULTS})

    return [*map(slot, RESULTS[1:]), *[filler] * (len(results) - 3)]


def needs_context(project: Project, logic: Logic, job: Job, needed: Mapping[str, Needed]) -> dict[str, Any]:
    """Jobs that it does not tell apart by their names matter only by result, or as the first or last."""
    text = job_text(project, job)
    if "needs" not in text.lower():
        return {}
    results = {name: run.result for name, run in needed.items()}
    if len(needed) > MAX_UNNAMED:
        words = set(re.findall(r"[\w-]+", "\n".join([text, *_step_texts(project, job.steps)]).lower()))
        kinds, stems = defaultdict[object, list[str]](list), [word for word in words if len(word) > 2]
        for name in needed:
            if name.lower() not in words and options_of(results[name])[1:]:
                kinds[tuple(stem for stem in stems if stem in name.lower())].append(name)
        for middle in (names[1:-1] for names in kinds.values() if len(names) > MAX_UNNAMED):
            results |= zip(middle, _pooled(logic, [results[name] for name in middle]), strict=True)
    reads_all = re.search(r"\boutputs\b(?!\.[\w-])", text)
    wanted = None if reads_all else set(re.findall(r"\boutputs\.([\w-]+)", text.lower()))
    return {name: {"result": results[name], "outputs": run.outputs(wanted)} for name, run in needed.items()}
