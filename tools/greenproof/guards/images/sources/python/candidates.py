"""Which Python files can hold an image reference, told from their bytes."""

import re

from msgspec import Struct

_IN_A_LIST = rb"""["'],\s*["'](?:run|create|pull|build|tag|image|container|buildx|-)"""
# A file can hold a call if it has a word and its pattern. The plain search for the word is far quicker.
_CALL_SIGNS = {
    b"containers": re.compile(
        rb"containers(?:\s*\.(?:run|create)\b|(?<=testcontainers)(?:\.| import)|(?<=import testcontainers))"
    ),
    b"images.": re.compile(rb"images\.(?:pull|build|get_registry_data)\b"),
    b"docker": re.compile(rb"""docker(?:(?<=import docker)|(?<=from docker)|%s)""" % _IN_A_LIST),
    b"podman": re.compile(b"podman" + _IN_A_LIST),
}
# Other SDKs have these too, so they count only beside the word "docker".
_COMMON_CALLS = (b"services.create(", b".api.pull(", b".create_container(")
_TAGGED_CONSTANT = re.compile(
    rb"""IMAGE\w{0,60}+\s*(?::[^=\n]{0,200}+)?=(?:.|\n(?=[\s"'])){0,300}?["'][\w./{}-]*[:@][\w{%"']"""
)
VERSION_TAG = re.compile(r":\d+[.-]\w")  # unlike a port


class Candidates(Struct):
    with_calls: list[str]
    with_constants: list[str]
    bound: dict[str, list[str]]  # the names that bindings give, by file


def _may_call(data: bytes) -> bool:
    words = [word for word in _CALL_SIGNS if word in data]
    return any(_CALL_SIGNS[word].search(data) for word in words) or (
        b"docker" in words and any(call in data for call in _COMMON_CALLS)
    )


def with_calls(contents: dict[str, bytes]) -> list[str]:
    return [path for path, data in contents.items() if _may_call(data)]


def with_constants(contents: dict[str, bytes], composed: set[str]) -> list[str]:
    """`composed` holds the repositories that compose runs."""
    endings = sorted(re.escape(name.rpartition("/")[2].encode()) for name in composed if "/" in name)
    in_compose = re.compile(rb"/(?:%s)[:@]" % b"|".join(endings))
    names, version = tuple(name.encode() for name in composed), re.compile(VERSION_TAG.pattern.encode())
    return [
        path
        for path, data in contents.items()
        if (b"IMAGE" in data and _TAGGED_CONSTANT.search(data))
        or (composed and b"@" in data and b"@sha256:" in data)
        or (endings and in_compose.search(data))
        or (names and any(data.endswith(names, 0, tag.start()) for tag in version.finditer(data)))
    ]
