"""Measures a pytest under `greenproof run` that coverage.py's start-up hook did not reach."""

import os
from pathlib import Path

import pytest

from greenproof.core import measuring
from greenproof.core.project import Project
from greenproof.core.run_context import FOLDER_VARIABLE


def start(config: pytest.Config, project: Project) -> None:
    """A wrapper such as tox may have dropped the variable, and some installers leave the hook out."""
    folder = os.environ.get(FOLDER_VARIABLE)
    if measuring.scope or not folder or not (file := Path(folder, measuring.CONFIG_FILE)).is_file():
        return
    import coverage

    if coverage.Coverage.current() is None:
        os.environ[measuring.CONFIG_VARIABLE] = file.read_text(encoding="ascii")
        coverage.process_startup()
