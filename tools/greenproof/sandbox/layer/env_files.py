"""Untracked `.env*` files read as empty."""

import builtins
import errno
import io
import sys

from greenproof.sandbox.layer import Layer
from greenproof.sandbox.unmocked import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_READER_OF_NAMES = "greenproof.sandbox.credentials.assignments"


class _Open:
    """Stands in for `open`. Like it, and unlike a function, this does not bind to a class that holds it."""

    __class__: "Any" = type(len)  # pyfakefs replaces only what looks built in

    def __init__(self, watcher: "Watcher", original: "Any") -> None:
        self.__self__, self.__text_signature__ = io, getattr(original, "__text_signature__", None)
        self._watcher, self.__wrapped__ = watcher, original
        self.__name__ = self.__qualname__ = "open"
        self.__module__ = original.__module__

    def __call__(self, file: "Any", mode: str = "r", *args: "Any", **options: "Any") -> "Any":
        __tracebackhide__ = True
        hidden = mode in ("r", "rt", "rb") and self._watcher.hides(file)
        return self.__wrapped__(os.devnull if hidden else file, mode, *args, **options)

    def __reduce_ex__(self, protocol: object) -> "Any":
        from pkgutil import resolve_name

        return resolve_name, ("io:open",)


class Watcher:
    def __init__(self, layer: Layer) -> None:
        self._hidden = layer.plan.hidden_files
        self._names = (".env", *(os.path.basename(path) for path in self._hidden))

    def hides(self, file: object) -> bool:
        if not isinstance(file, str | bytes | os.PathLike):
            return False
        path = os.fsdecode(file)
        return os.path.basename(path).startswith(self._names) and os.path.realpath(path) in self._hidden

    def replace_open(self) -> None:
        self._original = builtins.open
        builtins.open = io.open = _Open(self, self._original)

    def restore_open(self) -> None:
        builtins.open = io.open = self._original

    def judge(self, file: object) -> OSError | None:
        """For a reader that goes round `open`: an audit hook can refuse, but not answer."""
        if self.hides(file) and sys._getframe(3).f_globals.get("__name__") != _READER_OF_NAMES:
            return FileNotFoundError(errno.ENOENT, "greenproof hides untracked .env files", file)
        return None
