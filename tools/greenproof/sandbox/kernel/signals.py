"""Passing signals on to a child, each exactly once."""

import contextlib
import os
import select
import signal
import time
import warnings
from typing import NoReturn

_NAMES = ("SIGHUP", "SIGINT", "SIGQUIT", "SIGABRT", "SIGUSR1", "SIGUSR2", "SIGALRM", "SIGTERM")
RELAYED = {getattr(signal, name) for name in _NAMES}
_DELIVERY_SECONDS, _ANSWER_SECONDS = 0.02, 1


def _witness(questions: int, answers: int) -> NoReturn:
    """Idle in the process group with signals blocked, and say whether each one asked about came here too."""
    try:
        while asked := os.read(questions, 1):
            time.sleep(_DELIVERY_SECONDS)
            if got_it := asked[0] in signal.sigpending():
                signal.sigwait({asked[0]})
            os.write(answers, asked + bytes([got_it]))
    finally:
        os._exit(0)


class Relay:
    """Make one before starting the child: until `listen` or `release`, signals wait.

    Ctrl-C and `killpg` reach the child by themselves, and a second SIGINT would cut its clean-up short.
    Nothing in a signal says that it went to the group, so an idle witness in the group is asked.
    """

    def __init__(self) -> None:
        self._mask = signal.pthread_sigmask(signal.SIG_BLOCK, RELAYED)

    def release(self) -> None:
        signal.pthread_sigmask(signal.SIG_SETMASK, self._mask)

    def listen(self, cleanup: contextlib.ExitStack) -> int:
        """A descriptor that can be read after a signal, SIGCHLD included."""
        (questions, self._ask), (self._hear, answers) = os.pipe(), os.pipe()
        with warnings.catch_warnings(action="ignore"):  # of threads, whose locks the witness never takes
            witness = os.fork()
        if witness == 0:
            os.close(self._ask)
            _witness(questions, answers)
        os.close(questions)
        os.close(answers)
        cleanup.callback(self._dismiss, witness)
        self._wakeup, sender = os.pipe()
        cleanup.callback(os.close, self._wakeup)
        cleanup.callback(os.close, sender)
        os.set_blocking(sender, False)
        cleanup.callback(signal.set_wakeup_fd, signal.set_wakeup_fd(sender))
        for number in (*RELAYED, signal.SIGCHLD):
            cleanup.callback(signal.signal, number, signal.signal(number, lambda *_: None) or signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, {*RELAYED, signal.SIGCHLD})
        cleanup.callback(self.release)
        return self._wakeup

    def _dismiss(self, witness: int) -> None:
        os.close(self._ask)
        os.close(self._hear)
        with contextlib.suppress(ChildProcessError):  # it was killed, and reaped with the orphans
            if os.waitpid(witness, os.WNOHANG)[0] == 0:
                os.kill(witness, signal.SIGKILL)  # it may be stopped
                os.waitpid(witness, 0)

    def _went_to_the_group(self, number: int) -> bool:
        with contextlib.suppress(OSError):
            os.write(self._ask, bytes([number]))
            answers = select.poll()
            answers.register(self._hear, select.POLLIN)
            if answers.poll(_ANSWER_SECONDS * 1000):  # late answers to earlier questions come first
                return os.read(self._hear, 256).endswith(bytes([number, True]))
        return False

    def pass_on(self, child: int) -> None:
        """Wait for signals, and send `child` those that it did not get."""
        for number in RELAYED.intersection(os.read(self._wakeup, 256)):
            if not self._went_to_the_group(number) or os.getpgid(child) != os.getpgrp():
                os.kill(child, number)


def exit_like(code: int) -> NoReturn:
    """End as the child did. A negative code is the signal that ended it."""
    if code < 0:
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # the child's core is the useful one
        with contextlib.suppress(OSError):  # SIGKILL has no handler to reset
            signal.signal(-code, signal.SIG_DFL)
        os.kill(os.getpid(), -code)
    os._exit(code if code >= 0 else 128 - code)
