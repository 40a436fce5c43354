"""The branch and tag filters of a trigger, and names that tell such patterns apart."""

import functools
import itertools
import re
from collections.abc import Iterable

from greenproof.formats.actions.model import listed
from greenproof.formats.yaml_tree import Node

MAX_PAIRED = 12  # names that are also tried two at a time, as a prefix and a suffix
_PART = re.compile(r"\**?(\*\*/|\*\*(?!\*)|\*(?!\*))|(\[[A-Za-z0-9-]+\]|\\?.)([?+]?)", re.DOTALL)
_STARS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*"}
_INVALID_NAME = re.compile(r"^$|^[/.-]|[/.]$|//|\.\.|[\s~^:?*\[\\{}]")


@functools.cache
def _regex(pattern: str) -> re.Pattern[str]:
    def translate(part: re.Match[str]) -> str:
        stars, atom, repeat = part.groups()
        if stars:
            return _STARS[stars]
        ranges = re.findall(r"(.)(?:-(.))?", atom[1:-1]) if len(atom) > 2 else [(atom[-1], "")]
        members = (chr(code) for low, high in ranges for code in range(ord(low), ord(high or low) + 1))
        return f"(?:{'|'.join(map(re.escape, dict.fromkeys(members))) or '(?!)'}){repeat}"

    return re.compile(_PART.sub(translate, pattern), re.DOTALL)


def glob_matches(name: str, pattern: str) -> bool:
    """`*` stops at a slash and `**` does not; `?` and `+` repeat the character before them."""
    return _regex(pattern).fullmatch(name) is not None


def patterns_of(trigger: Node, key: str) -> list[str]:
    return [node.text or "" for node in listed(trigger.get(key))]


def _selects(patterns: list[str], name: str) -> bool:
    last = next((p for p in reversed(patterns) if glob_matches(name, p.removeprefix("!"))), "!")
    return not last.startswith("!")


def lets_through(trigger: Node, kind: str, name: str) -> bool:
    """`kind` is `branches`, `tags` or `paths`. With only tag filters no branch passes, and the reverse."""
    if only := patterns_of(trigger, kind):
        return _selects(only, name)
    if ignored := patterns_of(trigger, f"{kind}-ignore"):
        return not _selects(ignored, name)
    other = {"branches": "tags", "tags": "branches"}.get(kind)
    return not (other and (patterns_of(trigger, other) or patterns_of(trigger, f"{other}-ignore")))


def examples(pattern: str) -> list[str]:
    """Names that the pattern matches."""

    def example(star: str, stars: str, member: int, times: int) -> str:
        def fill(part: re.Match[str]) -> str:
            if part[1]:
                return {"*": star, "**": stars, "**/": stars and f"{stars}/"}[part[1]]
            character = part[2][member] if len(part[2]) > 2 else part[2][-1]
            return character * {"": 1, "+": times, "?": 2 - times}[part[3]]

        return _PART.sub(fill, pattern.removeprefix("!"))

    names = (example("x", "x", 1, 1), example("1", "x/y", -2, 2), example("", "", 1, 1))
    return [name for name in dict.fromkeys(names) if not _INVALID_NAME.search(name)]


def distinguishing_names(patterns: Iterable[str], fragments: Iterable[str]) -> list[str]:
    """Names on each side of each pattern, and of each test of a name against a fragment."""
    stems = [name for pattern in patterns for name in examples(pattern)]
    stems += [re.sub(r"^(refs)?/(heads|tags)/", "", text, flags=re.IGNORECASE) for text in fragments]
    stems = list(dict.fromkeys(["other", *stems]))
    near = [name for stem in stems for name in (f"{stem}x", f"x{stem}", f"x{stem}x", f"{stem}/x", stem[:-1])]
    pairs = [f"{first}x{second}" for first, second in itertools.permutations(stems[1:MAX_PAIRED], 2)]
    return [name for name in dict.fromkeys([*stems, *near, *pairs]) if not _INVALID_NAME.search(name)]
