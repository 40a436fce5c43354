"""Retries that are switched on outside the tests' own source."""

from collections.abc import Iterator

from greenproof.core.finding import Finding, Problem
from greenproof.core.project import Project
from greenproof.guards.quarantine.retries.options import in_pytest_settings
from greenproof.guards.quarantine.retries.scripts import in_scripts


def _in_workflows(project: Project) -> Iterator[Finding | Problem]:
    if (project.top / ".github" / "workflows").is_dir():
        from greenproof.guards.quarantine.retries.workflows import in_workflows

        yield from in_workflows(project)


def retry_findings(project: Project) -> Iterator[Finding | Problem]:
    """One for each line, however many ways lead to it."""
    lines = set()
    for source in (in_pytest_settings, _in_workflows, in_scripts):
        for found in source(project):
            line = found.place and (found.place.path, found.place.line)
            if isinstance(found, Problem) or line not in lines:
                yield found
                lines.add(line)
