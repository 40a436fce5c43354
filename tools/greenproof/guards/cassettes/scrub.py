"""A cassette without what the check reports, and what its owner must know about that."""

from pathlib import Path
from urllib.parse import parse_qsl

from msgspec import Struct
from msgspec.structs import replace

from greenproof.core.files import read_bytes, write_atomically
from greenproof.core.finding import Place, Unjudged
from greenproof.formats.placeholders import is_opaque
from greenproof.guards.cassettes import SECRET
from greenproof.guards.cassettes.search.examine import Examined, examine
from greenproof.guards.cassettes.search.leak import shown
from greenproof.guards.cassettes.search.scanner import Scanner

_MOST_PASSES = 6


class Scrubbed(Struct):
    data: bytes
    replaced: int
    had_secret: bool
    advice: list[str]  # on keeping the requests matching


def _matching_advice(examined: Examined) -> list[str]:
    advice = []
    for before, after in examined.urls:
        (old_path, _, old), (new_path, _, new) = (
            url.decode(errors="replace").partition("?") for url in (before, after)
        )
        for name, value in sorted(set(parse_qsl(new)) - set(parse_qsl(old))):
            # A value that was replaced only in part still holds text from the cassette.
            pair = (shown(name).strip("`"), value if value in ("REDACTED", "0") else "REDACTED")
            advice.append(
                f"a query value changed: replay needs the matching filter_query_parameters=[{pair!r}]"
            )
        if old_path.rpartition("@")[2] != new_path.rpartition("@")[2]:
            advice.append(
                "a request's path changed, so replay needs the same change in before_record_request"
            )
    ways = (leak.way for leak, _ in examined.leaks if leak.way[0].startswith("request"))
    if any(len(way) == 1 or not way[1].startswith(("header", "URL", "cookies")) for way in ways):
        advice.append(
            "a request's body changed, so a test that matches on `body` needs filter_post_data_parameters"
        )
    return advice


def scrub(path: str, data: bytes, allowed: tuple[str, ...], ignored: list[str]) -> Scrubbed:
    """Reads its own result again until that is clean, which also removes unlabelled copies of a secret."""
    secrets: set[bytes] = set()
    advice: list[str] = []
    replaced = 0
    for _ in range(_MOST_PASSES):
        echoes = [secret for secret in secrets if is_opaque(secret)]
        examined = examine(path, data, allowed, Scanner(ignored, echoes))
        if not (examined.leaks if replaced else examined.reported):
            return Scrubbed(data, replaced, bool(secrets), list(dict.fromkeys(advice)))
        secrets |= {leak.value for leak, _ in examined.leaks if leak.rule == SECRET}
        data, replaced = examined.scrubbed, replaced + len(examined.leaks)
        advice += _matching_advice(examined)
    raise Unjudged(
        "cannot be scrubbed clean, and is left as it was", Place(path), "record it again with filters"
    )


def scrub_in_place(
    path: str, data: bytes, allowed: tuple[str, ...], ignored: list[str], root: Path
) -> Scrubbed:
    """The result has no `data`, so it can be cached."""
    result = scrub(path, data, allowed, ignored)
    if result.replaced:
        if read_bytes(root, path) not in (data, result.data):  # a link to it may have been scrubbed
            raise Unjudged("changed while it was being scrubbed", Place(path), "scrub it again")
        write_atomically(root / path, result.data)
    return replace(result, data=b"")
