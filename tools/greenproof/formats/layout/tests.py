"""Telling tests, and the helpers around them, from product code."""

import posixpath
import re
from collections.abc import Iterator

from greenproof.core.project import Project, once
from greenproof.formats.pytest_config import is_named, is_test_module, pytest_config

_TEST_FOLDERS = frozenset({"test", "tests", "testing", "e2e", "unit_tests", "integration_tests"})
_TOP_TEST_FOLDER = re.compile(r"t|specs?|tests?[-_].*|.*[-_]tests?")
_FUNCTION = re.compile(r"^[ \t]*(?:async )?def (\w+)", re.MULTILINE)
_CLASS = re.compile(r"^[ \t]*class (\w+)", re.MULTILINE)


@once
def is_test(project: Project, path: str) -> bool:
    """By content as well as name: `ab_test.py` is product code."""
    name = posixpath.basename(path)
    if name == "conftest.py":
        return True
    if name != "tests.py" and not is_test_module(project, path):
        return False
    text, naming = project.data(path).decode("utf-8-sig", errors="replace"), pytest_config(project).naming
    if any(is_named(found[1], ("test", *naming.functions)) for found in _FUNCTION.finditer(text)):
        return True
    # A class can inherit all its tests. pytest collects none that has a constructor, as a `TestClient` does.
    return "def __init__" not in text and any(is_named(name, naming.classes) for name in _CLASS.findall(text))


def _test_folders(test: str) -> Iterator[str]:
    """The folders that hold this test and are named for that. `numpy/testing/` has tests of its own."""
    *parts, name = test.split("/")
    for depth, part in enumerate(parts):
        has_own_tests = name == "tests.py" or "tests" in parts[depth + 1 :]
        is_named_so = part in _TEST_FOLDERS or (depth == 0 and _TOP_TEST_FOLDER.fullmatch(part))
        if part == "tests" or (is_named_so and not has_own_tests):
            yield "/".join(parts[: depth + 1])


def tests_among(project: Project, paths: list[str]) -> dict[str, str]:
    """Each test or helper, with the outermost folder of tests that holds it, or else with its own path.

    A folder goes with the tests only if it holds one: `django/test/` is product code.
    """
    tests = {path: path for path in paths if is_test(project, path)}
    folders = {folder for test in tests for folder in _test_folders(test)}
    for path in paths if folders else ():
        parents = (path[: slash.start()] for slash in re.finditer("/", path))
        if folder := next(filter(folders.__contains__, parents), None):
            tests[path] = folder
    return tests
