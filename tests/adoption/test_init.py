import pytest

from support.repo import Repo
from support.service import SERVICE, program

DEBT = {
    "compose.yaml": "services:\n  a:\n    image: redis:7\n",
    "tests/test_old.py": "import time\n\n\ndef test_old():\n    time.sleep(0.001)\n",
    "tests/cassettes/a.yaml": "version: 1\ninteractions: []\n",
}
OLD_WORKFLOW = "on: pull_request\njobs:\n  ci:\n    runs-on: ubuntu-latest\n    steps: [run: ls]"
PYPROJECT = '[project]\nname = "a"\noptional-dependencies = {test = []}\n[dependency-groups]\ndev = []\n'


def snapshot(repo):
    return {path: path.read_bytes() for path in repo.path.glob("*") if path.is_file()}


def test_a_repository_with_debt_ends_green_and_new_debt_fails(repo):
    assert repo.write(SERVICE | DEBT).check("--static").code == 1
    assert repo.cli("init").code == 0
    assert repo.check("--static").findings == []
    repo.write({"tests/cassettes/b.yaml": DEBT["tests/cassettes/a.yaml"]})
    result = repo.check("--static")
    assert (result.code, result.rules) == (1, ["cassettes/unreviewed"])


def test_nothing_is_overwritten(repo):
    files = {"pyproject.toml": "[tool.greenproof]", "quarantine.yaml": "# ours\n", "Makefile": "a check: b\n"}
    repo.write(files).cli("baseline")
    before = snapshot(repo.write(DEBT))
    assert "\tgreenproof check" in repo.cli("init", "--makefile").out
    assert snapshot(repo) == before


def test_with_a_command_the_whole_gate_is_green_at_once(repo):
    repo.write(SERVICE | DEBT | {"app/old.py": "A = 1\nB = 2\n", "Makefile": "check-types:\n\tfalse"})
    result = repo.sh("greenproof init --makefile -- pytest -q && make check")
    assert result.code == 0, result.output
    assert repo.read("Makefile").startswith("check-types:\n\tfalse\n")


def test_a_url_with_credentials_is_refused(repo):
    result = repo.cli("init", "--workflow", "--url", "https://me:made-up@example.com/greenproof")
    assert (result.code, "made-up" in result.output, snapshot(repo)) == (2, False, {})


@pytest.fixture(scope="module")
def monorepo(tmp_path_factory):
    repo = Repo(tmp_path_factory.mktemp("monorepo"))
    repo.write({".github/workflows/old.yml": OLD_WORKFLOW})
    repo.write({"api/pyproject.toml": PYPROJECT, "my jobs/setup.py": "", "my jobs/requirements.txt": ""})
    url = "https://example.com/greenproof@" + "a" * 40
    for folder in ("api", "my jobs", "."):
        assert repo.cli("init", "--workflow", "--url", url, cwd=folder).code == 0
    return repo


@pytest.mark.parametrize(
    ("folder", "check"), [("api", "ci-api"), ("my jobs", "ci-my-jobs"), (".", "greenproof")]
)
def test_the_workflows_pass_greenproof(monorepo, folder, check):
    result = monorepo.check("--static", cwd=folder)
    assert (result.code, result.findings) == (0, []), result.output
    assert f'check = "{check}"' in monorepo.read(f"{folder}/greenproof.toml")
    assert '"findings": []' in monorepo.read(f"{folder}/greenproof-baseline.json")
    assert result.area("workflows")["status"] == result.area("offline")["status"] == "pass"


def test_the_workflows_install_the_project(monorepo):
    text = monorepo.read(".github/workflows/greenproof-api.yml")
    assert "pip install --editable '.[test]' --group dev" in text
    assert "git+https://example.com/greenproof@" in text
    assert "-r requirements.txt" in monorepo.read(".github/workflows/greenproof-my-jobs-scheduled.yml")


@pytest.mark.parametrize(
    ("lock", "line"),
    [
        (
            "../uv.lock",
            'UV_PROJECT_ENVIRONMENT="$pythonLocation" uv sync --locked --inexact --extra test --group dev',
        ),
        ("poetry.lock", 'VIRTUAL_ENV="$pythonLocation" poetry install --extras test'),
    ],
)
def test_the_workflows_follow_a_lock_file(repo, lock, line):
    repo.write({"api/pyproject.toml": PYPROJECT}).write({f"api/{lock}": ""}).cli(
        "init", "--workflow", cwd="api"
    )
    assert f"\n          {line}\n" in repo.read(".github/workflows/greenproof-api.yml")
    assert '"findings": []' in repo.read("api/greenproof-baseline.json")
    assert repo.check("--static", cwd="api").code == 0


@pytest.mark.skipif(not program("actionlint"), reason="actionlint is not installed")
def test_the_workflows_pass_actionlint(monorepo):
    result = monorepo.sh(f"'{program('actionlint')}' .github/workflows/greenproof*")
    assert result.code == 0, result.output


def test_the_workflows_pass_zizmor(monorepo):
    result = monorepo.sh("zizmor --offline --strict-collection .github/workflows/greenproof*")
    assert result.code == 0, result.output
