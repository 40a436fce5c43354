"""The commands with which a workflow installs the project and what its tests need."""

import re
import shlex
from typing import Any

import tomli

from greenproof.core.locate import PYPROJECT, folders_upward
from greenproof.core.project import Project

_FOR_TESTS = ("dev", "test", "tests", "testing")
_REQUIREMENTS = r"requirements([-_/](dev|tests?|base))?\.txt|(dev|test)[-_]requirements\.txt"


def _pyproject(project: Project) -> dict[str, Any]:
    try:
        return tomli.loads(project.text(PYPROJECT)) if project.is_file(PYPROJECT) else {}
    except tomli.TOMLDecodeError:
        return {}  # the first check names the line


def _options(option: str, values: list[str]) -> list[str]:
    return [word for value in values for word in (option, value)]


def install_commands(project: Project) -> list[str]:
    """A lock file is followed. All goes into the Python that setup-python names, beside greenproof."""
    pyproject = _pyproject(project)
    optional = pyproject.get("project", {}).get("optional-dependencies", {})
    extras = [name for name in _FOR_TESTS if name in optional]
    groups = _options(
        "--group", [name for name in _FOR_TESTS if name in pyproject.get("dependency-groups", {})]
    )
    if pyproject and any(
        project.is_file(f"{folder}/uv.lock") for folder in folders_upward(str(project.root))
    ):
        sync = shlex.join(["uv", "sync", "--locked", "--inexact", *_options("--extra", extras), *groups])
        return ["pipx install uv", f'UV_PROJECT_ENVIRONMENT="$pythonLocation" {sync}']
    if project.is_file("poetry.lock"):
        install = shlex.join(["poetry", "install", *_options("--extras", extras)])
        return ["pipx install poetry", f'VIRTUAL_ENV="$pythonLocation" {install}']
    is_package = "project" in pyproject or "build-system" in pyproject or project.is_file("setup.py")
    words = ["--editable", f".[{','.join(extras)}]" if extras else "."] if is_package else []
    words += groups + _options("-r", [path for path in project.files if re.fullmatch(_REQUIREMENTS, path)])
    return [shlex.join(["pip", "install", *(words or ["pytest"])])]
