"""Who read a cassette, kept beside it because vcrpy drops keys that it does not know."""

import codecs
import hashlib
import shlex
from collections.abc import Iterator
from datetime import date
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from greenproof.core.files import write_atomically
from greenproof.core.finding import Finding, Place, Unjudged, counted
from greenproof.core.project import Project
from greenproof.guards.cassettes.files import REVIEW_SUFFIX, is_excused

UNREVIEWED = "cassettes/unreviewed"
Text = Annotated[str, Meta(pattern=r"\S")]
_STATED_VERSIONS = (
    r"(?i)(?:api|anthropic|openai|stripe)-version[\"']?[:=][\s\[\"'-]*(\d{4}-\d\d-\d\d(?:-preview)?)\b",
    r"(?i)ur[il][\"']?:\s*[\"']?https?://[^\s\"']*?/(v\d{1,2}(?:alpha|beta)?\d?)/",
)


class Review(Struct, rename="kebab", forbid_unknown_fields=True):
    version: Literal[1]
    sha256: Annotated[str, Meta(pattern="^[0-9a-f]{64}$")]
    reviewer: Text
    reviewed: date
    api_version: Text
    expires: date


class Candidate(Struct):
    """What a review needs to know of its cassette."""

    sha256: str
    api_version: str  # empty if it states none
    needs_scrub: bool


def content_hash(data: bytes) -> str:
    """The same for a checkout with a byte order mark or CRLF line ends."""
    if b"\0" not in data:
        data = data.removeprefix(codecs.BOM_UTF8)
        data = data.replace(b"\r\n", b"\n") if b"\r" in data else data  # `in` is far quicker
    return hashlib.sha256(data).hexdigest()


def read_candidate(path: str, data: bytes, allowed: tuple[str, ...], ignored: list[str]) -> Candidate:
    from greenproof.formats.secrets import linear
    from greenproof.guards.cassettes.search.examine import examine
    from greenproof.guards.cassettes.search.scanner import Scanner

    stated: list[bytes] = next(
        filter(None, (linear(pattern).findall(data) for pattern in _STATED_VERSIONS)), []
    )
    leaks = examine(path, data, allowed, Scanner(ignored)).reported
    return Candidate(content_hash(data), b", ".join(sorted(set(stated))).decode(), bool(leaks))


def _command(path: str) -> str:
    return f"greenproof cassettes review {shlex.quote(path)}"


def read_review(project: Project, path: str) -> Review | None:
    if not project.is_file(beside := path + REVIEW_SUFFIX):
        return None
    try:
        return msgspec.json.decode(project.text(beside), type=Review)
    except (msgspec.DecodeError, RecursionError) as error:
        cause = "it has an unknown key" if "unknown field" in str(error) else str(error)
        raise Unjudged(f"is not a valid review: {cause}", Place(beside), _command(path)) from None


def write_review(project: Project, path: str, review: Review) -> None:
    text = msgspec.json.format(msgspec.json.encode(review), indent=2) + b"\n"
    write_atomically(project.root / (path + REVIEW_SUFFIX), text)


def judge_review(review: Review, path: str, sha256: str, today: date) -> Finding | None:
    if review.sha256 != sha256:
        message = f"the cassette has changed since its review on {review.reviewed}"
        return Finding("cassettes/review-stale", message, Place(path), f"read it, then run {_command(path)}")
    if review.expires < today:
        fix = f"record it again if the API has moved on, read it, then run {_command(path)}"
        return Finding(
            "cassettes/review-expired", f"the review expired on {review.expires}", Place(path), fix
        )
    return None


def unreviewed(project: Project, identities: dict[str, str]) -> Iterator[Finding]:
    """One warning for all. An error names a file and its content, so a baseline covers no new recording."""
    each = project.settings.rules.get(UNREVIEWED) == "error"
    together = {} if each else dict.fromkeys(p for p in identities if not is_excused(project, UNREVIEWED, p))
    for path, identity in identities.items():
        if path not in together:
            fix = f"read it for real users' data, then run {_command(path)}"
            yield Finding(UNREVIEWED, "the cassette has no review", Place(path), fix, key=identity)
    if together:
        message = f"no review of {counted(len(together), 'cassette')}"
        fix = "read each for real users' data, then run greenproof cassettes review PATH"
        yield Finding(UNREVIEWED, message, Place(next(iter(together))), fix, key="all")
