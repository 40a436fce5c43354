"""Notices the test runners that the pytest plugin does not record: unittest, and a pytest without it.

Every Python below `greenproof run` loads this file as it starts, even one without our dependencies.
"""

import atexit
import sys
from io import FileIO
from time import time_ns

from greenproof.core.run_context import BELOW_PYTEST, FOLDER_VARIABLE
from greenproof.sandbox.unmocked import os


def _is_pytest() -> bool:
    """`import pytest` does not load this module, and starting it does."""
    return "_pytest.helpconfig" in sys.modules


def save_session(folder: str, **fields: object) -> None:
    """Write a `core.outcomes.Session`, with nothing that a test may have left replaced."""
    import json

    name = f"{time_ns():020}"
    draft = os.path.join(folder, f"{name}-{os.getpid()}")
    try:
        with FileIO(draft, "w") as file:
            file.write(json.dumps({"id": name, "python": sys.version.split()[0], **fields}).encode())
        os.replace(draft, os.path.join(folder, f"session-{name}-{os.getpid()}.json"))
    except FileNotFoundError:  # the run is over
        return


class _AwaitUnittest:
    """An import hook that finds nothing."""

    def find_spec(self, name: str, *_: object, **__: object) -> None:
        if name == "unittest.main":  # the package has loaded all that its runner needs
            sys.meta_path = [finder for finder in sys.meta_path if finder is not self]
            if not _is_pytest():
                from greenproof.sandbox.runners.unittest import Recorder

                Recorder().install()


def _note_missing_plugin(folder: str) -> None:
    if _is_pytest() and "greenproof.plugin.recorder" not in sys.modules:
        save_session(folder, unrecorded_in=ascii(sys.executable)[1:-1])


def watch() -> None:
    if (folder := os.environ.get(FOLDER_VARIABLE)) and os.environ.keys().isdisjoint(BELOW_PYTEST):
        sys.meta_path.insert(0, _AwaitUnittest())
        atexit.register(_note_missing_plugin, folder)
