"""Makes sure that a pytest under `greenproof run` is being measured before any conftest loads."""

import os
from pathlib import Path

import pytest

from greenproof.core import measuring
from greenproof.core.project import Project
from greenproof.core.run_context import FOLDER_VARIABLE


def start(config: pytest.Config, project: Project) -> None:
    if measuring.scope:
        from greenproof.core.measuring import warm_up

        warm_up.resume()
    elif (folder := os.environ.get(FOLDER_VARIABLE)) and Path(folder, measuring.CONFIG_FILE).is_file():
        # A wrapper such as tox dropped the variable, or an installer left coverage.py's start-up hook out.
        import coverage

        if coverage.Coverage.current() is None:
            os.environ[measuring.CONFIG_VARIABLE] = Path(folder, measuring.CONFIG_FILE).read_text("ascii")
            coverage.process_startup()
