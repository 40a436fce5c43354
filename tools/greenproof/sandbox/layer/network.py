"""Connections and lookups made from Python."""

import _socket
import contextlib
import errno
from typing import Any

from greenproof.sandbox.layer import Layer, callers
from greenproof.sandbox.network.destinations import DNS_PORT, Address, Destinations, endpoint, parse_address

INTERNET = (_socket.AF_INET, _socket.AF_INET6)
LOOPBACK = ("127.0.0.1", "::1")  # as most calls spell it, which need not be parsed


def host_text(host: object) -> str:
    if isinstance(host, bytes | bytearray):
        return host.decode(errors="replace")
    with contextlib.suppress(UnicodeError):
        if isinstance(host, str) and not host.isascii():
            return host.encode("idna").decode()
    return host if isinstance(host, str) else ""


def _numeric(host: str) -> Address | None:
    """The C library also takes forms such as `127.1` and `0`."""
    with contextlib.suppress(OSError, ValueError):
        return parse_address(host) or parse_address(_socket.inet_ntoa(_socket.inet_aton(host)))
    return None


def _is_only_parsing() -> bool:
    """With AI_NUMERICHOST no resolver is asked. The event leaves the flags out, but `socket` has them."""
    caller = next(callers.frames(), None)
    flags = caller.f_locals.get("flags") if caller and callers.package(caller) == "socket" else None
    return isinstance(flags, int) and bool(flags & _socket.AI_NUMERICHOST)


def _is_asking_the_fork_server() -> bool:
    """multiprocessing starts its workers that way from Python 3.14 on."""
    caller = next(callers.frames(), None)
    return caller is not None and caller.f_globals.get("__name__") == "multiprocessing.forkserver"


class Watcher:
    def __init__(self, layer: Layer) -> None:
        self._layer, self._plan = layer, layer.plan
        self.destinations = Destinations(layer.plan)

    def judge(self, event: str, args: tuple[Any, ...]) -> OSError | None:
        if event == "socket.getaddrinfo":
            if args[0] in LOOPBACK:
                return None
            return None if _is_only_parsing() else self.judge_lookup(host_text(args[0]), args[1])
        if event == "socket.gethostbyname":
            return self.judge_lookup(host_text(args[0]), None)
        if event == "socket.gethostbyaddr":
            return self.judge_reverse_lookup(host_text(args[0]))
        connection, target = args
        if isinstance(target, str) and self._layer.on_program_start and _is_asking_the_fork_server():
            self._layer.on_program_start()
        if connection.family not in INTERNET or not isinstance(target, tuple):
            return None
        if target[0] in LOOPBACK and target[1] not in self.destinations.closed_ports:
            return None
        if target[1] == DNS_PORT and connection.type == _socket.SOCK_DGRAM and self._plan.is_supervised:
            return None  # the kernel layer reads the question
        return self._judge_connection(host_text(target[0]), target[1])

    def _refuse_lookup(self, name: str, port: object) -> OSError:
        callers.report(self._plan, "network", "tried to look up", endpoint(name, host_text(port) or port))
        return _socket.gaierror(_socket.EAI_NONAME, f"greenproof blocked the lookup of {name}")

    def judge_lookup(self, name: str, port: object) -> OSError | None:
        if name in ("", "<broadcast>") or _numeric(name):
            return None
        verdict = self.destinations.lookup(name)
        if verdict == "refused":
            return self._refuse_lookup(name, port)
        if verdict == "own" and not self._plan.is_supervised:
            return _socket.gaierror(_socket.EAI_NONAME, f"{name} is not in the hosts file")
        return None

    def judge_reverse_lookup(self, host: str) -> OSError | None:
        if (address := _numeric(host)) is None:
            return self.judge_lookup(host, None)
        if not self.destinations.is_familiar(address):
            return self._refuse_lookup(host, None)
        if self._plan.is_supervised or any(
            address in known for known in self.destinations.hosts_file.values()
        ):
            return None
        return _socket.herror(1, "Unknown host")

    def _addresses(self, host: str) -> set[Address]:
        if address := _numeric({"": "0.0.0.0", "<broadcast>": "255.255.255.255"}.get(host, host)):
            return {address}
        return (
            set() if self.destinations.lookup(host) == "refused" else self.destinations.resolve(host.lower())
        )

    def _judge_connection(self, host: str, port: int) -> OSError | None:
        addresses = self._addresses(host)
        if addresses and all(self.destinations.permits(address, port) for address in addresses):
            return None
        callers.report(self._plan, "network", "tried to reach", endpoint(host, port))
        return OSError(errno.ENETUNREACH, f"greenproof blocked the connection to {endpoint(host, port)}")
