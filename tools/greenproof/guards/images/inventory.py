"""Every image reference of a project, once for each place where it is written."""

import re
from collections import defaultdict
from importlib import import_module

from msgspec import Struct

from greenproof.core.finding import Place, Problem
from greenproof.core.project import Project, once
from greenproof.formats.containers.reference import Reference, reference_or_none, split_reference
from greenproof.formats.traced import Traced, place_at
from greenproof.guards.images.found import Found, Use, local_name

# In this order: Python constants are told by compose's repositories, and Dockerfiles need the builds.
SOURCES = ("compose", "python", "actions", "gitlab", "kubernetes", "devcontainer", "scripts", "dockerfiles")
# Named after the commit or the run, or printed by `docker build` or `docker compose config --images`.
_MADE_BY_THIS_RUN = re.compile(
    r"(?i:github[._](?:sha|run_id|run_number)|\.head[._]sha)\b|\$\(\w+ (?:build |compose .*--images)"
    r"|\$\{?CI_(?:COMMIT_(?:SHORT_)?SHA|PIPELINE_I?ID|JOB_ID)\b"
)


class Entry(Struct, eq=False):
    image: Traced
    place: Place  # where the name is written
    reference: Reference | None  # None when it is invalid or has gaps
    uses: list[Use]

    @property
    def services(self) -> list[str]:
        """The canonical services that have it as their image."""
        return [name for use in self.uses if use.is_canonical for name in use.names]

    @property
    def paths(self) -> list[str]:
        """The files that use it."""
        return [use.site.path for use in self.uses]

    @property
    def is_canonical(self) -> bool:
        return any(use.is_canonical for use in self.uses)

    @property
    def is_frontend(self) -> bool:
        return self.uses[0].is_frontend


class Inventory(Struct):
    entries: list[Entry]
    built: list[Use]  # uses of images that the project builds itself
    files: set[str]
    problems: list[Problem]
    compose_is_known: bool


def _place(project: Project, image: Traced) -> Place:
    if image.gaps:
        return place_at(project, image.gaps[0])
    end = len(split_reference(image.text)[0])
    holders = [piece for offset, piece in image.spans() if offset < end and piece.text]
    return place_at(project, holders[-1] if holders else image.pieces[0])


def _has_actions(project: Project) -> bool:
    named = (path for path in project.files if path.endswith(("action.yml", "action.yaml")))
    return (project.top / ".github").is_dir() or any(named)


def take_inventory(project: Project) -> Inventory:
    found = Found()
    for name in SOURCES:
        if name == "actions" and not _has_actions(project):
            continue  # which spares importing their readers
        with found.reading():
            import_module(f"{__package__}.sources.{name}").find(project, found)
    local = {local_name(tag) for build in found.builds for tag in build.tags}
    built, by_image = list(dict.fromkeys(found.own)), defaultdict(list)
    for use in dict.fromkeys(found.uses):
        text = use.image.text
        is_local = not use.always_pulled and "@" not in text and local_name(text) in local
        if is_local or (use.image.gaps and _MADE_BY_THIS_RUN.search(text)):
            built.append(use)
        elif text:
            by_image[use.image].append(use)
    entries = [
        Entry(image, _place(project, image), None if image.gaps else reference_or_none(image.text), uses)
        for image, uses in by_image.items()
    ]
    entries.sort(key=lambda entry: (entry.place.path, entry.place.line, entry.place.column))
    return Inventory(entries, built, found.files, list(dict.fromkeys(found.problems)), found.compose_is_known)


@once
def is_in_checkout(project: Project, path: str) -> bool:
    return (project.root / path).resolve().is_relative_to(project.top.resolve())
