"""Which project of a repository a command is about."""

from __future__ import annotations

import os
import posixpath
from typing import TYPE_CHECKING

from greenproof.core import locate
from greenproof.core.project import Project, once
from greenproof.formats.actions.footprint import note_file

if TYPE_CHECKING:
    from greenproof.formats.shell.results import Command


@once
def project_folder(project: Project) -> str:
    """From the top of the checkout, for which it is empty."""
    return (
        "" if project.root == project.top else os.path.relpath(project.root, project.top).replace(os.sep, "/")
    )


def is_elsewhere(project: Project, command: Command) -> bool:
    """Whether it is about another project: one beside this, or one above with settings of its own."""
    own, cwd = project_folder(project), command.cwd
    if not own or cwd is None:
        return False
    words = (word.rpartition("=")[2] for argv in (*command.wrappers, command.argv) for word in argv)
    paths = (posixpath.normpath(posixpath.join(cwd, word)) for word in (".", *words))
    if any(f"{path}/".startswith(f"{own}/") for path in paths):
        return False
    if cwd and not own.startswith(f"{cwd}/"):
        return True
    for name in (locate.SETTINGS_FILE, locate.PYPROJECT):
        note_file(project, posixpath.join(cwd, name))
    return bool(locate.settings_files(str(project.top / cwd)))
