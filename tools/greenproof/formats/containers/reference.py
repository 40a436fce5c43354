"""Container image references: `[host[:port]/]path[:tag][@algorithm:hex]`."""

import functools
import re

from msgspec import Struct

HUB = "docker.io"
_LABEL = r"[A-Za-z0-9](?:[A-Za-z0-9-]*[A-Za-z0-9])?"
_HOST = re.compile(rf"(?:{_LABEL}(?:\.{_LABEL})*|\[[0-9A-Fa-f:]+\])(?::[0-9]+)?")
_PATH_PART = re.compile(r"[a-z0-9]+(?:(?:\.|__?|-+)[a-z0-9]+)*")
_TAG = re.compile(r"\w[\w.-]{0,127}", re.ASCII)
_DIGEST_LENGTHS = {"sha256": 64, "sha384": 96, "sha512": 128}
_MAX_NAME = 255


class Reference(Struct, frozen=True):
    host: str
    path: str
    tag: str  # empty only beside a digest
    digest: str

    @property
    def repository(self) -> str:
        """The shortest spelling of the name, which is the same for all its spellings."""
        if self.host != HUB:
            return f"{self.host}/{self.path}"
        short = self.path.removeprefix("library/") if self.path.count("/") == 1 else self.path
        return f"{HUB}/{short}" if _split_host(short)[0] else short

    @property
    def version(self) -> str:
        return (self.tag and f":{self.tag}") + (self.digest and f"@{self.digest}")

    def __str__(self) -> str:
        return self.repository + self.version


def split_reference(text: str) -> tuple[str, str, str]:
    """The name, `:tag` and `@digest` as they are written, valid or not."""
    named, at, digest = text.partition("@")
    colon = named.rfind(":")
    end = colon if colon > max(named.rfind("/"), named.rfind("]")) else len(named)
    return named[:end], named[end:], at + digest


def _split_host(name: str) -> tuple[str, str]:
    first, slash, rest = name.partition("/")
    is_host = first == "localhost" or "." in first or ":" in first or first != first.lower()
    return (first, rest) if slash and is_host else ("", name)


def digest_fault(digest: str) -> str:
    algorithm, _, digits = digest.partition(":")
    if algorithm not in _DIGEST_LENGTHS:
        return "the digest must start with sha256:, sha384: or sha512:"
    if not re.fullmatch("[0-9a-f]*", digits):
        return "the digest may hold only the digits 0-9 and a-f"
    wanted = _DIGEST_LENGTHS[algorithm]
    return "" if len(digits) == wanted else f"a {algorithm} digest has {wanted} digits, not {len(digits)}"


def _name_fault(name: str, host: str, path: str) -> str:
    if len(name) > _MAX_NAME:
        return f"the name is longer than {_MAX_NAME} characters"
    if re.fullmatch("(?:sha256:)?[0-9a-f]{64}", name):
        return "it is the ID of an image, which no registry serves"
    if host and not _HOST.fullmatch(host):
        return f"`{host}` is not a host name"
    if not all(_PATH_PART.fullmatch(part) for part in path.split("/")):
        return "a name is lowercase letters and digits, joined by `.`, `_`, `-` or `/`"
    return ""


def parse_reference(text: str) -> Reference:
    """Raises ValueError, which says what is wrong."""
    name, tag, digest = split_reference(text)
    host, path = _split_host(name)
    if fault := _name_fault(text if name == "sha256" else name, host, path):
        raise ValueError(fault)
    if tag and not _TAG.fullmatch(tag[1:]):
        raise ValueError("a tag is 1 to 128 letters, digits, `_`, `.` and `-`, not starting with `.` or `-`")
    if digest and (fault := digest_fault(digest[1:])):
        raise ValueError(fault)
    if host in ("", "index.docker.io"):
        host = HUB
    if host == HUB and "/" not in path:
        path = f"library/{path}"
    return Reference(host, path, tag[1:] or ("" if digest else "latest"), digest[1:])


@functools.lru_cache(maxsize=1 << 14)
def reference_or_none(text: str) -> Reference | None:
    try:
        return parse_reference(text)
    except ValueError:
        return None
