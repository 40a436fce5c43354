"""Changing spans of users' files and no other byte."""

from collections.abc import Iterable
from pathlib import Path

from greenproof.core.files import decode, encoding_of, read_bytes, write_atomically
from greenproof.core.finding import Edit


def _edit_file(root: Path, edits: list[Edit]) -> bool:
    path = edits[0].path
    data = read_bytes(root, path)
    text = decode(path, data)
    untouched = len(text) + 1
    for edit in sorted(edits, key=lambda edit: (edit.start, edit.end, edit.text), reverse=True):
        if edit.start < untouched and edit.end <= untouched:
            text, untouched = text[: edit.start] + edit.text + text[edit.end :], edit.start
    edited = text.encode(encoding_of(path, data))
    if edited != data:
        write_atomically(root / path, edited)
    return edited != data


def apply_edits(root: Path, edits: Iterable[Edit]) -> list[str]:
    """Return the paths that changed. Of edits that overlap, the last in the file is made."""
    by_file: dict[Path, list[Edit]] = {}  # a link and its target are one file
    for edit in edits:
        by_file.setdefault((root / edit.path).resolve(), []).append(edit)
    return sorted(group[0].path for group in by_file.values() if _edit_file(root, group))
