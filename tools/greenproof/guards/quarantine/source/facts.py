"""What is cached about a test file. It is apart from the readers, which a warm run does not import."""

from typing import Literal

from msgspec import Struct

from greenproof.core.finding import Place

# A `default-xfail` does not say whether it is strict, so pytest's settings decide.
Kind = Literal["skip", "xfail", "default-xfail", "retry"]


class Test(Struct, frozen=True):
    name: str  # `TestApi::test_login`
    line: int
    live: bool
    certain: bool  # pytest collects it wherever the file is imported


class Outline(Struct):
    tests: list[Test]
    # Where tests can come from that the source does not show: `TestApi::` for a class with a base in
    # another file, `test_shared` for an imported name, and the empty text for a file that makes its own.
    open_ends: list[str]

    def may_define(self, name: str) -> bool:
        return any(test.name == name for test in self.tests) or any(
            name == end or name.startswith(end if end.endswith("::") or not end else f"{end}::")
            for end in self.open_ends
        )


class Mark(Struct, frozen=True):
    kind: Kind
    place: Place
    subject: str  # a test, a class, or empty for the file
    tests: tuple[str, ...] = ()
    on_a_parameter: bool = False


class Marks(Struct):
    marks: list[Mark] = []
    aliases: dict[str, Kind] = {}  # `broken = pytest.mark.skip(...)`, for other files to import
    hooks: list[Mark] = []  # that mark tests off on no real condition
    ignored_on_condition: list[str] = []  # what `collect_ignore` gets under a real condition
