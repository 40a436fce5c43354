"""Which names and addresses a run may reach. Both layers ask here."""

import contextlib
import functools
import ipaddress
import os
from _socket import SOCK_STREAM, getaddrinfo, gethostname  # tests replace those of `socket`
from typing import Literal

from greenproof.sandbox.plan import Plan
from greenproof.sandbox.unmocked import read_file

Address = ipaddress.IPv4Address | ipaddress.IPv6Address
DNS_PORT = 53
# C libraries connect a UDP socket to these to sort the results of a lookup, and send nothing.
SORTING_PORTS = (0, 65535)
HOSTS_FILE = (
    os.path.expandvars(r"%SystemRoot%\System32\drivers\etc\hosts") if os.name == "nt" else "/etc/hosts"
)


def parse_address(host: str) -> Address | None:
    try:
        address = ipaddress.ip_address(host.partition("%")[0])
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address


def endpoint(host: object, port: object) -> str:
    shown = f"[{host}]" if ":" in str(host) else str(host)
    return f"{shown}:{port}" if port else shown


def config_lines(path: str) -> list[list[str]]:
    """The words on each line of a file such as /etc/hosts."""
    text = read_file(path).decode(errors="replace").lower()
    return [words for line in text.splitlines() if (words := line.partition("#")[0].split())]


def _covers(pattern: str, name: str) -> bool:
    return name.endswith(pattern[1:]) if pattern.startswith("*.") else name == pattern


def _in_range(port: int, low: int | None, high: int | None) -> bool:
    # A resolver forwards to the outside, so its port counts only where it is spelled out.
    return port != DNS_PORT if low is None or high is None else low <= port <= high


class Destinations:
    def __init__(self, plan: Plan) -> None:
        self.closed_ports = {DNS_PORT, *plan.proxy_ports}
        self._networks = [(ipaddress.ip_network(h), low, high) for h, low, high in plan.hosts if "/" in h]
        self._names = [rule for rule in plan.hosts if "/" not in rule[0]]
        # Every address that an allowed name has had, since a client may keep an old one.
        self._known: dict[str, set[Address]] = {h: set() for h, _, _ in self._names if h[0] != "*"}
        self.own_name = gethostname().lower()

    @functools.cached_property
    def hosts_file(self) -> dict[str, set[Address]]:
        listed: dict[str, set[Address]] = {}
        for first, *names in config_lines(HOSTS_FILE):
            for name in names:
                listed.setdefault(name, set()).update(filter(None, [parse_address(first)]))
        return listed

    def is_own_name(self, name: str) -> bool:
        own = (self.own_name, self.own_name.partition(".")[0], "localhost", "localhost.localdomain")
        return name in own or name.endswith(".localhost")

    def is_local(self, address: Address) -> bool:
        if address.is_loopback or address.is_unspecified:
            return True
        return address in self.hosts_file.get(self.own_name, ())

    def lookup(self, name: str) -> Literal["allowed", "own", "refused"]:
        """An `own` name is no attempt, but no resolver may be asked for it."""
        name = name.lower().removesuffix(".")
        if any(_covers(pattern, name) for pattern, _, _ in self._names):
            self._known.setdefault(name, set())
            return "allowed"
        if name == "localhost" or name in self.hosts_file:
            return "allowed"
        return "own" if self.is_own_name(name) else "refused"

    def resolve(self, name: str) -> set[Address]:
        """The present addresses of an allowed name."""
        found: set[Address] = set()
        with contextlib.suppress(OSError):
            answers = getaddrinfo(name.encode(), None, 0, SOCK_STREAM)
            found.update(filter(None, (parse_address(str(answer[4][0])) for answer in answers)))
        self._known.setdefault(name, set()).update(found)
        return found

    def permits(self, address: Address, port: int) -> bool:
        if port not in self.closed_ports and self.is_local(address):
            return True
        if any(address in net and _in_range(port, low, high) for net, low, high in self._networks):
            return True
        patterns = [pattern for pattern, low, high in self._names if _in_range(port, low, high)]
        names = [n for n in {*self._known, *self.hosts_file} if any(_covers(p, n) for p in patterns)]
        return any(address in self._known.get(name, ()) for name in names) or any(
            address in self.resolve(name) for name in names
        )

    def is_familiar(self, address: Address) -> bool:
        """Whether asking for its name is harmless: it is local, or allowed on some port."""
        return (
            self.is_local(address)
            or any(address in network for network, _, _ in self._networks)
            or any(address in known for known in (*self._known.values(), *self.hosts_file.values()))
        )
