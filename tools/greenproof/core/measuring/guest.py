"""A measurement that the project started itself, through pytest-cov or `coverage run`.

Only one tracer records at a time. Ours does, and the guest gets the part that it asked for.
"""

import os
import sys
from typing import Any

from coverage import Coverage, CoverageData

from greenproof.core.measuring.patterns import first_match


class Guest:
    def __init__(self, coverage: Coverage) -> None:
        self.coverage, self.cwd = coverage, os.path.realpath(".")
        named = self.option("source") or []
        folders = [*filter(os.path.isdir, named), *self.option("source_dirs")]
        self.folders = [os.path.realpath(folder) for folder in folders]
        self.packages = [name for name in named if not os.path.isdir(name)] + self.option("source_pkgs")

    def option(self, name: str) -> Any:
        return self.coverage.get_option(f"run:{name}")

    def _places(self) -> tuple[str, ...]:
        places = [folder + os.sep for folder in self.folders]
        for module in filter(None, map(sys.modules.get, self.packages)):
            places += [os.path.realpath(folder) + os.sep for folder in getattr(module, "__path__", ())]
            places += map(os.path.realpath, filter(None, [getattr(module, "__file__", None)]))
        return tuple(places)

    def _wanted(self, paths: set[str]) -> list[str]:
        if self.folders or self.packages:
            places = self._places()
            paths = {path for path in paths if path.startswith(places)}
        elif include := self.option("include"):
            paths = {path for path in paths if first_match(path, include, self.cwd)}
        return [path for path in paths if not first_match(path, self.option("omit"), self.cwd)]

    def _name(self, path: str) -> str:
        return path.removeprefix(self.cwd + os.sep) if self.option("relative_files") else path

    def feed(self, ours: CoverageData, theirs: CoverageData) -> None:
        """Copy what the guest would have recorded: its files, by context, as lines or as arcs."""
        by_context: dict[str, list[str]] = {}
        for path in self._wanted(ours.measured_files()):
            for context in {name for names in ours.contexts_by_lineno(path).values() for name in names}:
                by_context.setdefault(context, []).append(path)
        for context, paths in by_context.items():
            ours.set_query_context(context)
            theirs.set_context("|".join(filter(None, [self.option("context"), context])))
            if self.option("branch"):
                theirs.add_arcs({self._name(path): ours.arcs(path) or [] for path in paths})
            else:
                theirs.add_lines({self._name(path): ours.lines(path) or [] for path in paths})
        ours.set_query_contexts(None)
