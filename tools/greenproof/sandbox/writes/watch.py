"""What a process that runs tests notes down, so that a change in the tree can be laid at its door."""

from greenproof.sandbox import processes
from greenproof.sandbox.layer import Layer
from greenproof.sandbox.ledger import Entry, record
from greenproof.sandbox.writes.allowed import within
from greenproof.sandbox.writes.fanotify import OwnWrites
from greenproof.sandbox.writes.programs import Periods


class WriteWatch:
    def __init__(self, layer: Layer, runner: str) -> None:
        plan = layer.plan
        self.programs, self._session, self.own_writes = Periods(plan), Periods(plan), OwnWrites(plan)
        layer.on_program_start = self.programs.note_program
        record(plan, Entry("session", runner))
        for path in processes.open_for_writing("self"):  # as by `pytest > out.txt`
            if name := within(plan.tree, path):
                record(plan, Entry("report", name))
        if plan.is_alone and not self.own_writes.sees_all:
            self._session.begin("")

    def finish(self) -> None:
        self.programs.end()
        self._session.end()
        self.own_writes.report()
