"""A new entry, with what its options leave out filled in: the owner, the commit, the evidence, the repro."""

import contextlib
import hashlib
import re
import shlex
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec
from msgspec import Struct

from greenproof.core.files import STATE_FOLDER, state_folder, write_atomically
from greenproof.core.finding import Unjudged
from greenproof.core.git import git_answer
from greenproof.core.outcomes import SEED_VARIABLE, UNMASK_VARIABLE, Session
from greenproof.core.project import Project
from greenproof.formats.codeowners import owners
from greenproof.formats.register import DEFAULT_DAYS, Cause, Entry, Evidence, covers
from greenproof.guards.quarantine import editing
from greenproof.guards.quarantine.history import recent_sessions

MAX_REPRO_PATHS = 6
NO_COMMIT = "0" * 7


class Known(Struct, kw_only=True):
    """What a recorded failure or a diagnosis says about a test."""

    version: Literal[1] = 1
    cause: Cause = "unknown"
    seed: int | None = None
    trace: str | None = None
    repro: str = ""
    commit: str = ""


class Given(NamedTuple):
    """The options of `add`."""

    owner: str | None
    days: int | None
    issue: str | None
    cause: Cause | None
    seed: int | None
    cassette: str | None
    trace: str | None
    repro: str | None


def _default_owner(project: Project, test: str) -> str:
    path = test.partition("::")[0]
    if names := owners(project, path):
        return " ".join(names)
    if project.in_git:
        name, email = (git_answer(project.root, "config", f"user.{key}") for key in ("name", "email"))
        author = git_answer(project.root, "log", "-1", "--format=%an <%ae>", "--", f":(literal){path}")
        if owner := (f"{name} <{email}>" if name and email else name or email or author):
            return owner
    raise Unjudged(f"neither CODEOWNERS nor git names an owner for {path}", fix="pass --owner")


def _short_commit(project: Project, revision: str) -> str:
    commit = revision.partition("+")[0]
    if not re.fullmatch(r"[0-9a-fA-F]{7,64}", commit):
        commit = (project.in_git and git_answer(project.root, "rev-parse", "HEAD")) or NO_COMMIT
    return commit[:12]


def _repro_command(arguments: list[str], hash_seed: int | None = None, seed: int | None = None) -> str:
    variables = {UNMASK_VARIABLE: 1, "PYTHONHASHSEED": hash_seed, SEED_VARIABLE: seed}
    words = [f"{name}={value}" for name, value in variables.items() if value is not None]
    return shlex.join([*words, "pytest", *arguments])


def _paths_in_order(tests: list[str]) -> list[str]:
    """Few enough arguments to read: the files, else their top folders."""
    files = list(dict.fromkeys(test.partition("::")[0] for test in tests))
    return files if len(files) <= MAX_REPRO_PATHS else list(dict.fromkeys(f.partition("/")[0] for f in files))


def from_failure(session: Session, test: str) -> Known:
    failure, before = session.failures[test], session.ran_before(test)
    # A shuffle repeats only over the same tests.
    ran = sorted(session.outcomes) if session.seed_options else [*before, test]
    arguments = [*(_paths_in_order(ran) if before else [test]), *session.seed_options]
    return Known(
        seed=failure.seed if session.hash_seed is None else session.hash_seed,
        trace=failure.where or None,
        repro=_repro_command(arguments, session.hash_seed, failure.seed),
        commit=session.revision,
    )


def failures_of(project: Project, listed: str) -> list[tuple[Session, str]]:
    """Newest first, with the id that failed."""
    return [(s, test) for s in recent_sessions(project) for test in s.failures if covers(listed, test)]


def _diagnosis_path(project: Project, test: str) -> Path:
    name = hashlib.sha256(ascii(test).encode()).hexdigest()[:16]
    return project.root / STATE_FOLDER / "diagnoses" / f"{name}.json"


def keep_diagnosis(project: Project, test: str, known: Known) -> None:
    with contextlib.suppress(Unjudged):
        state_folder(project.root)
        write_atomically(_diagnosis_path(project, test), msgspec.json.encode(known))


def known_about(project: Project, test: str) -> Known:
    """A diagnosis, which has been confirmed, goes before the last failure."""
    failures = failures_of(project, test)
    known = from_failure(*failures[0]) if failures else Known()
    with contextlib.suppress(OSError, msgspec.MsgspecError):
        known = msgspec.json.decode(_diagnosis_path(project, test).read_bytes(), type=Known)
    known.commit = failures[-1][0].revision if failures else known.commit
    return known


def add_test(project: Project, test: str, reason: str, known: Known, given: Given) -> Entry:
    seed, trace = known.seed if given.seed is None else given.seed, given.trace or known.trace
    if seed is None and not (given.cassette or trace):
        fix = "pass --seed, --cassette or --trace, or let it fail under `greenproof run` first"
        raise Unjudged(f"no failure of {test} is recorded, so there is no evidence", fix=fix)
    repro = (
        known.repro if known.repro and seed == known.seed else _repro_command([test], given.seed, given.seed)
    )
    entry = Entry(
        id=test,
        owner=given.owner or _default_owner(project, test),
        reason=reason,
        cause=given.cause or known.cause,
        issue=given.issue,
        first_seen=_short_commit(project, known.commit),
        evidence=Evidence(seed, given.cassette, trace),
        repro=given.repro or repro,
        added=project.today,
        expires=editing.expiry(project, given.days, DEFAULT_DAYS),
    )
    editing.add(project, entry)
    _diagnosis_path(project, test).unlink(missing_ok=True)
    return entry
