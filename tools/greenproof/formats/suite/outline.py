"""What is kept of a file of test code. A run with a warm cache imports this and none of the readers."""

from typing import Literal

from msgspec import Struct

# pytest collects a `module`. In a `unittest` module only classes hold tests. A `helper` is a conftest, or
# is imported by test code.
Role = Literal["module", "unittest", "helper"]


class Test(Struct, frozen=True, array_like=True, gc=False):
    name: str  # `TestApi::test_login`
    line: int
    live: bool
    certain: bool  # pytest collects it wherever the file is imported


class Outline(Struct, array_like=True):
    tests: list[Test]
    functions: int  # written as tests. A mixin's has no id here, and a base class's can have several.
    # Where tests can come from that the source does not show: `TestApi::` for a class with a base in
    # another file, `test_shared` for an imported name, and the empty text for a file that makes its own.
    open_ends: list[str]
    replaced: list[Test]  # by a later definition of the same name
    opted_out: list[str]  # classes with `__test__ = False`
    bases: list[str]  # of its classes
    imports: list[str]  # dotted; a relative one begins with its dots
    plugins: list[str]  # its `pytest_plugins`
    ignores: dict[str, bool]  # what `collect_ignore` gets, and whether that is under a real condition

    def may_define(self, name: str) -> bool:
        return any(test.name == name for test in self.tests) or any(
            name == end or name.startswith(end if end.endswith("::") or not end else f"{end}::")
            for end in self.open_ends
        )
