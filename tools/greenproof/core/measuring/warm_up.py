"""Not tracing while pytest loads itself and its plugins, which a tracer slows by half."""

import functools
import os
import sys
import threading
from typing import Any

from greenproof.core.measuring import scope

_STANDARD_LIBRARY = os.path.dirname(threading.__file__) + os.sep
_OWN_FOLDER = __file__.rpartition(os.path.join("core", "measuring"))[0]
_paused: list[Any] = []  # the tracer, meanwhile


def _is_pytest() -> bool:
    program = sys.orig_argv[-len(sys.argv)] if sys.argv[0] == "-m" else sys.argv[0]
    return os.path.basename(program) in ("pytest", "py.test")


def _may_be_measured(path: str) -> bool:
    _, installed, name = path.rpartition(f"-packages{os.sep}")
    if installed:
        return name.partition(os.sep)[0].removesuffix(".py") in scope["packages"]
    return not path.startswith(("<", _STANDARD_LIBRARY, _OWN_FOLDER, sys.argv[0]))


def _watch(event: str, args: tuple[Any, ...]) -> None:
    if event == "exec" and _paused and _may_be_measured(args[0].co_filename):
        resume()


def pause() -> None:
    """Until `resume`, or until a module of the project is about to run."""
    if not (sys.gettrace() and _is_pytest()) or "greenproof" in scope["packages"]:
        return
    start = threading.Thread.start

    @functools.wraps(start)
    def resume_and_start(thread: threading.Thread) -> None:
        resume()  # the thread could load the project's code, and could not resume for this one
        start(thread)

    setattr(threading.Thread, "start", resume_and_start)  # noqa: B010
    _paused.append(sys.gettrace())
    sys.settrace(None)
    sys.addaudithook(_watch)


def resume() -> None:
    if _paused and threading.current_thread() is threading.main_thread():
        tracer = _paused.pop()
        if sys.gettrace() is None:
            sys.settrace(tracer)
