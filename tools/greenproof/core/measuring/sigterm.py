"""Saving on SIGTERM. Python can lose a signal that it handles, which the default action never would."""

import contextlib
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator

_REMINDERS, _REMINDER_SECONDS = 20, 0.25
_forking = threading.local()


@contextlib.contextmanager
def put_off() -> Iterator[None]:
    """A pool sends the signal just as its workers save, and a save within a save loses the data."""
    handler, received = signal.getsignal(signal.SIGTERM), []
    if not callable(handler) or threading.current_thread() is not threading.main_thread():
        yield
        return

    def note(*_: object) -> None:
        received.append(True)

    signal.signal(signal.SIGTERM, note)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, handler)
        if received:
            signal.raise_signal(signal.SIGTERM)


def _hold() -> None:
    """A new fork forgets the signals that came before it first ran."""
    _forking.mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])


def _release() -> None:
    signal.pthread_sigmask(signal.SIG_SETMASK, _forking.mask)


def _remind_pool_worker(pid: int, kill: Callable[[int, int], None]) -> None:
    """One that gets the signal just as it starts to wait sleeps on, and its pool would wait for ever."""
    if "multiprocessing.pool" not in sys.modules:
        return
    for child in sys.modules["multiprocessing"].active_children():
        for _ in range(_REMINDERS if child.pid == pid and "PoolWorker" in child.name else 0):
            child.join(_REMINDER_SECONDS)
            if not child.is_alive():
                return
            kill(pid, signal.SIGTERM)


def call_first(save: Callable[[], None]) -> None:
    """Have SIGTERM call `save`, and then end the process as it would have."""
    is_main = threading.current_thread() is threading.main_thread()
    if os.name != "posix" or not is_main or signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
        return
    kill = os.kill

    def terminate(*_: object) -> None:
        save()
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        signal.raise_signal(signal.SIGTERM)

    def kill_surely(pid: int, number: int, /) -> None:
        kill(pid, number)
        if number == signal.SIGTERM:
            _remind_pool_worker(pid, kill)

    signal.signal(signal.SIGTERM, terminate)
    os.register_at_fork(before=_hold, after_in_parent=_release, after_in_child=_release)
    os.kill = kill_surely
