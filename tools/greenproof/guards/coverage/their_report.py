"""Which files the project's own coverage report leaves out altogether, and why."""

import os
import posixpath
import re
from typing import Literal

from msgspec import Struct

from greenproof.core.finding import Place
from greenproof.core.measuring.collector import import_names
from greenproof.core.measuring.patterns import first_match
from greenproof.core.project import Project
from greenproof.formats.layout import source_entries
from greenproof.guards.coverage.measurement import Measurement
from greenproof.guards.coverage.their_settings import their_settings

_USUAL_NAME = re.compile(r"[^.#~!$@%^&*()+=,]+\.pyw?")  # coverage.py takes others for an editor's litter


class Cause(Struct, frozen=True):
    """What keeps code out of that report."""

    kind: Literal["pragma", "pattern", "omit", "unseen"]
    name: str  # in words
    place: Place
    written: str = ""  # its text in the settings


class TheirReport:
    def __init__(self, project: Project, measurement: Measurement) -> None:
        self.project, self.evidence, self.theirs = project, measurement.evidence, their_settings(project)
        self.root = os.path.realpath(project.root)
        modules = import_names(list(measurement.sources))
        self.folders = source_entries(project, project.settings.coverage.source)
        if self.theirs.source:
            self.folders = [project.relative(project.root / entry) for entry in self.theirs.source]
            for package in (entry.replace(".", "/") for entry in self.theirs.source):
                if path := modules.get(f"{package}/__init__.py") or modules.get(f"{package}.py"):
                    self.folders.append(path.removesuffix("/__init__.py"))

    def _is_found_unimported(self, path: str, folder: str) -> bool:
        parents = (path[:slash] for slash in range(len(folder) + 1, len(path)) if path[slash] == "/")
        in_packages = all(self.project.is_file(f"{parent}/__init__.py") for parent in parents)
        return (self.theirs.namespace_packages or in_packages) and bool(
            _USUAL_NAME.fullmatch(posixpath.basename(path))
        )

    def why_left_out(self, path: str) -> Cause | None:
        full, theirs = f"{self.root}/{path}", self.theirs
        if omit := first_match(full, theirs.run_omit + theirs.report_omit, self.root):
            return Cause("omit", f"the omit `{omit}`", Place(path), omit)
        if include := next((i for i in theirs.includes if not first_match(full, i, self.root)), None):
            return Cause("omit", f"the include `{', '.join(include)}`", Place(path), include[0])
        holders = [f.removeprefix(".") for f in self.folders if f == "." or f"{path}/".startswith(f"{f}/")]
        if not holders:
            return Cause("omit", f"the source `{', '.join(theirs.source)}`", Place(path), theirs.source[0])
        packed = self.evidence.arcs[path]
        has_run = len(packed) > 1  # an empty list packs into one byte
        if has_run or (packed and self.evidence.own_files):
            return None
        if self.evidence.own_files or not any(self._is_found_unimported(path, f) for f in holders):
            return Cause("unseen", f"the unseen file {path}", Place(path))
        return None
