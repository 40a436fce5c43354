"""The commit that a change is compared with."""

import json
import os
import shlex
from pathlib import Path
from typing import Any

from msgspec import Struct

from greenproof.core.finding import Unjudged
from greenproof.core.git import git_answer


class Base(Struct, frozen=True):
    name: str
    commit: str  # the merge base with HEAD


def github_event() -> dict[str, dict[str, Any]]:
    path = os.environ.get("GITHUB_EVENT_PATH")
    try:
        return json.loads(Path(path).read_bytes()) if path else {}
    except (OSError, ValueError) as error:
        raise Unjudged(f"GitHub's event file {path} cannot be read: {error}") from None


def _named_by_ci() -> str | None:
    env = os.environ
    if env.get("GITHUB_EVENT_NAME") == "merge_group":
        if commit := github_event().get("merge_group", {}).get("base_sha"):
            return str(commit)
        raise Unjudged("the merge group's event names no base", fix="pass --base")
    if branch := env.get("GITHUB_BASE_REF"):
        return f"origin/{branch}"
    if commit := env.get("CI_MERGE_REQUEST_TARGET_BRANCH_SHA") or env.get("CI_MERGE_REQUEST_DIFF_BASE_SHA"):
        return commit
    branch = env.get("CI_MERGE_REQUEST_TARGET_BRANCH_NAME")
    return f"origin/{branch}" if branch else None


def fetch_command(top: Path, name: str) -> str:
    deepen = " --unshallow" if git_answer(top, "rev-parse", "--is-shallow-repository") == "true" else ""
    if name == "HEAD":
        return f"git fetch{deepen} origin"
    branch = name.removeprefix("origin/")
    is_commit = len(name) >= 40 and name.isalnum()
    local = f"refs/remotes/{name}" if branch != name else f"refs/heads/{name}"
    return f"git fetch{deepen} origin {shlex.quote(name if is_commit else f'refs/heads/{branch}:{local}')}"


def find_base(top: Path | None, asked: str | None) -> Base | None:
    """None when nothing names a base. One that is named but cannot be reached is not judged."""
    name = asked or _named_by_ci()
    if top is None:
        if asked:
            raise Unjudged(f"--base {asked} needs a git checkout")
        return None
    name = name or git_answer(top, "symbolic-ref", "--quiet", "--short", "refs/remotes/origin/HEAD")
    if not name:
        return None
    if commit := git_answer(top, "merge-base", "--end-of-options", name, "HEAD"):
        return Base(name, commit)
    known = git_answer(top, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}")
    cause = "shares no history with HEAD in this clone" if known else "is not in this clone"
    raise Unjudged(f"the base {name} {cause}", fix=fetch_command(top, name))


def default_branch(top: Path) -> str:
    """What CI or `origin/HEAD` calls it. Else `master` where only that exists, and otherwise `main`."""
    named = os.environ.get("CI_DEFAULT_BRANCH") or github_event().get("repository", {}).get("default_branch")
    if named or not (top / ".git").exists():
        return named or "main"
    refs = (
        "refs/remotes/origin/HEAD",
        *(f"refs/{at}/{name}" for at in ("heads", "remotes/origin") for name in ("main", "master")),
    )
    listed = (git_answer(top, "for-each-ref", "--format=%(refname) %(symref)", *refs) or "").split()
    if refs[0] in listed[:-1]:
        return listed[listed.index(refs[0]) + 1].removeprefix("refs/remotes/origin/")
    return "master" if listed and all(ref.endswith("/master") for ref in listed) else "main"
