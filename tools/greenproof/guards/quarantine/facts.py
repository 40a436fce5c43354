"""What is kept of one file of test code. A run with a warm cache imports this and not the reader."""

from typing import Literal

from msgspec import Struct

from greenproof.core.finding import Place

# A `default-xfail` does not say whether it is strict, so pytest's settings decide.
Kind = Literal["skip", "xfail", "default-xfail", "retry"]


class Mark(Struct, frozen=True):
    kind: Kind
    place: Place
    subject: str  # a test, a class, a fixture, a hook, or empty for the file
    tests: tuple[str, ...] = ()
    on_a_parameter: bool = False
    needs_run: bool = False  # an xfail that may never apply here, and counts where a run shows that it did


class Facts(Struct, array_like=True):
    marks: list[Mark] = []
    fixtures: list[Mark] = []  # of a helper, which count where a test takes them
    hooks: list[Mark] = []  # xfails, and skips on no real condition. A run shows which tests they hit.
