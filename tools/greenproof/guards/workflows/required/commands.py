"""Can a required check pass although one of its `runs` commands did not run and succeed?"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from greenproof.core.finding import Finding, Judgement, Place, Problem
from greenproof.core.settings.workflows import RequiredCheck
from greenproof.formats.actions.runs.jobs import JobRun, LegRun
from greenproof.formats.actions.runs.monorepo import is_elsewhere
from greenproof.formats.actions.runs.steps import StepRun, assumptions_about, promises
from greenproof.formats.actions.symbolic.solver import FALSE
from greenproof.formats.actions.symbolic.values import value_in
from greenproof.guards.workflows.allowed_failures import allowed_failures, is_listed
from greenproof.guards.workflows.counterexample import (
    MAX_CAUSES,
    Counterexample,
    jobs_are,
    leave_to_fail,
    search,
)
from greenproof.guards.workflows.leaks import Check
from greenproof.guards.workflows.required.checkouts import moved_to_base, other_code
from greenproof.guards.workflows.required.weak_commands import weaknesses

RULE = "command-not-proved"
_STATUS_CALL = re.compile(r"\b(?:always|cancelled|failure)\(", re.IGNORECASE)


class Site(NamedTuple):
    """A step, or a stated remote workflow, that can run the command."""

    leg: LegRun
    step: StepRun | None
    proves: int
    loses: int


def _sites(legs: list[LegRun], goal: str) -> Iterator[Site]:
    for leg in legs:
        job, logic = leg.job, leg.scope.logic
        if any(promises(fact, goal) for fact in assumptions_about(job.call.run.project, job.job.uses)):
            yield Site(leg, None, job.succeeds, FALSE)
        for step in leg.steps:
            if goal in step.proves or goal in step.loses:
                runs = logic.all(job.starts, step.reached)
                loses = logic.all(runs, step.loses.get(goal, FALSE), -step.tolerated, -leg.tolerated)
                if leg.leg is None and "matrix" in (step.step.node.text_at("if") or ""):
                    cause = "whether any leg runs this step depends on a matrix that is computed"
                    guess = logic.doubt(
                        Problem(cause, step.step.place, "write the matrix out, or drop the `if`")
                    )
                    yield Site(leg, step, logic.all(job.succeeds, -guess), FALSE)
                yield Site(leg, step, logic.all(runs, step.proves.get(goal, FALSE)), loses)


def _legs(jobs: list[JobRun]) -> list[LegRun]:
    return [leg for job in jobs for inner in job.inner() for leg in inner.legs]


def _may_skip(check: Check, patterns: list[str]) -> dict[JobRun, int]:
    """When each job is skipped with leave: by its own condition, or inside a call that is."""
    logic, allowed = check.logic, dict[JobRun, int]()
    for job in (*(inner for outer in check.ancestors for inner in outer.inner()), check.job):
        outer = allowed.get(job.call.caller.job, FALSE) if job.call.caller else FALSE
        own = FALSE
        if is_listed(job, patterns):
            upstream = (
                logic.any(logic.all(need.starts, -need.fails_wholly, -need.cancelled), allowed[need])
                for need in job.needs
            )
            own = logic.all(job.call.starts, -job.starts, *upstream)
        allowed[job] = logic.any(outer, own)
    return allowed


def _all_may_skip(check: Check, sites: list[Site], patterns: list[str]) -> int:
    """The statement that every job that can run the command is skipped with leave."""
    logic, allowed = check.logic, _may_skip(check, patterns)
    listed = [allowed[site.leg.job] for site in sites if allowed[site.leg.job] != FALSE]
    others = [site.proves for site in sites if allowed[site.leg.job] == FALSE]
    return logic.all(*listed) if listed and not logic.find(logic.any(*others)) else FALSE


def _likeliest(unread: list[tuple[Problem, str]], goal: str) -> Problem:
    """Of the code that cannot be read, each with the names of its job and step, what may run the command."""

    def score(problem: Problem, names: str) -> tuple[int, ...]:
        hints = (re.escape(goal.split()[0]), r"test", r"check|tox|nox|\bci\b")
        texts = (problem.cause.lower(), names.lower())
        return tuple(sum(bool(re.search(hint, text)) for text in texts) for hint in hints)

    return max(reversed(unread), key=lambda each: score(*each))[0]


def _nowhere(check: Check, legs: list[LegRun], goal: str) -> Finding | Problem:
    """Why no job behind the check runs the command."""

    def finding(message: str, place: Place, fix: str) -> Finding:
        return Finding(f"workflows/{RULE}", message, place, fix, f"{check.name}:{goal}")

    steps = [step for leg in legs for step in leg.steps]
    for command in (command for step in steps if step.script for command in step.script.commands):
        if flag := command.names(goal) and command.hollow(goal):
            message = f"`{check.name}` passes with no real `{goal}`: `{flag}` makes this one hollow"
            return finding(
                message, command.place, f"run it without `{flag}`, or spell this form out in `runs`"
            )
        if command.matches(goal) and is_elsewhere(check.run.project, command):
            message = f"`{check.name}` passes without `{goal}` in this project: it runs that for another"
            return finding(message, command.place, "run it in this project's folder too")
    if other := next(_sites(_legs(check.job.call.jobs()), goal), None):
        job = other.leg.job
        while job.call is not check.job.call and job.call.caller:
            job = job.call.caller.job
        if job is not check.job:
            message = f"`{check.name}` passes whatever `{goal}` does: it does not wait for `{job.name}`"
            return finding(message, check.job.job.place_of("needs"), f"add `{job.job.id}` to its needs")
    unread = [
        (problem, f"{leg.job.job.id} {step.step.name}")
        for leg in legs
        for step in leg.steps
        for problem in step.unread
    ]
    remote = [leg.job.job for leg in legs if leg.job.job.uses and not leg.call]
    remote = [job for job in remote if not any(assumptions_about(check.run.project, job.uses))]
    unread += [(Problem(f"{job.uses} cannot be read", job.place_of("uses")), job.id) for job in remote]
    if unread:
        problem = _likeliest(unread, goal)
        fix = f'if it runs that, name it in a `[[workflows.assume]]` table with `runs = ["{goal}"]`'
        return Problem(f"no step is seen to run `{goal}`, and {problem.cause}", problem.place, fix)
    message = f"`{check.name}` passes without `{goal}`: neither it nor a job that it needs runs that"
    return finding(message, check.job.job.place, f"run `{goal}` in it, or in a job that it needs")


def _skipped_job(found: Counterexample, job: JobRun, goal: str) -> tuple[str, Place, str]:
    while job.call.caller and not found[job.call.starts]:
        job = job.call.caller.job
    before = [other for other in job.ancestors() if other.call is job.call and not found[other.succeeds]]
    failed = [other for other in before if found[other.starts]]
    waits = not _STATUS_CALL.search(job.job.node.text_at("if") or "")
    first = [*failed, *(before if waits else []), job][0]
    if found[first.starts]:
        fix = f"do not allow `{first.job.id}` to fail"
        return (
            f"`{first.name}` does not succeed, so `{job.name}` is skipped",
            first.job.place_of("continue-on-error"),
            fix,
        )
    chain = list(dict.fromkeys([first, job]))
    names = " and ".join(f"`{link.job.id}`" for link in chain)
    fix = f"remove the condition, or list {names} in `may-skip` if the check may pass without it"
    return f"{jobs_are(chain, 'skipped')}, so `{goal}` does not run", first.job.place_of("if"), fix


def _cause(found: Counterexample, site: Site, goal: str) -> tuple[str, Place, str, list[str]]:
    """What happens at the site, where to edit, how, and the script's own choices on the way."""
    job, step = site.leg.job, site.step
    if not found[job.starts]:
        return *_skipped_job(found, job, goal), []
    nest = step.nest if step else []
    end = (
        step.script.exits.get(value_in(found.scenario, step.script.ending)) if step and step.script else None
    )
    guesses = [guess.words for guess in end.assumes] if end and step and found[step.reached] else []
    where = f"in `{site.leg.label}`"
    if step and found[step.reached] and end and end.ok and end.failed:
        failure = end.failed.get(goal) or next(iter(end.failed.values()))
        return f"`{goal}` fails {where}, but {failure.cause}", failure.command.place, failure.fix, guesses
    if found[site.leg.fails] or found[job.cancelled] or step is None:
        fix = "remove `continue-on-error`" if found[site.leg.tolerated] else "do not allow this job to fail"
        return (
            f"`{site.leg.label}` does not succeed, which is allowed",
            job.job.place_of("continue-on-error"),
            fix,
            [],
        )
    for link in nest:
        if link.cancelled_by:
            return f"`{goal}` is cancelled in the background", link.cancelled_by.place, "`wait` for it", []
        if found[link.reached] and not found[link.ok] and found[link.tolerated]:
            story = f"`{goal}` does not succeed {where}, in a step that may fail"
            return story, *leave_to_fail(link.step), guesses
    for link in reversed(nest):
        if not found[link.reached]:
            key = link.step.node.keys.get("if")
            story = f"the step that runs `{goal}` is skipped {where}"
            return (
                story,
                key.place if key else link.step.place,
                "remove the step's condition, or move it to a job in `may-skip`",
                [],
            )
    return (
        f"the script ends well {where} without `{goal}`",
        step.step.place,
        f"make each way through it run `{goal}`",
        guesses,
    )


def _tests_the_base(check: Check, sites: list[Site], goal: str) -> Finding | None:
    event = check.run.event
    found = other_code(check.run.project, [site.leg for site in sites], event.name)
    moves = [site.step and moved_to_base(site.leg, site.step.step, goal) for site in sites]
    if not found and moves[0] and all(moves):
        found = "the base's", moves[0], f"run `{goal}` before this step"
    if not found:
        return None
    whose, place, fix = found
    message = f"on {event.name}: `{goal}` runs on {whose} code, not on the pull request's"
    place = place or event.workflow.node.keys["on"].place
    return Finding(f"workflows/{RULE}", message, place, fix, f"{check.name}:base")


def _ways_around(
    required: RequiredCheck,
    check: Check,
    sites: list[Site],
    goal: str,
    nothing_failed: int,
    judgement: Judgement,
) -> Iterator[Finding]:
    logic = check.logic
    may_fail = allowed_failures(check.job, check.ancestors, stated=required.may_fail, plain=True)
    proved = logic.any(*(site.proves for site in sites))
    excused = _all_may_skip(check, sites, required.may_skip)
    lost = logic.any(*(logic.all(site.loses, -may_fail.get(site.leg.job, FALSE)) for site in sites))
    statement = logic.all(check.passes, nothing_failed, logic.any(lost, logic.all(-proved, -excused)))
    for _ in range(MAX_CAUSES):
        if not (found := search(check.run, statement, check.job.job.place, judgement)):
            break
        site = min(
            sites,
            key=lambda s: (
                not found[s.loses],
                not found[s.leg.fails],
                is_listed(s.leg.job, required.may_skip),
                not (s.step and found[s.step.reached]),
            ),
        )
        story, place, fix, guesses = _cause(found, site, goal)
        is_skipped = not found[check.job.starts]
        ending = f"`{check.name}` passes" if not is_skipped else f"a skipped `{check.name}` counts as passing"
        key = f"{check.name}:{goal}:{site.leg.job.name}"
        yield found.finding(
            RULE, f"{story}, and {ending}", place, fix, key=key, about=check.job, guesses=guesses
        )
        if not found[site.loses]:
            return
        statement = logic.all(statement, *(-s.loses for s in sites if s.leg.job.job is site.leg.job.job))
    if logic.find(proved) is None and logic.find(excused):
        job = sites[0].leg.job.job
        message = f"on {check.run.event.name}: `{job.id}` is always skipped, so `{goal}` never runs"
        yield Finding(
            f"workflows/{RULE}",
            message,
            job.place_of("if"),
            "mend its condition",
            f"{check.name}:never",
            only_warns=True,
        )


def judge_commands(
    required: RequiredCheck, check: Check, nothing_failed: int, judgement: Judgement
) -> Iterator[Finding]:
    """`nothing_failed` says that no job behind the check failed without leave. That is judged apart."""
    legs = [*_legs(check.ancestors), *([check.leg] if check.leg else check.job.legs)]
    for goal in required.runs:
        if sites := list(_sites(legs, goal)):
            yield from filter(None, [_tests_the_base(check, sites, goal)])
            escapes = list(_ways_around(required, check, sites, goal, nothing_failed, judgement))
            scripts = [site.step.script for site in sites if site.step and site.step.script]
            yield from escapes or weaknesses(check, scripts, goal, judgement)
        elif isinstance(cause := _nowhere(check, legs, goal), Finding):
            yield cause
        else:
            judgement.problems.append(cause)
