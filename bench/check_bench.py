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


def build(root: Path, scale: int) -> None:
    """For each unit of scale: 6 workflows, and 200 Python files of about 150 lines."""
    files = {"compose.yaml": "services:\n  db:\n    image: postgres:17\n", "Dockerfile": "FROM python:3.13\n"}
    files |= {f".github/workflows/w{n}.yml": WORKFLOW.format(n=n) for n in range(6 * scale)}
    for n in range(100 * scale):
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


def main() -> None:
    here = Path.cwd()
    starts = [
        Command(line, here) for line in ("greenproof --version", "greenproof explain", "python -c pass")
    ]
    version, explain, python = side_by_side(*starts, rounds=30)
    row("--version", version, "bare Python", python)
    row("explain", explain)
    for scale in (1, 10):
        with tempfile.TemporaryDirectory() as folder:
            build(Path(folder), scale)
            measure(Path(folder), f"{6 * scale} workflows and {200 * scale:,} Python files")


if __name__ == "__main__":
    main()
