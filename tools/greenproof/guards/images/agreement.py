"""Which of compose's references each other reference has to equal, and whether it does."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator

from msgspec import Struct

from greenproof.core.finding import Finding
from greenproof.core.project import Project
from greenproof.core.suggest import did_you_mean
from greenproof.formats.containers.compose.files import DEFAULT_NAMES, OVERRIDE_NAMES
from greenproof.formats.containers.dockerfile import has_dockerfile_name
from greenproof.formats.containers.reference import Reference
from greenproof.guards.images.found import Use
from greenproof.guards.images.inventory import Entry, Inventory

_FOR_TESTS = re.compile(r"(?:^|/)(?:tests?|e2e)/")
_SAMPLES = re.compile(r"(?:^|[/_-])(?:fixture|testdata|sample|example|demo|doc)s?/")


class Comparison(Struct, frozen=True):
    reference: Reference
    choices: dict[Reference, Entry]  # it must equal one of these

    @property
    def same_tag(self) -> list[Reference]:
        """With the same digest, leaving the tag out makes no difference."""
        mine = self.reference
        return [
            other
            for other in self.choices
            if other.repository == mine.repository
            and (other.tag == mine.tag or (other.digest == mine.digest and not (other.tag and mine.tag)))
        ]

    @property
    def drifts(self) -> bool:
        """A missing digest is not drift: it is reported where it is missing."""
        digest = self.reference.digest
        return not any(not digest or other.digest in ("", digest) for other in self.same_tag)

    @property
    def target(self) -> Reference | None:
        """What to copy, when there is no doubt and no digest would be lost."""
        first, *others = self.same_tag or self.choices
        is_needless = not self.drifts and first.digest == self.reference.digest
        return None if others or is_needless or (self.reference.digest and not first.digest) else first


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


def _folder(use: Use) -> str:
    return posixpath.dirname(use.site.path)


def _is_main(path: str) -> bool:
    """The file that a plain `docker compose` reads, and not one for tests."""
    return posixpath.basename(path) in DEFAULT_NAMES + OVERRIDE_NAMES and not _FOR_TESTS.search(path)


def _main_twins(entry: Entry, others: list[Entry]) -> list[Entry]:
    """For an image of `compose.ci.yaml` or `tests/compose.yaml`: the main file's, of that service or tag."""
    if any(_is_main(use.site.path) or _SAMPLES.search(use.site.path) for use in entry.uses):
        return []
    folders = {"" if _FOR_TESTS.search(use.site.path) else _folder(use) for use in entry.uses}
    main = [e for e in others if any(_is_main(use.site.path) and _folder(use) in folders for use in e.uses)]
    same_tag = [e for e in main if e.reference and entry.reference and e.reference.tag == entry.reference.tag]
    return same_tag or [e for e in main if not set(e.services).isdisjoint(entry.services)]


def _is_above(folder: str, entry: Entry) -> bool:
    return not folder or any(use.site.path.startswith(f"{folder}/") for use in entry.uses)


def _speaking_for(entry: Entry, canonical: list[Entry], homes: set[str]) -> list[Entry]:
    """A compose file in another folder counts unless it is a sample, or the entry's own stack decides."""
    above = [e for e in canonical if any(_is_above(_folder(use), entry) for use in e.uses)]
    own = {home for home in homes if _is_above(home, entry)}
    is_build = all(has_dockerfile_name(use.site.path) for use in entry.uses)
    if own and (is_build or any(_folder(use) in own for e in above for use in e.uses)):
        return above
    return [e for e in canonical if e in above or not all(_SAMPLES.search(use.site.path) for use in e.uses)]


def _compared(entry: Entry, options: list[list[Entry]]) -> Comparison | None:
    made = [
        Comparison(entry.reference, _by_reference(o)) for o in options if entry.reference and _by_reference(o)
    ]
    return next((comparison for comparison in made if comparison.drifts), made[0] if made else None)


def compare(project: Project, inventory: Inventory) -> dict[Entry, Comparison]:
    """For each entry that is bound, or whose repository compose runs."""
    if not inventory.compose_is_known:
        return {}
    is_listed = project.settings.images.compose is not None
    by_service, twins, settled = defaultdict(list), {}, defaultdict(list)
    for entry in inventory.entries:
        for service in entry.services:
            by_service[service].append(entry)
    for repository, entries in inventory.canonical.items():
        for entry in entries:
            twins[entry] = [] if is_listed else _main_twins(entry, entries)
            if not twins[entry]:
                settled[repository].append(entry)
    comparisons, homes = {}, {posixpath.dirname(path) for path in inventory.files if _is_main(path)} - {""}
    for entry in inventory.entries:
        options = [
            [e for e in by_service[name] if not twins.get(e)] for name in bound_services(project, entry)
        ]
        if not options and entry.is_canonical:
            options = [twins.get(entry, [])]
        elif not options and entry.reference:
            runs = settled[entry.reference.repository]
            options = [runs if is_listed or not runs else _speaking_for(entry, runs, homes)]
        if comparison := _compared(entry, options):
            comparisons[entry] = comparison
    return comparisons
