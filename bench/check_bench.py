"""Start-up, and the commands that read a whole repository, on an ordinary one and one ten times its size."""

import subprocess
import tempfile
from pathlib import Path

from timing import ENV, Command, drop_cache, row, side_by_side

FUNCTION = '''

def handle_{n}(request: dict, retries: int = 3) -> dict:
    """Answer one request."""
    for attempt in range(retries):
        if request.get("id") == {n} and attempt:
            return {{"ok": True, "at": json.dumps(request)}}
    raise TimeoutError(f"gave up on {{request!r}}")
'''
TEST = """

@pytest.mark.parametrize("retries", [2, 3])
def test_handle_{n}(retries):
    assert module.handle_{n}({{"id": {n}}}, retries)["ok"]
"""
WORKFLOW = """name: Checks {n}
on: [pull_request]
permissions: {{contents: read}}
jobs:
  lint:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      - run: pip install ruff && ruff check app{n}
  test:
    runs-on: ${{{{ matrix.os }}}}
    strategy:
      matrix: {{os: [ubuntu-latest, macos-latest], python: ["3.11", "3.12", "3.13"]}}
    services:
      db: {{image: "postgres:17"}}
    steps:
      - uses: actions/checkout@v7
      - run: |
          pip install -e ".[test]"
          pytest -k part{n} --junitxml=report.xml
  gate{n}:
    needs: [lint, test]
    if: always()
    runs-on: ubuntu-latest
    steps:
      - run: test "${{{{ needs.lint.result }}}}${{{{ needs.test.result }}}}" = successsuccess
"""


def build(root: Path, workflows: int, modules: int) -> None:
    """Half of the modules are tests, and each has about 150 lines."""
    files = {"compose.yaml": "services:\n  db:\n    image: postgres:17\n", "Dockerfile": "FROM python:3.13\n"}
    files |= {f".github/workflows/w{n}.yml": WORKFLOW.format(n=n) for n in range(workflows)}
    for n in range(modules // 2):
        numbers = range(n, n + 20)
        files[f"app/m{n}.py"] = "import json\n" + "".join(FUNCTION.format(n=k) for k in numbers)
        imports = f"import pytest\n\nfrom app import m{n} as module\n"
        files[f"tests/test_m{n}.py"] = imports + "".join(TEST.format(n=k) for k in numbers)
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    script = """
        git init -qb main && greenproof init && git add -A
        git -c user.name=bench -c user.email=bench@example.invalid commit -qm start
        git update-ref refs/remotes/origin/main main
        git symbolic-ref refs/remotes/origin/HEAD refs/remotes/origin/main
    """
    subprocess.run(["sh", "-ec", script], cwd=root, env=ENV, check=True, stdout=subprocess.DEVNULL)


def measure(root: Path, size: str) -> None:
    def uninit() -> None:
        drop_cache(root)
        for name in ("greenproof.toml", "greenproof-baseline.json", "quarantine.yaml"):
            (root / name).unlink()

    commands = {
        "init": Command("greenproof init", root, uninit),
        "check --static, no cache": Command("greenproof check --static", root, lambda: drop_cache(root)),
        "check --static, warm": Command("greenproof check --static", root),
        "check --static --format sarif": Command("greenproof check --static --format sarif", root),
    }
    others = ("baseline", "images list", "workflows graph", "workflows simulate", "quarantine list")
    commands |= {name: Command(f"greenproof {name}", root) for name in others}
    for name, timing in zip(commands, side_by_side(*commands.values()), strict=True):
        row(f"{name}, {size}", timing)


def prove(root: Path, modules: int) -> None:
    """Beside one run of the gate, which it must make once as it is and once for each guardrail."""
    gate = "sh -c 'greenproof run -- python -m pytest -q && greenproof check'"
    subprocess.run(
        "greenproof run -- python -m pytest -q && greenproof baseline",
        shell=True,
        cwd=root,
        env=ENV,
        capture_output=True,
    ).check_returncode()
    commands = (Command(line, root, codes=(0,)) for line in (f"greenproof prove -- {gate}", gate))
    ours, once = side_by_side(*commands, rounds=1)
    row(f"prove, {modules} Python files", ours, "the gate once", once)


def main() -> None:
    here = Path.cwd()
    lines = ("greenproof --version", "greenproof explain", "greenproof schema settings", "python -c pass")
    version, explain, schema, python = side_by_side(*(Command(line, here) for line in lines), rounds=15)
    row("--version", version, "bare Python", python)
    row("explain", explain)
    row("schema", schema)
    for workflows, modules in ((6, 200), (60, 2000)):
        with tempfile.TemporaryDirectory() as folder:
            build(Path(folder), workflows, modules)
            measure(Path(folder), f"{workflows} workflows and {modules:,} Python files")
    for modules in (6, 60):
        with tempfile.TemporaryDirectory() as folder:
            build(Path(folder, "project"), 6, modules)
            prove(Path(folder, "project"), modules)


if __name__ == "__main__":
    main()
