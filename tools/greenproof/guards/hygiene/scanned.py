"""What is kept of one file of test code. A run with a warm cache imports this and none of the rules."""

from msgspec import Struct

from greenproof.core.finding import Finding, Place
from greenproof.formats.pytest_config import Naming


class Lead(Struct, frozen=True, array_like=True):
    """A name that a function uses, which may turn out to be a helper that asserts."""

    name: str
    presumed: bool  # whether it counts when no test code defines it


class Silent(Struct, frozen=True, array_like=True):
    """A test with no assertion of its own."""

    title: str
    place: Place
    leads: list[Lead]


class Scan(Struct):
    findings: list[Finding] = []
    tests: list[str] = []  # as in a test id, after the path
    inherited: int = 0  # test methods of mixins, whose ids we cannot tell
    silent: list[Silent] = []
    asserting: list[str] = []  # the names of functions that assert
    delegating: dict[str, list[Lead]] = {}  # and of the others
    delays: list[str] = []  # its constants that are positive numbers
    borrowed_waits: list[tuple[Finding, str]] = []  # sleeps of an imported name, which may be such a delay
    imports: list[str] = []
    ignores: list[str] = []  # a conftest's `collect_ignore` and `collect_ignore_glob`


def scan(path: str, data: bytes, naming: Naming | None) -> Scan:
    """`naming` is None for a file from which no test is collected."""
    from greenproof.guards.hygiene.scanner import scan_source

    return scan_source(path, data, naming)
