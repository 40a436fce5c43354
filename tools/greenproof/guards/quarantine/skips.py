"""Skips, expected failures and retry marks that stand in for an entry in the register."""

import posixpath
import re
from collections.abc import Container, Iterator
from shlex import quote

from greenproof.core.finding import Finding, Problem
from greenproof.core.project import Project
from greenproof.formats.pytest_config import config_for
from greenproof.formats.register import load_register, without_parameters
from greenproof.formats.suite.files import python_sources
from greenproof.guards.quarantine.facts import Facts, Kind, Mark
from greenproof.guards.quarantine.retries.options import RETRY_FIX
from greenproof.guards.reading import facts_by_file, read_suite


def marks_by_file(project: Project) -> dict[str, Facts]:
    return facts_by_file(project, "quarantine")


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


def _is_taken(project: Project, fixture: Mark) -> bool:
    """Whether a test below its conftest asks for it, in a file where nothing nearer has that name."""
    suite, sources, name = read_suite(project), python_sources(project), re.escape(fixture.subject).encode()
    below = posixpath.join(posixpath.dirname(fixture.place.path), "")
    files = [path for path in suite.outlines if path.startswith(below) and path != fixture.place.path]
    owners = [path for path in files if re.search(rb"(?:def|import) %s\b" % name, sources.data(path))]
    hidden = tuple(path.removesuffix("conftest.py") for path in owners)
    takes = re.compile(rb"""def test\w*\([^)]*\b%s\b|usefixtures\([^)]*["']%s["']""" % (name, name))
    return any(takes.search(sources.data(path)) for path in files if not path.startswith(hidden))


def mark_findings(project: Project, xfailed: Container[str]) -> Iterator[Finding | Problem]:
    """`xfailed` has the functions that a recorded run expected to fail."""
    yield from read_suite(project).problems
    listed = {row.id for row in load_register(project).rows}
    for path, facts in marks_by_file(project).items():
        for mark in [*facts.marks, *(fixture for fixture in facts.fixtures if _is_taken(project, fixture))]:
            if mark.needs_run and not any(f"{path}::{test}" in xfailed for test in mark.tests):
                continue
            if (kind := effect(project, mark)) and (kind == "retry" or not _is_listed(mark, listed)):
                yield _finding(kind, mark)
