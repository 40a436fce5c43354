"""The edits that turn a reference into another, each in the place where that part is written."""

import re
from collections import defaultdict

from greenproof.core.finding import Edit
from greenproof.core.project import Project
from greenproof.formats.containers.reference import Reference, split_reference
from greenproof.formats.traced import Piece, Traced, place_at
from greenproof.guards.images.inventory import Entry, Inventory, is_in_checkout

Plan = dict[Entry, tuple[Edit, ...]]


class _NotEditable(Exception):
    pass


def _replacing(piece: Piece, text: str) -> Edit:
    if piece.kind != "written" and not (piece.kind == "number" and re.fullmatch("0|[1-9][0-9]*", text)):
        raise _NotEditable
    return Edit(piece.path, piece.start, piece.start + len(piece.text), text)


def _appending(before: Traced, text: str) -> Edit:
    if not (mark := before.end_mark().pieces):
        raise _NotEditable
    return _replacing(mark[0], text)


def _changing(old: Traced, new: str) -> list[Edit]:
    pieces = [piece for piece in old.pieces if piece.text]
    while len(pieces) > 1 and new.endswith(pieces[-1].text):
        new = new.removesuffix(pieces.pop().text)
    while len(pieces) > 1 and new.startswith(pieces[0].text):
        new = new.removeprefix(pieces.pop(0).text)
    rest = Traced(tuple(pieces))
    if len(pieces) == 1:
        return [_replacing(pieces[0], new)]
    if len(rest.text) != len(new):
        raise _NotEditable
    parts = ((piece, new[offset : offset + len(piece.text)]) for offset, piece in rest.spans())
    return [_replacing(piece, text) for piece, text in parts if text != piece.text]


def _edits(entry: Entry, wanted: Reference) -> list[Edit]:
    name, tag, digest = split_reference(entry.image.text)
    is_same = entry.reference and entry.reference.repository == wanted.repository
    _, new_tag, new_digest = split_reference(str(wanted))
    parts = [(name, name if is_same else wanted.repository)]
    parts += (
        [(tag, new_tag), (digest, new_digest)] if tag or digest == new_digest else [(digest, wanted.version)]
    )
    edits, start = [], 0
    for old, new in parts:
        if old != new:
            part = entry.image.cut(start, start + len(old))
            edits += _changing(part, new) if old else [_appending(entry.image.cut(0, start), new)]
        start += len(old)
    return edits


def _touches(edit: Edit, piece: Piece) -> bool:
    end = piece.start + len(piece.text)
    if edit.start == edit.end:
        return piece.start <= edit.start <= end
    return edit.start < end and piece.start < edit.end


def _without_conflicts(project: Project, inventory: Inventory, plan: Plan) -> Plan:
    """Text that several references share changes only if all of them want that change."""
    by_line = defaultdict(list)
    for entry in inventory.entries if plan else ():
        for piece in entry.image.pieces:
            by_line[piece.path, place_at(project, piece).line].append((piece, entry))

    def is_agreed(edit: Edit) -> bool:
        sharing = by_line[edit.path, place_at(project, Piece("", edit.path, edit.start)).line]
        return all(edit in plan.get(entry, ()) for piece, entry in sharing if _touches(edit, piece))

    while refused := [entry for entry, edits in plan.items() if not all(map(is_agreed, edits))]:
        for entry in refused:
            del plan[entry]
    return plan


def plan_edits(project: Project, inventory: Inventory, wanted: dict[Entry, Reference]) -> Plan:
    """Leaves out the entries that need a person: other checkouts, computed text and shared text."""
    plan: Plan = {}
    for entry, reference in wanted.items():
        try:
            edits = _edits(entry, reference)
        except _NotEditable:
            continue
        if all(is_in_checkout(project, edit.path) for edit in edits):
            plan[entry] = tuple(edits)
    return _without_conflicts(project, inventory, plan)
