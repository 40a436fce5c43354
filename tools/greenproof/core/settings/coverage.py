"""The `[coverage]` table."""

from typing import Annotated

from greenproof.core.settings.declare import Reason, Safe, Table, setting

Percent = Annotated[float, setting(Safe.HIGHER, "The lowest percentage that passes.", ge=0, le=100)]


class Floor(Table):
    path: Annotated[str, setting(Safe.SAME, "The files that are counted together.")]
    line: Percent = 0
    branch: Percent = 0


class Exemption(Table):
    path: Annotated[str, setting(Safe.NARROWER, "The files to leave out.")]
    reason: Reason


class CoverageSettings(Table):
    source: Annotated[
        list[str] | None, setting(Safe.COMPUTED, "Folders and files to count. Default: from the layout.")
    ] = None
    line: Percent = 80
    branch: Percent = 80
    changed: Percent = 80
    floor: Annotated[list[Floor], setting(Safe.MORE, "Floors for parts of the source.")] = []
    exempt: Annotated[list[Exemption], setting(Safe.FEWER, "Files that are not counted.")] = []


def floors_by_count(settings: CoverageSettings) -> dict[str, float]:
    """The floor of each count that a baseline stores: `line`, `branch`, `line app/billing/**` and so on."""
    floors = {"line": settings.line, "branch": settings.branch}
    for floor in settings.floor:
        for name, percent in ((f"line {floor.path}", floor.line), (f"branch {floor.path}", floor.branch)):
            floors[name] = max(percent, floors.get(name, 0))
    return floors
