"""A simple command: assignments, a function, a builtin or a program."""

from __future__ import annotations

import contextlib
from typing import TYPE_CHECKING

from msgspec.structs import replace

from greenproof.core.finding import Unjudged
from greenproof.formats.shell.commands import programs
from greenproof.formats.shell.commands.builtin import BUILTINS, declare
from greenproof.formats.shell.grammar import syntax as sh
from greenproof.formats.shell.grammar.parser import DECLARING
from greenproof.formats.shell.paths.call import Call
from greenproof.formats.shell.paths.state import Frame, State, Table
from greenproof.formats.shell.text import is_known, join
from greenproof.formats.shell.words.expansion import Expander

if TYPE_CHECKING:
    from greenproof.formats.shell.paths.machine import Machine


def run(machine: Machine, node: sh.Simple, expander: Expander, frame: Frame) -> list[State]:
    argv = expander.fields(node.words)
    if argv and argv[0] in DECLARING:
        if any(word.startswith("-") and "A" in word for word in argv):
            tables = expander.state.shell.tables.union(argv[1:], (each.name for each in node.declared))
            expander.state = expander.state.with_shell(tables=tables)
        values = {each.name: expander.assigned(each) for each in node.declared}
        return declare(Call(machine, argv, expander.state, frame, node.written), values)
    before = expander.state.shell
    for assignment in node.assignments:
        value = expander.assigned(assignment)
        expander.state = expander.state.assign({assignment.name: value}, export=bool(argv))
    if not argv:
        return [expander.state if expander.outputs else expander.state.ending(0)]
    ends = _dispatch(Call(machine, argv, expander.state.ending(expander.status), frame, node.written))
    if old := {each.name: before.variables.get(each.name) for each in node.assignments}:
        return [end.assign(old).with_shell(exported=before.exported) for end in ends]
    return ends


def _dispatch(call: Call, *, functions: bool = True) -> list[State]:
    name = call.argv[0]
    if functions and name in call.state.shell.functions:
        return _function(call, call.state.shell.functions[name])
    if name in BUILTINS:
        return BUILTINS[name](call)
    if name in ("exec", "command", "builtin") and not {"-v", "-V"} & {*call.argv[1:2]}:
        if not call.arguments:
            return call.done()
        ends = _dispatch(replace(call, argv=call.arguments), functions=False)
        if name == "exec":
            return [end.with_shell(traps=Table()).ending(end.status, "exit") for end in ends]
        return ends
    if name in ("source", ".") and call.arguments:
        return _source(call)
    if name == "eval" and is_known((text := join(call.arguments, " ")).strip()[:1]):
        with contextlib.suppress(Unjudged):
            return call.machine.run(
                call.machine.parse(text), call.state, replace(call.frame, depth=call.frame.depth + 1)
            )
    return programs.run(call)


def _returned(state: State) -> State:
    return state.ending(state.status) if state.jump == "return" else state


def _function(call: Call, function: sh.Function) -> list[State]:
    shell = call.state.shell
    hidden = {} if "errtrace" in shell.options else {"ERR": shell.traps.get("ERR")}
    traps = shell.traps.updated(dict.fromkeys(hidden))
    start = call.state.with_shell(
        arguments=(shell.arguments[0], *call.arguments), shadowed=Table(), traps=traps
    )
    frame = replace(call.frame, in_function=True, loops=0, depth=call.frame.depth + 1)
    ends = []
    for end in call.machine.shared(
        (function, frame), function.body, start, lambda s: call.machine.run(function.body, s, frame)
    ):
        if end.jump != "exit":
            end = end.assign({name: old for name, (old,) in end.shell.shadowed.items()})
            traps = end.shell.traps if "ERR" in end.shell.traps else end.shell.traps.updated(hidden)
            end = end.with_shell(arguments=shell.arguments, shadowed=shell.shadowed, traps=traps)
        ends.append(_returned(end))
    return ends


def _source(call: Call) -> list[State]:
    body = programs.parsed_file(call, call.argv[1])
    if body is None:
        return programs.run(call)
    shell = call.state.shell
    arguments = (shell.arguments[0], *call.argv[2:]) if call.argv[2:] else shell.arguments
    start = call.state.assign({"BASH_SOURCE": call.argv[1]}).with_shell(arguments=arguments)
    ends = call.machine.run(body, start, replace(call.frame, depth=call.frame.depth + 1, recipe=""))
    ends = [_returned(end).assign({"BASH_SOURCE": shell.variables.get("BASH_SOURCE")}) for end in ends]
    ends = [end.with_shell(arguments=shell.arguments) if call.argv[2:] else end for end in ends]
    return call.machine.journal.credit(replace(call, argv=call.arguments), ends)
