"""Which Python files can hold an image reference, told from their bytes."""

import re

from msgspec import Struct

# A file can hold a call if it has a key and one of its values. Plain searches are far quicker than patterns.
_CALL_SIGNS = {
    b"containers": (
        b"testcontainers.",
        b"import testcontainers",
        b"testcontainers import",
        b"containers.run(",
        b"containers.create(",
    ),
    b"images.": (b"images.pull(", b"images.build(", b"images.get_registry_data("),
    b"docker": (b"import docker", b"from docker", b"services.create(", b".api.pull(", b".create_container("),
}
_COMMAND_LIST = re.compile(rb"""["'](?:docker|podman|nerdctl)["'],""")
_TAGGED_CONSTANT = re.compile(
    rb"""IMAGE\w*\s*(?::[^=\n]*)?=(?:.|\n(?=\s)){0,300}?["'][\w./{}-]*[:@][\w{%"']"""
)
VERSION_TAG = re.compile(r":\d+[.-]\w")  # unlike a port


class Candidates(Struct):
    with_calls: list[str]
    with_constants: list[str]
    bound: dict[str, list[str]]  # the names that bindings give, by file


def _may_call(data: bytes) -> bool:
    if any(word in data and any(sign in data for sign in signs) for word, signs in _CALL_SIGNS.items()):
        return True
    return b"subprocess" in data and _COMMAND_LIST.search(data) is not None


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
