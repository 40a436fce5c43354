"""A copy of `os`, and a way to read a file, that tests cannot replace parts of.

The guard works in the middle of a test, where `os.path.exists` may be a mock that lies or counts its calls.
"""

import genericpath
import os as _os
from io import FileIO
from types import FunctionType, ModuleType, SimpleNamespace

TYPE_CHECKING = False


def _copy_path_functions(system: SimpleNamespace, *modules: ModuleType) -> SimpleNamespace:
    """They find `os` and each other through their globals, so they get new ones."""
    path = SimpleNamespace()
    names = vars(path)
    for module in modules:
        names.update(vars(module), os=system)
    for name, value in names.items():
        if isinstance(value, FunctionType) and any(value.__globals__ is vars(m) for m in modules):
            names[name] = FunctionType(value.__code__, names, name, value.__defaults__, value.__closure__)
            names[name].__kwdefaults__ = value.__kwdefaults__
    return path


def read_file(path: str) -> bytes:
    """Empty if it cannot be read."""
    try:
        with FileIO(path) as file:
            return file.readall()
    except (OSError, ValueError):
        return b""


if TYPE_CHECKING:
    import os as os
else:
    os = SimpleNamespace(**vars(_os))
    os.path = _copy_path_functions(os, genericpath, _os.path)
