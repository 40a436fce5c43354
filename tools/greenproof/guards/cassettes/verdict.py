"""What is kept about one cassette between runs. It holds no value from the file."""

import re
from collections import defaultdict

from msgspec import Struct

from greenproof.core.finding import Finding, Place
from greenproof.guards.cassettes import HEADER, PERSONAL, SECRET
from greenproof.guards.cassettes.reviews import content_hash


class Verdict(Struct):
    findings: list[Finding]
    sha256: str
    identity: str  # the hash once scrubbed, so that scrubbing keeps a baseline entry


_FIXES = {
    SECRET: "greenproof cassettes scrub; if it was ever committed, revoke it too",
    PERSONAL: "greenproof cassettes scrub, or record again with made-up data",
    HEADER: "greenproof cassettes scrub, or add a harmless header to `allow-headers`",
}


def judge_file(path: str, data: bytes, allowed: tuple[str, ...], *schemas: tuple[str, bytes]) -> Verdict:
    from greenproof.guards.cassettes.search.examine import examine
    from greenproof.guards.cassettes.search.scanner import Scanner

    examined = examine(path, data, allowed, Scanner())
    # One finding for each value, and one for each header whatever its values.
    causes: dict[object, list[tuple[str, str, tuple[str, ...], Place]]] = defaultdict(list)
    for (rule, what, way, value, _), place in sorted(examined.reported, key=lambda found: found[1].line):
        in_header = len(way) == 2 and way[1].startswith(("header", "cookies"))
        causes[(rule, what, way[1]) if in_header and rule != PERSONAL else (rule, value)].append(
            (rule, what, way, place)
        )
    findings = []
    for (rule, what, way, place), *others in causes.values():
        more = f" (and {len(others):,} more like it)" if others else ""
        key = " > ".join((what, re.sub(r" \d+$", "", way[0]), *way[1:]))
        findings.append(Finding(rule, f"{what} in {' > '.join(way)}{more}", place, _FIXES[rule], key))
    for file, schema in schemas:
        from greenproof.guards.cassettes.schema import judge_schema

        findings += judge_schema(path, examined.document, file, schema)
    sha256 = content_hash(data)
    return Verdict(findings, sha256, content_hash(examined.scrubbed) if examined.leaks else sha256)
