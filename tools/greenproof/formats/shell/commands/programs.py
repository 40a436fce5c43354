"""Running a program: following it where its code can be read, and letting it succeed or fail where not."""

import contextlib
import posixpath
import re
from collections.abc import Sequence

from msgspec.structs import replace

from greenproof.core.finding import Unjudged
from greenproof.formats.shell import matching
from greenproof.formats.shell.commands import files
from greenproof.formats.shell.commands.builtin import read_options
from greenproof.formats.shell.commands.filters import FILTERS, run_filter
from greenproof.formats.shell.grammar import syntax as sh
from greenproof.formats.shell.paths.call import Call
from greenproof.formats.shell.paths.choices import equal
from greenproof.formats.shell.paths.state import Frame, State
from greenproof.formats.shell.results import Command
from greenproof.formats.shell.text import Origin, is_known, pieces, shown, unknown
from greenproof.formats.shell.tree import WORKSPACE
from greenproof.formats.shell.words.expansion import MAX_WORDS
from greenproof.formats.shell.wrappers import CONTAINER_TOOLS, SHELLS, TASK_RUNNERS, Peeled, peel, program

# They run code that is not read here, which may run or judge anything.
_OPAQUE = re.compile(
    r"(nox|just|task|invoke|inv|poe|doit|bazel|bazelisk|pants|earthly|dagger|node|deno|ruby|perl"
    r"|pwsh|powershell|cmd|eval|ssh|parallel|retry|rake|spin|nix|nix-shell|cibuildwheel|su"
    r"|make|tox|python|bash|sh|zsh|dash)( |$)"
    r"|npx|(npm|pnpm|yarn|bun|mise) (run|test)|(hatch|rye|pdm) test"
    r"|docker[ -]compose .*\b(run|exit-code-from|abort-on)"
    r"|(docker|podman) run (?!(.* )?(--detach|-[it]*d[it]*) )"
)
_TOOLS = re.compile("ruff|mypy|pyright|coverage|pip|black|flake8|pre-commit|greenproof|mkdocs")


def below(call: Call, own: Sequence[str]) -> Frame:
    """The frame of what the call runs."""
    frame, place = call.frame, call.machine.journal.site(call)
    return replace(frame, wrappers=(*frame.wrappers, tuple(map(shown, own))), callers=(*frame.callers, place))


def after_unread_code(call: Call, state: State) -> State:
    """The state, with a note that the call may have run anything."""
    command = call.machine.journal.command(call)
    command.opaque = True
    return state if state.opaque or call.machine.only_lists else replace(state, opaque=command)


def run(call: Call) -> list[State]:
    journal, name = call.machine.journal, program(call.argv[0])
    if peeled := peel(call.argv):
        return _wrapped(call, name, peeled)
    if name.startswith("-"):  # what was meant to name the program came out empty
        return [replace(call.state, status=127, unlucky=True)]
    if name == "pytest":
        call = replace(call, argv=_with_argument_files(call))
    command = journal.note(call)
    if name in FILTERS:
        ends = [files.after_overwriting(call, name, end) for end in run_filter(call, name)]
    elif (followed := _follow(call, name)) is not None:
        ends, command.followed = followed, True
        if command.is_test or name == "make":  # a script with a runner's name proves only what it runs
            return ends
    else:
        ends = _unfollowed(call, name, command)
    return journal.credit(call, ends)


def _with_argument_files(call: Call) -> list[str]:
    """The words, and those in the files behind `@args` and `$(cat args)`."""
    argv, seen = list(call.argv), set()
    for word in argv:  # which grows, as one file may name another
        name = word[1:] if word.startswith("@") else "" if is_known(word) else shown(word)
        if name and name not in seen and len(argv) < MAX_WORDS:
            seen.add(name)
            argv += pieces(_file(call, name) or "", ".+" if word.startswith("@") else r"\S+")
    return argv


def _wrapped(call: Call, name: str, peeled: Peeled) -> list[State]:
    if name in CONTAINER_TOOLS:
        call.machine.journal.note(call).followed = True
    inner, start = peeled.inner, call.state
    if name == "xargs":
        text = call.input()
        if peeled.options.keys() & {"-r", "--no-run-if-empty", "-I", "-I{}"} and equal(
            start, text.strip(), ""
        ):
            return call.done()
        inner = [*inner, *pieces(text)]
    if name == "env" and peeled.options.keys() & {"-i", "--ignore-environment"}:
        start = start.with_shell(exported=frozenset())
    start = start.assign(peeled.env, export=True)
    if peeled.folder != ".":
        start = start.with_shell(cwd=call.path(peeled.folder))
    ends = run(replace(call, argv=inner, state=start, frame=below(call, peeled.own)))
    ends = [replace(end, shell=call.state.shell) for end in ends]
    return call.machine.journal.credit(replace(call, argv=peeled.own), ends)


def _is_opaque(call: Call, name: str) -> bool:
    tree, wrapper = call.machine.tree, call.frame.wrappers[-1] if call.frame.wrappers else ("",)
    if name == "coverage" and call.argv[1:2] == ["run"]:  # its settings name the command
        return True
    if _TOOLS.fullmatch(name) or {"--version", "-V", "-VV", "--help"} & {*call.argv[1:2]}:
        return False
    if not is_known(name) or program(wrapper[0]) in TASK_RUNNERS:
        return True
    if _OPAQUE.match(" ".join((name, *call.arguments))):
        return True
    if name in (
        "source",
        ".",
    ):  # one of the checkout's could not be read. A profile or `activate` is harmless.
        return any(tree.kind(call.path(each)) for each in call.argv[1:2])
    if wrapper[-1] == "-m":
        module = call.argv[0].replace(".", "/")
        paths = (f"{module}.py", f"{module}/__main__.py", f"src/{module}")
        return any(tree.kind(call.path(each)) for each in paths)
    if name.endswith((".py", ".sh", ".ps1", ".bat")):
        return True
    path = call.path(call.argv[0])
    is_installed = posixpath.basename(posixpath.dirname(path)) in ("bin", "Scripts")
    return "/" in call.argv[0] and not (is_installed and not tree.kind(path))


def _unfollowed(call: Call, name: str, command: Command) -> list[State]:
    machine = call.machine
    if command.argv == ("git", "rev-parse", "--show-toplevel"):
        return call.done(0, f"{WORKSPACE}\n")
    if name in ("which", "command", "type") and call.arguments:
        return [*call.done(0, f"/usr/bin/{call.argv[-1]}\n"), replace(call.state, status=1, unlucky=True)]
    handed = () if command.is_test or name in ("tox", "nox") else matching.handed_command(call.argv)
    if handed and machine.only_lists:  # nothing is known of what becomes of its status
        run(replace(call, argv=handed, frame=below(call, call.argv[: -len(handed)])))
    command.opaque = bool(handed) or (not command.is_test and _is_opaque(call, name))
    is_goal = bool(machine.journal.goals_of(call))
    state = after_unread_code(call, call.state) if command.opaque and not is_goal else call.state
    if call.frame.stdout and name not in files.SILENT:
        fed = state.files.get(call.frame.stdin or "", "")
        is_settled = command.opaque or name == "uname" or re.search(r"\w", fed)  # as by a filter's input
        origin = Origin.OPAQUE if is_settled else Origin.FREE
        shows_env = command.opaque or name in ("env", "printenv")
        inputs = (*call.argv, fed, *(state.shell.env.values() if shows_env else ()))
        output = unknown(f"$({call.written})", origin, machine.journal.place(call.written), inputs)
        state = state.write(call.frame.stdout, output)
    if name in files.RELIABLE:
        return files.run(replace(call, state=state), name)
    statuses = sorted(machine.failures) if is_goal else machine.failures_at(call.frame)
    state = files.after_overwriting(call, name, state).ending(0)
    return [state, *(replace(state, status=status, unlucky=True) for status in statuses)]


def _follow(call: Call, name: str) -> list[State] | None:
    if name in SHELLS:
        return run_shell(call)
    if name == "make":
        from greenproof.formats.shell.make import run as make

        return make.run(call)
    if name == "tox":
        from greenproof.formats.shell.tox import run as tox

        return tox.run(call)
    text = _file(call, call.argv[0]) if "/" in call.argv[0] else None
    if text is None or name.endswith((".py", ".ps1", ".bat", ".cmd")):
        return None
    interpreter = text[2:].partition("\n")[0].split() if text.startswith("#!") else ["bash"]
    return run_shell(replace(call, argv=[*interpreter, *call.argv]), below(call, call.argv))


def _file(call: Call, name: str) -> str | None:
    path = call.path(name)
    return call.state.files[path] if path in call.state.files else call.machine.tree.text(path)


def _parsed(call: Call, text: str | None) -> sh.Statement | None:
    with contextlib.suppress(Unjudged):
        return None if text is None else call.machine.parse(text)
    return None


def parsed_file(call: Call, name: str) -> sh.Statement | None:
    return _parsed(call, _file(call, name))


def shell_options(argv: Sequence[str]) -> tuple[frozenset[str], list[str]] | None:
    """The options and operands of a command that starts a shell."""
    while argv and program(argv[0]) not in SHELLS and (peeled := peel(argv)):
        argv = peeled.inner
    if not argv or program(argv[0]) not in SHELLS:
        return None
    options, operands = read_options(
        frozenset(["posix"] if program(argv[0]) in ("sh", "dash") else []), argv[1:]
    )
    return options, operands or []


def run_shell(call: Call, frame: Frame | None = None) -> list[State] | None:
    """`bash -c TEXT`, `bash FILE` or `bash` on its input. None if the text cannot be read."""
    if (started := shell_options(call.argv)) is None:
        return None
    options, operands = started
    if "noexec" in options or "--version" in call.argv[1:2]:
        return call.done()
    if "command" in options:
        body, arguments = _parsed(call, operands[0] if operands else None), operands[1:] or ["sh"]
        frame = frame or below(call, [call.argv[0], "-c"])
    elif operands and "-s" not in call.arguments:
        body, arguments = parsed_file(call, operands[0]), operands
        if frame is None:  # `bash FILE` is one more way to run FILE
            script = replace(call, argv=operands)
            ends = run_shell(call, below(script, operands))
            return ends and call.machine.journal.credit(script, ends)
        frame = replace(frame, recipe="")
    else:
        text = call.input()
        body, arguments = _parsed(call, text if is_known(text[:1]) else None), ["sh", *operands]
    if body is None:
        return None
    return call.machine.script(body, call.state, frame or call.frame, options - {"command"}, arguments)
