"""What settings amount to, for those whose text alone does not say which value is stricter."""

import operator
from collections.abc import Callable, Iterator
from typing import Any

import msgspec

from greenproof.core.base import default_branch
from greenproof.core.finding import Unjudged
from greenproof.core.globs import name_matches, path_matches
from greenproof.core.project import Project
from greenproof.guards import all_rules
from greenproof.guards.policy.directions import Comparison, Computed, Includes, Spot
from greenproof.guards.policy.loosening import Loosening, shown

_SEVERITIES = ("off", "warning", "error")
_ACCESS = ("none", "read", "write")


def _paths_include(wide: str, narrow: str) -> bool:
    """Tries the wide pattern on paths that stand for all that the narrow one can match."""
    samples = (narrow.replace("**/", "").replace("/**", "/\0"), narrow.replace("**", "\0/\0/\0"))
    return all(path_matches(sample.replace("*", "\0\0").replace("?", "\0"), wide) for sample in samples)


def _names_include(wide: str, narrow: str) -> bool:
    return name_matches(narrow.replace("*", "\0"), wide)


def _hosts_include(wide: str, narrow: str) -> bool:
    host, _, port = narrow.rpartition(":")
    return port.isdigit() and host == wide and ":" not in wide


def _rows_include(wide: str | list[str], narrow: str | list[str]) -> bool:
    """A wider pattern would hide that a test is gone, so only a longer list asks for more."""
    return isinstance(wide, list) and {*([narrow] if isinstance(narrow, str) else narrow)} <= set(wide)


INCLUDES: dict[str, Includes] = {
    "cassettes.allow-headers": _names_include,
    "cassettes.paths": _paths_include,
    "coverage.exempt.path": _paths_include,
    "hygiene.ban.except": _paths_include,
    "hygiene.ban.path": _paths_include,
    "hygiene.must-pass.tests": _rows_include,
    "offline.allow-hosts": _hosts_include,
    "offline.allow-writes": _paths_include,
    "offline.keep-home": _paths_include,
    "waiver.path": _paths_include,
    "workflows.required.may-skip": _names_include,
    # Under these, a longer list at a path asks for more.
    "workflows.contract.forbids": operator.eq,
    "workflows.contract.includes": operator.eq,
}


def _severities(old: dict[str, str], new: dict[str, str], spot: Spot) -> Iterator[Loosening]:
    for name in sorted((old.keys() | new.keys()) & all_rules().keys()):
        before, after = (table.get(name, all_rules()[name].severity) for table in (old, new))
        if _SEVERITIES.index(after) < _SEVERITIES.index(before):
            yield spot.loosening(f"for {name} went from {shown(before)} to {shown(after)}", name, name)


def _permissions(old: dict[str, str] | None, new: dict[str, str] | None, spot: Spot) -> Iterator[Loosening]:
    if old is not None and (
        new is None or any(_ACCESS.index(new[scope]) > _ACCESS.index(old.get(scope, "none")) for scope in new)
    ):
        yield spot.changed(old, new)


def _selector(old: object, new: object, spot: Spot) -> Iterator[Loosening]:
    """Setting one narrows the contract, and removing one points it at something else."""
    yield spot.changed(old, new)


def _source_files(project: Project) -> set[str]:
    from greenproof.formats.layout import source_files

    return set(source_files(project, project.settings.coverage.source))


def _compose_files(project: Project) -> set[str]:
    from greenproof.formats.containers.compose.files import canonical_files

    return set(canonical_files(project, project.settings.images.compose))


def _offline_jobs(project: Project) -> set[str]:
    from greenproof.formats.steps.offline import offline_jobs

    return {f"{job.workflow.path}:{job.id}" for job in offline_jobs(project)}


def _selection(project: Project, select: Callable[[Project], set[str]]) -> Computed:
    """A setting that picks things from today's tree is looser when it picks fewer."""

    def selected(value: Any, spot: Spot) -> set[str]:
        area, key = spot.setting.split(".")
        table = msgspec.structs.replace(getattr(project.settings, area), **{key: value})
        return select(project.with_settings(msgspec.structs.replace(project.settings, **{area: table})))

    def compare(old: list[str] | None, new: list[str] | None, spot: Spot) -> Iterator[Loosening]:
        try:
            lost = sorted(selected(old, spot) - selected(new, spot))
        except Unjudged:  # it names something that is not here, so only the text can be compared
            lost = sorted(set(old or ["the default"]) - set(new or []))
        if lost:
            more = f" and {len(lost) - 3:,} more" if len(lost) > 3 else ""
            yield spot.changed(old, new, f"that leaves out {', '.join(lost[:3])}{more}")

    return compare


def comparison(project: Project) -> Comparison:
    def branches(old: list[str] | None, new: list[str] | None, spot: Spot) -> Iterator[Loosening]:
        before, after = ([default_branch(project.top)] if value is None else value for value in (old, new))
        if not set(before) <= set(after):
            yield spot.changed(old, new)

    computed: dict[str, Computed] = {
        "coverage.source": _selection(project, _source_files),
        "images.compose": _selection(project, _compose_files),
        "offline.jobs": _selection(project, _offline_jobs),
        "rules": _severities,
        "workflows.contract.job": _selector,
        "workflows.contract.permissions": _permissions,
        "workflows.contract.step": _selector,
        "workflows.required.branches": branches,
    }
    return Comparison(computed, INCLUDES)
