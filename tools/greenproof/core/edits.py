"""Changing spans of users' files and no other byte."""

from collections.abc import Iterable
from itertools import groupby
from pathlib import Path

from greenproof.core.files import decode, encoding_of, read_bytes, write_atomically
from greenproof.core.finding import Edit


def apply_edits(root: Path, edits: Iterable[Edit]) -> list[str]:
    """Return the paths that changed. Of edits that overlap, the last in the file is made."""
    ordered = sorted(set(edits), key=lambda edit: (edit.path, edit.start, edit.end, edit.text), reverse=True)
    changed = []
    for path, group in groupby(ordered, key=lambda edit: edit.path):
        data = read_bytes(root, path)
        text = decode(path, data)
        untouched = len(text) + 1
        for edit in group:
            if edit.start < untouched and edit.end <= untouched:
                text, untouched = text[: edit.start] + edit.text + text[edit.end :], edit.start
        edited = text.encode(encoding_of(path, data))
        if edited != data:
            write_atomically(root / path, edited)
            changed.append(path)
    return sorted(changed)
