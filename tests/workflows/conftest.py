import pytest

from support.repo import Repo


@pytest.fixture
def repo(tmp_path):
    """Without git, whose processes would cost more than most of these cases."""
    return Repo(tmp_path, git=False)


@pytest.fixture
def git_repo(tmp_path):
    return Repo(tmp_path)
