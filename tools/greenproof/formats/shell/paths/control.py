"""What each kind of statement does with a path, and where `set -e` ends it."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from msgspec.structs import replace

from greenproof.formats.shell.grammar import syntax as sh
from greenproof.formats.shell.paths import loops, simple
from greenproof.formats.shell.paths.call import content
from greenproof.formats.shell.paths.choices import decide, equal, like
from greenproof.formats.shell.paths.state import Frame, State, Table, merge
from greenproof.formats.shell.text import unknown
from greenproof.formats.shell.tree import absolute
from greenproof.formats.shell.words.conditions import holds
from greenproof.formats.shell.words.expansion import Expander

if TYPE_CHECKING:
    from greenproof.formats.shell.paths.machine import Machine


def run(machine: Machine, node: sh.Statement, state: State, frame: Frame) -> list[State]:
    match node:
        case sh.Block():
            return _block(machine, node, state, frame)
        case sh.Chain():
            return _chain(machine, node, state, frame)
        case sh.If():
            return _if(machine, node, state, frame)
        case sh.Redirected():
            return machine.attempt(state, frame, "", lambda e: _redirected(machine, node, e, frame))
        case sh.Case():
            return machine.attempt(state, frame, node.written, lambda e: _case(machine, node, e, frame))
        case sh.For():
            return machine.attempt(
                state, frame, node.written, lambda e: loops.for_each(machine, node, e, frame)
            )
        case sh.While():
            return loops.repeat(machine, node, state, frame)
        case sh.Not():
            # A `set -e` inside a compound command acts, unless it was on when bash met the `!`.
            is_compound = isinstance(node.body, sh.Block | sh.If | sh.While | sh.For | sh.Case)
            tested = frame.tested or not is_compound or "errexit" in state.shell.options
            ends = machine.run(node.body, state, replace(frame, tested=tested))
            return [end if end.jump else end.losing("not").ending(int(not end.status)) for end in ends]
        case sh.Background():
            ends = machine.subshell(node.body, state, frame)
            return [e.losing("background").with_shell(jobs=(*e.shell.jobs, e.status)).ending(0) for e in ends]
        case sh.Function():
            return [state.with_shell(functions=state.shell.functions.updated({node.name: node})).ending(0)]
        case sh.Pipeline():
            return _checked(machine, _pipeline(machine, node, state, frame), frame)
        case sh.Subshell():
            ends = machine.subshell(node.body, state, frame)
        case sh.Simple():
            ends = machine.attempt(state, frame, node.written, lambda e: simple.run(machine, node, e, frame))
        case _:
            ends = machine.attempt(state, frame, node.written, lambda e: _test(machine, node, e))
    return _checked(machine, (_with_statuses(machine, end, (end.status,)) for end in ends), frame)


def _with_statuses(machine: Machine, state: State, statuses: tuple[int, ...]) -> State:
    if "PIPESTATUS" not in machine.own:
        return state
    table = Table({str(index): str(status) for index, status in enumerate(statuses)})
    return state.with_shell(variables=state.shell.variables.updated({"PIPESTATUS": table}))


def _checked(machine: Machine, states: Iterable[State], frame: Frame) -> list[State]:
    ends = []
    for state in states:
        if not state.status or state.jump or frame.tested:
            ends.append(state)
            continue
        for end in machine.trap("ERR", state, frame):
            ends.append(end.ending(end.status, "exit") if "errexit" in end.shell.options else end)
    return ends


def _why_it_goes_on(options: frozenset[str]) -> str:
    return "windows" if "windows" in options else "tested" if "errexit" in options else "next"


def _block(machine: Machine, node: sh.Block, state: State, frame: Frame) -> list[State]:
    ended: list[State] = []
    states = [state] if node.statements else [state.ending(0)]
    for statement in node.statements:
        states = [
            each.losing(_why_it_goes_on(each.shell.options)) if each.status else each for each in states
        ]
        states = machine.then(states, statement, frame)
        ended += [each for each in states if each.jump]
        states = [each for each in states if not each.jump]
    return machine.few(states + ended)


def _chain(machine: Machine, node: sh.Chain, state: State, frame: Frame) -> list[State]:
    tested, start = replace(frame, tested=True), len(machine.journal.order)
    states = machine.run(node.first, state, tested)
    for index, (link, statement) in enumerate(node.rest, 1):
        inner = frame if index == len(node.rest) else tested
        if link == "||":
            inner = replace(inner, after_or=(*frame.after_or, *machine.journal.since(start)))
        going = [s.losing("or") for s in states if not s.jump and bool(s.status) == (link == "||")]
        passing = [s for s in states if s.jump or bool(s.status) != (link == "||")]
        states = machine.few(passing + machine.then(going, statement, inner))
    return states


def _if(machine: Machine, node: sh.If, state: State, frame: Frame) -> list[State]:
    start = len(machine.journal.order)
    states = machine.run(node.condition, state, replace(frame, tested=True))
    after_failure = replace(frame, after_or=(*frame.after_or, *machine.journal.since(start)))
    negated = isinstance(node.condition, sh.Block) and any(
        isinstance(s, sh.Not) for s in node.condition.statements
    )
    ends = machine.then((s for s in states if not s.status), node.then, after_failure if negated else frame)
    failing = (s if s.jump else s.losing("if") for s in states if s.status)
    return machine.few(ends + machine.then(failing, node.otherwise, frame if negated else after_failure))


def _case(machine: Machine, node: sh.Case, expander: Expander, frame: Frame) -> list[State]:
    subject, bodies, falling = expander.text(node.subject), [], False
    for patterns, body, end in node.arms:
        if falling or any(like(expander.state, subject, expander.pattern(pattern)) for pattern in patterns):
            bodies.append(body)
            falling = end == ";&"
            if end == ";;":
                break
    return machine.run(sh.Block(bodies), expander.state, frame)


def _test(machine: Machine, node: sh.Test | sh.Arithmetic, expander: Expander) -> list[State]:
    state = expander.state
    if "posix" in state.shell.options and decide(
        state, "is dash, without `[[` and `((`", bool, unknown("sh")
    ):
        return [state.ending(127)]
    if isinstance(node, sh.Test):
        status = holds(node.words, expander, machine.tree, double=True)
    else:
        status = int(equal(state, expander.number(expander.text(node.expression)), "0"))
    return [expander.state.ending(status)]


def _pipeline(machine: Machine, node: sh.Pipeline, state: State, frame: Frame) -> list[State]:
    stream = f"pipe {frame.streams}"
    inner = replace(frame, streams=frame.streams + 1)
    paths: dict[tuple[int, ...], list[State]] = {(): [state]}
    for stage in node.stages:
        following: dict[tuple[int, ...], list[State]] = {}
        for statuses, states in paths.items():
            for start in merge(states):
                if stage is node.stages[-1]:
                    ends = [end.with_file(stream, None) for end in machine.subshell(stage, start, inner)]
                else:
                    ends = [
                        end.with_file(stream, text) for end, text in machine.captured(stage, start, inner)
                    ]
                for end in ends:
                    following.setdefault((*statuses, end.status), []).append(end.ending(state.status))
        paths, inner = following, replace(inner, stdin=stream)
    ends = []
    for statuses, states in paths.items():
        failures = [status for status in statuses if status] or [0]
        status = failures[-1] if "pipefail" in state.shell.options else statuses[-1]
        for end in states:
            end = end if status else end.ending(failures[-1]).losing("pipe")
            ends.append(_with_statuses(machine, end.ending(status), statuses))
    return merge(ends)


def _redirected(machine: Machine, node: sh.Redirected, expander: Expander, frame: Frame) -> list[State]:
    targets = [expander.text(redirect.target) for redirect in node.redirects]
    state, stream = expander.state.ending(expander.status), f"pipe {frame.streams}"
    inner = replace(frame, streams=frame.streams + 1)
    for redirect, target in zip(node.redirects, targets, strict=True):
        sign, path = redirect.operator, absolute(state.shell.cwd, target)
        if sign.startswith("<") and sign != "<&" and redirect.descriptor in ("", "0"):
            text = target + "\n" * (sign == "<<<") if sign.startswith("<<") else content(state, path)
            state = state.with_file(stream, "" if path == "/dev/null" else text)
            inner = replace(inner, stdin=stream)
        elif sign.startswith(">") and redirect.descriptor in ("", "1", "&") and path != "/dev/stdout":
            discarded = sign == ">&" or path.startswith("/dev/")
            state = state if discarded or sign == ">>" else state.with_file(path, "")
            inner = replace(inner, stdout=None if discarded else path)
    if isinstance(node.body, sh.Simple) and not node.body.words and not node.body.assignments:  # $(<file)
        state = state.write(frame.stdout, state.files.get(stream, ""))
    return [end.with_file(stream, None) for end in machine.run(node.body, state, inner)]
