import pytest

from support.repo import Repo


@pytest.fixture
def repo(tmp_path):
    """Nothing here needs git, which would take most of the time."""
    return Repo(tmp_path, git=False)
