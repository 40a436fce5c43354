"""Asking whether something bad can happen in a run, and telling how."""

from collections.abc import Iterable, Sequence

from msgspec import Struct, structs

from greenproof.core.finding import Finding, Judgement, Place, Related
from greenproof.formats.actions.diagram import flowchart
from greenproof.formats.actions.expressions.syntax import parse_template
from greenproof.formats.actions.model import Job, Step
from greenproof.formats.actions.runs.jobs import JobRun, Run
from greenproof.formats.actions.symbolic.solver import Scenario
from greenproof.guards.workflows.judging import judging

MAX_NAMED, MAX_DRAWN = 3, 20
MAX_CAUSES = 8  # reported for one question. More come to light when these are mended


class Counterexample(Struct):
    run: Run
    statement: int
    scenario: Scenario
    assumptions: list[str]  # disputed behaviour that it rests on

    def __getitem__(self, statement: int) -> bool:
        return self.scenario[statement]

    def conclusion(self, job: JobRun) -> str:
        if not self[job.starts]:
            return "skipped"
        return "failure" if self[job.fails] else "cancelled" if self[job.cancelled] else "success"

    def finding(
        self,
        rule: str,
        story: str,
        place: Place,
        fix: str,
        *,
        key: str,
        about: JobRun | None = None,
        related: Sequence[Related] = (),
        guesses: Iterable[str] = (),
    ) -> Finding:
        when = [*self.run.logic.circumstances(self.scenario, self.statement), *guesses][: MAX_NAMED + 1]
        setting = self.run.event.words(self.scenario) + (
            f", when {listing(when, MAX_NAMED + 1)}" if when else ""
        )
        caveat = (
            f" (if {listing(self.assumptions)}, which GitHub does not document)" if self.assumptions else ""
        )
        return Finding(
            f"workflows/{rule}",
            f"{setting}: {story}{caveat}",
            place,
            fix,
            key,
            tuple(related),
            diagram=self._diagram(about) if about else "",
            only_warns=bool(self.assumptions),
        )

    def _diagram(self, last: JobRun) -> str:
        jobs = [job for job in last.ancestors() if job.call is last.call]
        if len(jobs) >= MAX_DRAWN:
            jobs = [job for job in jobs if self.conclusion(job) != "success"][: MAX_DRAWN - 1]
        results = {job.job: self.conclusion(job) for job in (*jobs, last)}
        return flowchart(results, results)


def listing(items: Sequence[str], most: int = MAX_NAMED) -> str:
    shown = [*items[:most], f"{len(items) - most} more"] if len(items) > most else list(items)
    return f"{', '.join(shown[:-1])} and {shown[-1]}" if shown[1:] else shown[0]


def leave_to_fail(step: Step) -> tuple[Place, str]:
    """The place and the fix of what lets a step fail."""
    if key := step.node.keys.get("continue-on-error"):
        return key.place, "remove `continue-on-error`"
    return (step.input("continue_on_error") or step).place, "remove `continue_on_error`"


def always_true(holder: Job | Step) -> tuple[Place, str] | None:
    """The place and the fix of an `if` that is a string, and so true, by mistake."""
    text = holder.node.text_at("if") or ""
    if "${{" in text and parse_template(text).op == "format" and "format(" not in text:
        fix = "put it all inside one `${{ }}`: text beside that, even a line end, makes it always true"
        return holder.node.keys["if"].place, fix
    return None


def jobs_are(jobs: Sequence[JobRun], state: str) -> str:
    names = list(dict.fromkeys(f"`{job.name}`" for job in jobs))
    return f"{listing(names)} {'are' if names[1:] else 'is'} {state}"


def search(run: Run, statement: int, place: Place, judgement: Judgement) -> Counterexample | None:
    """A run in which the statement holds. If one exists only by a guess, that is recorded as a problem."""
    with judging(judgement, place):
        return _search(run, statement, place, judgement)
    return None


def _search(run: Run, statement: int, place: Place, judgement: Judgement) -> Counterexample | None:
    logic = run.logic
    sure, agreed = ([-node for node in nodes] for nodes in (logic.doubts, logic.disputes))
    if logic.find(statement) is None:
        return None
    if scenario := logic.find(statement, *sure, *agreed):
        return Counterexample(run, statement, scenario, [])
    if scenario := logic.find(statement, *agreed):
        guess = next(problem for node, problem in logic.doubts.items() if scenario[node])
        judgement.problems.append(structs.replace(guess, place=guess.place or place))
    if scenario := logic.find(statement, *sure):
        assumptions = [words for node, words in logic.disputes.items() if scenario[node]]
        return Counterexample(run, statement, scenario, list(dict.fromkeys(assumptions)))
    return None
