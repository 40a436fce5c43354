"""The names of tox's environments, and the conditions on their factors."""

import functools
import re

from greenproof.core.globs import name_matches
from greenproof.formats.shell.text import is_known
from greenproof.formats.shell.words.expansion import MAX_WORDS, alternatives

_RANGE = re.compile(r"(?<=[{,]) *(\d{1,3})-(\d{1,3}) *(?=[,}])")


def _counted(found: re.Match[str]) -> str:
    first, last = int(found[1]), int(found[2])
    step = 1 if first <= last else -1
    return ",".join(map(str, range(first, last + step, step)))


@functools.lru_cache(maxsize=4096)
def names_in(text: str) -> list[str]:
    """`py3{11,12}, lint` as three names."""
    text = re.sub(r"\{([^{},]*)\}", r"\1", _RANGE.sub(_counted, text))
    groups = re.findall(r"(?:[^\s,{]|\{[^}]*\})+", text)
    return [re.sub(r"\s", "", name) for group in groups for name in alternatives(group)][:MAX_WORDS]


@functools.lru_cache(maxsize=4096)
def _alternatives(condition: str) -> list[tuple[set[str], set[str]]]:
    """For each, the factors that it needs and those that it bars."""
    ways = [way.split("-") for way in names_in(condition)]
    return [({f for f in way if f[:1] != "!"}, {f[1:] for f in way if f[:1] == "!"}) for way in ways]


@functools.lru_cache(maxsize=4096)
def _factors(name: str) -> frozenset[str]:
    return frozenset(name.split("-"))


def fits(condition: str, name: str) -> bool:
    """An unknown part of the name may be any factor, so it fits no condition that bars one."""
    factors = _factors(name)
    if "*" in condition:
        patterns = [each for way in _alternatives(condition) for each in way[0] | way[1]]
        factors |= {pattern for pattern in patterns if any(name_matches(each, pattern) for each in factors)}
    for needed, barred in _alternatives(condition):
        if needed <= factors and (not barred or (is_known(name) and barred.isdisjoint(factors))):
            return True
    return False
