"""Linux's seccomp user notification: the filter, and the listener that a supervisor answers on."""

import contextlib
import ctypes
import errno
import fcntl
import os
import socket
import struct
from typing import NamedTuple


class Machine(NamedTuple):
    audit_arch: int
    seccomp: int
    connect: int
    sendto: int
    sendmsg: int
    sendmmsg: int
    io_uring_setup: int = 425


# From the kernel's linux/audit.h, asm/unistd_64.h and asm-generic/unistd.h.
MACHINES = {
    "x86_64": Machine(0xC000003E, seccomp=317, connect=42, sendto=44, sendmsg=46, sendmmsg=307),
    "aarch64": Machine(0xC00000B7, seccomp=277, connect=203, sendto=206, sendmsg=211, sendmmsg=269),
}
PR_SET_PDEATHSIG, PR_SET_CHILD_SUBREAPER, PR_SET_NO_NEW_PRIVS = 1, 36, 38
_SET_MODE_FILTER, _SPEC_ALLOW, _NEW_LISTENER, _WAIT_KILLABLE_RECV = 1, 4, 8, 32
_LOAD, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x15, 0x35, 0x06
ALLOW, NOTIFY, NO_SUCH_CALL = 0x7FFF0000, 0x7FC00000, 0x00050000 | errno.ENOSYS
_X32_BIT = 0x40000000
_RECEIVE, _SEND, _ID_VALID, _ADD_FD, _SET_FLAGS = 0xC0502100, 0xC0182101, 0x40082102, 0x40182103, 0x40082104
# The one `sendmsg` that must pass untrapped, to hand the listener over, has these flags, which mean
# nothing on a unix socket. Its descriptor alone would not do, as the number is used again.
HANDOVER_FLAGS = int(socket.MSG_DONTROUTE | socket.MSG_EOR | socket.MSG_WAITALL | socket.MSG_CTRUNC)
# `connect` on this impossible descriptor asks the supervisor above to take on a nested guard.
ADOPTION_DESCRIPTOR = 0x7FFF6770

_libc = ctypes.CDLL(None, use_errno=True)


def _call(function: str, *arguments: object) -> int:
    widened = (ctypes.c_long(a) if isinstance(a, int) else a for a in arguments)
    result: int = getattr(_libc, function)(*widened)
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def prctl(option: int, value: int) -> None:
    _call("prctl", option, value, 0, 0, 0)


def this_machine() -> Machine:
    system = os.uname()
    if system.machine not in MACHINES or struct.calcsize("P") != 8:
        raise OSError(errno.ENOTSUP, "it needs 64-bit Python on x86-64 or arm64")
    if tuple(int(part) for part in system.release.split(".")[:2] if part.isdigit()) < (5, 5):
        raise OSError(errno.ENOTSUP, "it needs Linux 5.5 or later")
    return MACHINES[system.machine]


def build_filter(machine: Machine, handover: int) -> bytes:
    """Classic BPF over `struct seccomp_data`. Jumps name a label, or "" for the next line."""
    number, arch, argument = 0, 4, [16 + 8 * index for index in range(6)]
    program: list[tuple[str, int, int, str, str]] = [
        ("", _LOAD, arch, "", ""),
        ("", _IF_EQUAL, machine.audit_arch, "", "absent"),  # other ABIs number their calls otherwise
        ("", _LOAD, number, "", ""),
        ("", _IF_AT_LEAST, _X32_BIT, "absent", ""),
        ("", _IF_EQUAL, machine.io_uring_setup, "absent", ""),  # it can connect without `connect`
        ("", _IF_EQUAL, machine.connect, "notify", ""),
        ("", _IF_EQUAL, machine.sendmmsg, "notify", ""),
        ("", _IF_EQUAL, machine.sendmsg, "sendmsg", ""),
        ("", _IF_EQUAL, machine.sendto, "", "allow"),
        ("", _LOAD, argument[5], "", ""),  # the length of the address, 0 for a plain `send`
        ("", _IF_EQUAL, 0, "allow", "notify"),
        ("sendmsg", _LOAD, argument[0], "", ""),
        ("", _IF_EQUAL, handover, "", "notify"),
        ("", _LOAD, argument[2], "", ""),
        ("", _IF_EQUAL, HANDOVER_FLAGS, "allow", "notify"),
        ("allow", _RETURN, ALLOW, "", ""),
        ("notify", _RETURN, NOTIFY, "", ""),
        ("absent", _RETURN, NO_SUCH_CALL, "", ""),
    ]
    labels = {line[0]: index for index, line in enumerate(program)}
    return b"".join(
        struct.pack("HBBI", code, *(labels[to] - index - 1 if to else 0 for to in jumps), value)
        for index, (_, code, value, *jumps) in enumerate(program)
    )


def install(channel: socket.socket) -> None:
    """Filter this process and all that it starts, and send the listener down `channel`."""
    machine = this_machine()
    code = build_filter(machine, channel.fileno())
    buffer = ctypes.create_string_buffer(code)
    program = struct.pack("HP", len(code) // 8, ctypes.addressof(buffer))
    prctl(PR_SET_NO_NEW_PRIVS, 1)
    flags = _NEW_LISTENER | _SPEC_ALLOW
    try:
        listener = _call("syscall", machine.seccomp, _SET_MODE_FILTER, flags | _WAIT_KILLABLE_RECV, program)
    except OSError:  # that flag, which keeps signals from interrupting a trapped call, came in Linux 5.19
        listener = _call("syscall", machine.seccomp, _SET_MODE_FILTER, flags, program)
    rights = (socket.SOL_SOCKET, socket.SCM_RIGHTS, struct.pack("i", listener))
    channel.sendmsg([b"+"], [rights], HANDOVER_FLAGS)
    os.close(listener)


def ask_for_adoption(folder: str) -> bool:
    """A tree of processes has one listener. True if its supervisor now enforces `folder`'s plan too."""
    path = os.fsencode(folder)
    try:
        return _call("syscall", this_machine().connect, ADOPTION_DESCRIPTOR, path, len(path)) == 0
    except OSError:
        return False


class Call(NamedTuple):
    id: int
    thread: int
    number: int
    arguments: tuple[int, ...]


class Listener:
    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor
        with contextlib.suppress(OSError):  # from Linux 6.6: hand the processor straight over
            self._request(_SET_FLAGS, 1)

    def _request(self, code: int, argument: int | bytes) -> None:
        """Python does not repeat an interrupted `ioctl`, and a call that got no answer waits for ever."""
        while True:
            with contextlib.suppress(InterruptedError):
                fcntl.ioctl(self.descriptor, code, argument)
                return

    def receive(self) -> Call | None:
        """None if the caller has gone meanwhile."""
        buffer = bytearray(80)
        try:
            fcntl.ioctl(self.descriptor, _RECEIVE, buffer)
        except OSError:
            return None
        identity, thread, _, number, _, _, *arguments = struct.unpack("QIIiIQ6Q", buffer)
        return Call(identity, thread, number, tuple(arguments))

    def is_waiting(self, call: Call) -> bool:
        try:
            self._request(_ID_VALID, struct.pack("Q", call.id))
        except OSError:
            return False
        return True

    def answer(self, call: Call, error: int | None) -> None:
        """Let the call go on (None), pretend that it succeeded (0), or fail it."""
        with contextlib.suppress(OSError):  # the caller has gone
            self._request(_SEND, struct.pack("QqiI", call.id, 0, -(error or 0), error is None))

    def replace_descriptor(self, call: Call, theirs: int, ours: int) -> None:
        self._request(_ADD_FD, struct.pack("QIIII", call.id, 1, ours, theirs, os.O_CLOEXEC))
