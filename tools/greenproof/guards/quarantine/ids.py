"""Whether an id names a test, and which one was meant if it does not."""

from collections.abc import Iterable

from greenproof.core.finding import Place, Problem, Unjudged
from greenproof.core.project import Project
from greenproof.core.suggest import did_you_mean
from greenproof.formats.pytest_config import is_test_module
from greenproof.formats.register import covers, without_parameters
from greenproof.formats.suite.files import default_modules, python_sources
from greenproof.formats.suite.outline import Outline
from greenproof.guards.reading import outlines


def _known_ids(project: Project, paths: Iterable[str]) -> list[str]:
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
    return did_you_mean(test, _known_ids(project, moved + near) or _known_ids(project, modules[:50]))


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


def _unknown_test(project: Project, test: str, why: str, hint: str = "") -> Unjudged:
    path = test.partition("::")[0]
    place = Place(path) if project.is_file(path) else None
    return Unjudged(f"unknown test {test}: {why}", place, hint or nearest_id(project, test))


def refuse_missing(project: Project, test: str) -> None:
    if "::" not in test:
        raise _unknown_test(project, test, "an id names one test, as in tests/test_api.py::test_login")
    why = missing_tests(project, [test]).get(test)
    if isinstance(why, Problem):
        raise Unjudged(why.cause, why.place, why.fix)
    if why:
        raise _unknown_test(project, test, why)


def refuse_uncollected(project: Project, test: str) -> None:
    """Only pytest knows parameters and generated tests, so it is asked when no recorded run has said."""
    refuse_missing(project, test)
    path = test.partition("::")[0]
    if path.endswith(".py") and test in _known_ids(project, [path]):
        return
    from greenproof.guards.quarantine.history import recent_sessions  # `check` needs neither
    from greenproof.guards.quarantine.reruns import collected_ids

    if any(covers(test, ran) for session in recent_sessions(project) for ran in session.outcomes):
        return
    ids = collected_ids(project, path)
    if ids and not any(covers(test, other) for other in ids):
        raise _unknown_test(project, test, "pytest does not collect it", did_you_mean(test, ids))
