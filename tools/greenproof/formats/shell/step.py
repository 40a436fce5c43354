"""One `run` step: from its text and settings to the ways in which it can end."""

import re

from msgspec.structs import replace

from greenproof.core.finding import Problem, Unjudged
from greenproof.core.project import Project
from greenproof.formats.shell.commands.programs import shell_options
from greenproof.formats.shell.grammar import syntax as sh
from greenproof.formats.shell.losses import LOSSES
from greenproof.formats.shell.paths.choices import in_words
from greenproof.formats.shell.paths.journal import Journal
from greenproof.formats.shell.paths.machine import MAX_DEPTH, MAX_EFFORT, Machine
from greenproof.formats.shell.paths.state import Frame, Shell, State, Table, in_order, merge
from greenproof.formats.shell.results import ANY_TEST, Exit, Failure, Guess, Outcome
from greenproof.formats.shell.script import Script
from greenproof.formats.shell.text import Origin, TooMuch, is_known, sources, unknown
from greenproof.formats.shell.tree import WORKSPACE, Tree, absolute
from greenproof.formats.shell.wrappers import program

_OUTPUT, _ENV = "/github/output", "/github/env"
_RUNNER = {
    "CI": "true", "GITHUB_ACTIONS": "true", "GITHUB_WORKSPACE": WORKSPACE, "GITHUB_OUTPUT": _OUTPUT,
    "GITHUB_ENV": _ENV, "GITHUB_STEP_SUMMARY": "/dev/null", "GITHUB_PATH": "/dev/null",
}  # fmt: skip
_TEMPLATES = {"": "bash -e", "bash": "bash -eo pipefail", "sh": "sh -e"}


def _interpreter(script: Script) -> list[str]:
    template = script.shell.strip() or ("pwsh" if script.windows else "")
    words = _TEMPLATES.get(template.lower(), template).split()
    return [word for word in words if "{0}" not in word] or ["sh"]


def is_bash(script: Script) -> bool:
    return shell_options(_interpreter(script)) is not None


def _program(machine: Machine, script: Script) -> tuple[sh.Statement, frozenset[str]]:
    argv = _interpreter(script)
    if started := shell_options(argv):
        return machine.parse(script.text), started[0]
    if (name := program(argv[0]).lower()) in ("pwsh", "powershell", "cmd"):
        from greenproof.formats.shell.grammar import windows

        machine.notice(script.text)
        return windows.parse(script.text, batch=name == "cmd"), frozenset(["nocasematch", "windows"])
    interpreter = sh.Literal(unknown(f"a {name} script", Origin.OPAQUE), True)
    return sh.Simple(script.text, [], [(interpreter,)], []), frozenset()


def _settings(text: str) -> dict[str, str | None]:
    """The lines of $GITHUB_OUTPUT or $GITHUB_ENV."""
    values: dict[str, str | None] = {}
    for found in re.finditer(r"(?m)^(?:([^=\n]+?)<<(.+)\n(?s:(.*?))\n?\2$|([^=\n]*)=(.*)|(.+))", text):
        name, value = found[1] or found[4] or found[6] or "", found[3] or found[5] or ""
        if not is_known(name):
            values["*"] = None
        elif not found[6]:
            values[name] = value if is_known(value) else None
    return values


def _exit(state: State) -> Exit:
    choices = in_order(state.choices)
    doubts = (Problem(f"cannot tell whether {in_words(c)}", c.place) for c in choices if not c.free)
    return Exit(
        not state.status,
        state.passed - {ANY_TEST},
        {
            goal: Failure(command, *LOSSES[state.lost])
            for goal, command in state.failed.items()
            if goal != ANY_TEST
        },
        _settings(state.files.get(_OUTPUT, "")),
        _settings(state.files.get(_ENV, "")),
        tuple(Guess(choice.place, in_words(choice)) for choice in choices if choice.free),
        next(doubts, None),
        state.opaque,
        state.unlucky,
    )


def _essence(state: State) -> State:
    files = Table({name: text for name, text in state.files.items() if name in (_OUTPUT, _ENV)})
    return replace(
        state, files=files, status=min(state.status, 1), unlucky=state.unlucky and bool(state.status)
    )


def _leaves(ends: list[State]) -> dict[str, frozenset[str]]:
    found: dict[str, frozenset[str]] = {}
    for path, text in (file for end in ends for file in end.files.items()):
        in_checkout = path.startswith(f"{WORKSPACE}/") and is_known(path.removeprefix(f"{WORKSPACE}/")[:1])
        where = {_ENV: "$GITHUB_ENV", _OUTPUT: "$GITHUB_OUTPUT"}.get(path, "a file" if in_checkout else "")
        if where and (expressions := sources(text)):
            found[where] = expressions.union(found.get(where, ()))
    return found


def follow(project: Project, script: Script, goals: tuple[str, ...]) -> Outcome:
    journal = Journal(
        goals or (ANY_TEST,) * script.only_lists, script.place, _RUNNER.keys() - script.env.keys()
    )
    machine = Machine(Tree(project), journal, only_lists=script.only_lists)
    env = {**_RUNNER, **script.env}
    if "GITHUB_ACTION_PATH" in env:
        env["GITHUB_ACTION_PATH"] = absolute(WORKSPACE, env["GITHUB_ACTION_PATH"])
    start = State(Shell(Table(env), frozenset(env), absolute(WORKSPACE, script.cwd)))
    try:
        body, options = _program(machine, script)
        ends = machine.script(body, start, Frame(), options, ["/github/step.sh"])
        exits = list(map(_exit, merge(map(_essence, ends))))
        return Outcome(exits, list(journal.listed), None, machine.tree.reads, _leaves(ends))
    except Unjudged as error:
        problem = replace(error.problem, place=error.problem.place or script.place)
    except (TooMuch, RecursionError):
        limits = f"{MAX_EFFORT:,} commands and {MAX_DEPTH} levels, and no pattern that must backtrack far"
        cause = f"the script is too long to follow: the limits are {limits}"
        problem = Problem(cause, script.place, "split it into several steps")
    exits = [Exit(True, doubt=problem), Exit(False, doubt=problem)]
    return Outcome(exits, list(journal.listed), problem, machine.tree.reads)
