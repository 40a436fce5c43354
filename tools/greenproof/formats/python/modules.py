"""Which file of a project an import means."""

import posixpath
import sys
from collections import defaultdict
from collections.abc import Iterable

# A project may have files of these names, and its imports still mean the installed package.
_NEVER_LOCAL = frozenset({*sys.stdlib_module_names, "pytest", "testcontainers"})


def _shared_length(first: str, second: str) -> int:
    return len(posixpath.commonprefix([first.split("/"), second.split("/")]))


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

    def find(self, importer: str, name: str) -> str | None:
        """The nearest file that fits. A folder on `sys.path` is not itself a package."""
        if not may_be_local(name):
            return None
        paths = self.named(last_part(importer, name))
        if name.startswith("."):
            paths = [path for path in paths if _stem(path) == _absolute(importer, name)]
        else:
            tail = "/" + name.replace(".", "/")
            paths = [path for path in paths if self._is_importable_as(_stem(path), tail)]
        return max(paths, key=lambda path: _shared_length(path, importer), default=None)

    def _is_importable_as(self, stem: str, tail: str) -> bool:
        return stem == tail or (
            stem.endswith(tail) and f"{stem[1 : -len(tail)]}/__init__.py" not in self.paths
        )
