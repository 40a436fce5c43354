"""What `images pin` asks the registries, and what it then writes."""

from collections import defaultdict

from msgspec import Struct
from msgspec.structs import replace

from greenproof.core.edits import apply_edits
from greenproof.core.finding import Problem, Unjudged
from greenproof.core.project import Project
from greenproof.formats.containers.reference import Reference
from greenproof.formats.traced import source_of
from greenproof.guards.images.agreement import Comparison, compare
from greenproof.guards.images.inventory import Entry, Inventory, is_in_checkout
from greenproof.guards.images.rewrite import Plan
from greenproof.guards.images.rules import is_let_through


class Wanted(Struct):
    copied: dict[Entry, Reference] = {}  # from compose, as today's digest could be another
    asked: dict[Entry, Reference] = {}  # each without a digest
    unreadable: list[Entry] = []


def _is_exempt(project: Project, entry: Entry) -> bool:
    rule = "unpinned-frontend" if entry.is_frontend else "unpinned"
    if not entry.reference:
        rule = "unresolvable" if entry.image.gaps else "invalid"
    return is_let_through(project, f"images/{rule}", entry) or not is_in_checkout(project, entry.place.path)


def _composes_pin(project: Project, comparison: Comparison | None, *, update: bool) -> Reference | None:
    pinned = [reference for reference in comparison.same_tag if reference.digest] if comparison else []
    if not comparison or not pinned:
        return None
    is_updated = update and is_in_checkout(project, comparison.choices.first_entry[pinned[0]].place.path)
    return None if is_updated else pinned[0]


def what_to_pin(project: Project, inventory: Inventory, *, update: bool) -> Wanted:
    wanted, comparisons = Wanted(), compare(project, inventory)
    for entry in inventory.entries:
        reference = entry.reference
        if _is_exempt(project, entry) or (reference and reference.digest and not (update and reference.tag)):
            continue
        if not reference:
            wanted.unreadable.append(entry)
        elif copy := _composes_pin(project, comparisons.get(entry), update=update):
            wanted.copied[entry] = copy
        else:
            wanted.asked[entry] = replace(reference, digest="")
    return wanted


def write_plan(project: Project, plan: Plan) -> dict[str, Problem]:
    """File by file, so that one failure loses no other. Gives the failures by path."""
    by_file = defaultdict(list)  # a symlink gives a file a second path
    for edit in (edit for listed in plan.values() for edit in listed):
        by_file[(project.root / edit.path).resolve()].append(edit)
    failures: dict[str, Problem] = {}
    for edits in by_file.values():
        path = edits[0].path
        try:
            if project.text(path) != source_of(project, path):
                raise Unjudged(f"{path} changed while the registry was asked", fix="run the command again")
            apply_edits(project.root, (replace(edit, path=path) for edit in edits))
        except Unjudged as error:
            failures |= {edit.path: error.problem for edit in edits}
    return failures
