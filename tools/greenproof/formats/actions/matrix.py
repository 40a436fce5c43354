"""A job's matrix: its legs, and what they add to the name of its check."""

import itertools
import math
from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from greenproof.core.finding import Place, Unjudged
from greenproof.formats.actions.expressions.functions import member
from greenproof.formats.actions.expressions.values import are_equal, fold, to_text
from greenproof.formats.actions.model import Job
from greenproof.formats.actions.symbolic.evaluate import Scope
from greenproof.formats.actions.symbolic.logic import Logic
from greenproof.formats.actions.symbolic.values import Unknown, varies

MAX_LEGS = 256  # GitHub's own limit
MAX_PRODUCT = 20_000  # before `exclude`
MAX_NAME = 100


class Leg(Struct):
    values: dict[str, Any]  # the `matrix` context
    naming: list[Any]  # the values that go into the check's name


def _matches(value: Any, wanted: Any) -> bool:
    if isinstance(wanted, str) and isinstance(value, str):
        return fold(value) == fold(wanted)
    if isinstance(wanted, dict):
        return isinstance(value, dict) and all(_matches(member(value, k), v) for k, v in wanted.items())
    if isinstance(wanted, list):
        return isinstance(value, list) and len(value) >= len(wanted) and all(map(_matches, value, wanted))
    return isinstance(value, str | float | int | None) and are_equal(value, wanted)


def _fits(row: dict[str, Any], wanted: dict[str, Any]) -> bool:
    return all(_matches(row[key], value) for key, value in wanted.items())


def _entries(matrix: dict[str, Any], key: str, place: Place) -> list[dict[str, Any]]:
    entries = matrix.get(key) or []
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise Unjudged(f"the matrix's `{key}` must be a list of mappings", place)
    return [{name.lower(): value for name, value in entry.items()} for entry in entries]


def _product(axes: dict[str, Any], excluded: list[dict[str, Any]], place: Place) -> list[Leg]:
    for name, values in axes.items():
        if not isinstance(values, list) or not values:
            raise Unjudged(f"the matrix's `{name}` must be a list with a value in it", place)
    for name in (name for entry in excluded for name in entry if name not in axes):
        raise Unjudged(f"the matrix excludes by `{name}`, which is not one of its keys", place)
    if math.prod(map(len, axes.values())) > MAX_PRODUCT:
        raise Unjudged(f"the matrix has more than the limit of {MAX_PRODUCT:,} combinations", place)
    rows = (dict(zip(axes, row, strict=True)) for row in itertools.product(*axes.values()) if row)
    return [Leg(row, list(row.values())) for row in rows if not any(_fits(row, e) for e in excluded)]


def expand(matrix: Any, place: Place) -> list[Leg] | None:
    """None when which legs there are is only known at run time."""
    if not isinstance(matrix, dict):
        if matrix is None or varies(matrix):
            return None
        raise Unjudged("the matrix must be a mapping", place)
    matrix = {key.lower(): value for key, value in matrix.items()}
    matrix = {key: value for key, value in matrix.items() if value or key not in ("include", "exclude")}
    if any(value is None or (varies(value) and not isinstance(value, list)) for value in matrix.values()):
        return None
    if any(
        varies(e) and not isinstance(e, dict) for key in ("include", "exclude") for e in matrix.get(key) or []
    ):
        return None
    axes = {key: value for key, value in matrix.items() if key not in ("include", "exclude")}
    excluded, included = _entries(matrix, "exclude", place), _entries(matrix, "include", place)
    if any(varies([entry[key], axes[key]]) for entry in excluded + included for key in entry if key in axes):
        return None
    crossed, added = _product(axes, excluded, place), []
    for entry in included:
        wanted = {key: entry[key] for key in axes if key in entry}
        extras = {key: value for key, value in entry.items() if key not in axes}
        matching = [leg for leg in crossed if _fits(leg.values, wanted)]
        for leg in matching:
            leg.values |= extras
        if not matching:
            added.append(Leg(wanted | extras, [*wanted.values(), *extras.values()]))
    if len(crossed) + len(added) > MAX_LEGS:
        raise Unjudged(f"the matrix has more than GitHub's limit of {MAX_LEGS} legs", place)
    return crossed + added


def legs_in(scope: Scope, job: Job) -> list[Leg] | None:
    """One empty leg for a job without a matrix."""
    strategy = job.node.get("strategy")
    node = strategy and strategy.get("matrix")
    if node is None:
        return None if strategy and strategy.text else [Leg({}, [])]
    return expand(scope.read(node), job.place_of("strategy"))


def legs(job: Job) -> list[dict[str, Any]] | None:
    """The `matrix` context of each leg, for `render`. None when the matrix is computed."""

    def settled(value: Any) -> Any:
        return Unknown("matrix") if varies(value) and not isinstance(value, list | dict) else value

    found = legs_in(Scope(Logic(), {}), job)
    return None if found is None else [{k: settled(v) for k, v in leg.values.items()} for leg in found]


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _leaves(item)
    elif value not in (None, ""):
        yield value


def leg_name(name: str, *naming: Any) -> str:
    values = ", ".join(map(to_text, _leaves(list(naming))))
    full = f"{name} ({values})" if values else name
    return f"{full[: MAX_NAME - 3]}..." if values and len(full) > MAX_NAME else full
