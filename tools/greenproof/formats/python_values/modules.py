"""A project's Python files: searched as bytes, and parsed only when they matter."""

import functools
import posixpath
from collections import defaultdict

from greenproof.core.finding import Problem, Unjudged
from greenproof.core.project import Project
from greenproof.formats.python_values.scopes import Module


def _shared_length(first: str, second: str) -> int:
    return len(posixpath.commonprefix([first.split("/"), second.split("/")]))


class Modules:
    def __init__(self, project: Project) -> None:
        self.project = project
        self.problems: list[Problem] = []
        self.contents: dict[str, bytes] = {}
        self._parsed: dict[str, Module | None] = {}
        for path in project.files:
            if path.endswith(".py") and "{{" not in path:
                try:
                    self.contents[path] = project.data(path)
                except Unjudged as error:
                    self.problems.append(error.problem)

    def parsed(self, path: str) -> Module | None:
        """None when the file cannot be parsed, which is then among the problems."""
        if path not in self._parsed:
            try:
                self._parsed[path] = Module(self.project, path)
            except Unjudged as error:
                self._parsed[path] = None
                self.problems.append(error.problem)
        return self._parsed[path]

    def mentioning(self, *words: str) -> list[Module]:
        """The modules whose text holds all the words."""
        needles = [word.encode() for word in words]
        paths = [path for path, data in self.contents.items() if all(needle in data for needle in needles)]
        return [module for module in map(self.parsed, paths) if module]

    @functools.cached_property
    def _by_last_name(self) -> dict[str, list[tuple[str, str]]]:
        """Each module's path without `.py` or `/__init__.py`, and its path."""
        found = defaultdict(list)
        for path in self.contents:
            stem = f"/{path}".removesuffix(".py").removesuffix("/__init__")
            found[posixpath.basename(stem)].append((stem, path))
        return found

    def find(self, importer: str, name: str) -> Module | None:
        """The nearest file that an import can mean. A folder on `sys.path` is not itself a package."""
        dotted = name.lstrip(".")
        level, tail = len(name) - len(dotted), "/" + dotted.replace(".", "/")
        if level:
            wanted = posixpath.normpath(f"/{importer}" + "/.." * level + tail).rstrip("/")
            paths = [path for stem, path in self._by_last_name[posixpath.basename(wanted)] if stem == wanted]
        else:
            paths = [
                path
                for stem, path in self._by_last_name[posixpath.basename(tail)]
                if stem.endswith(tail)
                and (stem == tail or f"{stem[1 : -len(tail)]}/__init__.py" not in self.contents)
            ]
        return self.parsed(max(paths, key=lambda path: _shared_length(path, importer))) if paths else None

    def conftests(self, path: str) -> list[Module]:
        """Nearest first."""
        parts = path.split("/")
        paths = ("/".join([*parts[:depth], "conftest.py"]) for depth in reversed(range(len(parts))))
        return [module for each in paths if each in self.contents and (module := self.parsed(each))]
