"""Standing between a command and whoever started it, unseen. POSIX only."""

import contextlib
import os
import signal
import socket
import sys
from collections.abc import Callable

from greenproof.sandbox.guard import Guard
from greenproof.sandbox.kernel.signals import Relay


class Parent:
    """Make one, fork, then call `confine` in the child and `wait` in the parent."""

    def __init__(self, guard: Guard | None) -> None:
        self._guard = guard
        self._ours, self._theirs = socket.socketpair()
        self._relay = Relay()
        if sys.platform == "linux":
            import greenproof.sandbox.kernel.seccomp  # noqa: F401  once, not in both processes

    def confine(self) -> None:
        with self._ours, self._theirs:
            obstacle = self._start_kernel_layer() if sys.platform == "linux" else "it needs Linux"
        if self._guard:
            self._guard.announce(obstacle)
        self._relay.release()

    def _start_kernel_layer(self) -> str | None:
        """What stood in the way, if anything."""
        from greenproof.sandbox.kernel import seccomp

        try:
            seccomp.prctl(seccomp.PR_SET_PDEATHSIG, signal.SIGKILL)  # SIGKILL cannot be passed on
            if self._guard:
                if not seccomp.ask_for_adoption(self._guard.plan.folder):
                    _check_memory_is_readable()
                    seccomp.install(self._theirs)
                self._guard.plan.mark_supervised()
        except OSError as error:
            return f"seccomp: {error.strerror}"
        return None

    def abandon(self) -> None:
        """The child did not start."""
        self._ours.close()
        self._theirs.close()
        self._relay.release()

    def wait(self, child: int, meanwhile: Callable[[], object] = lambda: None) -> int:
        """The child's exit code, or the negative of the signal that ended it."""
        self._theirs.close()
        with contextlib.ExitStack() as cleanup:
            wakeup = self._relay.listen(cleanup)  # first, as its witness must not hold the listener open
            with self._ours:
                listeners = socket.recv_fds(self._ours, 1, 1)[1]
            supervisor = None
            if self._guard and listeners:
                from greenproof.sandbox.kernel import seccomp
                from greenproof.sandbox.kernel.supervisor import Supervisor

                supervisor = cleanup.enter_context(
                    contextlib.closing(Supervisor(self._guard.plan, *listeners))
                )
                # Under Yama only an ancestor may read a process's memory, so orphans must stay below us.
                seccomp.prctl(seccomp.PR_SET_CHILD_SUBREAPER, 1)
                cleanup.callback(seccomp.prctl, seccomp.PR_SET_CHILD_SUBREAPER, 0)
            meanwhile()
            while (code := _reap(child, orphans_too=supervisor is not None)) is None:
                if supervisor:
                    supervisor.serve_until(wakeup)
                self._relay.pass_on(child)
        return code


def _check_memory_is_readable() -> None:
    """Without this the supervisor would have to refuse every call, loopback too."""
    os.close(os.open(f"/proc/{os.getpid()}/mem", os.O_RDONLY))
    with contextlib.suppress(FileNotFoundError), open("/proc/sys/kernel/yama/ptrace_scope", "rb") as file:
        scope = int(file.read())
        if scope == 3 or (scope == 2 and os.geteuid()):
            raise PermissionError(0, f"kernel.yama.ptrace_scope is {scope}")


def _reap(child: int, orphans_too: bool) -> int | None:
    while True:
        pid, status = os.waitpid(-1 if orphans_too else child, os.WNOHANG)
        if pid in (0, child):
            return os.waitstatus_to_exitcode(status) if pid else None
