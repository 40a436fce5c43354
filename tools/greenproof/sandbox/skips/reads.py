"""Which lines ask for the variables that the guard removed."""

import contextlib
import os
from collections.abc import Callable
from typing import Any

from greenproof.sandbox.layer import callers
from greenproof.sandbox.plan import Plan
from greenproof.sandbox.skips.causes import Read, SkipCauses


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
        self.reads: set[Read] = set()
        self.causes = SkipCauses(plan, self.removed, self.reads)
        if self.removed:
            original, watched = vars(os.environ)["_data"], _Watched()
            watched.on_miss = self._note
            _use_store(watched, original)
            cleanup.callback(_use_store, original, watched)

    def _note(self, name: str) -> None:
        if name in self.removed:
            lines = tuple((frame.f_code.co_filename, frame.f_lineno) for frame in callers.frames())
            self.reads.add(Read(name, callers.current_test(), lines))
