"""Starts the Python layer in each Python below a guard, which puts this folder on PYTHONPATH.

Any version of Python may read this file, so it keeps to old syntax.
"""

import os
import sys


def _start_layer(folder):  # type: (str) -> None
    try:
        import greenproof
    except ImportError:  # another environment: borrow the package, and leave the path as it is
        sys.path.append(os.path.dirname(os.path.dirname(os.path.dirname(folder))))
        try:
            import greenproof.sandbox  # noqa: F401
        finally:
            sys.path.pop()
    from greenproof.sandbox import layer

    layer.join()


def _start():  # type: () -> None
    folder = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != folder]
    if sys.hexversion >= 0x030B0000:
        _start_layer(folder)
    this = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")  # the one that this file hides
    except ImportError as error:
        sys.modules["sitecustomize"] = this
        if getattr(error, "name", "sitecustomize") != "sitecustomize":
            raise


if __name__ == "sitecustomize":
    _start()
