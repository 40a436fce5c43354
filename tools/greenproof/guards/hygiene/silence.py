"""Tests with no assertion, once their helpers in other files have been followed."""

from collections.abc import Iterable, Iterator

from greenproof.core.finding import Finding
from greenproof.guards.hygiene.scanned import Lead, Scan
from greenproof.guards.hygiene.suite import Suite


class _Helpers:
    """Functions by bare name. Where two share a name, either may be the one that is meant."""

    def __init__(self, scans: Iterable[Scan]) -> None:
        self.asserting: set[str] = set()
        self.delegating: dict[str, list[Lead]] = {}
        for scan in scans:
            self.asserting.update(scan.asserting)
            for name, leads in scan.delegating.items():
                self.delegating.setdefault(name, []).extend(leads)

    def defines(self, name: str) -> bool:
        return name in self.asserting or name in self.delegating


def _reaches_an_assertion(leads: list[Lead], own: _Helpers, shared: _Helpers) -> bool:
    pending, seen = list(leads), set(leads)
    for lead in pending:
        helpers = own if own.defines(lead.name) else shared
        if lead.name in helpers.asserting or (lead.presumed and not helpers.defines(lead.name)):
            return True
        further = set(helpers.delegating.get(lead.name, ())) - seen
        seen |= further
        pending += further
    return False


def silent_tests(suite: Suite) -> Iterator[Finding]:
    shared = _Helpers(suite.scans[path] for path in suite.shared)
    for scan in suite.scans.values():
        own = _Helpers([scan] if scan.silent else [])
        for test in scan.silent:
            if not _reaches_an_assertion(test.leads, own, shared):
                yield Finding(
                    "hygiene/no-assertion",
                    f"{test.title} has no assertion, so it shows only that nothing was raised",
                    test.place,
                    "assert what the code returned or changed",
                    test.title,
                )
