"""One violation for each guardrail, written so that a team's linters have nothing against it."""

import math
import posixpath
import re
from collections.abc import Callable
from datetime import timedelta

import msgspec
from msgspec import Struct

from greenproof.core.baseline import BASELINE_FILE, Baseline, Debt, encode_baseline, load_baseline
from greenproof.core.evidence import current_runs
from greenproof.core.finding import Judgement
from greenproof.core.globs import path_matches
from greenproof.core.project import Project
from greenproof.formats.layout import source_files
from greenproof.formats.pytest_config import test_modules
from greenproof.formats.register import Entry, Evidence, RegisterFile, load_register

NAME = "greenproof_proof"


class Plant(Struct, frozen=True):
    what: str
    files: dict[str, bytes]
    reason: str  # a pattern that the gate's output holds when it fails for this
    committed: bool = False


def _error(rule: str) -> str:
    """A line of the report, in any of its formats, that is an error of a rule that matches."""
    return (
        rf'error\[{rule}|::error .*title={rule}|"{rule}[\w-]*",\s*"(severity|level)": "error"|❌ \*\*{rule}'
    )


def _test_that_ran(project: Project) -> str | None:
    """A test's id or, where no run names one, a test module."""
    outcomes = (item for run in current_runs(project) for s in run.sessions for item in s.outcomes.items())
    passed = (test for test, outcome in outcomes if outcome == "passed" and ".py::" in test)
    return next(passed, None) or next(iter(test_modules(project)), None)


def _appended_to_a_test(project: Project, what: str, code: str, reason: str) -> Plant | None:
    if not (test := _test_that_ran(project)):
        return None
    path = test.partition("::")[0]
    data = project.data(path)
    newline = "\r\n" if b"\r\n" in data else "\n"
    return Plant(
        f"{what} in {path}", {path: data.rstrip() + f"\n\n\n{code}".replace("\n", newline).encode()}, reason
    )


def _coverage(project: Project, judgement: Judgement) -> Plant | None:
    settings = project.settings.coverage
    exempt = [exemption.path for exemption in settings.exempt]
    counted = [path for path in source_files(project, settings.source) if not path_matches(path, exempt)]
    if not counted:
        return None
    path = max(counted, key=lambda path: len(project.data(path)))
    # Enough to sink the floor, even though each `def` line runs on import.
    total = judgement.facts["line"].total if "line" in judgement.facts else 0
    functions = 5 + math.ceil(total * 100 / max(settings.line - 10, 10) / 10)
    body = '    """Never called."""\n    if x:\n' + "        x += 1\n" * 8 + "    return x\n"
    code = "".join(f"\n\ndef {NAME}_{index}(x: int) -> int:\n{body}" for index in range(functions))
    reason = f"{_error('coverage/')}|Required test coverage|Coverage failure"
    return Plant(
        f"untested functions in {path}", {path: project.data(path).rstrip() + f"\n{code}".encode()}, reason
    )


def _images(project: Project, _: Judgement) -> Plant:
    if project.settings.rules.get("images/unpinned", "error") == "error":
        return Plant(
            "an image with no digest", {f"{NAME}/Dockerfile": b"FROM busybox:1\n"}, _error("images/")
        )
    return Plant(
        "a digest cut short", {f"{NAME}/Dockerfile": b"FROM busybox:1@sha256:abc\n"}, _error("images/")
    )


def _offline(project: Project, _: Judgement) -> Plant | None:
    # A resolver on loopback is refused too. It is asked nothing, so nothing leaves where the guard is off.
    code = f'''def _{NAME}() -> None:
    """Reach for a resolver, and swallow the error."""
    import contextlib
    import socket

    with contextlib.suppress(OSError):
        socket.create_connection(("127.0.0.1", 53), 1).close()


_{NAME}()
'''
    return _appended_to_a_test(project, "a swallowed connection", code, r"127\.0\.0\.1:53")


def _quarantine(project: Project, _: Judgement) -> Plant | None:
    import yaml

    if not (test := _test_that_ran(project)):
        return None
    expires = project.today - timedelta(project.settings.quarantine.grace_days + 1)
    test = test if "::" in test else f"{test}::test_{NAME}"
    entry = Entry(
        id=test,
        owner=NAME,
        reason=NAME,
        repro="pytest",
        cause="unknown",
        first_seen="a" * 7,
        evidence=Evidence(1),
        added=expires,
        expires=expires,
    )
    register = load_register(project)
    document = RegisterFile(1, [*(other for other in register.entries if other.id != test), entry])
    text = yaml.safe_dump(msgspec.to_builtins(document), sort_keys=False)
    return Plant("an expired entry in the register", {register.path: text.encode()}, _error("quarantine/"))


def _workflows(project: Project, _: Judgement) -> Plant:
    required = project.settings.workflows.required
    name = msgspec.json.encode(required[0].check if required else NAME).decode()
    text = f"""name: {NAME}
on: pull_request
permissions: {{}}
jobs:
  changes:
    runs-on: ubuntu-latest
    steps:
      - run: git diff --stat
  test:
    needs: changes
    runs-on: ubuntu-latest
    steps:
      - run: pytest
  gate:
    name: {name}
    needs: test
    if: always()
    runs-on: ubuntu-latest
    steps:
      - if: contains(needs.*.result, 'failure') || contains(needs.*.result, 'cancelled')
        run: exit 1
"""
    path = project.relative(project.top / ".github" / "workflows" / f"{NAME}.yml")
    return Plant("a gate job that passes after a failure", {path: text.encode()}, _error("workflows/"))


def _cassettes(project: Project, _: Judgement) -> Plant | None:
    pattern = project.settings.cassettes.paths
    found = (
        path
        for path in project.files
        if path_matches(path, pattern) and re.search(r"\.(ya?ml|json|har)$", path)
    )
    if not (neighbour := next(found, None)):
        return None
    headers = {"authorization": ["Bearer " + "Made0Up9Key" * 3]}
    request = {"method": "GET", "uri": "https://example.com/", "headers": headers, "body": None}
    response = {"status": {"code": 200, "message": "OK"}, "headers": {}, "body": {"string": ""}}
    data = msgspec.json.encode({"version": 1, "interactions": [{"request": request, "response": response}]})
    path = f"{posixpath.splitext(neighbour)[0]}_{NAME}{posixpath.splitext(neighbour)[1]}"
    return Plant("a key in a cassette", {path: data}, _error("cassettes/(?!unreviewed)"))


def _hygiene(project: Project, _: Judgement) -> Plant | None:
    code = f'def test_{NAME}() -> None:\n    """Cannot fail."""\n    assert True\n'
    return _appended_to_a_test(project, "a test that cannot fail", code, _error("hygiene/"))


def _policy(project: Project, _: Judgement) -> Plant | None:
    if project.settings_file.text is None or not project.in_git:
        return None
    old = load_baseline(project) or Baseline(1)
    grown = Baseline(1, old.coverage, [*old.findings, Debt("images/unpinned", NAME, NAME)])
    files = {BASELINE_FILE: encode_baseline(grown)}
    return Plant("a commit that grows the baseline", files, _error("policy/loosened"), committed=True)


# Policy comes last, as it rewrites the scratch copy's history.
PLANTS: dict[str, Callable[[Project, Judgement], Plant | None]] = {
    "coverage": _coverage,
    "images": _images,
    "offline": _offline,
    "quarantine": _quarantine,
    "workflows": _workflows,
    "cassettes": _cassettes,
    "hygiene": _hygiene,
    "policy": _policy,
}
