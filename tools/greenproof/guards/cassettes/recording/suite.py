"""Record modes that the tests' own Python sets, for the files that a command loads."""

import ast
import posixpath
from collections.abc import Iterator
from itertools import pairwise

from greenproof.core.finding import Finding, Unjudged
from greenproof.core.globs import path_matches
from greenproof.core.project import Project, once
from greenproof.formats.layout.imports import imported_by
from greenproof.formats.pytest_config import is_test_module, pytest_config
from greenproof.formats.python.source import parse_python, place_of
from greenproof.formats.shell.results import Command
from greenproof.guards.cassettes.recording.commands import options_of
from greenproof.guards.cassettes.recording.modes import ModeFinder
from greenproof.guards.cassettes.recording.values import Invocation

_LIBRARIES = (b"vcr", b"VCR", b"etamax", b"use_cassette", b"def record_mode")
_LEAVING_OUT = ("--ignore", "--ignore-glob", "--deselect")
_FIX = "use none, or leave the mode to the command line; record with greenproof run --live"


@once
def _modules(project: Project) -> dict[str, ast.Module]:
    """Those that may set a mode. Another area reports a file that cannot be read."""
    found = {}
    for path in (path for path in project.files if path.endswith(".py")):
        try:
            data = project.data(path)
            if b"record" in data and any(name in data for name in _LIBRARIES):
                found[path] = parse_python(path, data, any_version=True)
        except Unjudged:
            continue
    return found


def _named_paths(project: Project, command: Command, words: list[str]) -> tuple[list[str], list[str]]:
    """The files and folders that the command runs, and those that it leaves out."""
    chosen, left_out = list[str](), list[str]()
    for before, word in pairwise(words):
        option, _, value = word.partition("=") if word.startswith("-") else (before, "", word)
        path = project.relative(project.top / (command.cwd or "") / value.partition("::")[0])
        if value and option in _LEAVING_OUT:
            left_out.append(path)
        elif value == word and not option.startswith("--cov") and (project.root / path).exists():
            chosen.append(path)
    return chosen, left_out


def _loaded(project: Project, command: Command) -> set[str]:
    """The test modules, their conftests, and the helpers that those import or name as plugins."""
    chosen, left_out = _named_paths(project, command, list(command.argv))
    left_out += _named_paths(project, command, ["", *(word.text for word in options_of(project, command))])[1]
    tests = {
        path for path in project.files if is_test_module(project, path) or f"/{path}".endswith("/tests.py")
    }
    if not (chosen := [path for path in chosen if any(path_matches(test, path) for test in tests)]):
        chosen = pytest_config(project).words("testpaths") or ["."]
    run = [path for path in tests if path_matches(path, chosen) and not path_matches(path, left_out)]
    conftests = [path for path in project.files if posixpath.basename(path) == "conftest.py"]
    used = [c for c in conftests if any(test.startswith(c.removesuffix("conftest.py")) for test in run)]
    helpers = {
        path: path.removesuffix("/__init__.py") for path in _modules(project).keys() - {*tests, *conftests}
    }
    plugins = b"".join(data for path in used if b"pytest_plugins" in (data := project.data(path)))
    named = [
        path
        for path in helpers
        if path.removesuffix(".py").replace("/", ".").encode(errors="replace") in plugins
    ]
    return {*run, *used, *named, *imported_by(project, [*run, *used, *named], helpers)}


def judge_suite(project: Project, job: str, command: Command) -> Iterator[Finding]:
    if not (modules := _modules(project)):
        return
    invocation = Invocation(command.env, options_of(project, command))
    selects = any(
        option.text.startswith(("-m", "-k"))
        and value.text not in ("pytest", "unittest", "coverage", "not live")
        for option, value in pairwise(invocation.words)
    )
    for path in sorted(_loaded(project, command) & modules.keys()):
        for node, is_certain in ModeFinder(modules[path], invocation).recording():
            is_certain = is_certain and not (selects and is_test_module(project, path))
            message = (
                f"this {'switches' if is_certain else 'may switch'} recording on in the offline job `{job}`"
            )
            key = f"{ast.unparse(node)} in {job}"
            yield Finding(
                "cassettes/recording", message, place_of(path, node), _FIX, key, only_warns=not is_certain
            )
