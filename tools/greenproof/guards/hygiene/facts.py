"""What is kept of one file of test code. A run with a warm cache imports this and none of the rules."""

from msgspec import Struct

from greenproof.core.finding import Finding, Place


class Reference(Struct, frozen=True, array_like=True):
    """A name that a function uses, which may turn out to be a helper that asserts."""

    name: str
    presumed: bool  # whether it counts when no test code defines it


class SilentTest(Struct, frozen=True, array_like=True):
    """A test with no assertion of its own."""

    title: str
    place: Place
    references: list[Reference]


class Facts(Struct, array_like=True):
    findings: list[Finding] = []
    silent: list[SilentTest] = []
    asserting: list[str] = []  # the names of functions that assert
    delegating: dict[str, list[Reference]] = {}  # and of the others, with what they use
