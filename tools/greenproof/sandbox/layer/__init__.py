"""The Python layer: an audit hook that refuses connections and writes, and records who asked.

Every Python below a guard loads this file as it starts, so the parts load when an event needs them.
"""

import os
import sys
from _thread import get_ident

from greenproof.sandbox.plan import GUARD_VARIABLE, Plan

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_WRITE_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
_NETWORK = ("connect", "sendto", "sendmsg", "getaddrinfo", "gethostbyname", "gethostbyaddr")
_CHANGES = ("remove", "rmdir", "mkdir", "rename", "link", "symlink", "truncate", "chmod", "chown", "utime")
_STARTS = ("subprocess.Popen", "os.system", "os.posix_spawn", "os.spawn", "os.fork", "os.forkpty")
_PARTS = {
    **{f"socket.{name}": "network" for name in _NETWORK},
    **{f"os.{name}": "writes" for name in _CHANGES},
    **dict.fromkeys(("open", "shutil.rmtree"), "writes"),
    **dict.fromkeys(("sqlite3.connect", "sqlite3.connect/handle"), "sqlite"),
    **dict.fromkeys(_STARTS, "programs"),
}


class Layer:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.writable = list(plan.writable)
        self.on_program_start: Callable[[], None] | None = None
        self._parts: dict[str, Any] = {}
        self._busy: set[int] = set()  # threads inside a part, whose own events pass
        self._loading: set[int] = set()  # pytest writes bytecode for a module as it loads it

    def part(self, name: str) -> "Any":
        if name not in self._parts:
            self._loading.add(get_ident())
            try:
                module = __import__(f"{__name__}.{name}", fromlist=["Watcher"])
            finally:
                self._loading.discard(get_ident())
            self._parts[name] = module.Watcher(self)
        return self._parts[name]

    def handle(self, event: str, args: "tuple[Any, ...]") -> None:
        __tracebackhide__ = True
        name, thread = _PARTS[event], get_ident()
        if thread in self._busy or thread in self._loading:
            return
        self._busy.add(thread)
        try:
            if name == "programs":
                refusal = self.on_program_start and self.on_program_start()
            elif event == "open" and not args[2] & _WRITE_FLAGS:
                refusal = self.part("env_files").judge(args[0])
            else:
                refusal = self.part(name).judge(event, args)
        finally:
            self._busy.discard(thread)
        if refusal:
            raise refusal


_layers: list[Layer] = []  # the last is in force. There are more in a pytest that a test calls
_hooked = False


def _hook(event: str, args: "tuple[Any, ...]") -> None:
    if event in _PARTS and _layers:
        __tracebackhide__ = True
        if event == "open" and not (args[2] & _WRITE_FLAGS or _layers[-1].plan.hidden_files):
            return
        # Python's own work on bytecode is allowed, and loading a part in the middle of it is unsafe.
        caller = sys._getframe().f_back
        if not (caller and caller.f_code.co_filename == "<frozen importlib._bootstrap_external>"):
            _layers[-1].handle(event, args)


def current() -> Layer | None:
    return _layers[-1] if _layers else None


def enter(plan: Plan) -> Layer:
    global _hooked
    layer = Layer(plan)
    if plan.hidden_files:
        layer.part("env_files").replace_open()
    _layers.append(layer)
    if not _hooked:  # an audit hook cannot be removed, so one serves every run
        _hooked = True
        sys.addaudithook(_hook)
    return layer


def leave(layer: Layer) -> None:
    _layers.remove(layer)
    if layer.plan.hidden_files:
        layer.part("env_files").restore_open()


def join() -> None:
    """Enter the guard that the environment names, if it is still running."""
    if not _layers and (plan := Plan.load(os.environ.get(GUARD_VARIABLE))):
        enter(plan)
