"""Tells the writes of C code in a test process from an editor's, where Linux's fanotify can.

It needs no privilege for this, as it names the writer when that is the listener itself.
Docker's default profile refuses it.
"""

import contextlib
import struct
import sys
from collections.abc import Iterator

from greenproof.sandbox.ledger import Entry, record
from greenproof.sandbox.plan import FOLDERS_FILE, Plan
from greenproof.sandbox.unmocked import os, read_file

# From the kernel's linux/fanotify.h.
_CLOEXEC_NONBLOCK, _REPORT_FOLDER_AND_NAME, _MARK_ADD, _MARK_FLUSH, _AT_CWD = 0x3, 0xC00, 0x1, 0x80, -100
_CHANGES, _OF_CHILDREN_AND_FOLDERS = 0x3CE, 0x48000000  # modify, attrib, close_write, move, create, delete
_EVENT = struct.Struct("I16xi")  # its size and process
_HANDLE_SIZE_AT, _HANDLE_AT = 36, 44  # the name follows the folder's handle


def _names(events: bytes, process: int) -> Iterator[str]:
    start = 0
    while start < len(events):
        size, writer = _EVENT.unpack_from(events, start)
        if writer == process and size > _HANDLE_AT:
            name = start + _HANDLE_AT + struct.unpack_from("I", events, start + _HANDLE_SIZE_AT)[0]
            yield os.fsdecode(events[name : start + size].partition(b"\0")[0])
        start += size


class OwnWrites:
    def __init__(self, plan: Plan) -> None:
        self._plan, self._group, self.sees_all = plan, -1, False
        if sys.platform == "linux":
            with contextlib.suppress(ImportError, AttributeError, OSError):
                self.sees_all = self._listen()

    def _listen(self) -> bool:
        """Whether every folder is watched. Some file systems refuse."""
        import ctypes

        libc = ctypes.CDLL(None)
        self._mark = libc.fanotify_mark
        self._mark.argtypes = (ctypes.c_int, ctypes.c_uint, ctypes.c_uint64, ctypes.c_int, ctypes.c_char_p)
        folders = read_file(self._plan.path(FOLDERS_FILE)).split(b"\0")
        self._group = libc.fanotify_init(_CLOEXEC_NONBLOCK | _REPORT_FOLDER_AND_NAME, os.O_RDONLY)
        if self._group < 0:
            return False
        events = _CHANGES | _OF_CHILDREN_AND_FOLDERS
        failed = [folder for folder in folders if self._mark(self._group, _MARK_ADD, events, _AT_CWD, folder)]
        return not failed

    def _is_open(self) -> bool:
        """A test may have closed the descriptor, and its number may be another file's by now."""
        with contextlib.suppress(OSError):
            return self._group >= 0 and os.readlink(f"/proc/self/fd/{self._group}") == "anon_inode:[fanotify]"
        return False

    def report(self) -> None:
        """It leaves the descriptor open: closing it at once would wait 15 ms for the marks to go."""
        if self._is_open():
            names: set[str] = set()
            with contextlib.suppress(OSError):  # when the queue is empty
                while events := os.read(self._group, 1 << 16):
                    names.update(_names(events, os.getpid()))
            self._mark(self._group, _MARK_FLUSH, 0, _AT_CWD, None)
            for name in names:
                record(self._plan, Entry("touched", name))

    def close(self) -> None:
        if self._is_open():
            os.close(self._group)
        self._group = -1
