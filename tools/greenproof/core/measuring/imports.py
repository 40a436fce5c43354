"""Resting the tracer while a library is imported, where it would double the time and record nothing."""

import os
import sys
import threading
from collections.abc import Callable
from importlib.machinery import SourceFileLoader
from types import ModuleType

import greenproof

_OTHERS_FOLDERS = tuple(os.path.dirname(module.__file__ or "") + os.sep for module in (threading, greenproof))
_resting = threading.local()


def _is_library(path: str, is_measured: Callable[[str, str], bool]) -> bool:
    _, installed, name = path.rpartition(f"-packages{os.sep}")
    if not (installed or path.startswith(_OTHERS_FOLDERS)) or path.endswith("__main__.py"):
        return False
    return not is_measured(path, name.partition(os.sep)[0].removesuffix(".py"))


def rest_in_libraries(is_measured: Callable[[str, str], bool]) -> None:
    """`is_measured` gets a module's file and, if that is installed, its top-level name."""
    original = SourceFileLoader.exec_module

    def exec_module(loader: SourceFileLoader, module: ModuleType) -> None:
        before, rested = sys.gettrace(), getattr(_resting, "tracer", None)
        is_library = _is_library(str(getattr(loader, "path", "")), is_measured)
        if is_library and type(before).__name__ == "CTracer":
            during = None
        elif rested and not before and not is_library:  # the library imports the project
            during = rested
        else:
            return original(loader, module)
        # Both changes are made in this one frame, as the tracer counts on a return for each call.
        _resting.tracer = before
        sys.settrace(during)
        try:
            return original(loader, module)
        finally:
            _resting.tracer = rested
            if sys.gettrace() is during:
                sys.settrace(before)

    # Warnings and tracebacks leave out importlib's frames, which they know by the name of the file.
    exec_module.__code__ = exec_module.__code__.replace(co_filename=original.__code__.co_filename)
    setattr(SourceFileLoader, "exec_module", exec_module)  # noqa: B010
