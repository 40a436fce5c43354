"""The guards that one supervisor serves: its own, and those nested below it."""

import os
from typing import NamedTuple

from greenproof.sandbox import processes
from greenproof.sandbox.ledger import Entry, ledger_path, record
from greenproof.sandbox.network import dns
from greenproof.sandbox.network.destinations import (
    Address,
    Destinations,
    config_lines,
    endpoint,
    parse_address,
)
from greenproof.sandbox.plan import Plan

RESOLVER_FILE = "/etc/resolv.conf"
_LOOPBACK = set(filter(None, map(parse_address, ("127.0.0.1", "::1"))))


class Limits(NamedTuple):
    """What one guard lets its processes reach."""

    plan: Plan
    destinations: Destinations


class Caller(NamedTuple):
    """A process, and the guards above it, innermost first. The first that refuses is told."""

    program: str
    lineage: tuple[int, ...]
    guards: list[Limits]

    def report(self, action: str, destination: str, guard: Limits | None = None) -> None:
        entry = Entry("network", destination, f"{self.program} {action} {destination}", self.lineage)
        record((guard or self.guards[0]).plan, entry)

    def refusing(self, address: Address, port: int) -> Limits | None:
        return next((guard for guard in self.guards if not guard.destinations.permits(address, port)), None)

    def ask(self, packet: bytes, server: Address) -> tuple[dns.Question | None, set[Address]]:
        """Judge a DNS query, and give the addresses that it may learn."""
        question = dns.parse_query(packet)
        if question is None:
            self.report("tried to reach", endpoint(server, 53))
            return None, set()
        return question, self._look_up(question.name)

    def _look_up(self, name: str) -> set[Address]:
        search = [d for key, *ds in config_lines(RESOLVER_FILE) if key in ("search", "domain") for d in ds]
        own_domain = self.guards[0].destinations.own_name.partition(".")[2]
        typed, address = dns.as_typed(name, [*search, own_domain]), dns.reversed_address(name)
        for guard in self.guards:
            if address and guard.destinations.is_familiar(address):
                continue
            if guard.destinations.lookup(name) == guard.destinations.lookup(typed) == "refused":
                self.report("tried to look up", str(address or typed), guard)
                return set()
        verdicts = {guard.destinations.lookup(name) for guard in self.guards}
        if verdicts == {"allowed"}:
            return set.union(*(guard.destinations.resolve(name) for guard in self.guards))
        return set() if "refused" in verdicts else _LOOPBACK


class NestedGuards:
    def __init__(self, plan: Plan) -> None:
        self.own = Limits(plan, Destinations(plan))
        self._nested: dict[int, Limits] = {}
        self.closed_ports = set(self.own.destinations.closed_ports)

    def caller(self, thread: int) -> Caller:
        lineage = processes.lineage(thread)
        nested = [self._nested[pid] for pid in lineage if pid in self._nested]
        running = [guard for guard in nested if os.path.isdir(guard.plan.folder)]
        program = processes.program_name(lineage[0] if lineage else thread)
        if lineage and thread != lineage[0]:  # it may have outlived the test that started it
            name = processes.program_name(thread)
            program = f"a thread of {program}" + f" ({name})" * (name != program)
        return Caller(program, lineage, [*running, self.own])

    def adopt(self, thread: int, folder: str) -> bool:
        if (plan := Plan.load(folder)) is None:
            return False
        outer = self.caller(thread).guards[0].plan
        if outer.root == plan.root:  # a tool such as tox dropped our variables, but the run is the same
            os.unlink(ledger_path(plan))
            os.symlink(ledger_path(outer), ledger_path(plan))
        self._nested[thread] = Limits(plan, Destinations(plan))
        self.closed_ports |= self._nested[thread].destinations.closed_ports
        return True
