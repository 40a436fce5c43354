"""Which files are source, and which are tests or surround the product."""

import pytest

from greenproof.core.project import Project
from greenproof.formats.layout import default_source, source_files
from support.measured import SETTINGS, functions, record_run

TEST = "def test_it():\n    assert 1\n"


def source_of(repo, files):
    return source_files(Project(repo.write(files).path), None)


@pytest.mark.parametrize(
    "line",
    [
        "from .tests import b",
        "from app.tests.b import x",
        "import app.tests.b",
        "from .tests.b import *",
        "import os, app.tests.b",
        "from app.tests import (\n    x,\n    b,\n)",
        "from app.\\\n  tests import b",
    ],
)
def test_code_that_hides_among_the_tests_counts(repo, line):
    repo.write({"app/a.py": line, "app/tests/test_a.py": TEST, "app/tests/b.py": "from . import test_c"})
    repo.write({"app/tests/test_c.py": TEST})
    assert source_files(Project(repo.path), None) == ["app/a.py", "app/tests/b.py", "app/tests/test_c.py"]


@pytest.mark.parametrize(
    "pyproject",
    [
        '[project]\nname = "demo"',
        '[tool.setuptools.packages.find]\nwhere = ["demo"]\nexclude = ["docs"]',
        '[project.scripts]\nserve = "demo.x.a:main"',
        '[tool.poetry]\npackages = [{ include = "x", from = "./demo" }]',
    ],
)
def test_a_packaged_folder_is_source_whatever_its_name(repo, pyproject):
    repo.write({"pyproject.toml": pyproject, "demo/x/a.py": "", "docs/b.py": ""})
    assert default_source(Project(repo.path)) == ["demo"]


def test_a_linked_folder_counts(repo):
    repo.write({"greenproof.toml": SETTINGS, "app/a.py": functions(1), "elsewhere/b.py": functions(1)})
    (repo.path / "app/more").symlink_to("../elsewhere")
    assert source_files(Project(repo.path), ["app"]) == ["app/a.py", "app/more/b.py"]


@pytest.mark.parametrize(
    ("paths", "expected"),
    [
        ("src/pkg/a.py docs/conf.py setup.py tests/helper.py", ["src"]),
        ("app/a.py main.py scripts/x.py manage.py test_main.py tools/x.py", ["app", "main.py"]),
        ("tools/__init__.py e2e/test_x.py e2e/page.py .github/x.py", ["tools"]),
        ("src/a.py performance/x.py dev/x.py profiling/__init__.py run_tests.py", ["profiling", "src"]),
        ("app/a.py t/unit/test_a.py t/fakes.py test-int/test_b.py test-int/x.py", ["app"]),
        ("lab_tests/models.py lab_tests/tests/test_a.py", ["lab_tests"]),
        ("manage.py demo/settings.py samples/models.py scripts/x.py", ["demo", "samples"]),
        ("lib/a.py demo/settings.py", ["lib"]),
        ("libs/a/greenproof.toml libs/a/x.py libs/b/y.py", ["libs/b"]),
        ("app/__init__.py app/sub/greenproof.toml app/sub/x.py", ["app"]),
    ],
)
def test_the_default_source(repo, paths, expected):
    repo.write({path: TEST if "test_" in path else "" for path in paths.split()})
    assert default_source(Project(repo.path)) == expected


def test_the_root_as_source_leaves_out_only_tests(repo):
    repo.write({"a.py": "", "scripts/b.py": "", "tests/c.py": "", "conftest.py": ""})
    assert source_files(Project(repo.path), ["./"]) == ["a.py", "scripts/b.py"]


@pytest.mark.parametrize(
    ("line", "more"),
    [
        ("from tools.search import find", ["scripts/sync.py", "tools/other.py", "tools/search.py"]),
        ("def f():\n    from scripts import sync", ["scripts/sync.py"]),
        ("lazy from scripts import sync", ["scripts/sync.py"]),
        ("import os; import scripts.sync", ["scripts/sync.py"]),
        ("if DEBUG: import scripts.sync", ["scripts/sync.py"]),
        ("import conf", ["conf.py"]),
        ("from tests import fakes", ["tests/fakes/__init__.py"]),
        ("from tests import test_a", []),
        ("from alembic import op\nimport sync", []),
        ('"""\nfrom scripts import sync\n"""', []),
    ],
)
def test_what_the_product_imports_is_source(repo, line, more):
    others = ["tools/other.py", "scripts/sync.py", "conf.py", "alembic/env.py", "tests/fakes/__init__.py"]
    files = {"app/a.py": line, "tools/search.py": "import scripts.sync", "tests/test_a.py": TEST}
    assert source_of(repo, files | dict.fromkeys(others, "")) == ["app/a.py", *more]


@pytest.mark.parametrize(
    "files",
    [
        {"app/test_utils.py": "class TestClient:\n    def __init__(self): pass"},
        {"app/testing/asserts.py": ""},
        {"app/db.py": "def test_connection(): pass", "app/a.py": "from app.db import x"},
        {"tasks.py": "from celery import Celery"},
    ],
)
def test_product_code_that_is_named_like_something_else(repo, files):
    repo.write({"app/testing/tests/test_a.py": TEST, "pytest.ini": "[pytest]\npython_files = *.py"})
    assert source_of(repo, files) == sorted(files)


@pytest.mark.parametrize(
    "files",
    [
        {"app/test_sqlite.py": "class TestSqlite(Suite):\n    url = ''"},
        {"app/a_spec.py": "def it_adds(): pass"},
        {"tasks.py": "from invoke import task"},
    ],
)
def test_what_is_no_product_code(repo, files):
    repo.write({"pytest.ini": "[pytest]\npython_files = test_* *_spec.py\npython_functions = it_"})
    assert source_of(repo, files) == []


def test_a_subproject_has_docs_and_scripts_of_its_own(repo):
    paths = ["api/app/a.py", "api/app/scripts/b.py", "api/docs/conf.py", "api/setup.py"]
    assert source_of(repo, dict.fromkeys(paths, "A = 1") | {"api/pyproject.toml": ""}) == paths[:2]
    assert source_files(Project(repo.path), ["api"]) == paths
    record_run(repo)
    assert "unless `source` is set: api/docs, api/setup.py" in repo.cli("check", "coverage").out
