"""Fakes for users' tests. The faults for httpx are in `greenproof.testing.faults`.

PYTEST_DONT_REWRITE
"""

from greenproof.testing.clock import FakeClock
from greenproof.testing.script import AsyncScript, Call, Script, UnexpectedCall
from greenproof.testing.sources import FixedRandom, SequentialIds
from greenproof.testing.steps import Raises, Returns, Stream, Streams

__all__ = [
    "AsyncScript",
    "Call",
    "FakeClock",
    "FixedRandom",
    "Raises",
    "Returns",
    "Script",
    "SequentialIds",
    "Stream",
    "Streams",
    "UnexpectedCall",
]

# Makes `pytest_plugins = ["greenproof.testing"]` work in a project without settings.
pytest_plugins = ["greenproof.plugin.fixtures"]
