"""Which of compose's references each other reference has to equal, and whether it does."""

import posixpath
from collections import defaultdict
from collections.abc import Iterator

from msgspec import Struct

from greenproof.core.finding import Finding
from greenproof.core.project import Project
from greenproof.core.suggest import did_you_mean
from greenproof.formats.image_reference import Reference
from greenproof.guards.images.found import Use
from greenproof.guards.images.inventory import Entry, Inventory


class Comparison(Struct, frozen=True):
    reference: Reference
    choices: dict[Reference, Entry]  # it must equal one of these

    @property
    def same_tag(self) -> list[Reference]:
        mine = self.reference
        return [r for r in self.choices if (r.repository, r.tag) == (mine.repository, mine.tag)]

    @property
    def drifts(self) -> bool:
        """A missing digest is not drift: it is reported where it is missing."""
        digest = self.reference.digest
        return not any(not digest or other.digest in ("", digest) for other in self.same_tag)

    @property
    def target(self) -> Reference | None:
        """What to copy, when there is no doubt and no digest would be lost."""
        first, *others = self.same_tag or self.choices
        return (
            None
            if others or first == self.reference or (self.reference.digest and not first.digest)
            else first
        )


def _is_named(key: str, use: Use) -> bool:
    path, _, name = key.partition(":")
    is_short = f"/{use.site.path}".endswith(f"/.github/workflows/{path}")
    return name in use.names and (posixpath.normpath(path) == use.site.path or is_short)


def _empty_binding(project: Project, inventory: Inventory, key: str, service: str) -> Finding | None:
    uses = [use for entry in inventory.entries for use in entry.uses]
    services = {name for entry in inventory.entries for name in entry.services}
    if not any(_is_named(key, use) for use in uses):
        cause = f"`{key}` names no constant or service that holds an image"
        hint = did_you_mean(key, (f"{use.site.path}:{name}" for use in uses for name in use.names))
    elif service not in services:
        cause = f"`{key}` is bound to `{service}`, but compose pulls no image for a service of that name"
        hint = did_you_mean(service, services)
    else:
        return None
    place = project.setting_place("images", "bind", key)
    return Finding("images/empty-binding", cause, place, hint or "correct or remove the binding", key)


def empty_bindings(project: Project, inventory: Inventory) -> Iterator[Finding]:
    """With a file unread, what a binding names may be in it."""
    for key, service in () if inventory.problems else project.settings.images.bind.items():
        if finding := _empty_binding(project, inventory, key, service):
            yield finding


def bound_services(project: Project, entry: Entry) -> list[str]:
    bind = project.settings.images.bind
    return [service for key, service in bind.items() if any(_is_named(key, use) for use in entry.uses)]


def _by_reference(entries: list[Entry]) -> dict[Reference, Entry]:
    return {entry.reference: entry for entry in reversed(entries) if entry.reference}


def compare(project: Project, inventory: Inventory) -> dict[Entry, Comparison]:
    """For each entry that is bound, or whose repository compose runs."""
    by_service = defaultdict(list)
    for entry in inventory.entries:
        for service in entry.services:
            by_service[service].append(entry)
    by_repository = {name: _by_reference(entries) for name, entries in inventory.canonical.items()}
    comparisons = {}
    for entry in inventory.entries if inventory.compose_is_known else ():
        if not (reference := entry.reference):
            continue
        options = [_by_reference(by_service[service]) for service in bound_services(project, entry)]
        if not options and not entry.is_canonical:
            options = [by_repository.get(reference.repository, {})]
        if made := [Comparison(reference, choices) for choices in options if choices]:
            comparisons[entry] = next((comparison for comparison in made if comparison.drifts), made[0])
    return comparisons
