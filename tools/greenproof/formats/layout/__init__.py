"""Which of a project's Python files are its source, and which are its tests."""

import posixpath

from msgspec import Struct

from greenproof.core.project import Project, once
from greenproof.formats.layout.auxiliary import auxiliary_among, is_package
from greenproof.formats.layout.imports import imported_by
from greenproof.formats.layout.tests import tests_among
from greenproof.formats.layout.walk import PYTHON_SUFFIXES, python_files_below
from greenproof.formats.pytest_config import pytest_config


class Layout(Struct, frozen=True):
    source: list[str]
    # Found under `source`, and left out of it:
    tests: list[str]
    auxiliary: list[str]  # a subproject's docs or scripts, when the source is the default one


@once
def _entries(project: Project) -> dict[str, list[str]]:
    """Python files by top folder, going deeper where that folder also holds another project."""
    nested = [
        f"{folder}/"
        for folder in project.nested_projects
        if not is_package(project, posixpath.dirname(folder) or folder)
    ]
    entries: dict[str, list[str]] = {}
    for path in project.all_files:
        if path.endswith(PYTHON_SUFFIXES) and not path.startswith((".", *nested)):
            entry, *rest = path.split("/")
            while rest and any(folder.startswith(f"{entry}/") for folder in nested):
                entry += f"/{rest.pop(0)}"
            entries.setdefault(entry, []).append(path)
    return entries


@once
def _auxiliary(project: Project) -> dict[str, str]:
    return auxiliary_among(project, [path for paths in _entries(project).values() for path in paths])


def _without_tests(project: Project, paths: list[str]) -> list[str]:
    """What the product imports is product code, even among the tests."""
    tests = tests_among(project, paths)
    product = [path for path in paths if path not in tests]
    return sorted([*product, *imported_by(project, product, tests)])


@once
def default_source(project: Project) -> list[str]:
    """The top folders and modules that hold product code. Empty when there are only tests and scripts."""
    entries, auxiliary = _entries(project), _auxiliary(project)
    source = set(
        _without_tests(project, [p for paths in entries.values() for p in paths if p not in auxiliary])
    )
    return [entry for entry, paths in entries.items() if not source.isdisjoint(paths)]


def source_entries(project: Project, source: list[str] | None) -> list[str]:
    """`source` as normal paths, with `.` spelled out."""
    entries = []
    for entry in default_source(project) if source is None else source:
        path = project.relative(project.root / entry)
        entries += [e for e in _entries(project) if e not in ("test", "tests")] if path == "." else [path]
    return list(dict.fromkeys(entries))


@once
def _layout(project: Project, entries: tuple[str, ...], is_default: bool) -> Layout:
    inside = tuple(f"{entry}/" for entry in entries)
    found = {path for path in project.all_files if path.startswith(inside) and path.endswith(PYTHON_SUFFIXES)}
    for entry in entries:
        is_module = entry.endswith(PYTHON_SUFFIXES) and project.is_file(entry)
        found.update([entry] if is_module else python_files_below(str(project.root), entry))
    holders = set(_auxiliary(project).values()) if is_default else set()
    left_out = tuple(f"{holder}/" for holder in sorted(holders) if holder.startswith(inside))
    paths = [path for path in found if not f"{path}/".startswith(left_out)]
    source = _without_tests(project, paths)
    return Layout(source, sorted(set(paths).difference(source)), [holder[:-1] for holder in left_out])


def layout(project: Project, source: list[str] | None) -> Layout:
    return _layout(project, tuple(source_entries(project, source)), source is None)


def source_files(project: Project, source: list[str] | None) -> list[str]:
    """Every Python file under `source` that is not a test, sorted. `exempt` is not applied."""
    return layout(project, source).source


def watched_folders(project: Project) -> tuple[str, ...]:
    """The folders in which any file can bear on a test run."""
    tests = [project.relative(project.root / path) for path in pytest_config(project).words("testpaths")]
    return tuple(dict.fromkeys([*source_entries(project, project.settings.coverage.source), *tests]))
