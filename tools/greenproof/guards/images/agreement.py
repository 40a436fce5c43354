"""Which of compose's references each other reference has to equal, and whether it does."""

import posixpath
import re
from collections import defaultdict

from msgspec import Struct

from greenproof.core.project import Project
from greenproof.formats.containers.names import has_dockerfile_name, is_default_compose_name
from greenproof.formats.containers.reference import Reference
from greenproof.guards.images.bindings import bound_services
from greenproof.guards.images.inventory import Entry, Inventory

_FOR_TESTS = re.compile(r"(?:^|/)(?:tests?|e2e)/")
_SAMPLES = re.compile(r"(?:^|[/_-])(?:fixture|testdata|sample|example|demo|doc)s?/")


class Choices:
    """Some of compose's references, of which another reference must equal one."""

    def __init__(self, entries: list[Entry]) -> None:
        self.first_entry = {entry.reference: entry for entry in reversed(entries) if entry.reference}
        self.references = list(self.first_entry)
        self.are_pinned = all(reference.digest for reference in self.references)
        self._by_part: dict[tuple[str, str], list[Reference]] = defaultdict(list)
        for reference in self.references:
            for part in (f":{reference.tag}", f"@{reference.digest}"):
                self._by_part[reference.repository, part].append(reference)

    def with_tag_of(self, other: Reference) -> list[Reference]:
        return self._by_part.get((other.repository, f":{other.tag}"), [])

    def with_digest_of(self, other: Reference) -> list[Reference]:
        return self._by_part.get((other.repository, f"@{other.digest}"), []) if other.digest else []


class Comparison(Struct, frozen=True):
    reference: Reference
    choices: Choices
    same_tag: list[Reference]
    same_digest: list[Reference]

    @property
    def closest(self) -> list[Reference]:
        return self.same_tag or self.same_digest or self.choices.references

    @property
    def drifts(self) -> bool:
        """A missing digest is not drift: it is reported where it is missing."""
        digest = self.reference.digest
        return not any(not digest or other.digest in ("", digest) for other in self.same_tag)

    @property
    def target(self) -> Reference | None:
        """What to copy, when there is no doubt and no digest would be lost."""
        first, *others = self.closest[:2]
        is_needless = not self.drifts and first.digest == self.reference.digest
        return None if others or is_needless or (self.reference.digest and not first.digest) else first


def _comparison(entry: Entry, mine: Reference, choices: Choices) -> Comparison:
    same_tag, same_digest = choices.with_tag_of(mine), choices.with_digest_of(mine)
    # A digest given in a field of its own, as in `pull(name, tag=digest)`, takes the place of the tag.
    if not mine.tag and any(p.text == "@" and p.kind == "implied" for p in entry.image.pieces):
        same_tag = same_digest or same_tag
    return Comparison(mine, choices, same_tag, same_digest)


def _is_main(path: str) -> bool:
    """The file that a plain `docker compose` reads, and not one for tests."""
    return is_default_compose_name(path) and not _FOR_TESTS.search(path)


def _folders_above(entry: Entry) -> set[str]:
    """Those that hold a file which uses it. The root is the empty text."""
    return {""} | {path[: slash.start()] for path in entry.paths for slash in re.finditer("/", path)}


class _Compose:
    """What the canonical compose files run."""

    def __init__(self, inventory: Inventory, is_listed: bool) -> None:
        self.is_listed = is_listed
        self.stack_folders = {posixpath.dirname(path) for path in inventory.files if _is_main(path)} - {""}
        entries = [entry for entry in inventory.entries if entry.is_canonical]
        self._in_main: dict[tuple[str, ...], dict[Reference | None, Entry]] = defaultdict(dict)
        for entry in () if is_listed else entries:
            for folder in {posixpath.dirname(path) for path in entry.paths if _is_main(path)}:
                for key in self._keys(entry, folder):
                    self._in_main[key].setdefault(entry.reference, entry)
        self.by_service: dict[str, list[Entry]] = defaultdict(list)
        self._by_repository: dict[str, dict[str, list[Entry]]] = defaultdict(lambda: defaultdict(list))
        for entry in (entry for entry in entries if not self.in_main_file(entry)):
            for service in entry.services:
                self.by_service[service].append(entry)
            if entry.reference:
                for folder in dict.fromkeys(map(posixpath.dirname, entry.paths)):
                    self._by_repository[entry.reference.repository][folder].append(entry)
        self._chosen: dict[tuple[str, ...], Choices] = {}

    @staticmethod
    def _keys(entry: Entry, folder: str) -> list[tuple[str, ...]]:
        """By which a variant's image is matched with the main file's: the tag, or else a service."""
        if not (reference := entry.reference):
            return []
        names = (f":{reference.tag}", *entry.services)
        return [(folder, reference.repository, name) for name in names]

    def in_main_file(self, entry: Entry) -> list[Entry]:
        """For an image of a variant, such as `compose.ci.yaml` or `tests/compose.yaml`."""
        if any(_is_main(path) or _SAMPLES.search(path) for path in entry.paths):
            return []
        by_tag, by_service = [], []
        for folder in sorted({"" if _FOR_TESTS.search(p) else posixpath.dirname(p) for p in entry.paths}):
            matches = [self._in_main.get(key, {}).values() for key in self._keys(entry, folder)]
            by_tag += [other for listed in matches[:1] for other in listed]
            by_service += [other for listed in matches[1:] for other in listed]
        return by_tag or by_service

    def choices_for(self, entry: Entry, repository: str) -> Choices:
        """A compose file in another folder counts unless it is a sample, or the entry's own stack decides."""
        by_folder, above = self._by_repository[repository], _folders_above(entry)
        own = above & self.stack_folders
        is_build = all(map(has_dockerfile_name, entry.paths))
        only_above = own and not self.is_listed and (is_build or any(folder in by_folder for folder in own))
        key = (repository, str(bool(only_above)), *sorted(folder for folder in above if folder in by_folder))
        if key not in self._chosen:
            folders = (
                folder
                for folder in (key[2:] if only_above else by_folder)
                if self.is_listed or folder in above or not _SAMPLES.search(f"{folder}/")
            )
            self._chosen[key] = Choices([other for folder in folders for other in by_folder[folder]])
        return self._chosen[key]


def compare(project: Project, inventory: Inventory) -> dict[Entry, Comparison]:
    """For each entry that is bound, or whose repository compose runs."""
    if not inventory.compose_is_known:
        return {}
    compose, comparisons = _Compose(inventory, project.settings.images.compose is not None), {}
    for entry in inventory.entries:
        if not (reference := entry.reference):
            continue
        if services := bound_services(project, entry):
            options = [Choices(compose.by_service[service]) for service in services]
        elif entry.is_canonical:
            options = [Choices(compose.in_main_file(entry))]
        else:
            options = [compose.choices_for(entry, reference.repository)]
        if made := [_comparison(entry, reference, choices) for choices in options if choices.references]:
            comparisons[entry] = max(made, key=lambda comparison: comparison.drifts)
    return comparisons
