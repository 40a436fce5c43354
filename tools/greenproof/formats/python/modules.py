"""Which file of a project an import means."""

import itertools
import posixpath
import sys
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from greenproof.core.files import read_bytes
from greenproof.core.finding import Unjudged

# A project may have files of these names, and its imports still mean the installed package.
_NEVER_LOCAL = frozenset({*sys.stdlib_module_names, "pytest", "testcontainers"})


def _shared_length(first: str, second: str) -> int:
    pairs = zip(first.split("/"), second.split("/"), strict=False)
    return sum(1 for _ in itertools.takewhile(lambda pair: pair[0] == pair[1], pairs))


def _stem(path: str) -> str:
    return f"/{path}".removesuffix(".py").removesuffix("/__init__")


def last_part(importer: str, name: str) -> str:
    """The module's own name: `b` for `a.b`, and the folder's name for `.`."""
    return name.rpartition(".")[2] or posixpath.basename(_absolute(importer, name))


def _absolute(importer: str, relative: str) -> str:
    dotted = relative.lstrip(".")
    above = "/.." * (len(relative) - len(dotted))
    return posixpath.normpath(f"/{importer}{above}/{dotted.replace('.', '/')}").rstrip("/")


def may_be_local(name: str) -> bool:
    return name.partition(".")[0] not in _NEVER_LOCAL


class ModuleIndex:
    def __init__(self, paths: Iterable[str]) -> None:
        self.paths = set(paths)
        self._by_name: dict[str, list[str]] = defaultdict(list)
        for path in sorted(self.paths):
            self._by_name[_stem(path).rpartition("/")[2]].append(path)

    def named(self, name: str) -> list[str]:
        """The modules and packages of this name, in any folder."""
        return self._by_name.get(name, [])

    def matching(self, importer: str, name: str) -> list[str]:
        """Every file that has this name under some `sys.path`."""
        paths = self.named(last_part(importer, name))
        if name.startswith("."):
            return [path for path in paths if _stem(path) == _absolute(importer, name)]
        return [path for path in paths if _stem(path).endswith("/" + name.replace(".", "/"))]

    def find(self, importer: str, name: str) -> str | None:
        """The nearest file that fits."""
        paths = self.matching(importer, name) if may_be_local(name) else []
        fitting = (path for path in paths if name.startswith(".") or self._may_be_on_path(path, name))
        return max(fitting, key=lambda path: _shared_length(path, importer), default=None)

    def _may_be_on_path(self, path: str, name: str) -> bool:
        """A folder on `sys.path` is not itself a package, unless it is a test folder."""
        folder = _stem(path)[1 : -len(name) - 1]
        return f"{folder}/__init__.py" not in self.paths or posixpath.basename(folder) in ("test", "tests")


class Sources(ModuleIndex):
    """An index that also reads the files. Unlike a project, it can be sent to another process."""

    def __init__(self, root: Path, paths: Iterable[str]) -> None:
        super().__init__(paths)
        self._root = root
        self._data: dict[str, bytes] = {}

    def data(self, path: str) -> bytes:
        """Empty for a file that cannot be read, about which nothing is then known."""
        if path not in self._data:
            try:
                self._data[path] = read_bytes(self._root, path)
            except Unjudged:
                self._data[path] = b""
        return self._data[path]
