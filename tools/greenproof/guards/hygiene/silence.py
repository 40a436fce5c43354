"""Tests with no assertion, once their helpers in other files have been followed."""

from collections.abc import Iterable, Iterator

from greenproof.core.finding import Finding
from greenproof.guards.hygiene.facts import Facts, Reference


class _Helpers:
    """Functions by bare name. Where two share a name, either may be the one that is meant."""

    def __init__(self, files: Iterable[Facts]) -> None:
        self.asserting: set[str] = set()
        self.delegating: dict[str, list[Reference]] = {}
        for facts in files:
            self.asserting.update(facts.asserting)
            for name, references in facts.delegating.items():
                self.delegating.setdefault(name, []).extend(references)

    def defines(self, name: str) -> bool:
        return name in self.asserting or name in self.delegating


def _reaches_an_assertion(
    references: list[Reference], own: _Helpers, shared: _Helpers, in_vain: set[Reference]
) -> bool:
    """`in_vain` collects what leads to none, so that it is followed once for all the tests of a file."""
    pending, seen = list(references), set(references)
    for reference in pending:
        helpers = own if own.defines(reference.name) else shared
        if reference.name in helpers.asserting or (
            reference.presumed and not helpers.defines(reference.name)
        ):
            return True
        further = set(helpers.delegating.get(reference.name, ())) - seen - in_vain
        seen |= further
        pending += further
    in_vain |= seen
    return False


def silent_tests(files: dict[str, Facts], shared_paths: set[str]) -> Iterator[Finding]:
    shared = _Helpers(files[path] for path in shared_paths)
    for facts in files.values():
        own, in_vain = _Helpers([facts] if facts.silent else []), set[Reference]()
        for test in facts.silent:
            if not _reaches_an_assertion(test.references, own, shared, in_vain):
                yield Finding(
                    "hygiene/no-assertion",
                    f"{test.title} has no assertion, so it shows only that nothing was raised",
                    test.place,
                    "assert what the code returned or changed",
                    test.title,
                )
