"""What can be said of a value that the files do not show, so that equivalent tests of it agree."""

from collections.abc import Callable, Hashable
from typing import Any

from greenproof.formats.actions.expressions.values import UNKNOWN, fold, to_number, to_text
from greenproof.formats.actions.symbolic.logic import Logic
from greenproof.formats.actions.symbolic.solver import FALSE
from greenproof.formats.actions.symbolic.values import Unknown

_BOOLEANS = frozenset({"created", "deleted", "draft", "forced", "fork", "merged", "prerelease", "private"})
_COUNTERS = frozenset({"number", "run_attempt", "run_id", "run_number"})  # from 1
_NEVER_EMPTY = _COUNTERS.union(
    {"actor", "event_path", "id", "login", "sha", "title"},
    {"github_token", "token", "triggering_actor", "workflow_ref"},
)


def member_of(logic: Logic, holder: Unknown, key: str) -> Any:
    if (name := key.lower()) not in holder.members:
        path = f"{holder.name}.{key}"
        is_flag = name in _BOOLEANS and path.startswith("github.")
        is_filled = name in _NEVER_EMPTY and path.startswith(("github.", "secrets."))
        holder.members[name] = logic.flag(path) if is_flag else Unknown(path, never=("",) * is_filled)
    return holder.members[name]


def is_counter(unknown: Unknown) -> bool:
    return bool(unknown.never) and unknown.name.rpartition(".")[2].lower() in _COUNTERS


def equals(logic: Logic, unknown: Unknown, value: Any) -> int:
    """Null, false and 0 count as the empty string, and true as 1, which is how GitHub compares them."""
    if isinstance(value, list | dict):
        return FALSE
    text = value if isinstance(value, str) else to_text(to_number(value) or "")
    if text in unknown.never:
        return FALSE
    if fold(text) not in unknown.equals:
        shown = f"'{text}'" if text else "empty"
        if unknown.doubt and not unknown.equals:
            holds = -logic.doubt(unknown.doubt)
        else:
            holds = logic.maybe(f"`{unknown.name}` is {shown}", f"`{unknown.name}` is not {shown}")
        logic.constraints.append(
            logic.any(-holds, -logic.any(*(other for other, _ in unknown.equals.values())))
        )
        logic.constraints += [
            logic.any(-holds, s if test(text) else -s) for s, test in unknown.tests.values()
        ]
        unknown.equals[fold(text)] = holds, text
    return unknown.equals[fold(text)][0]


def passes(logic: Logic, unknown: Unknown, key: Hashable, words: str, test: Callable[[str], bool]) -> int:
    if key not in unknown.tests:
        holds = logic.maybe(f"`{words}` is true", f"`{words}` is false")
        logic.constraints += [
            logic.any(-s, holds if test(text) else -holds) for s, text in unknown.equals.values()
        ]
        unknown.tests[key] = holds, test
    return unknown.tests[key][0]


def as_texts(logic: Logic, unknown: Unknown) -> Any:
    """For a script: each text that it was compared with, or some other. A switch is true, false or unset."""
    is_switch = bool(unknown.equals.keys() & {"TRUE", "FALSE"}) and unknown.equals.keys() <= {
        "TRUE",
        "FALSE",
        "",
    }
    for text in ("true", "false") if is_switch else ():
        equals(logic, unknown, text)
    known = list(unknown.equals.values())
    other = "" if is_switch and "" not in unknown.equals else UNKNOWN
    return logic.choice([(-logic.any(*(holds for holds, _ in known)), other), *known])
