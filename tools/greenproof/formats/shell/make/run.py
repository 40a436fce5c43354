"""A call of `make`, on one path."""

from msgspec.structs import replace

from greenproof.core.project import Project, once
from greenproof.formats.shell.commands import programs
from greenproof.formats.shell.make.makefile import Makefile
from greenproof.formats.shell.make.options import Options
from greenproof.formats.shell.make.plan import Line, Planner, Target
from greenproof.formats.shell.make.variables import Stopped, Variable
from greenproof.formats.shell.paths.call import Call
from greenproof.formats.shell.paths.state import State
from greenproof.formats.shell.text import is_known

MAX_READINGS = 64  # that are kept of one makefile
_USUAL_FILES = ("GNUmakefile", "makefile", "Makefile")


@once
def _readings(project: Project, cwd: str, files: tuple[str, ...]) -> list[tuple[Makefile, dict[str, str]]]:
    """Each with the files that it depends on."""
    return []


def _read(call: Call, options: Options) -> Makefile | None:
    shell, cwd = call.state.shell, call.path(options.folder)
    origin = "environment override" if "e" in options.flags else "environment"
    variables = {name: Variable(value, origin=origin) for name, value in shell.env.items()}
    defaults = {"MAKE": "make", "SHELL": "/bin/sh", "CURDIR": cwd, "PWD": shell.cwd, "RM": "rm -f"}
    defaults["MAKECMDGOALS"] = " ".join(options.targets)
    variables |= {name: Variable(value, origin="default") for name, value in defaults.items()}
    variables |= {name: Variable(value, True, "command line") for name, value in options.variables.items()}
    tree = call.machine.tree
    earlier = _readings(tree.project, cwd, tuple(options.files))
    for reading, reads in reversed(earlier):
        if makefile := reading.reused_for(call, variables):
            tree.add_reads(reads)
            return makefile
    reading = Makefile(call, variables, cwd)
    if not (all if options.files else any)(map(reading.include, options.files or _USUAL_FILES)):
        return None
    earlier[:] = [*earlier[-MAX_READINGS:], (reading, dict(tree.reads))]
    return reading.reused_for(call, variables)


def run(call: Call) -> list[State] | None:
    """None when the makefile or a target cannot be found. The goals that the call meets are credited."""
    try:
        return _run(call)
    except Stopped:
        return call.done(2)


def _run(call: Call) -> list[State] | None:
    options = Options()
    for variable in ("GNUMAKEFLAGS", "MAKEFLAGS"):
        options.inherit(call.state.shell.exported_value(variable))
    options.read(list(call.arguments))
    if options.flags & set("hv"):
        return call.machine.journal.credit(call, call.done())
    if not (makefile := _read(call, options)):
        return None
    options.inherit(makefile.value("MAKEFLAGS").partition("-- ")[0])
    planner, names = Planner(makefile, options), options.targets or makefile.value(".DEFAULT_GOAL").split()
    goal = Target("", list(map(planner.plan, names)))
    if not set(names).isdisjoint(planner.unexplained):
        return None
    if options.flags & set("nqt"):
        hollow = replace(call, argv=[*call.argv, *(f"-{flag}" for flag in options.flags & set("nqt"))])
        return call.machine.journal.credit(hollow, call.done())
    start = call.state.with_shell(cwd=makefile.cwd).ending(0)
    if not makefile.is_whole or not all(map(is_known, planner.unexplained)):
        start = programs.after_unread_code(call, start)
    ends = _build(replace(call, frame=programs.below(call, call.argv)), goal, [start], options)
    ends = [replace(end, shell=call.state.shell, status=2 * bool(end.status)) for end in ends]
    passed_over = [name for name in names if not planner.remade[name.removeprefix("./")]]
    argv = [call.argv[0], *(word for word in call.arguments if word not in passed_over)]
    argv += ["-i"] if "i" in options.flags and "--ignore-errors" not in argv else []  # also from MAKEFLAGS
    return call.machine.journal.credit(replace(call, argv=argv), ends)


def _build(call: Call, target: Target, states: list[State], options: Options) -> list[State]:
    """A path that has failed stays as it is. With `-k` make would go on, and fail all the same."""
    stopped = [state for state in states if state.status]
    states = [state for state in states if not state.status]
    for prerequisite in target.prerequisites:
        states = _build(call, prerequisite, states, options)
    for line in target.lines:
        states = call.machine.few([end for state in states for end in _run_line(call, line, state)])
    if target.name and "i" not in options.flags:
        alone = [call.argv[0], *(("-C", options.folder) if options.folder != "." else ()), target.name]
        outer = replace(call.frame, wrappers=call.frame.wrappers[:-1], callers=call.frame.callers[:-1])
        states = call.machine.journal.credit(replace(call, argv=alone, frame=outer), states)
    return stopped + states


def _run_line(call: Call, line: Line, state: State) -> list[State]:
    if state.status:
        return [state]
    frame = replace(call.frame, recipe=line.written)
    inner = Call(call.machine, line.argv, state.assign(line.env, export=True), frame, line.argv[-1])
    ends = programs.run_shell(inner, frame) or programs.run(inner)
    if line.ignores_failure:
        ends = [end.losing("make").ending(0) for end in ends]
    return [replace(end, shell=state.shell) for end in ends]
