"""SQLite opens its files from C, for reading and writing alike, so its statements are judged instead."""

import _sqlite3
import contextlib
import functools
import re
import sys
import threading
from collections.abc import Callable
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

from greenproof.sandbox.layer import Layer, callers, current, writes
from greenproof.sandbox.ledger import Entry, record
from greenproof.sandbox.unmocked import os, read_file
from greenproof.sandbox.writes.allowed import within

_CREATES = {
    getattr(_sqlite3, f"SQLITE_CREATE_{what}") for what in ("TABLE", "INDEX", "VIEW", "TRIGGER", "VTABLE")
}
_ROW_CHANGES = {_sqlite3.SQLITE_INSERT, _sqlite3.SQLITE_UPDATE, _sqlite3.SQLITE_DELETE}
_OTHER_CHANGES = {
    *(getattr(_sqlite3, f"SQLITE_DROP_{what}") for what in ("TABLE", "INDEX", "VIEW", "TRIGGER", "VTABLE")),
    *(_sqlite3.SQLITE_ANALYZE, _sqlite3.SQLITE_REINDEX),
}
_OTHER_FILES = re.compile(rb"""\battach\s+(database\b|['"])|\bvacuum\s+into\b""", re.IGNORECASE)
_READ_ONLY_ERROR = "attempt to write a readonly database"
_STORED_PRAGMAS = ("user_version", "application_id", "schema_version")


def _file_of(database: object) -> tuple[str, str] | None:
    """The real path and the mode in which it is opened. None for a database in memory."""
    name = os.fsdecode(database) if isinstance(database, str | bytes | os.PathLike) else ""
    mode = "rwc"
    if name.startswith("file:"):
        uri = urlsplit(name)
        name, mode = unquote(uri.path), parse_qs(uri.query).get("mode", [mode])[-1]
    path = None if name in ("", ":memory:") or mode == "memory" else writes.real_path(name, None, follow=True)
    return (path, mode) if path else None


@functools.cache
def _names_other_files(source_file: str) -> bool:
    return bool(_OTHER_FILES.search(read_file(source_file)))


def _as_soon_as_ready(connection: Any, action: Callable[[], None]) -> None:
    """The event comes before the connection accepts calls. A profiler sees the first moment that it does."""
    previous: Any = sys.getprofile()

    def once(*_: object) -> None:
        try:
            connection.total_changes  # noqa: B018
            action()
        except _sqlite3.Error as error:
            if "__init__" in str(error):
                return
        if hasattr(previous, "enable"):  # cProfile
            previous.enable()
        else:
            sys.setprofile(previous)

    sys.setprofile(once)


class _Authorizer:
    def __init__(self, watcher: "Watcher", main: str | None) -> None:
        self._watcher, self._main = watcher, main
        self._attached: str | None = None
        self._existing: set[str] = set()
        self._journal = ""

    def arm(self, connection: Any) -> None:
        with contextlib.suppress(_sqlite3.Error), contextlib.closing(_sqlite3.Cursor(connection)) as cursor:
            if self._main:
                self._existing = {name for (name,) in cursor.execute("select name from sqlite_master")}
                self._journal = cursor.execute("pragma journal_mode").fetchone()[0]
        _sqlite3.Connection.set_authorizer(connection, self)

    def _changes(self, action: int, first: str, second: str) -> bool:
        if action == _sqlite3.SQLITE_PRAGMA:
            if first.lower() == "journal_mode":  # only WAL is stored in the file
                return bool(second) and (second.lower() == "wal") != (self._journal == "wal")
            return bool(second) and first.lower() in _STORED_PRAGMAS
        if action in _CREATES:
            return first not in self._existing  # `if not exists` asks too
        if action in _ROW_CHANGES:
            return first not in ("sqlite_master", "sqlite_schema")  # the change of schema itself follows
        return action in _OTHER_CHANGES or action == _sqlite3.SQLITE_ALTER_TABLE

    def __call__(
        self, action: int, first: str | None, second: str | None, schema: str | None, _: object
    ) -> int:
        path = None
        if action == _sqlite3.SQLITE_ATTACH and first == "":  # as VACUUM does
            path = self._main
        elif action == _sqlite3.SQLITE_ATTACH:
            attached, creates = self._watcher.opening(first)
            self._attached = attached or self._attached
            path = attached if creates else None
        elif self._changes(action, first or "", second or ""):
            schema = first if action == _sqlite3.SQLITE_ALTER_TABLE else schema or "main"
            path = {"main": self._main, "temp": None}.get(schema or "", self._attached)
        return (
            _sqlite3.SQLITE_DENY
            if path and self._watcher.writes.refuse("write", path)
            else _sqlite3.SQLITE_OK
        )


class Watcher:
    def __init__(self, layer: Layer) -> None:
        self._layer, self._plan = layer, layer.plan
        self.writes: writes.Watcher = layer.part("writes")
        self._thread = threading.local()

    def opening(self, database: object) -> tuple[str | None, bool]:
        """The protected file that this opens for writing, if any, and whether opening creates it."""
        path, mode = _file_of(database) or ("", "ro")
        if mode == "ro" or not self.writes.is_protected(path):
            return None, False
        return path, mode == "rwc" and not os.path.exists(path) and os.path.isdir(os.path.dirname(path))

    def judge(self, event: str, args: tuple[Any, ...]) -> Exception | None:
        if event == "sqlite3.connect":
            return self._judge_connect(args[0])
        path = getattr(self._thread, "path", None)
        files = (frame.f_code.co_filename for frame in callers.project_frames(self._plan))
        if callers.passes_keyword("check_same_thread"):  # a callback can deadlock one that threads share
            if path:
                _as_soon_as_ready(args[0], functools.partial(self._make_read_only, args[0], path))
        elif path or any(map(_names_other_files, files)):
            _as_soon_as_ready(args[0], functools.partial(_Authorizer(self, path).arm, args[0]))
        return None

    def _make_read_only(self, connection: Any, path: str) -> None:
        """SQLite then refuses by itself, and the making of its error is all that there is to see."""
        with contextlib.closing(_sqlite3.Cursor(connection)) as cursor:
            cursor.execute("pragma query_only = on")

        def note(error: Exception, *args: object) -> None:
            Exception.__init__(error, *args)
            if args == (_READ_ONLY_ERROR,) and current() is self._layer:
                self.writes.refuse("write", path)

        setattr(_sqlite3.OperationalError, "__init__", note)  # noqa: B010

    def _judge_connect(self, database: object) -> Exception | None:
        path, creates = self.opening(database)
        self._thread.path = None
        if path and (creates or writes.is_recorder_at_work()):
            if self.writes.refuse("create", path):
                return _sqlite3.OperationalError(f"greenproof blocked the creation of {path}")
        elif path:
            self._thread.path = path
            record(self._plan, Entry("database", within(self._plan.tree, path) or ""))
        return None
