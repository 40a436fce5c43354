"""Makes sure that a pytest process under `greenproof run` is measured."""

import pytest

from greenproof.core.project import Project


def start(config: pytest.Config, project: Project) -> None:
    """Nothing to do where coverage.py's start-up hook has already begun the measurement."""
