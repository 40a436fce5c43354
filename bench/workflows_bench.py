"""`check workflows` beside zizmor, `workflows graph` and `simulate`, on public and generated workflows."""

import shutil
import subprocess
import tempfile
from pathlib import Path

from timing import ENV, Command, corpus, drop_cache, row, side_by_side

CHECK = "greenproof check workflows"
ZIZMOR = "zizmor --offline --no-exit-codes .github/workflows"
GATES = {
    "alls-green": "uses: re-actors/alls-green@v1\n        with:\n          jobs: ${{ toJSON(needs) }}",
    "jq": """run: jq -e 'all(.result == "success")' <<< "$N"\n        env: {N: "${{ toJSON(needs) }}"}""",
}


def generate(root: Path, jobs: int, gate: str, chained: bool) -> None:
    lines = ["on: pull_request", "jobs:"]
    for number in range(jobs):
        lines += [f"  j{number}:", *([f"    needs: j{number - 1}"] if chained and number else [])]
        lines += ["    runs-on: ubuntu-latest", "    steps:", "      - uses: actions/checkout@v7"]
        lines += [f"      - run: pytest tests/part{number}"]
    lines += ["  ci:", "    if: always()", f"    needs: [{', '.join(f'j{n}' for n in range(jobs))}]"]
    lines += ["    runs-on: ubuntu-latest", "    steps:", f"      - {GATES[gate]}"]
    (root / ".github/workflows").mkdir(parents=True)
    (root / ".github/workflows/ci.yml").write_text("\n".join(lines))
    (root / "greenproof.toml").write_text('[[workflows.required]]\ncheck = "ci"\nruns = ["pytest"]\n')
    subprocess.run(["git", "init", "-q"], cwd=root, check=True)


def cold(root: Path, codes: tuple[int, ...] = (0, 1)) -> Command:
    return Command(CHECK, root, lambda: drop_cache(root), codes)


def time_public(peers: list[str]) -> None:
    for name in ("pytest", "uv", "opentelemetry-python"):
        if root := corpus(name):
            commands = (cold(root), Command(CHECK, root), *(Command(peer, root) for peer in peers))
            first, again, *theirs = side_by_side(*commands, rounds=3)
            row(f"workflows, {name}, no cache", first, "zizmor", next(iter(theirs), None))
            row(f"workflows, {name}, warm", again, "zizmor", next(iter(theirs), None))


def time_generated(jobs: int, gate: str, chained: bool, peers: list[str]) -> None:
    """zizmor reads the same file, but has no rule for the question."""
    with tempfile.TemporaryDirectory() as folder:
        root, rounds = Path(folder), 3 if jobs < 1000 else 1
        generate(root, jobs, gate, chained)
        what = f"{jobs:,} jobs{' in a chain' * chained}, {gate}"
        ours, *theirs = side_by_side(
            cold(root, (0,)), *(Command(peer, root) for peer in peers), rounds=rounds
        )
        row(f"required check, {what}, no cache", ours, "zizmor", next(iter(theirs), None))
        for command in ("graph", "simulate --fail j0") if chained else ():
            [timing] = side_by_side(
                Command(f"greenproof workflows {command}", root, codes=(0,)), rounds=rounds
            )
            row(f"workflows {command}, {what}", timing)


def main() -> None:
    peers = [ZIZMOR] if shutil.which("zizmor", path=ENV["PATH"]) else []
    if not peers:
        print("not measured: zizmor is not on PATH")
    time_public(peers)
    for jobs in (41, 410, 4100):
        time_generated(jobs, "alls-green", True, peers if jobs < 1000 else [])
        time_generated(jobs, "jq", False, [])


if __name__ == "__main__":
    main()
