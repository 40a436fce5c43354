"""Which files are test code: test modules, conftests, and the helpers in test folders that they import."""

import fnmatch
import functools
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from greenproof.core.cache import cached_map
from greenproof.core.finding import Problem, Unjudged
from greenproof.core.globs import path_matches
from greenproof.core.project import Project
from greenproof.formats.pytest_config import (
    LIKE_TEST_FOLDER,
    SAMPLE_FOLDER,
    Naming,
    is_entered,
    is_run_by_name,
    is_test_module,
    is_unittest_module,
    pytest_config,
)
from greenproof.guards.hygiene.scanned import Scan, scan


def _any_of(patterns: Iterable[str]) -> re.Pattern[str]:
    return re.compile("|".join(map(fnmatch.translate, patterns)) or "(?!)")


def _ignored_by_options(words: list[str]) -> Iterator[str]:
    for word, following in zip(words, [*words[1:], ""], strict=False):
        option, _, value = word.partition("=")
        if option in ("--ignore", "--ignore-glob"):
            yield value or following


class Suite:
    def __init__(self, project: Project) -> None:
        self._project, self._config = project, pytest_config(project)
        self.scans: dict[str, Scan] = {}
        self.shared: set[str] = set()  # the files whose functions others can use
        self.collected: set[str] = set()  # the test modules that a bare `pytest` reads
        self.problems: list[Problem] = []
        self.samples: list[Problem] = []  # files that do not parse, and are not meant to
        self._python = [path for path in project.files if path.endswith(".py")]
        self._add_conftests()
        self._add_test_modules()
        self._add_helpers()

    def _scan(self, cache: str, paths: Iterable[str], naming: Naming | None = None) -> Iterator[Problem]:
        jobs = []
        for path in paths:
            try:
                jobs.append((path, self._project.data(path), naming))
            except Unjudged as error:
                yield error.problem
        results = cached_map(self._project.root, f"hygiene-{cache}", scan, jobs, Scan) if jobs else []
        for (path, *_), result in zip(jobs, results, strict=True):
            if isinstance(result, Problem):
                yield result
            else:
                self.scans[path] = result

    def _sort_problems(self, problems: Iterable[Problem]) -> None:
        for problem in problems:
            path = problem.place.path if problem.place else ""
            needed = self._is_entered(path) and not SAMPLE_FOLDER.search(path)
            (self.problems if needed else self.samples).append(problem)

    @functools.cached_property
    def _ignored(self) -> re.Pattern[str]:
        patterns = list(_ignored_by_options(self._config.words("addopts")))
        for path, found in self.scans.items():
            patterns += (posixpath.join(posixpath.dirname(path), ignore) for ignore in found.ignores)
        return _any_of(posixpath.normpath(pattern) + rest for pattern in patterns for rest in ("", "/*"))

    @functools.cached_property
    def _testpaths(self) -> list[str]:
        return self._config.words("testpaths") or ["."]

    def _is_entered(self, path: str) -> bool:
        is_named = path_matches(path, self._testpaths) and not self._ignored.match(path)
        return is_named and is_entered(self._project, posixpath.dirname(path))

    def _is_real(self, path: str) -> bool:
        return is_run_by_name(path) or self._is_entered(path)

    def _add_conftests(self) -> None:
        paths = [path for path in self._python if posixpath.basename(path) == "conftest.py"]
        problems = list(self._scan("conftests", paths))
        self._sort_problems(problems)
        self.scans = {p: found for p, found in self.scans.items() if self._is_real(p) or "/" not in p}
        self.shared.update(self.scans)

    def _add_test_modules(self) -> None:
        named = {path for path in self._python if is_test_module(self._project, path)} - self.shared
        by_unittest = set(filter(is_unittest_module, self._python)) - named
        paths = sorted(filter(self._is_real, named | by_unittest))
        self._sort_problems(self._scan("tests", paths, self._config.naming))
        for path in self.scans.keys() & paths:
            found = self.scans[path]
            if path in by_unittest:  # only its classes hold tests
                found.tests = [title for title in found.tests if "::" in title]
                found.silent = [test for test in found.silent if "::" in test.title]
            if not (found.tests or found.inherited or (path in named and LIKE_TEST_FOLDER.search(path))):
                del self.scans[path]  # product code with a name like `ab_test.py`
            elif path in named and self._is_entered(path):
                self.collected.add(path)

    def _test_code_by_module(self) -> dict[str, list[str]]:
        """Each file under every dotted name that some `sys.path` would give it."""
        folders = {path[: match.end()] for path in self.scans if (match := LIKE_TEST_FOLDER.search(path))}
        inside = tuple(folders)
        modules = defaultdict(list)
        for path in self._python:
            if path in self.scans or path.startswith(inside):
                parts = path.removesuffix(".py").removesuffix("/__init__").split("/")
                for start in range(len(parts)):
                    modules[".".join(parts[start:])].append(path)
        return modules

    def _add_helpers(self) -> None:
        modules, new = self._test_code_by_module(), list(self.scans)
        seen = set(new)
        for depth in range(len(self._python)):
            names = {name.lstrip(".") for path in new for name in self.scans[path].imports}
            names.update([name.rpartition(".")[0] for name in names])
            imported = {path for name in names & modules.keys() for path in modules[name]}
            unread = sorted(imported - seen)
            seen |= imported
            # A test may import a module to see it fail, so one that does not parse stops nothing.
            self.samples += self._scan(f"helpers-{depth}", unread)
            self.shared |= imported & self.scans.keys()
            if not (new := [path for path in unread if path in self.scans]):
                return
