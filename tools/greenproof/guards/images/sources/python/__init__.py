"""Images in Python source, which is never imported."""

import posixpath
import sys

from msgspec import Struct

from greenproof.core.finding import Problem
from greenproof.core.project import Project
from greenproof.formats.containers.reference import reference_or_none
from greenproof.formats.traced import Traced
from greenproof.guards.images.found import Found
from greenproof.guards.images.sources.python.environment import set_in_ci


class _Reading(Struct):
    found: Found
    variables: dict[str, list[Traced]]  # what CI gave to those that the code reads


def _bound_names(project: Project) -> dict[str, list[str]]:
    names: dict[str, list[str]] = {}
    for path, _, name in (key.partition(":") for key in project.settings.images.bind):
        if path.endswith(".py") and project.is_file(path):
            names.setdefault(posixpath.normpath(path), []).append(name)
    return names


def _read(project: Project, contents: dict[str, bytes], composed: set[str]) -> _Reading:
    from greenproof.guards.images.sources.python.candidates import Candidates, with_calls, with_constants

    reading = _Reading(Found(), {})
    candidates = Candidates(with_calls(contents), with_constants(contents, composed), _bound_names(project))
    if any((candidates.with_calls, candidates.with_constants, candidates.bound)):
        from greenproof.formats.python.values.calls import Calls
        from greenproof.formats.python.values.modules import Modules
        from greenproof.guards.images.sources.python.modules import read_modules

        def environment(name: str) -> list[Traced]:
            return reading.variables.setdefault(name, set_in_ci(project, name))

        reading.found = read_modules(Calls(Modules(project, contents), environment), candidates, composed)
    return reading


def _cached(project: Project, contents: dict[str, bytes], composed: set[str]) -> _Reading | Problem:
    """A value can come from any module, so a change to one has all of them read again."""
    from greenproof.core.cache import cached_map

    job = (list(contents), sorted(composed), _bound_names(project), *contents.values())
    return cached_map(
        project.root,
        "python-images",
        lambda *_: _read(project, contents, composed),
        [job],
        _Reading,
        pool_bytes=sys.maxsize,
        fresh=lambda kept: all(set_in_ci(project, name) == texts for name, texts in kept.variables.items()),
    )[0]


def find(project: Project, found: Found) -> None:
    references = (reference_or_none(use.image.text) for use in found.uses if use.is_canonical)
    own = (path for path in project.files if path.endswith(".py") and "{{" not in path)
    contents = {}
    for path in dict.fromkeys((*own, *_bound_names(project))):
        with found.reading():
            contents[path] = project.data(path)
    if contents:
        reading = _cached(project, contents, {reference.repository for reference in references if reference})
        found.add(Found(problems=[reading]) if isinstance(reading, Problem) else reading.found)
