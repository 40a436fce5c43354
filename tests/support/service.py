"""A small project that passes the gate."""

import shutil
from pathlib import Path

SERVICE = {
    "app/__init__.py": "def double(x):\n    return 2 * x\n",
    "tests/__init__.py": "",
    "tests/test_app.py": "from app import double\n\n\ndef test_double():\n    assert double(2) == 4\n",
}


def record_run(repo):
    result = repo.sh("greenproof run -- pytest -q")
    assert result.code == 0, result.output


def program(name):
    """A real program from `.tools/bin`, where `.ci/run` puts them, or from PATH."""
    return shutil.which(name, path=Path(__file__).parents[2] / ".tools/bin") or shutil.which(name)
