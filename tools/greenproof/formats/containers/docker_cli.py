"""Which arguments of a `docker` or `podman` command line name an image."""

import re
from collections.abc import Sequence

from msgspec import Struct

PROGRAMS = ("docker", "podman", "nerdctl")
# Options that take no value. All others do, and there are many more of those.
_SWITCHES = {
    *("--all-tags", "--check", "--compress", "--debug", "--detach", "--disable-content-trust", "--force-rm"),
    *("--help", "--init", "--interactive", "--load", "--no-cache", "--no-healthcheck", "--no-hosts"),
    *("--oom-kill-disable", "--privileged", "--publish-all", "--push", "--quiet", "--read-only", "--replace"),
    *("--rm", "--rmi", "--sig-proxy", "--squash", "--tls", "--tlsverify", "--tls-verify", "--tty"),
    *("--use-api-socket", "--env-host", "--layers"),
}
_LETTER_SWITCHES = {"": "Dv", "run": "diqtP", "create": "diqtP", "pull": "aq", "build": "qD"}
_GROUPS = ("container", "image", "buildx", "builder", "service")
_OPTIONS_VARIABLE = re.compile(r"(?i)\$[^:/]*(?:opt|arg|flag|param|mount|volume|env(?!\.)|\[@\]|@)[^:/]*")
_TAGGED = re.compile(r"[a-z][\w./-]*:\w[\w.-]*(?:@\w+:\w+)?")

Argument = tuple[int, int]  # a word's index, and where in the word the value starts


class DockerCall(Struct):
    action: str = ""  # such as run, pull, build, tag
    options: list[tuple[str, Argument]] = []
    operands: list[int] = []  # for `run` and `create`, the image alone

    def values(self, *names: str) -> list[Argument]:
        return [argument for name, argument in self.options if name in names]


def _valued_option(word: str, action: str) -> tuple[str, int] | None:
    """The option in the word that takes a value, and where that starts. Past the end: in the next word."""
    if word.startswith("--"):
        name, equals, _ = word.partition("=")
        is_switch = name in _SWITCHES or name == "--" or (name == "--pull" and action == "build")
        return (name, len(name) + 1) if equals or not is_switch else None
    rest = word[1:].lstrip(_LETTER_SWITCHES.get(action, ""))
    if not rest or rest[0] == "=":
        return None
    start = len(word) - len(rest) + 1
    return f"-{rest[0]}", start + (rest[1:2] in ("=", ""))


def _holds_options(word: str, following: Sequence[str]) -> bool:
    """Whether a variable stands before the image: by its name, or as a reference comes next."""
    if not following or not word.startswith("$") or "image" in word.lower():
        return False
    return bool(_OPTIONS_VARIABLE.fullmatch(word) or (":" not in word and _TAGGED.fullmatch(following[0])))


def parse_docker(argv: Sequence[str]) -> DockerCall:
    call, words = DockerCall(), enumerate(argv[1:], 1)
    for index, word in words:
        if word == "--help":
            return DockerCall()
        if word.startswith("-") and word != "-":
            if option := _valued_option(word, call.action):
                name, start = option
                value = (index, start) if start <= len(word) else (next(words, (0, ""))[0], 0)
                call.options += [(name, value)] if value[0] else []
        elif not call.action:
            call.action = "" if word in _GROUPS else word
        elif not _holds_options(word, argv[index + 1 : index + 2]):
            call.operands.append(index)
            if call.action in ("run", "create"):
                break
    return call
