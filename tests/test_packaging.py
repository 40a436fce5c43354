"""The product as users install it. Nothing is downloaded: the libraries come from this environment."""

import shutil
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest

from greenproof.core.listing import walk_files
from support.repo import Repo

ROOT = Path(__file__).parents[1]
SHIPPED = {
    "tools/greenproof": "greenproof",
    "checks": "greenproof_checks",
    "workflows": "greenproof_workflows",
}
PIP = f"{sys.executable} -m pip --quiet --disable-pip-version-check"
OFFLINE = "--no-index --no-deps --no-build-isolation"
SECRETIVE = {
    "greenproof.toml": "",
    "test_a.py": """
        import os, sys, greenproof
        def test_a():
            assert greenproof.__file__.startswith(sys.prefix) and "MADE_UP" not in os.environ
    """,
}


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    repo = Repo(tmp_path_factory.mktemp("source"))
    for folder in SHIPPED:
        shutil.copytree(ROOT / folder, repo.path / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", ".pre-commit-hooks.yaml"):
        shutil.copy(ROOT / name, repo.path)
    return repo.commit()


@pytest.fixture(scope="module")
def wheel(source):
    built = source.sh(f"{PIP} wheel {OFFLINE} -w ../dist .")
    assert built.code == 0, built.output
    return next(source.path.parent.glob("dist/*.whl"))


@pytest.fixture(scope="module")
def libraries(tmp_path_factory):
    """This environment's packages, without its editable greenproof."""
    folder = tmp_path_factory.mktemp("libraries")
    for path in Path(sysconfig.get_path("purelib")).iterdir():
        if "greenproof" not in path.name:
            (folder / path.name).symlink_to(path)
    return folder


def test_the_wheel_holds_every_file_and_no_common_name(wheel):
    shipped = {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name}
    assert shipped == {
        f"{name}/{path}" for folder, name in SHIPPED.items() for path in walk_files(ROOT / folder)
    }


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_the_command_and_the_plugin_work_once_installed(repo, source, wheel, libraries, origin):
    environment = repo.home / "venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", environment], check=True)
    next(environment.glob("lib/*/site-packages")).joinpath("libraries.pth").write_text(str(libraries))
    target = wheel if origin == "wheel" else f"git+file://{source.path}"
    script = f"""
        . {environment}/bin/activate
        python -m pip install --quiet --no-compile {OFFLINE} {target}
        python -m pytest -q
        {environment}/bin/greenproof explain images/drift
        {environment}/bin/greenproof init --workflow
    """
    result = repo.write(SECRETIVE).sh(script, env={"MADE_UP": "1"})
    assert result.code == 0, result.output
    assert "# images/drift" in result.out


def test_the_hook_runs_under_pre_commit(repo, source, libraries):
    commit = source.git("rev-parse", "HEAD")
    config = f"repos: [{{repo: '{source.path}', rev: '{commit}', hooks: [{{id: greenproof}}]}}]"
    repo.write({".pre-commit-config.yaml": config, "compose.yaml": "services: {a: {image: redis}}"}).commit()
    # pip reads "no" in this variable as "no isolation".
    env = {
        "PYTHONPATH": str(libraries),
        "PIP_NO_INDEX": "1",
        "PIP_NO_DEPS": "1",
        "PIP_NO_BUILD_ISOLATION": "no",
    }
    result = repo.sh("pre-commit run --all-files", env=env | {"VIRTUALENV_NO_PERIODIC_UPDATE": "1"})
    assert (result.code, "error[images/unpinned]" in result.out) == (1, True), result.output
