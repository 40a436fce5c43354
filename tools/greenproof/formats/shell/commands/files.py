"""Programs that make, change and remove files."""

from msgspec.structs import replace

from greenproof.formats.shell.paths.call import Call
from greenproof.formats.shell.paths.state import State
from greenproof.formats.shell.text import Origin, unknown

SILENT = ("sleep", "mkdir", "touch", "chmod", "rm")
RELIABLE = (*SILENT, "date", "env", "printenv", "uname", "nproc", "mktemp")


def _paths(call: Call) -> list[str]:
    return [call.path(word) for word in call.operands]


def run(call: Call, name: str) -> list[State]:
    """One of `RELIABLE`, which fail only for a path that is missing, or for `mkdir` one that is there."""
    state, paths = call.state.ending(0), _paths(call)
    flags = call.flags
    changes: dict[str, str | None] = {}
    may_fail = False
    if name == "mkdir":
        changes, may_fail = (
            {f"{path}/": "" for path in paths},
            "p" not in flags and any(map(call.is_there, paths)),
        )
    elif name == "touch":
        changes = {path: "" for path in paths if not call.is_there(path)}
    elif name == "rm":
        changes = dict.fromkeys((*paths, *(f"{path}/" for path in paths)))
        may_fail = "f" not in flags and not all(map(call.is_there, paths))
    elif name == "chmod":
        may_fail = not all(map(call.is_there, paths[1:]))
    return [replace(state, files=state.files.updated(changes)) if changes else state, *call.mishap(may_fail)]


def after_overwriting(call: Call, name: str, state: State) -> State:
    """A script that the step edits or replaces is no longer the one in the checkout."""
    in_place = name == "sed" and any(word.startswith(("-i", "--in-place")) for word in call.arguments)
    for path in _paths(call) if in_place else _paths(call)[1:][-1:] if name in ("cp", "mv") else ():
        if path in state.files or call.machine.tree.kind(path) == "file":
            state = state.with_file(path, unknown(f"$({call.written})", Origin.OPAQUE))
    return state
