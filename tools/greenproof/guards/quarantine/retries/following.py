"""Following a Makefile, tox, a script or a GitLab pipeline by itself, to see whether it repeats tests."""

import functools
import posixpath
import re
import shlex
from collections.abc import Iterator

from greenproof.core.finding import Finding, Place
from greenproof.core.project import Project
from greenproof.formats.shell.results import Outcome
from greenproof.formats.shell.script import Script, written
from greenproof.formats.shell.step import follow
from greenproof.formats.shell.text import join
from greenproof.formats.yaml_tree import Node, load_yaml
from greenproof.guards.quarantine.retries.commands import (
    GOAL,
    hides_a_failure,
    in_options,
    retry_finding,
    runs_tests,
    second_tries,
)

_RULE = re.compile(r"^([\w./-]+)[^:=\n]*::?(?!=).*\n((?:(?:\t.*|#.*|\r?)\n|\t.*)*)", re.MULTILINE)
_TEST_FAILURES = {"always", "script_failure"}


def _follow(project: Project, path: str, script: str, goals: tuple[str, ...] = ()) -> Outcome:
    folder = (project.root / posixpath.dirname(path)).relative_to(project.top).as_posix()
    cwd = "" if path.endswith((".yml", ".yaml")) else folder
    return follow(project, Script(script, Place(path), "", False, cwd, {}, only_lists=not goals), goals)


def _in_script(project: Project, path: str, script: str) -> Iterator[Finding]:
    commands = _follow(project, path, script).commands
    for command in commands:
        yield from in_options(command)
    yield from second_tries(commands, lambda: hides_a_failure(_follow(project, path, script, (GOAL,))))


def _lines(node: Node | None) -> Iterator[Node]:
    if node and node.text:
        yield node
    for item in node.items if node and node.tag != "!reference" else ():
        yield from _lines(item)


def _retries_a_failed_script(retry: Node) -> bool:
    reasons = {node.text for node in _lines(retry.get("when"))} or (
        set() if retry.get("exit_codes") else {"always"}
    )
    return (retry.text or retry.text_at("max")) not in (None, "0") and not _TEST_FAILURES.isdisjoint(reasons)


def _in_pipeline(project: Project, path: str) -> Iterator[Finding]:
    for document in load_yaml(project, path, merge_keys=True):
        for job in document.entries.values():
            lines = map(functools.partial(written, project), _lines(job.get("script")))
            script = join([part for line in lines for part in (line, "\n")])
            yield from _in_script(project, path, script)
            parents = [document.entries.get(name.text or "") for name in _lines(job.get("extends"))]
            owners = filter(None, [job, *parents[::-1], document.get("default")])
            retry = next(filter(None, (owner.get("retry") for owner in owners)), None)
            if (
                retry
                and _retries_a_failed_script(retry)
                and any(map(runs_tests, _follow(project, path, script).commands))
            ):
                yield retry_finding("`retry` runs the job again when its tests fail", retry.place)


def _calls(path: str, text: str) -> Iterator[str]:
    """The commands that run each part of the file."""
    name = posixpath.basename(path)
    if name.lower().endswith(("makefile", ".mk")):
        for target, recipe in _RULE.findall(text):
            if re.search(r"(?i)test|\$[({]MAKE", recipe):
                yield shlex.join(["make", "-B", "-f", name, target])
    elif name in ("tox.ini", "tox.toml"):
        for environment in ["py", *re.findall(r"(?m)^\[(?:testenv:|env\.)([\w.-]+)\]", text)]:
            yield f"tox -e {environment}"
    elif name.endswith((".sh", ".bash")) or re.match(r"#!.*\b(ba)?sh\b", text):
        yield shlex.join(["bash", f"./{name}"] if not text.startswith("#!") else [f"./{name}"])


def repeats_in(project: Project, path: str, text: str) -> Iterator[Finding]:
    if ".gitlab" in path:
        yield from _in_pipeline(project, path)
    for call in _calls(path, text):
        yield from _in_script(project, path, call)
