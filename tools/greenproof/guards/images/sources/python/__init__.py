"""Images in Python source, which is never imported."""

from greenproof.core.project import Project
from greenproof.guards.images.found import Found
from greenproof.guards.images.sources.python.files import select_candidates


def find(project: Project, found: Found) -> None:
    candidates = select_candidates(project, found)
    if candidates.with_calls or candidates.with_constants or candidates.bound:
        from greenproof.guards.images.sources.python.modules import read_modules

        read_modules(project, found, candidates)
