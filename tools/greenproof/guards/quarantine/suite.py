"""A project's test files, and the tests in them."""

import posixpath
from collections.abc import Iterable

from greenproof.core.cache import cached_map
from greenproof.core.finding import Problem, Unjudged
from greenproof.core.globs import path_matches
from greenproof.core.locate import PROJECT_MARKERS
from greenproof.core.project import Project, once
from greenproof.core.suggest import did_you_mean
from greenproof.formats.pytest_config import (
    CONFIG_FILES,
    Naming,
    PytestConfig,
    in_test_folder,
    is_entered,
    is_test_module,
    pytest_config,
    test_modules,
)
from greenproof.formats.register import without_parameters
from greenproof.guards.quarantine.source.facts import Outline


def folders_of(path: str) -> list[str]:
    """`a/b` and `a` for `a/b/c.py`."""
    parts = path.split("/")
    return ["/".join(parts[:end]) for end in range(len(parts) - 1, 0, -1)]


@once
def _folders_with(project: Project, names: tuple[str, ...]) -> frozenset[str]:
    ends = tuple(f"/{name}" for name in names)
    return frozenset(posixpath.dirname(path) for path in project.files if path.endswith(ends))


@once
def pytest_configs(project: Project) -> dict[str, PytestConfig]:
    """By folder: the project's, and those of the packages in it. Test data can be broken on purpose."""
    configs = {"": pytest_config(project)}
    for folder in sorted(_folders_with(project, CONFIG_FILES)):
        try:
            if (config := pytest_config(project, folder)).path:
                configs[folder] = config
        except Unjudged:
            continue  # pytest refuses to start with it, so it hides nothing
    return configs


def config_for(project: Project, path: str) -> PytestConfig:
    configs = pytest_configs(project)
    return next(configs[folder] for folder in [*folders_of(path), ""] if folder in configs)


@once
def _modules(project: Project) -> list[str]:
    # pytest falls back on the whole folder when nothing matches `testpaths`.
    return test_modules(project) or [path for path in project.files if is_test_module(project, path)]


@once
def collected_modules(project: Project) -> list[str]:
    """The files that a bare `pytest` enters."""
    return [path for path in _modules(project) if is_entered(project, posixpath.dirname(path))]


def expected_modules(project: Project) -> list[str]:
    """The files whose tests some run must execute: under `testpaths`, else in the test folders."""
    testpaths = pytest_config(project).words("testpaths")
    named = {posixpath.normpath(path).partition("/")[0] for path in testpaths}
    nested = {
        f for f in _folders_with(project, PROJECT_MARKERS) if f not in named or not in_test_folder(f"{f}/_")
    }
    paths = [path for path in _modules(project) if nested.isdisjoint(folders_of(path))]
    if any(path_matches(path, testpaths) for path in paths):
        return paths
    visible = [path for path in paths if not path.startswith(".")]
    return [path for path in visible if in_test_folder(path)] or [path for path in visible if "/" not in path]


def _read_outline(path: str, data: bytes, naming: Naming) -> Outline:
    from greenproof.guards.quarantine.source.outline import read_outline  # a warm cache never needs it

    return read_outline(path, data, naming)


def outlines(project: Project, paths: Iterable[str], cache: str) -> dict[str, Outline | Problem]:
    ordered = sorted(set(paths))
    jobs = ((path, project.data(path), config_for(project, path).naming) for path in ordered)
    return dict(
        zip(
            ordered,
            cached_map(project.root, f"quarantine-{cache}", _read_outline, jobs, Outline),
            strict=True,
        )
    )


def known_ids(project: Project, paths: Iterable[str]) -> list[str]:
    found = outlines(project, paths, "known").items()
    return [f"{path}::{test.name}" for path, o in found if isinstance(o, Outline) for test in o.tests]


def nearest_id(project: Project, test: str) -> str:
    """A hint: a test of the same name in another file, else the closest in the closest files."""
    import difflib

    path, _, name = without_parameters(test).partition("::")
    function = f"def {name.rpartition('::')[2]}(".encode()
    modules = collected_modules(project)
    moved = [module for module in modules if module != path and function in project.data(module)]
    is_there = path.endswith(".py") and project.is_file(path)
    near = [path] if is_there else difflib.get_close_matches(path, modules, n=3, cutoff=0)
    return did_you_mean(test, known_ids(project, moved + near) or known_ids(project, modules[:50]))


def missing_tests(project: Project, tests: Iterable[str]) -> dict[str, str | Problem]:
    """Why each id that the source rules out names no test. Parameters are known only at run time."""
    parts = {test: without_parameters(test).partition("::") for test in tests}
    present = {path for path, _, _ in parts.values() if project.is_file(path)}
    found = outlines(project, (path for path in present if path.endswith(".py")), "listed")
    missing: dict[str, str | Problem] = {}
    for test, (path, _, name) in parts.items():
        outline = found.get(path)
        if path not in present:
            missing[test] = f"there is no file {path}"
        elif isinstance(outline, Problem):
            missing[test] = outline
        elif outline and not outline.may_define(name) and is_test_module(project, path):
            missing[test] = f"{path} has no test `{name}`"
    return missing
