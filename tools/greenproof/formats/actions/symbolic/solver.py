"""Statements about a run as a boolean circuit, and a search for a run that makes some of them true.

A statement is a signed integer, and `-statement` is its negation. The search learns a clause from each
conflict. It only ever guesses that an input is false, so no input of an answer is true without need.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from operator import neg

TRUE, FALSE = 1, -1
MAX_STEPS = 5_000_000  # assignments for one question


class SearchLimit(Exception):
    """The question is too large to decide."""


class Circuit:
    def __init__(self) -> None:
        self.gates: list[tuple[int, ...] | None] = [None, ()]  # what each node ANDs; None for an input
        self._numbers: dict[tuple[int, ...], int] = {}

    def input(self) -> int:
        self.gates.append(None)
        return len(self.gates) - 1

    def all(self, *statements: int) -> int:
        parts = set(statements)
        parts.discard(TRUE)
        if len(parts) < 2:
            return parts.pop() if parts else TRUE
        if FALSE in parts or not parts.isdisjoint(map(neg, parts)):
            return FALSE
        gate = tuple(sorted(parts))
        if gate not in self._numbers:
            self._numbers[gate] = len(self.gates)
            self.gates.append(gate)
        return self._numbers[gate]

    def any(self, *statements: int) -> int:
        return -self.all(*map(neg, statements))


class Scenario:
    """One run: the inputs in `chosen` are true, and all others false."""

    def __init__(self, circuit: Circuit, chosen: Iterable[int]) -> None:
        self.circuit, self.chosen = circuit, frozenset(chosen)
        self._true = {TRUE}
        self._known = 2

    def __getitem__(self, statement: int) -> bool:
        true = self._true
        for node in range(self._known, abs(statement) + 1):
            gate = self.circuit.gates[node]
            true.add(node if (node in self.chosen if gate is None else true.issuperset(gate)) else -node)
            self._known = node + 1
        return statement in true


class Solver:
    def __init__(self, circuit: Circuit) -> None:
        self.circuit = circuit
        self.inputs: list[int] = []  # in the order in which they are guessed
        self.encoded = {TRUE}
        self.watchers: defaultdict[int, list[list[int]]] = defaultdict(list)
        self.level: dict[int, int] = {}  # of each statement that is true
        self.reason: dict[int, Sequence[int]] = {}
        self.trail: list[int] = []
        self.guesses: list[int] = []  # where each level starts in the trail
        self.head = 0
        self.steps = 0  # since the caller last reset it

    def _encode(self, statements: Iterable[int]) -> None:
        pending = [abs(statement) for statement in statements]
        for node in pending:
            if node in self.encoded:
                continue
            self.encoded.add(node)
            gate = self.circuit.gates[node]
            if gate is None:
                self.inputs.append(node)
                continue
            pending += map(abs, gate)
            self._watch([node, *(-part for part in gate)])
            for part in gate:
                self._watch([-node, part])

    def _watch(self, clause: list[int]) -> None:
        for statement in clause[:2]:
            self.watchers[statement].append(clause)

    def _assign(self, statement: int, reason: Sequence[int] = ()) -> None:
        self.level[statement], self.reason[statement] = len(self.guesses), reason
        self.trail.append(statement)
        self.steps += 1

    def _undo(self, length: int) -> None:
        for statement in self.trail[length:]:
            del self.level[statement]
        del self.trail[length:]
        self.head = length

    def _propagate(self) -> Sequence[int] | None:
        """Assign what follows. Return a clause that has become false, if one has."""
        true = self.level
        while self.head < len(self.trail):
            false = -self.trail[self.head]
            self.head += 1
            clauses, self.watchers[false] = self.watchers[false], []
            for position, clause in enumerate(clauses):
                if clause[0] == false:
                    clause[0], clause[1] = clause[1], false
                if clause[0] not in true and self._move_watch(clause):
                    continue
                self.watchers[false].append(clause)
                if -clause[0] in true:
                    self.watchers[false] += clauses[position + 1 :]
                    return clause
                if clause[0] not in true:
                    self._assign(clause[0], clause)
        return None

    def _move_watch(self, clause: list[int]) -> bool:
        # From a place that moves on, or a gate over many jobs would cost the square of their number.
        spare = len(clause) - 2
        for offset in range(spare):
            position = 2 + (offset + self.steps * 7919) % spare
            if -clause[position] not in self.level:
                clause[1], clause[position] = clause[position], clause[1]
                self.watchers[clause[1]].append(clause)
                return True
        return False

    def _learn(self, conflict: Sequence[int]) -> None:
        """Resolve back to one cause at the last level, and take back the guesses that led to it."""
        level, causes = len(self.guesses), {-statement for statement in conflict}
        latest = sum(self.level[cause] == level for cause in causes)
        for statement in reversed(self.trail):
            if statement not in causes:
                continue
            if latest == 1:
                break
            more = {-other for other in self.reason[statement] if other != statement} - causes
            causes |= more
            causes.remove(statement)
            latest += sum(self.level[cause] == level for cause in more) - 1
        clause = [-cause for cause in sorted(causes | {TRUE}, key=self.level.__getitem__, reverse=True)]
        back = self.level[-clause[1]]
        self._undo(self.guesses[back])
        del self.guesses[back:]
        self._watch(clause)
        self._assign(clause[0], clause)

    def solve(self, statements: Sequence[int]) -> Scenario | None:
        self._encode(statements)
        self._undo(0)
        self.guesses = []
        for statement in dict.fromkeys((TRUE, *statements)):
            if -statement in self.level:
                return None
            self._assign(statement)
        pending = iter(self.inputs)
        while self.steps < MAX_STEPS:
            if conflict := self._propagate():
                if not self.guesses:
                    return None
                # The guess that went wrong goes first from now on, which keeps later conflicts short.
                self.inputs.remove(guess := -self.trail[self.guesses[-1]])
                self.inputs.insert(0, guess)
                self._learn(conflict)
                pending = iter(self.inputs)
            elif guess := next((n for n in pending if n not in self.level and -n not in self.level), 0):
                self.guesses.append(len(self.trail))
                self._assign(-guess)
            else:
                return Scenario(self.circuit, (node for node in self.inputs if node in self.level))
        raise SearchLimit
