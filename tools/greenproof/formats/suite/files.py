"""Which files are test code: test modules, conftests, and the helpers in test folders that they import."""

import fnmatch
import functools
import posixpath
import re
from collections.abc import Callable, Iterable, Iterator

from greenproof.core.finding import Problem
from greenproof.core.globs import path_matches
from greenproof.core.locate import PROJECT_MARKERS
from greenproof.core.project import Project, once
from greenproof.formats.pytest_config import (
    folders_of,
    folders_with,
    is_entered,
    is_test_module,
    pytest_config,
    test_modules,
)
from greenproof.formats.python.modules import Sources
from greenproof.formats.suite.outline import Outline, Role

# Takes a name for the batch, under which it is cached, and the role of each file.
Read = Callable[[str, dict[str, Role]], dict[str, Outline | Problem]]
_TEST_FOLDER = re.compile(r"(^|/)tests?/")
_LIKE_TEST_FOLDER = re.compile(r"(^|/)(tests?|testing|e2e|\w+_tests?|tests_\w+)/")
_SAMPLE_FOLDER = re.compile(
    r"(^|[/_-])(fixture|(test)?data|sample|example|template|snapshot|resource|asset|corpus|case|script)s?"
    r"([_-]\w+)?/|\{\{"
)


@once
def python_sources(project: Project) -> Sources:
    return Sources(project.root, (path for path in project.files if path.endswith(".py")))


@once
def default_modules(project: Project) -> list[str]:
    """The test modules under `testpaths`. pytest falls back on the whole folder when there are none."""
    return test_modules(project) or [path for path in project.files if is_test_module(project, path)]


@once
def expected_modules(project: Project) -> list[str]:
    """The files whose tests some run must execute: under `testpaths`, else in the test folders."""
    testpaths = pytest_config(project).words("testpaths")
    named = {posixpath.normpath(path).partition("/")[0] for path in testpaths}
    nested = {
        f for f in folders_with(project, PROJECT_MARKERS) if not (f in named and _TEST_FOLDER.match(f"{f}/"))
    }
    paths = [path for path in default_modules(project) if nested.isdisjoint(folders_of(path))]
    if any(path_matches(path, testpaths) for path in paths):
        return paths
    visible = [path for path in paths if not path.startswith(".")]
    return list(filter(_TEST_FOLDER.search, visible)) or [path for path in visible if "/" not in path]


def _option_values(words: list[str], *options: str) -> Iterator[str]:
    for word, following in zip(words, [*words[1:], ""], strict=False):
        option, _, value = word.partition("=")
        if option in options:
            yield value or following


class Suite:
    def __init__(self, project: Project, read: Read) -> None:
        self._project, self._read, self._sources = project, read, python_sources(project)
        self._addopts = pytest_config(project).words("addopts")
        testpaths = pytest_config(project).words("testpaths")
        self._testpaths = testpaths if testpaths and test_modules(project) else ["."]
        self.outlines: dict[str, Outline] = {}
        self.modules: list[str] = []  # the files that tests are collected from
        self.shared: set[str] = set()  # the files whose functions others can use
        self.problems: list[Problem] = []
        self.samples: list[Problem] = []  # files that do not parse, and are not meant to
        self._with_conftest: set[str] = set()
        self._add_conftests()
        self._add_modules()
        self._add_helpers()

    def _add(self, batch: str, roles: dict[str, Role]) -> dict[str, Problem]:
        results = self._read(batch, roles) if roles else {}
        self.outlines |= {path: found for path, found in results.items() if isinstance(found, Outline)}
        return {path: found for path, found in results.items() if isinstance(found, Problem)}

    def _sort(self, problems: dict[str, Problem]) -> None:
        for path, problem in problems.items():
            is_needed = self.is_collected(path) and not _SAMPLE_FOLDER.search(path)
            (self.problems if is_needed else self.samples).append(problem)

    @functools.cached_property
    def _ignored(self) -> re.Pattern[str]:
        patterns = list(_option_values(self._addopts, "--ignore", "--ignore-glob"))
        for path, outline in self.outlines.items():
            patterns += (posixpath.join(posixpath.dirname(path), ignore) for ignore in outline.ignores)
        globs = (posixpath.normpath(pattern) + rest for pattern in patterns for rest in ("", "/*"))
        return re.compile("|".join(map(fnmatch.translate, globs)) or "(?!)")

    def is_collected(self, path: str) -> bool:
        """Whether a bare `pytest` gets to the file."""
        is_named = path_matches(path, self._testpaths) and not self._ignored.match(path)
        return is_named and is_entered(self._project, posixpath.dirname(path))

    def _is_run(self, path: str) -> bool:
        """Tests that a bare `pytest` leaves out are still run by name, unless they are samples."""
        is_likely = _LIKE_TEST_FOLDER.search(path) or path.endswith("/tests.py")
        is_likely = is_likely or ("/" in path and posixpath.dirname(path) in self._with_conftest)
        return bool(is_likely and not _SAMPLE_FOLDER.search(path)) or self.is_collected(path)

    def _add_conftests(self) -> None:
        paths = [path for path in self._sources.named("conftest") if path.endswith("conftest.py")]
        self._sort(self._add("conftests", dict.fromkeys(paths, "helper")))
        for path in list(self.outlines):
            if is_entered(self._project, posixpath.dirname(path)) and not _SAMPLE_FOLDER.search(path):
                self._with_conftest.add(posixpath.dirname(path))
        self.outlines = {
            path: found for path, found in self.outlines.items() if self._is_run(path) or "/" not in path
        }
        self.shared.update(self.outlines)

    def _add_modules(self) -> None:
        roles: dict[str, Role] = {}
        for path in sorted(self._sources.paths - self.shared):
            is_named = is_test_module(self._project, path)
            if (is_named or posixpath.basename(path).startswith("test")) and self._is_run(path):
                roles[path] = "module" if is_named else "unittest"
        self._sort(self._add("modules", roles))
        for path in (path for path in roles if path in self.outlines):
            if self.outlines[path].functions or (roles[path] == "module" and _LIKE_TEST_FOLDER.search(path)):
                self.modules.append(path)
            else:
                del self.outlines[path]  # product code with a name like `ab_test.py`, or a helper

    def _imported_by(self, paths: Iterable[str], folders: tuple[str, ...]) -> set[str]:
        """What they import from test code, and their plugins wherever those are."""
        wanted, plugins = set[tuple[str, str]](), {("", name) for name in _option_values(self._addopts, "-p")}
        for path in paths:
            plugins.update((path, name) for name in self.outlines[path].plugins)
            wanted.update((path if name[0] == "." else "", name) for name in self.outlines[path].imports)
        # `from a import b` imports `a`, and may import `a.b`.
        wanted |= {(path, re.sub(r"(?<=\w)\.[^.]+$|(?<=\.)[^.]+$", "", name)) for path, name in wanted}
        found = {path for importer, name in wanted for path in self._sources.matching(importer, name)}
        found = {path for path in found if path in self.outlines or path.startswith(folders)}
        return found.union(filter(None, (self._sources.find(*plugin) for plugin in plugins)))

    def _add_helpers(self) -> None:
        folders = {path[: match.end()] for path in self.outlines if (match := _LIKE_TEST_FOLDER.search(path))}
        new, seen, depth = list(self.outlines), set(self.outlines), 0
        while new:
            imported = self._imported_by(new, tuple(folders))
            unread = sorted(imported - seen)
            # A test may import a module to see it fail, so one that does not parse stops nothing.
            self.samples += self._add(f"helpers-{depth}", dict.fromkeys(unread, "helper")).values()
            self.shared |= imported & self.outlines.keys()
            new, seen, depth = [path for path in unread if path in self.outlines], seen | imported, depth + 1
