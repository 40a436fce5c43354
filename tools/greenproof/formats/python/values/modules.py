"""A project's Python files: searched as bytes, and parsed only when they matter."""

import functools
import os
import re
from collections import defaultdict
from collections.abc import Iterable

from greenproof.core.finding import Problem, Unjudged
from greenproof.core.project import Project
from greenproof.formats.python.modules import ModuleIndex
from greenproof.formats.python.values.scopes import Module

_SEARCHES_BEFORE_INDEX = 100  # which take about as long as making an index of all words


class Modules:
    def __init__(self, project: Project, contents: dict[str, bytes]) -> None:
        self.project, self.contents = project, contents
        self.problems: list[Problem] = []
        self._searches = 0
        self._parsed: dict[str, Module | Problem] = {}

    def _parse(self, path: str) -> Module | Problem:
        if path not in self._parsed:
            try:
                self._parsed[path] = Module(self.project, path)
            except Unjudged as error:
                self._parsed[path] = error.problem
        return self._parsed[path]

    def parsed(self, paths: Iterable[str]) -> list[Module]:
        """A file that cannot be parsed is put among the problems."""
        results = [self._parse(path) for path in paths]
        self.problems += [result for result in results if isinstance(result, Problem)]
        return [result for result in results if isinstance(result, Module)]

    def mentioning(self, *words: str, home: Module | None = None) -> list[Module]:
        """The modules whose text holds all the words, and that may import them from `home`.

        A word is an identifier, in which `[-_]` stands for either sign.
        """
        self._searches += 1
        paths: Iterable[str] = self.contents
        if self._searches > _SEARCHES_BEFORE_INDEX and words[0].isidentifier():
            paths, words = self._by_word[words[0].encode()], words[1:]
        for word in (word.encode() for word in words):
            start, whole = word.partition(b"[")[0], re.compile(rb"%s(?<!\w%s)(?!\w)" % (word, word))
            paths = [p for p in paths if start in self.contents[p] and whole.search(self.contents[p])]
        return self.parsed(path for path in paths if not home or self._may_import(path, home.path))

    @functools.cached_property
    def _by_word(self) -> dict[bytes, list[str]]:
        found = defaultdict(list)
        for path, data in self.contents.items():
            for word in set(re.findall(rb"[\w\x80-\xff]+", data)):
                found[word].append(path)
        return found

    def _may_import(self, path: str, home: str) -> bool:
        """It names the module or a package above it, or imports relatively, or is given fixtures by it."""
        names = b"|".join(re.escape(os.fsencode(name)) for name in home.removesuffix(".py").split("/"))
        statement = rb"(?:from|import)\s+(?:\.|(?:\w+\.)*(?:%s)\b)" % names
        return path == home or home.endswith("conftest.py") or bool(re.search(statement, self.contents[path]))

    @functools.cached_property
    def _index(self) -> ModuleIndex:
        return ModuleIndex(self.contents)

    def find(self, importer: str, name: str) -> Module | None:
        """None for a file that cannot be parsed too, so that what it holds is unknown."""
        path = None if name == "docker" else self._index.find(importer, name)
        found = self._parse(path) if path else None
        return found if isinstance(found, Module) else None

    def conftests(self, path: str) -> list[Module]:
        """Nearest first."""
        parts = path.split("/")
        paths = ("/".join([*parts[:depth], "conftest.py"]) for depth in reversed(range(len(parts))))
        return self.parsed(each for each in paths if each in self.contents)
