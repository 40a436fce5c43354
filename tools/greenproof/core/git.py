"""Asking git about a checkout."""

import io
import os
import shlex
import subprocess
from pathlib import Path

from greenproof.core.finding import Unjudged
from greenproof.core.locate import checkout_top

# A hook sets these relative to its own folder, and they would point git away from the one we name.
HOOK_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX", "GIT_COMMON_DIR")
_GIT = ("git", "--no-optional-locks", "-c", "core.fsmonitor=false", "-c", "core.quotePath=false")


def _call(folder: Path, args: tuple[str, ...], stdin: bytes) -> subprocess.CompletedProcess[bytes]:
    env = {name: value for name, value in os.environ.items() if name not in HOOK_VARIABLES}
    env["LC_ALL"] = "C"  # its messages are read below
    try:
        done = subprocess.run([*_GIT, *args], cwd=folder, env=env, input=stdin, capture_output=True)
    except OSError as error:
        raise Unjudged(f"git cannot be started: {error.strerror}", fix="install git") from None
    # Neither is an answer of "no" to the question that was asked.
    if b"dubious ownership" in done.stderr:
        fix = f"git config --global --add safe.directory {shlex.quote(checkout_top(str(folder)) or '')}"
        raise Unjudged("git refuses a checkout that another user owns", fix=fix)
    if b"fatal: not a git repository" in done.stderr:
        raise Unjudged(f"git cannot read the checkout at {folder}", fix="clone it again")
    return done


def git(folder: Path, *args: str, stdin: bytes = b"") -> bytes:
    done = _call(folder, args, stdin)
    if done.returncode:
        raise Unjudged(f"git {args[0]} failed: {done.stderr.decode(errors='replace').strip()}")
    return done.stdout


def git_answer(folder: Path, *args: str) -> str | None:
    """The output of a question that git may answer with a failure, such as an unknown ref."""
    done = _call(folder, args, b"")
    return None if done.returncode else done.stdout.decode(errors="replace").strip()


def git_paths(folder: Path, *args: str) -> list[str]:
    """The paths that a command given `-z` prints."""
    return os.fsdecode(git(folder, *args)).split("\0")[:-1]


def git_objects(folder: Path, commit: str, paths: list[str]) -> dict[str, bytes]:
    """What the commit holds at those of `paths` that it has. Paths count from the top of the checkout."""
    asked = [path for path in paths if "\n" not in path]
    request = b"".join(os.fsencode(f"{commit}:{path}\n") for path in asked)
    reply = io.BytesIO(git(folder, "cat-file", "--batch", "--follow-symlinks", stdin=request))
    found = {}
    for path in asked:
        header = reply.readline().split()
        if header[-1].isdigit():
            content = reply.read(int(header[-1]) + 1)[:-1]
            if len(header) == 3:  # with two, it is a link that leads nowhere in this commit
                found[path] = content
    return found
