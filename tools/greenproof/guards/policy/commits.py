"""Which commits made a loosening, and whether their messages own up to it."""

import re
from collections.abc import Callable, Iterable

from msgspec import Struct

from greenproof.core.base import Base, fetch_command
from greenproof.core.finding import Unjudged
from greenproof.core.git import git, git_answer
from greenproof.core.project import Project

TRAILER = "Greenproof-Loosens"
# Squashing indents the line or puts a bullet before it.
_TRAILER_LINE = re.compile(rf"^[ \t*+>-]*{TRAILER}:[ \t]*(\S.*?)\s*$", re.IGNORECASE | re.MULTILINE)


class Commit(Struct, frozen=True):
    id: str
    parents: tuple[str, ...]
    reasons: tuple[str, ...]


def commits_touching(project: Project, base: Base, pathspecs: Iterable[str]) -> list[Commit]:
    """From the base to HEAD, parents first. Parents skip commits that touch none of the paths."""
    options = ("--topo-order", "--reverse", "--full-history", "--parents", "--no-show-signature", "-z")
    span = f"{base.commit}..HEAD"
    log = git(
        project.root, "-c", "log.follow=false", "log", *options, "--format=%H %P%n%B", span, "--", *pathspecs
    )
    commits = []
    for record in log.decode(errors="replace").split("\0")[:-1]:
        heading, _, message = record.partition("\n")
        commit, *parents = heading.split()
        reasons = [reason for reason in _TRAILER_LINE.findall(message) if reason != "REASON"]
        commits.append(Commit(commit, tuple(parents), tuple(reasons)))
    is_shallow = git_answer(project.root, "rev-parse", "--is-shallow-repository") == "true"
    if is_shallow and git_answer(project.root, "rev-list", "--max-parents=0", span):
        cause = "this clone is shallow, and lacks commits of the change"
        raise Unjudged(cause, fix=fetch_command(project.top, "HEAD"))
    return commits


def culprits(
    commits: list[Commit], base: str, loosened: Callable[[str, str], set[str]]
) -> dict[str, set[Commit]]:
    """For each loosening that HEAD has, the commits that made it. `loosened(old, new)` gives keys."""
    blame: dict[str, dict[str, set[Commit]]] = {}
    for commit in commits:
        blame[commit.id] = {}
        steps = [loosened(parent, commit.id) for parent in commit.parents]
        # What a later commit took back is no longer held against an earlier one.
        for key in loosened(base, commit.id):
            earlier = {found for parent in commit.parents for found in blame.get(parent, {}).get(key, ())}
            is_new = not any(key in loosened(base, parent) for parent in commit.parents)
            # A merge answers for what neither side had, and for dropping a tightening of the base.
            made_it = all(key in step for step in steps) or (
                not earlier and any(key in step for step in steps)
            )
            blame[commit.id][key] = earlier | {commit} if made_it or is_new else earlier
    return blame[commits[-1].id] if commits else {}
