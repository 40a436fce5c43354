"""Which lines ask for the variables that the guard removed."""

import contextlib
import os
from collections.abc import Callable
from typing import Any, NamedTuple

from greenproof.sandbox.layer import callers
from greenproof.sandbox.plan import Plan

Line = tuple[str, int]
_ENVIRON_CODE = ("<frozen os>", "<frozen _collections_abc>")


class Read(NamedTuple):
    name: str
    stack: tuple[Line, ...]  # innermost first

    @property
    def file(self) -> str:
        """The one whose own code asked."""
        return next((path for path, _ in self.stack if path not in _ENVIRON_CODE), "<unknown>")


class _Watched(dict[Any, Any]):
    """Stands in for the store behind `os.environ`. Only a miss costs anything."""

    on_miss: Callable[[str], None]

    def __missing__(self, key: str | bytes) -> Any:
        self.on_miss(os.fsdecode(key))
        raise KeyError(key)


def _use_store(store: dict[Any, Any], content: dict[Any, Any]) -> None:
    store.clear()
    store.update(content)
    for view in filter(lambda view: view is not None, (os.environ, getattr(os, "environb", None))):
        vars(view)["_data"] = store


class RemovedReads:
    def __init__(self, plan: Plan, cleanup: contextlib.ExitStack) -> None:
        self.removed = set(plan.removed) - {callers.TEST_VARIABLE}
        self.by_test: dict[str, set[Read]] = {}  # "" is for those outside a test
        self.by_line: dict[str, dict[int, set[Read]]] = {}  # by each file and line of its stack
        if self.removed:
            original, watched = vars(os.environ)["_data"], _Watched()
            watched.on_miss = self._note
            _use_store(watched, original)
            cleanup.callback(_use_store, original, watched)

    def _note(self, name: str) -> None:
        if name in self.removed:
            read = Read(name, tuple((frame.f_code.co_filename, frame.f_lineno) for frame in callers.frames()))
            self.by_test.setdefault(callers.current_test(), set()).add(read)
            for path, line in read.stack:
                self.by_line.setdefault(path, {}).setdefault(line, set()).add(read)

    def during(self, test: str) -> list[Read]:
        return list(self.by_test.get(test, ()))

    def through(self, path: str, lines: range) -> set[Read]:
        in_file = self.by_line.get(path, {})
        return set[Read]().union(*(in_file[line] for line in lines if line in in_file))
