"""Retries in GitHub workflows, and in what their steps call."""

import functools
import re
from collections.abc import Iterator

from greenproof.core.finding import Finding, Problem
from greenproof.core.project import Project
from greenproof.formats.actions.model import Step, load_workflows
from greenproof.formats.shell import run_step
from greenproof.formats.steps import StepRun, all_steps, runs_here
from greenproof.guards.quarantine.retries.commands import (
    GOAL,
    hides_a_failure,
    in_environment,
    in_options,
    retry_finding,
    runs_last_failed,
    runs_tests,
    second_tries,
)


def _can_hide(project: Project, run: StepRun) -> bool | None:
    script, shell, cwd = run.step.node.get("run"), *map(run.step.run_setting, ("shell", "working-directory"))
    folder = cwd.text if cwd else ""
    if not script or "${{" in f"{folder}{shell and shell.text}":
        return True
    env = {name: word.text if word.known else None for name, word in run.env.items()}
    outcome = run_step(
        project, script, shell=shell.text if shell else None, cwd=folder, env=env, goals=(GOAL,)
    )
    return hides_a_failure(outcome)


def _in_retry_action(project: Project, step: Step) -> Iterator[Finding]:
    script = step.input("command") or step.input("run")
    attempts = [
        node.text for name in ("max_attempts", "attempt_limit", "attempts") if (node := step.input(name))
    ]
    if "retry" in (step.action or "") and script and script.text and attempts != ["1"]:
        commands = [c for c in run_step(project, script).commands if runs_here(project, c)]
        if any(runs_tests(c) or c.program in ("tox", "nox") for c in commands):
            place = step.node.entries["uses"].place
            yield retry_finding(f"`{step.action}` runs the tests again when they fail", place)


def _may_fail(step: Step) -> bool:
    return step.node.text_at("continue-on-error") not in (None, "false", "False")


def _after_a_forgiven_step(run: StepRun, tested: list[StepRun]) -> Iterator[Finding]:
    """A step that repeats one whose failure does not fail the job."""
    condition, tests = run.step.node.text_at("if") or "", list(filter(runs_tests, run.commands))
    for earlier in (earlier for earlier in tested if earlier.job is run.job and earlier.step is not run.step):
        asks = earlier.step.id and re.search(rf"\bsteps\W+{re.escape(earlier.step.id)}\W", condition)
        on_failure = asks and re.search(r"==\s*'failure'|!=\s*'success'|\.outputs\b", condition)
        is_forgiven = _may_fail(earlier.step) or not re.search(r"\b(failure|always|cancelled)\(", condition)
        if is_forgiven and (on_failure or any(map(runs_last_failed, tests))):
            yield retry_finding("this step runs the tests a second time when they fail", tests[0].place)
            return


def in_workflows(project: Project) -> Iterator[Finding | Problem]:
    for problem in load_workflows(project)[1]:
        if problem.place and b"test" in project.data(problem.place.path):
            yield problem
    tested: list[StepRun] = []
    for run in all_steps(project):
        commands = [command for command in run.commands if runs_here(project, command)]
        if run.problem and GOAL in (run.step.run or ""):
            yield run.problem
        yield from _in_retry_action(project, run.step)
        yield from in_environment(run.env) if commands else ()
        for command in commands:
            yield from in_options(command)
        yield from second_tries(commands, functools.partial(_can_hide, project, run))
        if any(map(runs_tests, commands)):
            yield from _after_a_forgiven_step(run, tested)
            tested.append(run)
