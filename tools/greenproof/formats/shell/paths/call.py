"""One command, with its arguments worked out, at one point of one path."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from greenproof.formats.shell.paths.state import Frame, State
from greenproof.formats.shell.text import unknown
from greenproof.formats.shell.tree import absolute

if TYPE_CHECKING:
    from greenproof.formats.shell.paths.machine import Machine


def content(state: State, name: str | None) -> str:
    """What a file or stream holds. One that the script did not write can hold anything."""
    return state.files[name] if name and name in state.files else unknown(name or "standard input")


class Call(Struct, frozen=True):
    machine: Machine
    argv: Sequence[str]
    state: State
    frame: Frame
    written: str

    @property
    def arguments(self) -> Sequence[str]:
        return self.argv[1:]

    @property
    def operands(self) -> list[str]:
        return [word for word in self.arguments if not word.startswith("-")]

    @property
    def flags(self) -> str:
        """The other arguments, run together, in which to look for an option's letter."""
        return "".join(word for word in self.arguments if word.startswith("-"))

    def path(self, name: str) -> str:
        return absolute(self.state.shell.cwd, name)

    def input(self, names: Sequence[str] = ()) -> str:
        """The files, or else standard input."""
        streams = [self.frame.stdin if name == "-" else self.path(name) for name in names or "-"]
        return "".join(content(self.state, name) for name in streams)

    def is_there(self, path: str) -> bool:
        """Whether the checkout has it, or the script made it. A folder's key ends in a slash."""
        return bool(self.state.files.keys() & {path, f"{path}/"} or self.machine.tree.kind(path))

    def mishap(self, possible: bool) -> list[State]:
        """A rare failure. It matters where `set -e` does not act, as before `&&`."""
        return [replace(self.state, status=1, unlucky=True)] if possible and self.frame.tested else []

    def done(self, status: int = 0, output: str = "", state: State | None = None) -> list[State]:
        return [(state or self.state).write(self.frame.stdout, output).ending(status)]
