"""Stands in for the package while Python starts, and lends it to an environment that lacks it.

Any version of Python may read this file, so it keeps to old syntax.
"""

import os
import sys


def _load():  # type: () -> None
    folder, path = os.path.dirname(os.path.abspath(__file__)), sys.path[:]
    del sys.modules["greenproof"]
    sys.path[:] = [entry for entry in path if os.path.abspath(entry) != folder]
    try:
        __import__("greenproof")
    except ImportError:
        sys.path.append(os.path.dirname(os.path.dirname(os.path.dirname(folder))))
        __import__("greenproof")
    finally:
        sys.path[:] = path


if __name__ == "greenproof":
    _load()
