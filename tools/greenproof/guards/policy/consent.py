"""Whether each loosening has been owned up to: by a trailer in its commit, or by a label."""

import functools
import os
from collections.abc import Iterator

from msgspec import Struct

from greenproof.core.base import Base, github_event
from greenproof.core.baseline import BASELINE_FILE
from greenproof.core.project import Project
from greenproof.guards.policy.commits import TRAILER, Commit, commits_touching, culprits
from greenproof.guards.policy.compare import loosenings
from greenproof.guards.policy.gate import SETTINGS_PATHSPECS, Gates
from greenproof.guards.policy.loosening import Loosening

_LINE = f"`{TRAILER}: REASON`"


class Consent(Struct, frozen=True):
    passes: bool
    note: str
    fix: str


def _pull_request_labels() -> list[str] | None:
    if (labels := os.environ.get("CI_MERGE_REQUEST_LABELS")) is not None:
        return labels.split(",")
    pull_request = github_event().get("pull_request")
    return [label["name"] for label in pull_request.get("labels", [])] if pull_request else None


def by_label(label: str) -> Consent:
    labels = _pull_request_labels()
    if labels is not None and label.casefold() in map(str.casefold, labels):
        return Consent(True, f"the pull request has the label `{label}`", "none: review it")
    # Labels cannot be seen from a developer's machine, and a merge queue only takes what has passed.
    elsewhere = not os.environ.get("CI") or os.environ.get("GITHUB_EVENT_NAME") == "merge_group"
    fix = f"undo it, or add the label `{label}` to the pull request, which must then run this check again"
    return Consent(labels is None and elsewhere, f"it needs the label `{label}`", fix)


def _of_commits(commits: set[Commit]) -> Consent:
    ordered = sorted(commits, key=lambda commit: commit.id)
    silent = ", ".join(commit.id[:7] for commit in ordered if not commit.reasons)
    if silent or not commits:
        where = f"commit {silent}" if silent else "the commit that made it"
        return Consent(
            False, f"no reason is given in {where}", f"undo it, or add {_LINE} to the message of {where}"
        )
    reasons = (f"{commit.id[:7]} says: {reason}" for commit in ordered for reason in commit.reasons)
    return Consent(True, "; ".join(reasons), "none: review the reason")


def by_trailers(project: Project, base: Base, gates: Gates, found: list[Loosening]) -> Iterator[Consent]:
    @functools.cache
    def loosened(old: str, new: str) -> set[str]:
        return {loosening.key for loosening in loosenings(project, gates.at(old), gates.at(new))}

    registers = {gate.register.path for gate in (gates.at(base.commit), gates.working_tree())}
    named = [project.root / path for path in (project.settings_file.path, BASELINE_FILE, *registers) if path]
    # A link changes with the file that it leads to.
    inside = {*named, *(path.resolve() for path in named)}
    paths = [
        *SETTINGS_PATHSPECS,
        *(
            f":(literal){project.relative(path)}"
            for path in inside
            if path.resolve().is_relative_to(project.top)
        ),
    ]
    blamed = culprits(commits_touching(project, base, paths), base.commit, loosened)
    uncommitted = {loosening.key for loosening in loosenings(project, gates.at("HEAD"), gates.working_tree())}
    pending = Consent(
        True, "it is not committed yet", f"undo it, or add the line {_LINE} to the commit's message"
    )
    for loosening in found:
        if loosening.key not in loosened(base.commit, "HEAD"):
            yield pending
        else:
            consent = _of_commits(blamed.get(loosening.key, set()))
            yield pending if consent.passes and loosening.key in uncommitted else consent
