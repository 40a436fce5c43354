"""Test ids whose path is relative to the project, whatever pytest's rootdir is."""

import os
from pathlib import Path

import pytest


class TestIds:
    def __init__(self, root: Path) -> None:
        self.root = root
        self._paths: dict[Path, str] = {}

    def path(self, file: Path) -> str:
        if (known := self._paths.get(file)) is None:
            known = os.path.relpath(file, self.root)
            if known.startswith(".."):  # perhaps reached through a symlink
                known = os.path.relpath(os.path.realpath(file), os.path.realpath(self.root))
            known = self._paths[file] = known.replace(os.sep, "/")
        return known

    def of(self, node: pytest.Item | pytest.Collector) -> str:
        name = node.nodeid.partition("::")[2]
        if "@" in name and not name.endswith(node.name):  # xdist before 3.9 appends the group
            name = name[: name.rfind(f"{node.name}@") + len(node.name)]
        return f"{self.path(node.path)}::{name}" if name else self.path(node.path)

    def of_nodeid(self, rootdir: Path, nodeid: str) -> str:
        path, separator, name = nodeid.partition("::")
        return self.path(rootdir / path) + separator + name
