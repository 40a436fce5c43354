import pytest

from support.repo import Repo


@pytest.fixture
def repo(tmp_path):
    """Outside git, which spares two processes a test."""
    repo = Repo(tmp_path, git=False).write({"pyproject.toml": ""})
    repo.env["LANGUAGE"] = "C"  # or argparse looks for a translation of each of its texts
    return repo
