"""Which of a project's Python files are its source, and which are its tests."""

import os
import posixpath
import re
from collections.abc import Iterable, Iterator

import tomli
from msgspec import Struct

from greenproof.core.finding import Place, Unjudged
from greenproof.core.listing import GENERATED_FOLDERS
from greenproof.core.locate import PYPROJECT
from greenproof.core.project import Project, once
from greenproof.formats.pytest_config import is_test_module, pytest_config
from greenproof.formats.python.source import Imports, parse_python

PYTHON_SUFFIXES = (".py", ".pyw")
TEST_FOLDERS = frozenset({"test", "tests", "testing", "e2e", "unit_tests", "integration_tests"})
BUILD_FOLDERS = frozenset({"build", "dist", "site-packages", "venv"})
# At the top of a project, these hold what surrounds the product.
AUXILIARY_FOLDERS = BUILD_FOLDERS | {
    *("alembic", "bench", "benchmark", "benchmarks", "bin", "ci", "demo", "demos", "doc", "docs", "docs_src"),
    *("example", "examples", "migrations", "notebooks", "sample", "samples", "script", "scripts", "tools"),
}
AUXILIARY_MODULES = frozenset(
    {"conf.py", "dodo.py", "fabfile.py", "gunicorn.conf.py", "hatch_build.py", "locustfile.py", "manage.py"}
    | {"noxfile.py", "runtests.py", "setup.py", "toxfile.py", "versioneer.py"}
)
_PACKAGING_KEYS = (
    *("project.name", "tool.setuptools.package-dir", "tool.setuptools.packages", "tool.poetry.name"),
    *("tool.poetry.packages", "tool.hatch.build.targets.wheel.packages", "tool.uv.build-backend.module-root"),
)
_DEFINES_TESTS = re.compile(rb"^[ \t]*(?:(?:async )?def test|class Test)", re.MULTILINE)
_PLAIN_IMPORT = re.compile(r"^[ \t]*import ([\w.]+)", re.MULTILINE)


class Layout(Struct, frozen=True):
    source: list[str]
    tests: list[str]  # found under `source`, and left out of it


def _is_test(project: Project, path: str) -> bool:
    """By content as well as name: `ab_test.py` is product code."""
    name = posixpath.basename(path)
    if name == "conftest.py":
        return True
    named = is_test_module(project, path) or name == "tests.py"
    return named and _DEFINES_TESTS.search(project.data(path)) is not None


def _test_folders(path: str) -> Iterator[str]:
    parts = path.split("/")[:-1]
    return ("/".join(parts[: i + 1]) + "/" for i, part in enumerate(parts) if part in TEST_FOLDERS)


def _split(project: Project, paths: Iterable[str]) -> Layout:
    """A folder named like tests goes with them only if it holds one: `django/test/` is product code."""
    paths = sorted(set(paths))
    tests = {path for path in paths if _is_test(project, path)}
    folders = tuple({folder for path in tests for folder in _test_folders(path)})
    tests.update(path for path in paths if path.startswith(folders))
    return Layout([path for path in paths if path not in tests], sorted(tests))


def _imported_modules(path: str, data: bytes) -> Iterator[str]:
    """Each as the end of a path, such as `/app/tests/fakes`."""
    try:
        imports = Imports(parse_python(path, data))
    except Unjudged:
        return
    for name in (*imports.names.values(), *imports.starred, *_PLAIN_IMPORT.findall(data.decode("latin-1"))):
        dots = len(name) - len(name.lstrip("."))
        parts = [*(path.split("/")[:-dots] if dots else ()), *name[dots:].split(".")]
        yield from ("/" + "/".join(found) for found in (parts, parts[:-1]) if found[1:] or not dots)


def _reclaim(project: Project, found: Layout) -> Layout:
    """What the product imports is product code, wherever it lies and whatever it is called."""
    source, tests = list(found.source), set(found.tests)
    marks = {b"test"} | {folder.split("/")[-2].encode() for path in tests for folder in _test_folders(path)}
    mentions = re.compile(rb"(?:from|import) [\w., (]*(?:%s)" % b"|".join(marks))
    for path in source if tests else ():
        if mentions.search(data := project.data(path)):
            ends = tuple(f"{module}.py" for module in _imported_modules(path, data))
            imported = sorted(test for test in tests if f"/{test}".endswith(ends))
            tests.difference_update(imported)
            source += imported
    return Layout(sorted(source), sorted(tests))


def _is_package(project: Project, folder: str) -> bool:
    return project.is_file(f"{folder}/__init__.py")


def _entries(project: Project) -> dict[str, list[str]]:
    """Python files by top folder, going deeper where that folder also holds another project."""
    nested = [
        f"{folder}/"
        for folder in project.nested_projects
        if not _is_package(project, posixpath.dirname(folder) or folder)
    ]
    entries: dict[str, list[str]] = {}
    for path in project.all_files:
        if path.endswith(PYTHON_SUFFIXES) and not path.startswith((".", *nested)):
            entry, *rest = path.split("/")
            while rest and any(folder.startswith(f"{entry}/") for folder in nested):
                entry += f"/{rest.pop(0)}"
            entries.setdefault(entry, []).append(path)
    return entries


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in [v for k, v in value.items() if k != "exclude"] if isinstance(value, dict) else value:
            yield from _strings(item)


@once
def _packaged(project: Project) -> set[str]:
    """The top folders that pyproject.toml names as, or as holding, the project's packages."""
    try:
        document = tomli.loads(project.text(PYPROJECT))
    except (Unjudged, ValueError, RecursionError):
        return set()
    names: set[str] = set()
    for keys in _PACKAGING_KEYS:
        value: object = document
        for key in keys.split("."):
            value = value.get(key) if isinstance(value, dict) else None
        names.update(re.split(r"[/.*]", name.removeprefix("./"))[0] for name in _strings(value))
    return names


def _is_auxiliary(project: Project, entry: str) -> bool:
    if entry in AUXILIARY_FOLDERS and entry in _packaged(project):
        return False
    if entry == "tools":  # a package of this name is often an agent's tools
        return not _is_package(project, entry)
    return entry in AUXILIARY_MODULES or entry.partition("/")[0] in AUXILIARY_FOLDERS


@once
def default_source(project: Project) -> list[str]:
    """The top folders and modules that hold product code. Empty when there are only tests and scripts."""
    return [
        entry
        for entry, paths in _entries(project).items()
        if entry not in ("test", "tests")
        and not _is_auxiliary(project, entry)
        and _split(project, paths).source
    ]


def source_entries(project: Project, source: list[str] | None) -> list[str]:
    """`source` as normal paths, with `.` spelled out."""
    entries = []
    for entry in default_source(project) if source is None else source:
        path = project.relative(project.root / entry)
        entries += [e for e in _entries(project) if e not in ("test", "tests")] if path == "." else [path]
    return list(dict.fromkeys(entries))


def _walk(root: str, entry: str) -> Iterator[str]:
    """What git does not list too: ignored files, submodules and linked folders."""
    pending, linked = [entry], {os.path.realpath(f"{root}/{entry}") + os.sep}
    for folder in pending:
        try:
            items = {item.name: item for item in os.scandir(f"{root}/{folder}")}
        except (FileNotFoundError, NotADirectoryError):
            continue
        except OSError as error:
            raise Unjudged(f"cannot be read: {error.strerror}", Place(folder)) from None
        if "pyvenv.cfg" in items or "conda-meta" in items:
            continue
        for name, item in items.items():
            if name.endswith(PYTHON_SUFFIXES) and os.path.isfile(item):
                yield f"{folder}/{name}"
            elif _is_skipped(name, in_package="__init__.py" in items):
                continue
            elif item.is_dir(follow_symlinks=False) or (item.is_symlink() and _leads_away(item, linked)):
                pending.append(f"{folder}/{name}")


def _leads_away(link: os.DirEntry[str], visited: set[str]) -> bool:
    """Whether it is to a folder that is neither in nor above one that was visited."""
    target = os.path.realpath(link) + os.sep
    if not os.path.isdir(link) or any(target.startswith(v) or v.startswith(target) for v in visited):
        return False
    visited.add(target)
    return True


def _is_skipped(name: str, in_package: bool) -> bool:
    return name.startswith(".") or name in GENERATED_FOLDERS or (name in BUILD_FOLDERS and not in_package)


@once
def _layout(project: Project, entries: tuple[str, ...]) -> Layout:
    inside = tuple(f"{entry}/" for entry in entries)
    paths = {path for path in project.all_files if path.startswith(inside) and path.endswith(PYTHON_SUFFIXES)}
    for entry in entries:
        is_module = entry.endswith(PYTHON_SUFFIXES) and project.is_file(entry)
        paths.update([entry] if is_module else _walk(str(project.root), entry))
    return _reclaim(project, _split(project, paths))


def layout(project: Project, source: list[str] | None) -> Layout:
    return _layout(project, tuple(source_entries(project, source)))


def source_files(project: Project, source: list[str] | None) -> list[str]:
    """Every Python file under `source` that is not a test, sorted. `exempt` is not applied."""
    return layout(project, source).source


def watched_folders(project: Project) -> tuple[str, ...]:
    """The folders in which any file can bear on a test run."""
    tests = [project.relative(project.root / path) for path in pytest_config(project).words("testpaths")]
    return tuple(dict.fromkeys([*source_entries(project, project.settings.coverage.source), *tests]))
