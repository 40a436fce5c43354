"""The inventory by repository, for `images list`."""

from collections import defaultdict
from typing import Literal

from msgspec import Struct

from greenproof.core.project import Project
from greenproof.formats.secrets import redact
from greenproof.guards.images.agreement import Comparison, compare
from greenproof.guards.images.inventory import Entry, Inventory

State = Literal["pinned", "unpinned", "drift", "invalid", "unresolvable", "built"]


class Row(Struct, frozen=True):
    reference: str
    state: State
    path: str
    line: int
    used_by: list[str]
    canonical: bool


class Image(Struct, frozen=True):
    repository: str
    agree: bool  # all uses have the same tag and digest
    uses: list[Row]


def _state(entry: Entry, comparison: Comparison | None) -> State:
    if not entry.reference:
        return "unresolvable" if entry.image.gaps else "invalid"
    return "drift" if comparison and comparison.drifts else "pinned" if entry.reference.digest else "unpinned"


def list_images(project: Project, inventory: Inventory) -> list[Image]:
    comparisons = compare(project, inventory)
    rows: dict[str, list[Row]] = defaultdict(list)
    for entry in (entry for entry in inventory.entries if not entry.is_frontend):
        comparison = comparisons.get(entry)
        named = comparison.choices.references[0] if comparison else entry.reference
        text = str(entry.reference or redact(entry.image.text))  # a wrong variable can put anything there
        users = list(dict.fromkeys(use.what for use in entry.uses))
        row = Row(
            text, _state(entry, comparison), entry.place.path, entry.place.line, users, entry.is_canonical
        )
        rows[named.repository if named else text].append(row)
    for use in inventory.built:
        rows[use.image.text].append(
            Row(use.image.text, "built", use.site.path, use.site.line, [use.what], False)
        )
    return [
        Image(
            name, len({row.reference for row in uses}) == 1, sorted(uses, key=lambda row: not row.canonical)
        )
        for name, uses in sorted(rows.items())
    ]
