import pytest

from support.repo import Repo


@pytest.fixture
def repo(tmp_path):
    """Outside git, which spares two processes a test."""
    return Repo(tmp_path, git=False).write({"pyproject.toml": ""})
