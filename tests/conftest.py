import datetime

import pytest

from greenproof.core.clock import today
from support.repo import Repo


@pytest.fixture
def repo(tmp_path):
    return Repo(tmp_path)


@pytest.fixture
def day():
    """The date so many days from today."""
    return lambda days: today() + datetime.timedelta(days)
