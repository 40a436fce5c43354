"""Whether an id names a test, and which one was meant if it does not."""

from collections.abc import Iterable

from greenproof.core.finding import Problem
from greenproof.core.project import Project
from greenproof.core.suggest import did_you_mean
from greenproof.formats.pytest_config import is_test_module
from greenproof.formats.register import without_parameters
from greenproof.formats.suite.files import default_modules, python_sources
from greenproof.formats.suite.outline import Outline
from greenproof.guards.reading import outlines


def known_ids(project: Project, paths: Iterable[str]) -> list[str]:
    found = outlines(project, paths, "near").items()
    return [f"{path}::{test.name}" for path, o in found if isinstance(o, Outline) for test in o.tests]


def nearest_id(project: Project, test: str) -> str:
    """A hint: a test of the same name in another file, else the closest in the closest files."""
    import difflib

    path, _, name = without_parameters(test).partition("::")
    function = f"def {name.rpartition('::')[2]}(".encode()
    modules, sources = default_modules(project), python_sources(project)
    moved = [module for module in modules if module != path and function in sources.data(module)]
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
