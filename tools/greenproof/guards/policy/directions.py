"""Comparing two settings by the safe direction that each one declares."""

import functools
from collections.abc import Callable, Iterator, Mapping
from typing import Any, get_args, get_type_hints

from msgspec import Meta, Struct

from greenproof.core.settings.declare import Safe
from greenproof.guards.policy.loosening import Loosening, shown

# Gives the loosenings between a setting's old and new value.
Computed = Callable[[Any, Any, "Spot"], Iterator[Loosening]]
# Whether the first value selects all that the second does.
Includes = Callable[[str, str], bool]


class Spot(Struct, frozen=True):
    setting: str = ""  # `workflows.required.runs`
    label: str = ""  # `workflows.required["ci"].runs`
    keys: tuple[str | int, ...] = ()  # in the new settings

    def field(self, name: str) -> "Spot":
        return Spot(
            f"{self.setting}.{name}".lstrip("."), f"{self.label}.{name}".lstrip("."), (*self.keys, name)
        )

    def item(self, item: Struct, index: int) -> "Spot":
        return Spot(self.setting, f"{self.label}[{shown(_name(item))}]", (*self.keys, index))

    def loosening(self, message: str, detail: str = "", *keys: str | int) -> Loosening:
        return Loosening(f"{self.label} {detail}", f"`{self.label}` {message}", (*self.keys, *keys))

    def changed(self, old: object, new: object, effect: str = "") -> Loosening:
        return self.loosening(f"went from {shown(old)} to {shown(new)}{effect and ': '}{effect}")


@functools.cache
def directions(table: type[Struct]) -> dict[str, Safe | None]:
    """By attribute name. None for a setting that declares no direction."""
    hints = get_type_hints(table, include_extras=True)

    def declared(hint: object) -> Safe | None:
        return next((m.extra["safe"] for m in get_args(hint) if isinstance(m, Meta) and m.extra), None)

    return {name: declared(hints[name]) for name in table.__struct_fields__}


def _name(item: Struct) -> object:
    return getattr(item, item.__struct_fields__[0])


def _only_in(items: list[Any], others: list[Any]) -> set[int]:
    known = set(map(repr, others))
    return {index for index, item in enumerate(items) if repr(item) not in known}


def _identity(item: Any) -> str:
    if not isinstance(item, Struct):
        return shown(item)
    naming = (Safe.SAME, Safe.WIDER, Safe.NARROWER)
    return shown(
        [_name(item), *(getattr(item, n) for n, safe in directions(type(item)).items() if safe in naming)]
    )


def _unmatched(safe: Safe, spot: Spot, item: Any, index: int, values: str = "") -> Loosening:
    if safe is Safe.MORE:
        return spot.loosening(f"lost {shown(item)}{values}", _identity(item))
    return spot.loosening(f"gained {shown(item)}{values}", _identity(item), index)


class Comparison:
    def __init__(self, computed: Mapping[str, Computed], includes: Mapping[str, Includes]) -> None:
        self.computed, self.includes = computed, includes

    def tables(self, old: Struct, new: Struct, spot: Spot) -> Iterator[Loosening]:
        for name, key in zip(old.__struct_fields__, old.__struct_encode_fields__, strict=True):
            before, after = getattr(old, name), getattr(new, name)
            if before != after:
                yield from self._values(directions(type(old))[name], before, after, spot.field(key))

    def _values(self, safe: Safe | None, old: Any, new: Any, spot: Spot) -> Iterator[Loosening]:
        if safe is Safe.NESTED:
            yield from self.tables(old, new, spot)
        elif safe is Safe.COMPUTED:
            yield from self.computed[spot.setting](old, new, spot)
        elif safe is Safe.FREE or old is None:
            return
        elif new is not None and safe in (Safe.MORE, Safe.FEWER) and type(old) is type(new):
            compare = self._mappings if isinstance(old, dict) else self._lists
            yield from compare(safe, old, new, spot)
        elif new is None or not self._is_safe(safe, old, new, spot):
            yield spot.changed(old, new)

    def _is_safe(self, safe: Safe | None, old: Any, new: Any, spot: Spot) -> bool:
        if safe in (Safe.HIGHER, Safe.LOWER):
            return bool(new >= old if safe is Safe.HIGHER else new <= old)
        if safe in (Safe.WIDER, Safe.NARROWER):
            return self._includes(spot, *((new, old) if safe is Safe.WIDER else (old, new)))
        return safe is Safe.MORE and not old

    def _includes(self, spot: Spot, wide: Any, narrow: Any) -> bool:
        includes = self.includes.get(spot.setting)
        return wide == narrow or (includes is not None and includes(wide, narrow))

    def _mappings(
        self, safe: Safe, old: dict[str, Any], new: dict[str, Any], spot: Spot
    ) -> Iterator[Loosening]:
        for name in old if safe is Safe.MORE else new:
            before, after = old.get(name), new.get(name)
            wide, narrow = (after, before) if safe is Safe.MORE else (before, after)
            if wide != narrow and not self._holds_all(spot, wide, narrow):
                yield spot.loosening(
                    f"for {shown(name)} went from {shown(before)} to {shown(after)}", name, name
                )

    def _holds_all(self, spot: Spot, wide: Any, narrow: Any) -> bool:
        """Whether a list under a key only grew, where the setting says that its items add up."""
        items = narrow if isinstance(narrow, list) else [narrow]
        return (
            spot.setting in self.includes and isinstance(wide, list) and all(item in wide for item in items)
        )

    def _lists(self, safe: Safe, old: list[Any], new: list[Any], spot: Spot) -> Iterator[Loosening]:
        """Under MORE each old item needs a counterpart among the new, and under FEWER the reverse."""
        gone, added = _only_in(old, new), _only_in(new, old)
        for index in sorted(gone if safe is Safe.MORE else added):
            item, others = (old[index], new) if safe is Safe.MORE else (new[index], old)
            if not isinstance(item, Struct):
                if not any(self._includes(spot, other, item) for other in others):
                    yield _unmatched(safe, spot, item, index, f" (from {shown(old)} to {shown(new)})")
                continue
            pairs = [(index, other) if safe is Safe.MORE else (other, index) for other in range(len(others))]
            if all(any(self.tables(old[i], new[j], spot.item(old[i], j))) for i, j in pairs):
                # An edit of one table says more than that it came or went.
                edits = [
                    list(self.tables(old[i], new[j], spot.item(old[i], j)))
                    for i, j in pairs
                    if i in gone and j in added and _name(old[i]) == _name(new[j])
                ]
                yield from min(edits, key=len, default=[_unmatched(safe, spot, item, index)])
