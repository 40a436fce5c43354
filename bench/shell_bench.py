"""Offline jobs and contracts, which follow every command, on a usual input and on ten times as much.

Each job has steps of its own, which is the worst case, or all have the same ones.
"""

import shutil
import tempfile
from pathlib import Path

from timing import ENV, Command, drop_cache, row, side_by_side

JOB = """
  test-{id}:
    runs-on: ubuntu-latest
    strategy:
      matrix:
        python: ["3.11", "3.12", "3.13"]
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - run: |
          python -m pip install uv
          if [ -f requirements-{n}.txt ]; then uv pip install -r requirements-{n}.txt; fi
      - run: make check PYTHON=${{{{ matrix.python }}}} SHARD={n}
"""
FILES = {
    "Makefile": "check: lint\n\tbash test.sh $(PYTHON) $(SHARD)\nlint:\n\truff check .\n",
    "test.sh": 'set -eu\ngreenproof run -- uv run -p "$1" pytest "tests/$2" || rc=$?\nexit ${rc:-0}\n',
    "greenproof.toml": '[[workflows.contract]]\nname = "Tests"\nstep = { runs = "pytest" }\nsecrets = []\n',
}


def measure(root: Path, workflows: int, steps: str) -> None:
    folder = root / ".github" / "workflows"
    folder.mkdir(parents=True)
    for name, text in FILES.items():
        (root / name).write_text(text)
    for index in range(workflows):
        numbers = range(index * 4, index * 4 + 4)
        jobs = "".join(JOB.format(id=n, n=n if steps == "own" else 0) for n in numbers)
        (folder / f"{index}.yml").write_text(f"on: push\npermissions: {{}}\njobs:{jobs}")
    line = "greenproof check offline workflows --static"
    commands = [Command(line, root, lambda: drop_cache(root), (0,)), Command(line, root, codes=(0,))]
    if shutil.which(
        "zizmor", path=ENV["PATH"]
    ):  # the nearest peer reads the same files, and follows no command
        commands.append(Command("zizmor --offline --no-exit-codes .github/workflows", root))
    cold, warm, *peer = side_by_side(*commands)
    for cache, timing in (("cold", cold), ("warm", warm)):
        row(
            f"offline jobs and contracts, {workflows * 4} jobs with {steps} steps, {cache}",
            timing,
            "zizmor",
            *peer,
        )
    if not peer:
        print("not measured: zizmor is not on PATH")


if __name__ == "__main__":
    for count, steps in ((6, "own"), (60, "own"), (60, "the same")):
        with tempfile.TemporaryDirectory() as scratch:
            measure(Path(scratch), count, steps)
