"""Load beside a test, for `diagnose` and its repro commands."""

import _thread
import contextlib
import os
import signal
import sys
import warnings
from collections.abc import Iterator


def fork() -> int:
    with warnings.catch_warnings(action="ignore"):  # about the project's threads, and it may be an error
        return os.fork()


def _start_busy_process() -> int:
    parent = os.getpid()
    if (child := fork()) == 0:
        try:
            while os.getppid() == parent:  # so it ends even if its parent is killed
                pass
        finally:
            os._exit(0)
    return child


@contextlib.contextmanager
def busy_processes(count: int) -> Iterator[None]:
    """They share one core with the test, as on a crowded runner, and leave the other cores alone."""
    with contextlib.ExitStack() as cleanup:
        if count and hasattr(os, "sched_setaffinity"):
            cores = os.sched_getaffinity(0)
            os.sched_setaffinity(0, {max(cores)})
            cleanup.callback(os.sched_setaffinity, 0, cores)
        else:
            count *= os.cpu_count() or 1
        children = [_start_busy_process() for _ in range(count)]
        for child in children:
            cleanup.callback(os.waitpid, child, 0)
        for child in children:
            cleanup.callback(os.kill, child, signal.SIGKILL)
        yield


@contextlib.contextmanager
def busy_threads(count: int) -> Iterator[None]:
    """They delay each wake-up. A single one makes threads switch often instead, which shows races."""
    busy, interval = [True], sys.getswitchinterval()

    def spin() -> None:
        while busy:
            pass

    if count == 1:
        sys.setswitchinterval(1e-6)
    for _ in range(count):
        _thread.start_new_thread(spin, ())  # unknown to `threading`, where a test may count threads
    try:
        yield
    finally:
        busy.clear()
        sys.setswitchinterval(interval)
