"""What Linux's /proc says about processes. Elsewhere the answers are empty."""

import contextlib
from collections.abc import Iterator

from greenproof.sandbox.unmocked import os, read_file

# They keep a CI container alive or pass output on, and hold open the files that they write.
_PASSIVE_PROGRAMS = ("tail", "sleep", "cat", "tee")


def _field(path: str, name: bytes) -> bytes:
    return (b"\n" + read_file(path)).partition(b"\n" + name + b":\t")[2].partition(b"\n")[0]


def lineage(thread: int) -> tuple[int, ...]:
    """The process of a thread, then its ancestors."""
    found = []
    pid = int(_field(f"/proc/{thread}/status", b"Tgid") or 0)
    while pid and pid not in found:
        found.append(pid)
        pid = int(_field(f"/proc/{pid}/status", b"PPid") or 0)
    return tuple(found)


def program_name(pid: int) -> str:
    return _field(f"/proc/{pid}/status", b"Name").decode(errors="replace") or "a program"


def descriptor_flags(pid: int | str, descriptor: int | str) -> int:
    return int(_field(f"/proc/{pid}/fdinfo/{descriptor}", b"flags") or b"0", 8)


def _listing(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []


def thread_count() -> int:
    """Those of C libraries too."""
    return len(_listing("/proc/self/task"))


def children(pid: int | str) -> list[int]:
    lists = (read_file(f"/proc/{pid}/task/{thread}/children") for thread in _listing(f"/proc/{pid}/task"))
    return [int(child) for listed in lists for child in listed.split()]


def command_line(pid: int) -> bytes:
    """Empty once the process has ended."""
    return read_file(f"/proc/{pid}/cmdline")


def open_for_writing(pid: str) -> Iterator[str]:
    for descriptor in _listing(f"/proc/{pid}/fd"):
        with contextlib.suppress(OSError):
            path = os.readlink(f"/proc/{pid}/fd/{descriptor}")
            if path.startswith("/") and descriptor_flags(pid, descriptor) & (os.O_WRONLY | os.O_RDWR):
                yield path


def others_work_in(tree: str) -> bool:
    """Whether a process that did not start this one has its working folder there. True if unknown."""
    ours = lineage(os.getpid())
    for pid in map(int, filter(str.isdigit, _listing("/proc"))):
        with contextlib.suppress(OSError):
            is_there = f"{os.readlink(f'/proc/{pid}/cwd')}/".startswith(f"{tree}/")
            if is_there and pid not in ours and program_name(pid) not in _PASSIVE_PROGRAMS:
                return True
    return not ours


def written_by_others(paths: set[str]) -> set[str]:
    """Those of `paths` that a process which is not below this one has open for writing."""
    held = set()
    for pid in filter(str.isdigit, _listing("/proc")):
        if (found := paths.intersection(open_for_writing(pid))) and os.getpid() not in lineage(int(pid)):
            held |= found
    return held
