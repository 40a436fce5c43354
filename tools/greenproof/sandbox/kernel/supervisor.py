"""The kernel layer: it answers each trapped system call of the processes below it."""

import contextlib
import errno
import ipaddress
import os
import select
import socket
import struct
from collections.abc import Iterator

from greenproof.sandbox import processes
from greenproof.sandbox.kernel.nesting import Caller, NestedGuards
from greenproof.sandbox.kernel.seccomp import ADOPTION_DESCRIPTOR, Call, Listener, this_machine
from greenproof.sandbox.network import dns
from greenproof.sandbox.network.destinations import DNS_PORT, SORTING_PORTS, Address, endpoint
from greenproof.sandbox.plan import Plan

# These daemons look names up for the C library, which falls back on DNS, where we see the name.
RESOLVER_SOCKETS = (b"/nscd/socket", b"/io.systemd.Resolve", b"/avahi-daemon/socket")
_IPV6_LOOPBACK = (1).to_bytes(16)
_MAX_ADDRESS, _MAX_MESSAGES, _MMSGHDR_SIZE, _LOW_HALF = 128, 1024, 64, 0xFFFFFFFF


def _read(thread: int, address: int, size: int) -> bytes:
    memory = os.open(f"/proc/{thread}/mem", os.O_RDONLY)
    try:
        return os.pread(memory, size, address)
    finally:
        os.close(memory)


def _internet_address(raw: bytes, family: int) -> tuple[Address, int] | None:
    port = int.from_bytes(raw[2:4])
    if family == socket.AF_INET and len(raw) >= 8:
        return ipaddress.IPv4Address(raw[4:8]), port
    if family == socket.AF_INET6 and len(raw) >= 24:
        address = ipaddress.IPv6Address(raw[8:24])
        return address.ipv4_mapped or address, port
    return None


def _is_loopback(raw: bytes, family: int) -> bool:
    if family == socket.AF_INET6:
        return raw[8:24] == _IPV6_LOOPBACK
    return family == socket.AF_INET and raw[4:5] == b"\x7f"


def _is_udp(call: Call) -> bool:
    path = f"/proc/{call.thread}/fd/{call.arguments[0] & _LOW_HALF}"
    return os.getxattr(path, "system.sockprotoname").startswith(b"UDP")


class Supervisor:
    def __init__(self, plan: Plan, descriptor: int) -> None:
        self._listener, self._guards, self._machine = Listener(descriptor), NestedGuards(plan), this_machine()
        self._resolvers: dict[tuple[int, Address], socket.socket] = {}
        self._askers: dict[int, tuple[Caller, Address]] = {}  # by the port that they ask from
        self._poll = select.poll()
        self._poll.register(descriptor, select.POLLIN)

    def serve_until(self, wakeup: int) -> None:
        """Answer calls until the descriptor `wakeup` can be read."""
        self._poll.register(wakeup, select.POLLIN)
        while True:
            ready = dict(self._poll.poll())
            for resolver in [r for r in self._resolvers.values() if r.fileno() in ready]:
                self._answer_query(resolver)
            events = ready.get(self._listener.descriptor, 0)
            if events & select.POLLIN:
                self._answer_call()
            elif events & select.POLLHUP:  # no filtered process is left. POLLERR is only a signal's doing
                self._poll.unregister(self._listener.descriptor)
            if wakeup in ready:
                return

    def close(self) -> None:
        """From now on the kernel fails every trapped call."""
        os.close(self._listener.descriptor)
        for resolver in self._resolvers.values():
            resolver.close()

    def _answer_call(self) -> None:
        if (call := self._listener.receive()) is None:
            return
        try:
            error = self._decide(call)
        except (OSError, OverflowError, struct.error):
            error = errno.ENETUNREACH
            if self._listener.is_waiting(call):
                self._guards.caller(call.thread).report("tried to reach", "an address that cannot be read")
        self._listener.answer(call, error)

    def _decide(self, call: Call) -> int | None:
        descriptor, pointer, size = call.arguments[:3]
        if descriptor == ADOPTION_DESCRIPTOR and call.number == self._machine.connect:
            folder = os.fsdecode(_read(call.thread, pointer, min(size, 4096)))
            return 0 if self._guards.adopt(call.thread, folder) else errno.EBADF
        for where, length in self._address_buffers(call):
            if where and (length := min(length & _LOW_HALF, _MAX_ADDRESS)) >= 2:
                error = self._judge(call, _read(call.thread, where, length))
                if error is not None:
                    return error
        return None

    def _address_buffers(self, call: Call) -> Iterator[tuple[int, int]]:
        _, pointer, size, _, target, target_size = call.arguments
        if call.number == self._machine.connect:
            yield pointer, size
        elif call.number == self._machine.sendto:
            yield target, target_size
        else:
            count = 1 if call.number == self._machine.sendmsg else min(size & _LOW_HALF, _MAX_MESSAGES)
            for index in range(count):
                yield struct.unpack("QI", _read(call.thread, pointer + index * _MMSGHDR_SIZE, 12))

    def _judge(self, call: Call, raw: bytes) -> int | None:
        family, connects = int.from_bytes(raw[:2], "little"), call.number == self._machine.connect
        if _is_loopback(raw, family) and int.from_bytes(raw[2:4]) not in self._guards.closed_ports:
            return None  # the usual case, which is settled without finding out who calls
        if family == socket.AF_UNIX:
            return errno.ENOENT if raw[2:].partition(b"\0")[0].endswith(RESOLVER_SOCKETS) else None
        if family == socket.AF_NETLINK or (family == socket.AF_UNSPEC and connects):
            return None
        target = _internet_address(raw, family or socket.AF_INET)  # a send takes AF_UNSPEC for AF_INET
        caller = self._guards.caller(call.thread)
        if target is None:
            caller.report("tried to reach", f"an address of family {family}")
        elif (guard := caller.refusing(*target)) is None:
            return None
        elif target[1] == DNS_PORT and call.number == self._machine.sendto and _is_udp(call):
            query = _read(call.thread, call.arguments[1], min(call.arguments[2], 512))
            question, addresses = caller.ask(query, target[0])
            if question and addresses and self._guards.own.destinations.lookup(question.name) == "allowed":
                return None
        elif target[1] == DNS_PORT and connects and _is_udp(call) and self._divert(call, family, target[0]):
            return 0
        elif not (target[1] in SORTING_PORTS and connects and _is_udp(call)):
            caller.report("tried to reach", endpoint(*target), guard)
        return errno.ENETUNREACH

    def _resolver(self, family: int, server: Address) -> socket.socket:
        if (family, server) not in self._resolvers:
            # Some clients take an answer only from the address that they asked.
            host = str(server) if server.is_loopback and server.version == 4 else "127.0.0.1"
            if family == socket.AF_INET6:
                host = "::1" if server.version == 6 else f"::ffff:{host}"
            with socket.socket(family, socket.SOCK_DGRAM) as resolver:
                resolver.bind((host, 0))
                self._resolvers[family, server] = resolver.dup()
            self._poll.register(self._resolvers[family, server], select.POLLIN)
        return self._resolvers[family, server]

    def _divert(self, call: Call, family: int, server: Address) -> bool:
        """Swap the caller's socket for one that leads to us, so that we see the names that it asks for."""
        theirs = call.arguments[0] & _LOW_HALF
        with contextlib.suppress(OSError), socket.socket(family, socket.SOCK_DGRAM) as ours:
            ours.connect(self._resolver(family, server).getsockname())
            ours.setblocking(not processes.descriptor_flags(call.thread, theirs) & os.O_NONBLOCK)
            self._listener.replace_descriptor(call, theirs, ours.fileno())
            self._askers[ours.getsockname()[1]] = self._guards.caller(call.thread), server
            return True
        return False

    def _answer_query(self, resolver: socket.socket) -> None:
        with contextlib.suppress(OSError):
            packet, peer = resolver.recvfrom(4096, socket.MSG_DONTWAIT)
            if peer[1] in self._askers:
                caller, server = self._askers[peer[1]]
                question, addresses = caller.ask(packet, server)
                if question:
                    resolver.sendto(dns.reply(question, addresses), peer)
