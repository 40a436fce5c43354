"""Skips, expected failures and retry marks that stand in for an entry in the register."""

import posixpath
import re
from collections.abc import Iterator
from shlex import quote

from greenproof.core.cache import cached_map
from greenproof.core.finding import Finding, Problem, Unjudged
from greenproof.core.project import Project, once
from greenproof.formats.pytest_config import (
    SAMPLE_FOLDER,
    Naming,
    in_test_folder,
    is_entered,
    is_run_by_name,
    is_test_module,
    is_unittest_module,
)
from greenproof.formats.register import load_register, without_parameters
from greenproof.guards.quarantine.source.facts import Kind, Mark, Marks
from greenproof.guards.quarantine.suite import collected_modules, config_for

RETRY_FIX = "remove it; find the cause with `greenproof quarantine diagnose`, or list the test with `add`"
# Each begins with a literal, which `re` finds quickly.
_WORDS = [
    re.compile(pattern)
    for pattern in (
        rb"skip(?:(?<=[.@]skip)\b|(?:[iI]f|Unless|Test)\b|\(| as )",
        rb"SkipTest",
        rb"xfail",
        rb"flaky",
        rb"@(?:\w+\.)*re(?:try|run)",
        rb"retry as ",
        rb"\.on_exception",
        rb"collect_ignore",
    )
]


def _read_marks(path: str, data: bytes, naming: Naming | None, imported: dict[str, Kind]) -> Marks:
    from greenproof.guards.quarantine.source.marks import read_marks  # a warm cache never needs it

    return read_marks(path, data, naming, imported)


def _scan(project: Project, paths: list[str], aliases: dict[str, Kind] | None) -> dict[str, Marks | Problem]:
    """Only a file that has one of the words is parsed. Without `aliases`, the files are helpers."""
    found: dict[str, Marks | Problem] = {}
    chosen: list[str] = []

    def jobs() -> Iterator[tuple[object, ...]]:
        for path in paths:
            try:
                data = project.data(path)
            except Unjudged as error:
                found[path] = error.problem
                continue
            used = {n: kind for n, kind in (aliases or {}).items() if n.partition(".")[2].encode() in data}
            if used or any(word.search(data) for word in _WORDS):
                chosen.append(path)
                yield path, data, None if aliases is None else config_for(project, path).naming, used

    cache = "quarantine-helpers" if aliases is None else "quarantine-marks"
    results = cached_map(project.root, cache, _read_marks, jobs(), Marks)
    return found | dict(zip(chosen, results, strict=True))


def _other_modules(project: Project, python: list[str]) -> Iterator[str]:
    """Tests that a bare `pytest` leaves out: those beside `testpaths`, and unittest's and Django's."""
    for path in sorted(set(python).difference(collected_modules(project))):
        if is_test_module(project, path):
            is_run = is_run_by_name(path)
        else:
            is_run = is_unittest_module(path) and not SAMPLE_FOLDER.search(path)
            is_run = is_run and (path.endswith("tests.py") or not in_test_folder(path))
        if is_run and is_entered(project, posixpath.dirname(path)):
            yield path


@once
def marks_by_file(project: Project) -> dict[str, Marks | Problem]:
    python = [path for path in project.files if path.endswith(".py")]
    near_tests = (p for p in python if posixpath.basename(p) == "conftest.py" or in_test_folder(p))
    helpers = _scan(project, [path for path in near_tests if not is_test_module(project, path)], None)
    # A helper that cannot be parsed is test data: an import of it would fail the run.
    readable = {path: marks for path, marks in helpers.items() if isinstance(marks, Marks)}
    aliases = {
        f"{posixpath.basename(path.removesuffix('.py').removesuffix('/__init__'))}.{name}": kind
        for path, marks in readable.items()
        for name, kind in marks.aliases.items()
    }
    others = set(_other_modules(project, python))
    modules = _scan(project, [*collected_modules(project), *sorted(others)], aliases)
    return readable | {
        p: marks for p, marks in modules.items() if isinstance(marks, Marks) or p not in others
    }


def effect(project: Project, mark: Mark) -> Kind | None:
    """None for an `xfail` that pytest's settings make strict."""
    if mark.kind != "default-xfail":
        return mark.kind
    config = config_for(project, mark.place.path)
    addopts = config.words("addopts")
    overrides = (re.fullmatch(r"(?:-o|--override-ini=)?(\w+)=(.*)", word) for word in addopts)
    options = {"strict": "--strict" in addopts} | config.options | {m[1]: m[2] for m in overrides if m}
    strict = next(options[key] for key in ("strict_xfail", "xfail_strict", "strict") if key in options)
    return None if str(strict).lower() in ("true", "1", "yes", "on", "y", "t") else "xfail"


def _is_listed(mark: Mark, listed: set[str]) -> bool:
    tests = [f"{mark.place.path}::{name}" for name in mark.tests]
    if mark.on_a_parameter:
        return not {without_parameters(test) for test in listed}.isdisjoint(tests)
    return bool(tests) and listed.issuperset(tests)


def _finding(kind: Kind, mark: Mark) -> Finding:
    path = mark.place.path
    subject = f"`{mark.subject}`" if mark.subject else "a test" if kind == "retry" else "this file"
    subject = f"a parameter of {subject}" if mark.on_a_parameter else subject
    if kind == "retry":
        return Finding("quarantine/retry", f"{subject} is retried when it fails", mark.place, RETRY_FIX)
    test = quote(f"{path}::{mark.tests[0]}") if len(mark.tests) == 1 else "ID"
    add = f"greenproof quarantine add {test} --reason ..."
    if kind == "skip":
        message = f"{subject} is skipped on no condition, with no owner and no end"
        fix = f"give it a real condition with `skipif`, delete the test, or remove the skip and run: {add}"
    else:
        message = f"{subject} is an xfail that is not strict, so it may fail or pass for ever"
        fix = f"add `strict=True`, use `skipif` where it cannot work, or remove the mark and run: {add}"
    return Finding(
        f"quarantine/unlisted-{kind}", message, mark.place, fix, f"{mark.subject} {mark.on_a_parameter}"
    )


def mark_findings(project: Project) -> Iterator[Finding | Problem]:
    listed = {row.id for row in load_register(project).rows}
    for marks in marks_by_file(project).values():
        if isinstance(marks, Problem):
            yield marks
            continue
        for mark in marks.marks:
            if (kind := effect(project, mark)) and (kind == "retry" or not _is_listed(mark, listed)):
                yield _finding(kind, mark)
