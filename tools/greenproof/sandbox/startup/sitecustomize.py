"""Starts the Python layer in each Python below a guard or a run, which puts this folder on PYTHONPATH.

Any version of Python may read this file, so it keeps to old syntax.
"""

import os
import sys


def _start():  # type: () -> None
    if sys.hexversion >= 0x030B0000:
        if "greenproof.core.measuring.process" in sys.modules:
            from greenproof.core.measuring import warm_up

            warm_up.pause()
        from greenproof.sandbox import layer, runners

        layer.join()
        runners.watch()
    folder = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != folder]
    this = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")  # the one that this file hides
    except ImportError as error:
        sys.modules["sitecustomize"] = this
        if getattr(error, "name", "sitecustomize") != "sitecustomize":
            raise


if __name__ == "sitecustomize":
    _start()
