"""What a verdict depends on besides the workflow files, noted so that a kept verdict can be checked."""

import posixpath
import re

from msgspec import Struct

from greenproof.core.base import default_branch
from greenproof.core.git import git_answer
from greenproof.core.project import Project, once
from greenproof.formats.shell.tree import WORKSPACE, Tree, unchanged

_GITHUB_REMOTE = re.compile(
    r"^remote\.(\w+)\.url \S*github\S*[:/]([\w.-]+/[\w.-]+?)(?:\.git)?/?$", re.MULTILINE
)


class Footprint(Struct):
    reads: dict[str, str] = {}  # files, with their stamps
    branch: str | None = None  # None while nothing has asked
    repository: str | None = None

    def still_holds(self, project: Project) -> bool:
        return (
            unchanged(project, self.reads)
            and (self.branch is None or self.branch == main_branch(project))
            and (self.repository is None or self.repository == repository_name(project))
        )


@once
def footprint(project: Project) -> Footprint:
    return Footprint()


def note_reads(project: Project, reads: dict[str, str]) -> None:
    tree = Tree(project)
    tree.reads = footprint(project).reads
    tree.add_reads(reads)


def note_file(project: Project, path: str) -> None:
    """`path` is from the top of the checkout, and need not exist."""
    tree = Tree(project)
    tree.text(posixpath.normpath(f"{WORKSPACE}/{path}"))
    note_reads(project, tree.reads)


@once
def main_branch(project: Project) -> str:
    stated = project.settings.workflows.known.get("github.event.repository.default_branch")
    name = footprint(project).branch = str(stated or default_branch(project.top))
    return name


@once
def repository_name(project: Project) -> str:
    """`owner/name`, or empty. A clone of a fork usually calls the original `upstream`."""
    name = project.settings.workflows.known.get("github.repository")
    if not name and project.in_git:
        remotes = git_answer(project.top, "config", "--get-regexp", r"^remote\..*\.url$")
        found = dict(_GITHUB_REMOTE.findall(remotes or ""))
        name = found.get("upstream") or found.get("origin")
    footprint(project).repository = str(name or "")
    return str(name or "")
