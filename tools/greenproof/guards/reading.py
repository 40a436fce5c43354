"""One pass over each file of test code, for all the areas that read it.

Each such area has a `reader.read(file)`, and a `facts.Facts` that it returns. They are found by name, as
judges are, so that no area imports another.
"""

import functools
import os
import zlib
from collections.abc import Iterable
from importlib import import_module
from typing import Any

from greenproof.core.cache import cached_map
from greenproof.core.finding import Place, Problem, Unjudged
from greenproof.core.project import Project, once
from greenproof.formats.pytest_config import Naming, config_for
from greenproof.formats.python.modules import Sources
from greenproof.formats.suite.files import Suite, python_sources
from greenproof.formats.suite.outline import Outline, Role

AREAS = ("hygiene", "quarantine")
# The outline, the other modules that were consulted with their checksums, and each area's facts.
Reading = tuple[Outline, dict[str, int], tuple[Any, ...]]


def _checksum(sources: Sources, module: str) -> int:
    return zlib.crc32(b"\0".join(os.fsencode(path) + sources.data(path) for path in sources.named(module)))


def _read_file(sources: Sources, path: str, data: bytes, role: Role, naming: Naming) -> Reading:
    from greenproof.formats.suite.collection import SuiteFile  # a warm cache never needs it

    try:
        file = SuiteFile(sources, path, data, role, naming)
        facts = tuple(import_module(f"{__package__}.{area}.reader").read(file) for area in AREAS)
        outline = file.outline()
        file.close()
    except RecursionError:
        raise Unjudged("is nested too deeply", Place(path)) from None
    return outline, {module: _checksum(sources, module) for module in file.constants.consulted}, facts


class _Reader:
    def __init__(self, project: Project) -> None:
        self._project, self._sources = project, python_sources(project)
        self._checksum = functools.cache(functools.partial(_checksum, self._sources))
        types = tuple(import_module(f"{__package__}.{area}.facts").Facts for area in AREAS)
        self._type = tuple[Outline, dict[str, int], tuple[types]]  # type: ignore[valid-type]
        self.outlines: dict[str, Outline | Problem] = {}
        self.facts: dict[str, tuple[Any, ...]] = {}

    def _is_fresh(self, reading: Reading) -> bool:
        return all(self._checksum(module) == checksum for module, checksum in reading[1].items())

    def __call__(self, batch: str, roles: dict[str, Role]) -> dict[str, Outline | Problem]:
        project, jobs, found = self._project, [], dict[str, Outline | Problem]()
        for path, role in roles.items():
            try:
                jobs.append((path, project.data(path), role, config_for(project, path).naming))
            except Unjudged as error:
                found[path] = error.problem
        read = functools.partial(_read_file, self._sources)
        results = cached_map(project.root, f"suite-{batch}", read, jobs, self._type, fresh=self._is_fresh)
        for (path, *_), result in zip(jobs, results, strict=True):
            if isinstance(result, Problem):
                found[path] = result
            else:
                found[path], _, self.facts[path] = result
        self.outlines |= found
        return found


_reader = once(_Reader)


@once
def read_suite(project: Project) -> Suite:
    return Suite(project, _reader(project))


def outlines(project: Project, paths: Iterable[str], batch: str) -> dict[str, Outline | Problem]:
    """Of test modules, whether or not the suite has been read. Those that it lacks are cached as `batch`."""
    reader, paths = _reader(project), sorted(paths)
    if unread := [path for path in paths if path not in reader.outlines]:
        reader(batch, dict.fromkeys(unread, "module"))
    return {path: reader.outlines[path] for path in paths}


def facts_by_file(project: Project, area: str) -> dict[str, Any]:
    """What the area's reader found in each file of the suite."""
    index = AREAS.index(area)
    return {path: _reader(project).facts[path][index] for path in read_suite(project).outlines}
