"""Writes to the working tree made from Python."""

import errno
import sys
from typing import Any

from greenproof.sandbox.layer import Layer, callers
from greenproof.sandbox.ledger import Entry, record
from greenproof.sandbox.unmocked import os
from greenproof.sandbox.writes.allowed import is_writable, leads_to_writable, within

# These write their own data at any time, also in the middle of a test.
_RECORDERS = ("coverage", "pytest_cov", "testmon", "allure_commons")
# For each event, the paths that it changes: the verb, the path's argument and that of its `dir_fd`.
_TARGETS: dict[str, list[tuple[str, int, int | None]]] = {
    "os.remove": [("delete", 0, 1)],
    "os.rmdir": [("delete", 0, 1)],
    "shutil.rmtree": [("delete", 0, 1)],
    "os.mkdir": [("create", 0, 2)],
    "os.rename": [("move", 0, 2), ("replace", 1, 3)],
    "os.link": [("create", 1, 3)],
    "os.symlink": [("create", 1, 2)],
    "os.truncate": [("change", 0, None)],
    "os.chmod": [("change", 0, 2)],
    "os.chown": [("change", 0, 3)],
    "os.utime": [("change", 0, 3)],
}
_FOLDER_EVENTS = ("os.mkdir", "os.rmdir", "shutil.rmtree")


def real_path(path: object, dir_fd: int | None, follow: bool) -> str | None:
    if not isinstance(path, str | bytes | os.PathLike):
        return None  # a descriptor, which was judged when it was opened
    try:
        text = os.fsdecode(path)
        if dir_fd is not None and dir_fd >= 0 and not os.path.isabs(text):
            folder = os.readlink(f"/proc/self/fd/{dir_fd}")
            if not follow and os.sep not in text and text not in ("", ".", ".."):
                return f"{folder.rstrip(os.sep)}{os.sep}{text}"  # real already, for each file of an `rmtree`
            text = os.path.join(folder, text)
        folder, name = os.path.split(text.rstrip(os.sep))
        if follow or name in ("", ".", ".."):
            return os.path.realpath(text)
        return os.path.join(os.path.realpath(folder), name)
    except (OSError, ValueError):
        return None


def _would_fail(verb: str, path: str) -> bool:
    """Such a call changes nothing, and code relies on its own error, as `makedirs` does."""
    if verb in ("delete", "move", "change"):
        return not os.path.lexists(path)
    return not os.path.isdir(os.path.dirname(path)) or (verb == "create" and os.path.lexists(path))


def is_recorder_at_work() -> bool:
    packages = (callers.package(frame) for frame in callers.frames())
    return next((name for name in packages if name not in sys.stdlib_module_names), "") in _RECORDERS


class Watcher:
    def __init__(self, layer: Layer) -> None:
        self._layer, self._plan = layer, layer.plan

    def judge(self, event: str, args: tuple[Any, ...]) -> OSError | None:
        if event == "open":
            return self._judge_open(*args)
        for verb, index, dir_fd in _TARGETS[event]:
            path = real_path(args[index], None if dir_fd is None else args[dir_fd], follow=verb == "change")
            if not path or not (name := within(self._plan.tree, path)):
                continue
            if self.is_protected(path, folder=event in _FOLDER_EVENTS or os.path.isdir(path)):
                if event == "os.mkdir" and leads_to_writable(name, self._layer.writable):
                    continue
                if not _would_fail(verb, path) and (refusal := self.refuse(verb, path)):
                    return refusal
        return None

    def _judge_open(self, file: object, mode: str | None, flags: int) -> OSError | None:
        path = real_path(file, None, follow=True)
        if not path or not self.is_protected(path) or (os.path.exists(path) and not os.path.isfile(path)):
            return None
        if mode is None and not os.path.isabs(str(file)) and callers.passes_keyword("dir_fd"):
            return None
        verb = "create" if flags & os.O_EXCL else "write" if flags & os.O_CREAT else "change"
        return None if _would_fail(verb, path) else self.refuse(verb, path)

    def is_protected(self, path: str, *, folder: bool = False) -> bool:
        name = within(self._plan.tree, path)
        return bool(name) and not is_writable(name or "", self._layer.writable, folder=folder)

    def refuse(self, verb: str, path: str) -> OSError | None:
        """Record a write to a protected path, and give the error unless it is a tool's own report."""
        in_test_process = self._layer.on_program_start is not None
        is_report = is_recorder_at_work()
        if is_report or not callers.is_project_at_work(self._plan, in_test_process=in_test_process):
            # A tool that a test process started is judged afterwards, like any other program.
            if is_report or in_test_process or callers.PYTEST_PID_VARIABLE not in os.environ:
                record(self._plan, Entry("report", within(self._plan.tree, path) or ""))
            return None
        callers.report(self._plan, "write", f"tried to {verb}", callers.shown(self._plan, path))
        return PermissionError(errno.EACCES, "greenproof blocked a write to the working tree", path)
