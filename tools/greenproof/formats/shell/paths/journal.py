"""The commands that were met on any path, and the goals among them."""

from collections.abc import Hashable

from msgspec.structs import replace

from greenproof.core.finding import Place
from greenproof.formats.shell import matching
from greenproof.formats.shell.paths.call import Call
from greenproof.formats.shell.paths.state import State
from greenproof.formats.shell.results import ANY_TEST, Argv, Command, Word
from greenproof.formats.shell.text import is_known, locate, shown
from greenproof.formats.shell.tree import from_workspace


def word_at(text: str, otherwise: Place) -> Word:
    place, start = locate(text) or (otherwise, -1)
    return Word(shown(text), place, is_known(text), start)


class Journal:
    def __init__(self, goals: tuple[str, ...], home: Place, hidden: set[str]) -> None:
        self.goals, self.home = goals, home
        self.hidden = hidden  # variables that are the runner's, not the workflow's
        self.met: dict[Hashable, Command] = {}
        self.environments: dict[Hashable, dict[str, Word]] = {}
        self.listed: dict[Command, None] = {}
        self.order: list[Argv] = []

    def place(self, written: str) -> Place:
        found = locate(written)
        return found[0] if found else self.home

    def site(self, call: Call) -> Place:
        """Where the command is written. In a recipe, that is not where a variable gives its first word."""
        place, recipe = self.place(call.written), call.frame.recipe
        start = self.place(recipe) if recipe else place
        inside = place.path == start.path and 0 <= place.line - start.line <= recipe.count("\n")
        return place if inside else start

    def since(self, start: int) -> tuple[Argv, ...]:
        return tuple(dict.fromkeys(self.order[start:]))

    def environment(self, env: tuple[tuple[str, str], ...]) -> dict[str, Word]:
        if env not in self.environments:
            visible = (pair for pair in env if pair[0] not in self.hidden)
            self.environments[env] = {name: word_at(value, self.home) for name, value in visible}
        return self.environments[env]

    def command(self, call: Call) -> Command:
        place, frame, env = self.site(call), call.frame, tuple(call.state.shell.env.items())
        key = (place, tuple(call.argv), frame.wrappers, frame.callers, call.state.shell.cwd, env)
        if key not in self.met:
            first, *rest = [word_at(word, place) for word in call.argv]
            self.met[key] = Command(
                (first if first.start >= 0 else replace(first, place=place), *rest),  # as for `$(BIN)/pytest`
                place,
                self.environment(env),
                from_workspace(call.state.shell.cwd),
                frame.wrappers,
                frame.callers,
                frame.loop,
                frame.after_or,
            )
        return self.met[key]

    def note(self, call: Call) -> Command:
        command = self.command(call)
        self.listed[command] = None
        self.order.append(command.argv)
        earlier = call.state.failed.get(ANY_TEST)
        if earlier and (earlier.argv, earlier.cwd, earlier.env) == (command.argv, command.cwd, command.env):
            command.rerun = True
        return command

    def goals_of(self, call: Call) -> list[str]:
        if not self.goals or (self.goals == (ANY_TEST,) and not matching.is_test(call.argv)):
            return []
        layers = (*call.frame.wrappers, tuple(map(shown, call.argv)))
        options = call.state.shell.exported_value("PYTEST_ADDOPTS")
        return [
            goal
            for goal in self.goals
            if (matching.is_test(call.argv) if goal == ANY_TEST else matching.names(goal, layers))
            and not matching.hollow(goal, layers, options)
        ]

    def credit(self, call: Call, ends: list[State]) -> list[State]:
        """Record, on each way that the call ends, the goals that it met or failed."""
        if not (goals := self.goals_of(call)):
            return ends
        failed = dict.fromkeys(goals, self.command(call))
        return [
            replace(end, failed=end.failed.updated(failed), lost="")
            if end.status
            else replace(end, passed=end.passed.union(goals))
            for end in ends
        ]
