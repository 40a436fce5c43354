"""The outside of a measured run: the settings that its processes get, and the data that they leave."""

import base64
import contextlib
import functools
import json
import os
import posixpath
import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from greenproof.core import measuring
from greenproof.core.arcs import Arcs, merge, read_coverage_file
from greenproof.core.finding import Unjudged
from greenproof.core.measuring.patterns import literal
from greenproof.core.project import Project

_INSTALLED = re.compile(r".*/(?:site|dist)-packages/(.+)")


def installed_name(path: str) -> str | None:
    """`app/core.py`, for a file that `pip install .` copied."""
    match = _INSTALLED.fullmatch(path.replace("\\", "/"))
    return match[1] if match else None


def import_names(source: list[str]) -> dict[str, str]:
    """Each source file, by the name that it would have in site-packages."""
    files, names = set(source), {}
    for path in source:
        parts = path.split("/")
        packages = (i for i in range(len(parts) - 1) if "/".join([*parts[: i + 1], "__init__.py"]) in files)
        first = 1 if parts[0] == "src" and "src/__init__.py" not in files else next(packages, 0)
        names["/".join(parts[first:])] = path
    return names


class Collector:
    def __init__(self, project: Project, source: list[str], folder: Path) -> None:
        self.project, self.source, self.folder = project, source, folder
        self.raw = folder / "raw"
        self.outer = dict(measuring.scope)  # of a run that this one is a part of
        self.warnings: list[str] = []

    def _scope(self, entries: list[str]) -> dict[str, Any]:
        real = [os.path.realpath(self.project.root / entry) for entry in entries]
        inside = tuple(path + os.sep for path in real)
        real += [path for path in self._real_names(self.source) if not (path + os.sep).startswith(inside)]
        tops = sorted({name.partition("/")[0] for name in import_names(self.source)})
        places = [*map(literal, real), *(f"*/*-packages/{literal(top)}" for top in tops)]
        ours = {
            "include": [place + below for place in places for below in ("", "/*")],
            "folders": [os.path.dirname(path) if os.path.isfile(path) else path for path in real],
            "packages": [name for top in tops if (name := posixpath.splitext(top)[0]).isidentifier()],
        }
        merged = {
            key: list(dict.fromkeys([*values, *self.outer.get(key, ())])) for key, values in ours.items()
        }
        return {"data": str(self.raw), **merged}

    def variables(self, entries: list[str]) -> dict[str, str]:
        """The environment in which each Python process measures itself."""
        scope = self._scope(entries)
        settings = {  # in the form that coverage.py gives its own children. Loading it would delay the run
            "data_file": str(self.raw / "data"),
            "parallel": True,
            "branch": True,
            "run_include": scope["include"],
            "disable_warnings": ["no-data-collected", "no-ctracer", "trace-changed"],
            "plugins": [measuring.__name__],
            "plugin_options": {measuring.__name__: scope},
        }
        config = base64.b64encode(json.dumps(settings).encode()).decode()
        self.raw.mkdir()
        (self.folder / measuring.CONFIG_FILE).write_text(config, encoding="ascii")
        return {measuring.CONFIG_VARIABLE: config}

    def _real_names(self, source: list[str]) -> dict[str, str]:
        real_folder = functools.cache(lambda folder: os.path.realpath(self.project.root / folder))
        files = (os.path.join(real_folder(folder), name) for folder, name in map(posixpath.split, source))
        real = (os.path.realpath(file) if os.path.islink(file) else file for file in files)
        return dict(zip(real, source, strict=True))

    def _recorded(self, files: list[Path]) -> Iterator[tuple[str, bytes]]:
        for file in files:
            try:
                yield from (read_coverage_file(str(file)) or {}).items()
            except Unjudged:
                self.warnings.append("a process was killed while it saved its coverage, which is lost")

    def _original(self, copy: str, originals: dict[str, str]) -> str | None:
        path = originals.get(installed_name(copy) or "")
        with contextlib.suppress(OSError):
            if path and Path(copy).read_bytes() == self.project.data(path):
                return path
        if path:
            self.warnings.append(f"the tests ran {copy}, which is not {path} as it is now: install it again")
        return None

    def collect(self, source: list[str]) -> Arcs | None:
        """The arcs of the files in `source`. None if no process measured itself."""
        files = [path for path in self.raw.glob("data.*") if not path.name.endswith("-journal")]
        names, originals = self._real_names(source), import_names(source)
        found = merge(self._recorded(files))
        named = ((names.get(real) or self._original(real, originals), arcs) for real, arcs in found.items())
        arcs = merge((path, packed) for path, packed in named if path)
        for file in files if self.outer else ():
            with contextlib.suppress(OSError):
                shutil.move(file, self.outer["data"])
        shutil.rmtree(self.raw, ignore_errors=True)
        (self.folder / measuring.CONFIG_FILE).unlink(missing_ok=True)
        return arcs if files else None
