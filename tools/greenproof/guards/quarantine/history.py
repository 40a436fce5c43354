"""Recent sessions, kept under `.greenproof/history/` for `detect`, `list`, `add` and `diagnose`."""

import contextlib
import hashlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from greenproof.core.files import STATE_FOLDER, read_bytes, state_folder, write_atomically
from greenproof.core.finding import Unjudged
from greenproof.core.git import git_paths
from greenproof.core.outcomes import Session
from greenproof.core.project import Project

MAX_SESSIONS = 100
MAX_HISTORY_BYTES = 32 << 20


class Stored(Struct, kw_only=True):
    version: Literal[1] = 1
    sessions: list[Session]  # as in a receipt, so one reader serves both


def history_folder(project: Project) -> Path:
    return project.root / STATE_FOLDER / "history"


def revision(project: Project) -> str:
    """The commit, with a digest of any edits since. A failure that an edit mended is not a flake."""
    command = ("status", "--porcelain=v2", "-z", "--branch", "--no-ahead-behind", "--no-renames", "-uall")
    try:
        lines = git_paths(project.top, *command) if project.in_git else []
    except Unjudged:
        return ""
    commit = next((line.split()[2] for line in lines if line.startswith("# branch.oid ")), "")
    changed = [line.split(" ", 8)[8] for line in lines if line.startswith("1 ")]
    changed += [line[2:] for line in lines if line.startswith("? ") and line.endswith(".py")]
    register = project.root / project.settings.quarantine.register
    changed = [path for path in changed if project.top / path != register]
    digest = hashlib.sha256()
    for path in changed:
        digest.update(os.fsencode(path))
        with contextlib.suppress(Unjudged):  # deleted, or a submodule
            digest.update(read_bytes(project.top, path))
    commit = commit.removeprefix("(initial)")
    return f"{commit}+{digest.hexdigest()[:8]}" if changed else commit


def _newest_first(project: Project) -> list[Path]:
    return sorted(history_folder(project).glob("*.json"), reverse=True)


def remember(project: Project, session: Session) -> None:
    """History is a convenience: a checkout that cannot be written goes without it."""
    kept = msgspec.structs.replace(session, modules=[], left_out=[], marked_off=[])
    with contextlib.suppress(Unjudged, OSError):
        path = state_folder(project.root, "history") / f"{session.id}.json"
        write_atomically(path, msgspec.json.encode(Stored(sessions=[kept])))
        size = 0
        for age, old in enumerate(_newest_first(project)):
            size += old.stat().st_size
            if age and (age >= MAX_SESSIONS or size > MAX_HISTORY_BYTES):
                old.unlink()


def recent_sessions(project: Project) -> Iterator[Session]:
    """Newest first. A file that is damaged, or that another run has just pruned, is passed over."""
    for path in _newest_first(project):
        with contextlib.suppress(OSError, msgspec.MsgspecError):
            yield from msgspec.json.decode(path.read_bytes(), type=Stored).sessions
