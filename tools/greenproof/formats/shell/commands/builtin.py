"""Commands that the shell runs itself."""

import re
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from greenproof.formats.shell.grammar import syntax as sh
from greenproof.formats.shell.grammar.scanner import unescape
from greenproof.formats.shell.paths.call import Call
from greenproof.formats.shell.paths.choices import decide, equal
from greenproof.formats.shell.paths.state import State, Table, Value
from greenproof.formats.shell.text import (
    Origin,
    check_size,
    cut,
    derived,
    is_known,
    join,
    pieces,
    shown,
    strip,
    unknown,
)
from greenproof.formats.shell.words.conditions import holds

_RUNNER_FOLDERS = ("/tmp", "~", "$HOME", "$RUNNER_TEMP", "${{ runner.temp }}", "$(mktemp -d)")
_LETTERS = {"e": "errexit", "u": "nounset", "a": "allexport", "E": "errtrace", "n": "noexec", "c": "command"}


def read_options(options: frozenset[str], words: Sequence[str]) -> tuple[frozenset[str], list[str] | None]:
    """The options after the words of `set` or `bash`, and the operands if there are any."""
    chosen, rest = set(options), list(words)
    while rest and re.fullmatch(r"[-+]\w+|--[\w-]+", rest[0]):
        word = rest.pop(0)
        for letter in word[1:] if word[1] != "-" else "":
            name = rest.pop(0) if letter in "oO" and rest else _LETTERS.get(letter, "")
            (chosen.add if word[0] == "-" else chosen.discard)(name)
    return frozenset(chosen - {""}), rest[1:] if rest[:1] in (["--"], ["-"]) else rest or None


def _set(call: Call) -> list[State]:
    shell = call.state.shell
    options, operands = read_options(shell.options, call.arguments)
    if "noexec" in options:
        return [call.state.ending(0, "exit")]
    arguments = shell.arguments if operands is None else (shell.arguments[0], *operands)
    return call.done(state=call.state.with_shell(options=options, arguments=arguments))


def _shopt(call: Call) -> list[State]:
    options, names = call.state.shell.options, call.operands
    flags = call.flags
    chosen = options.union(names) if "s" in flags else options.difference(names) if "u" in flags else options
    return call.done(state=call.state.with_shell(options=chosen))


def _alias(call: Call) -> list[State]:
    """Where aliases are expanded at all, each is as good as a function."""
    if not call.state.shell.options & {"expand_aliases", "posix"}:
        return call.done()
    lines = []
    for name, _, text in (word.partition("=") for word in call.operands if "=" in word):
        lines.append(f'{name}() {{ {"command" * (text.split()[:1] == [name])} {text} "$@"; }}')
    return call.machine.run(call.machine.parse("\n".join(lines)), call.state, call.frame)


def _leave(call: Call) -> list[State]:
    jump, status = str(call.argv[0]), call.state.status
    if not call.arguments:
        before_trap = call.frame.status_at_exit if jump == "exit" else None
        return [call.state.ending(status if before_trap is None else before_trap, jump)]
    if not is_known(code := call.argv[1].strip()):
        code = "0" if decide(call.state, "is", lambda text, _: text in ("", "0"), code, "0") else "1"
    return [call.state.ending(int(code) % 256 if re.fullmatch(r"[-+]?\d{1,18}", code) else 2, jump)]


def _kill(call: Call) -> list[State]:
    if unknown("$$") in call.arguments and "-0" not in call.arguments:
        return [call.state.ending(143, "exit")]
    return [*call.done(), replace(call.state, status=1, unlucky=True)]


def _jobs(call: Call) -> list[State]:
    """Each job's id is its number."""
    return call.done(0, "".join(f"{number + 1}\n" for number in range(len(call.state.shell.jobs))))


def _count(call: Call) -> int:
    return int(call.argv[1]) if call.arguments and re.fullmatch(r"\d{1,9}", call.argv[1]) else 1


def _loop_jump(call: Call) -> list[State]:
    if not call.frame.loops:
        return call.done()
    return [replace(call.state, status=0, jump=str(call.argv[0]), levels=min(_count(call), call.frame.loops))]


def _shift(call: Call) -> list[State]:
    name, *arguments = call.state.shell.arguments
    if _count(call) > len(arguments):
        return call.done(1)
    return call.done(state=call.state.with_shell(arguments=(name, *arguments[_count(call) :])))


def _echo(call: Call) -> list[State]:
    words, flags = list(call.arguments), ""
    while words and re.fullmatch("-[neE]+", words[0]):
        flags += words.pop(0)
    text = join(words, " ")
    return call.done(0, (unescape(text) if "e" in flags else text) + "\n" * ("n" not in flags))


def _printf(call: Call) -> list[State]:
    words = list(call.arguments)
    target = words[1] if words[:1] == ["-v"] and words[1:] else None
    template, *values = [word for word in words[2 if target else 0 :] if word != "--"] or [""]

    def field(match: re.Match[str]) -> str:
        if match[0] == "%%":
            return "%"
        value = values.pop(0) if values else ""
        if match[0] in ("%s", "%b") or (match[0] == "%d" and value.isdigit()):
            return unescape(value) if match[0] == "%b" else value
        return derived(match[0], value)

    text, left = "", -1
    while left < 0 or 0 < len(values) < left:
        left = len(values)
        text += re.sub(r"%[-+ #\d.*]*[a-zA-Z%]", field, unescape(template))
        check_size(len(text))
    return call.done(state=call.state.assign({target: text})) if target else call.done(0, text)


def _test(call: Call) -> list[State]:
    words = list(call.arguments)
    if call.argv[0] == "[" and (not words or words.pop() != "]"):
        return call.done(2)
    parts: list[sh.Parts] = [(sh.Literal(word, False),) for word in words]
    return call.done(holds(parts, call.machine.expander(call.state), call.machine.tree, double=False))


def _let(call: Call) -> list[State]:
    expander = call.machine.expander(call.state)
    value = expander.number(",".join(call.arguments))
    return call.done(int(equal(call.state, value, "0")), state=expander.state)


def _change_folder(call: Call) -> list[State]:
    shell, name = call.state.shell, call.argv[0]
    if name == "popd":
        folders = shell.folders or (shell.cwd,)
        return call.done(state=call.state.with_shell(cwd=folders[-1], folders=folders[:-1]))
    previous = shell.variables.get("OLDPWD", shell.cwd) if "-" in call.arguments else unknown("$HOME")
    cwd = call.path(next(iter(call.operands), str(previous)))
    folders = (*shell.folders, shell.cwd) if name == "pushd" else shell.folders
    is_above = f"{shell.cwd}/".startswith(f"{cwd.rstrip('/')}/")
    is_sure = (
        not call.operands or is_above or shown(call.operands[0]) in _RUNNER_FOLDERS or call.is_there(cwd)
    )
    moved = call.state.assign({"OLDPWD": shell.cwd}).with_shell(cwd=cwd, folders=folders)
    return call.done(state=moved) + call.mishap(not is_sure)


def _unset(call: Call) -> list[State]:
    shell, gone = call.state.shell, dict.fromkeys(call.operands)
    call.machine.own.update(gone)
    if "-f" in call.arguments:
        return call.done(state=call.state.with_shell(functions=shell.functions.updated(gone)))
    return call.done(state=call.state.assign(gone).with_shell(exported=shell.exported.difference(gone)))


def declare(call: Call, values: dict[str, Value]) -> list[State]:
    """`export`, `local` and their like. `values` are the assignments among the arguments."""
    state, named = call.state, {word.partition("=")[0]: word for word in call.operands}
    values = {name: cut(word, len(name) + 1) for name, word in named.items() if "=" in word} | values
    flags = call.flags
    names = [*named, *values]
    call.machine.own.update(names)
    if call.frame.in_function and call.argv[0] in ("local", "declare", "typeset") and "g" not in flags:
        hidden = {
            name: (state.shell.variables.get(name),) for name in names if name not in state.shell.shadowed
        }
        state = state.assign(dict.fromkeys(hidden)).with_shell(shadowed=state.shell.shadowed.updated(hidden))
    if (call.argv[0] == "export" and "n" not in flags) or "x" in flags:
        state = state.with_shell(exported=state.shell.exported.union(names))
    return call.done(state=state.assign(values))


def _trap(call: Call) -> list[State]:
    action, *signals = [word for word in call.arguments if word != "--"] or [""]
    action, signals = (action, signals) if signals else ("-", [action])
    names = ("EXIT" if signal == "0" else signal.upper() for signal in signals)
    traps = call.state.shell.traps.updated(dict.fromkeys(names, None if action in ("-", "") else action))
    return call.done(state=call.state.with_shell(traps=traps))


def _wait(call: Call) -> list[State]:
    jobs, wanted = call.state.shell.jobs, [word.lstrip("%") for word in call.operands]
    if "-n" in call.arguments or (wanted and wanted[-1] not in map(str, range(1, len(jobs) + 1))):
        return [call.state.ending(status) for status in dict.fromkeys(jobs or (127,))]
    return call.done(jobs[int(wanted[-1]) - 1] if wanted else 0)


def _variable_names(call: Call, valued: str) -> list[str]:
    after = zip(call.argv, call.arguments, strict=False)
    names = [
        word for before, word in after if word[:1] != "-" and not re.fullmatch(f"-\\w*[{valued}]", before)
    ]
    call.machine.own.update(names)
    return names


def _read(call: Call) -> list[State]:
    state, text, names = call.state, call.input(), _variable_names(call, "dnNptu") or ["REPLY"]
    flags = call.flags
    line, newline, rest = text.partition("\n")
    if not is_known(line) or set("dnNu") & set(flags):
        if equal(state, text, ""):
            return call.done(1)
        # Two lines stand for any number: enough to show a status that the next one overwrites.
        rest = rest if newline or state.files.get("last line") == text else derived("the next line", text)
        state = state.with_file(call.frame.stdin or "", rest).with_file("last line", rest or None)
        return call.done(state=state.assign({name: derived(f"${name}", text) for name in names}))
    separators = call.machine.expander(state).separators()
    blanks, others = ("".join(c for c in separators if c.isspace() == kind) for kind in (True, False))
    blank, other = (f"[{re.escape(kind)}]" if kind else "(?!)" for kind in (blanks, others))
    between, line = f"(?:{blank})*{other}(?:{blank})*|(?:{blank})+", strip(line, blanks)
    values: dict[str, Value]
    if "a" in flags:
        values = {names[0]: Table({str(i): word for i, word in enumerate(re.split(between, line)) if line})}
    else:
        fields = re.split(between, line, maxsplit=len(names) - 1) if names[1:] else [line]
        values = dict(zip(names, fields + [""] * len(names), strict=False))
    return call.done(int(not newline), state=state.with_file(call.frame.stdin or "", rest).assign(values))


def _mapfile(call: Call) -> list[State]:
    lines = pieces(call.input(), "(?m)^.+$|^(?=\n)" if "-t" in call.arguments else ".*\n|.+")
    name = (_variable_names(call, "dnOsuCc") or ["MAPFILE"])[0]
    return call.done(state=call.state.assign({name: Table({str(i): line for i, line in enumerate(lines)})}))


def _getopts(call: Call) -> list[State]:
    """OPTIND has the next word's number, and `_OPTPOS` the next letter's index in it."""
    state, expander = call.state, call.machine.expander(call.state)
    letters, name = [*call.arguments, "", ""][:2]
    number, offset = expander.scalar("OPTIND") or "1", expander.scalar("_OPTPOS") or "1"
    is_sure = re.fullmatch(r"[1-9]\d{0,5} \d+", f"{number} {offset}")
    words = call.argv[3:] or state.shell.arguments[1:]
    word, *rest = (words[int(number) - 1 :] if is_sure else ()) or [""]
    if not is_sure or (word.startswith("-") and not is_known(word)):
        if not decide(state, "is true", bool, unknown(call.written, Origin.OPAQUE)):
            return call.done(1, state=state.assign({"OPTIND": derived("$OPTIND")}))
        return call.done(state=state.assign({each: derived(f"${each}") for each in (name, "OPTARG")}))
    if not word.startswith("-") or word in ("-", "--"):
        return call.done(1, state=state.assign({"OPTIND": str(int(number) + (word == "--")), name: "?"}))
    index = min(int(offset), len(word) - 1)
    letter, value, used = word[index], None, int(index + 1 == len(word))
    if f"{letter}:" in letters:
        value, used = ("".join(rest[:1]), 2) if used else (cut(word, index + 1), 1)
    position = {"OPTIND": str(int(number) + used), "_OPTPOS": None if used else str(index + 1)}
    return call.done(
        state=state.assign({**position, name: letter if letter in letters else "?", "OPTARG": value})
    )


BUILTINS: dict[str, Callable[[Call], list[State]]] = {
    **dict.fromkeys((":", "true", "unalias", "umask", "ulimit", "disown"), Call.done),
    "false": lambda call: call.done(1),
    "pwd": lambda call: call.done(0, call.state.shell.cwd + "\n"),
    **dict.fromkeys(("exit", "return"), _leave),
    **dict.fromkeys(("break", "continue"), _loop_jump),
    **dict.fromkeys(("test", "["), _test),
    **dict.fromkeys(("cd", "pushd", "popd"), _change_folder),
    **dict.fromkeys(("mapfile", "readarray"), _mapfile),
    "set": _set, "shopt": _shopt, "shift": _shift, "echo": _echo, "printf": _printf, "let": _let,
    "unset": _unset, "trap": _trap, "wait": _wait, "read": _read, "getopts": _getopts, "kill": _kill,
    "jobs": _jobs, "alias": _alias,
}  # fmt: skip
