"""Floors and ceilings on numbers in JSON files that a recorded run wrote."""

import hashlib
import json
import math
from collections.abc import Iterator
from typing import Any

from greenproof.core.evidence import Receipt
from greenproof.core.files import decode
from greenproof.core.finding import Finding, Judgement, Place, Unjudged, counted
from greenproof.core.project import Project
from greenproof.core.settings.hygiene import Metric
from greenproof.core.suggest import did_you_mean

_KINDS = {str: "text", bool: "true or false", type(None): "null", list: "a list", tuple: "an object"}


def _recorded_document(project: Project, runs: list[Receipt], file: str) -> Any:
    """Objects are tuples of pairs, so that a repeated key shows. Every number is a float."""
    path = project.relative(project.root / file)
    fix = "write it during `greenproof run -- COMMAND`"
    if not project.is_file(path):
        raise Unjudged("does not exist", Place(path), fix)
    data = project.data(path)
    digests = {run.metric_files.get(name) for run in runs for name in (file, path)} - {None}
    if not digests:
        raise Unjudged("was not written by a recorded run of this tree", Place(path), fix)
    if hashlib.sha256(data).hexdigest() not in digests:
        raise Unjudged("has changed since a recorded run wrote it", Place(path), fix)
    try:
        return json.loads(decode(path, data), object_pairs_hook=tuple, parse_int=float)
    except json.JSONDecodeError as error:
        raise Unjudged(f"invalid JSON: {error.msg}", Place(path, error.lineno, error.colno)) from None
    except RecursionError:
        raise Unjudged("is nested too deeply", Place(path)) from None


def _members(value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, tuple):
        yield from value
    elif isinstance(value, list):
        yield from ((str(index), item) for index, item in enumerate(value))


def _values_at(value: Any, key: str) -> Iterator[Any]:
    """More than one when a key is repeated. A name may hold dots of its own, as `recall@0.5` does."""
    for name, member in _members(value):
        if name == key:
            yield member
        elif key.startswith(f"{name}."):
            yield from _values_at(member, key[len(name) + 1 :])


def _some_keys(document: Any) -> list[str]:
    pending = list(_members(document))
    for key, value in pending:
        if len(pending) < 1000:
            pending += ((f"{key}.{name}", member) for name, member in _members(value))
    return [key for key, value in pending[:1000] if isinstance(value, float)]


def _number(document: Any, metric: Metric) -> float:
    place, key = Place(metric.file), metric.key
    match list(_values_at(document, key)):
        case []:
            raise Unjudged(f"has no `{key}`", place, did_you_mean(key, _some_keys(document)))
        case [float() as number] if math.isfinite(number):
            return number
        case [other]:
            raise Unjudged(f"`{key}` is {_KINDS.get(type(other), other)}, not a finite number", place)
    raise Unjudged(f"has `{key}` more than once", place)


def _shown(number: float) -> str:
    """Unrounded, so that a value just under its floor does not look equal to it."""
    return repr(number).removesuffix(".0")


def _breach(metric: Metric, value: float) -> tuple[str, str] | None:
    if metric.min is not None and value < metric.min:
        return "min", f"below its floor of {_shown(metric.min)}"
    if metric.max is not None and value > metric.max:
        return "max", f"above its ceiling of {_shown(metric.max)}"
    return None


def _bounds(metric: Metric) -> str:
    limits = (("at least", metric.min), ("at most", metric.max))
    return ", ".join(f"{words} {_shown(bound)}" for words, bound in limits if bound is not None)


def _documents(project: Project, runs: list[Receipt], judgement: Judgement) -> Iterator[tuple[str, Any]]:
    for file in dict.fromkeys(metric.file for metric in project.settings.hygiene.metric):
        try:
            yield file, _recorded_document(project, runs, file)
        except Unjudged as error:
            judgement.problems.append(error.problem)


def judge_metrics(project: Project, runs: list[Receipt], judgement: Judgement) -> str:
    metrics, documents = project.settings.hygiene.metric, dict(_documents(project, runs, judgement))
    facts = judgement.facts["metrics"] = []
    for index, metric in enumerate(metrics):
        if metric.file not in documents:
            continue
        try:
            value = _number(documents[metric.file], metric)
        except Unjudged as error:
            judgement.problems.append(error.problem)
            continue
        breach = _breach(metric, value)
        bounds = {"min": metric.min, "max": metric.max}
        facts.append({"file": metric.file, "key": metric.key, "value": value, **bounds, "holds": not breach})
        reading = f"{metric.key} in {metric.file} is {_shown(value)}"
        if not breach:
            judgement.notes.append(f"metric {reading} ({_bounds(metric)})")
            continue
        place = project.setting_place("hygiene", "metric", index, breach[0])
        fix = "find what made it worse, then run the eval again"
        key = f"{metric.file} {metric.key}"
        judgement.findings.append(
            Finding("hygiene/metric-out-of-bounds", f"{reading}, {breach[1]}", place, fix, key)
        )
    return f"{sum(fact['holds'] for fact in facts):,} of {counted(len(metrics), 'metric')} within bounds"
