"""`check workflows` beside zizmor on public repositories, and on generated workflows of growing size."""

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


def main() -> None:
    has_peer = shutil.which("zizmor", path=ENV["PATH"])
    if not has_peer:
        print("not measured: zizmor is not on PATH")
    for name in ("pytest", "uv", "opentelemetry-python"):
        if root := corpus(name):
            first, again, *peer = side_by_side(
                cold(root), Command(CHECK, root), *[Command(ZIZMOR, root)] * bool(has_peer)
            )
            row(f"workflows, {name}, no cache", first, "zizmor", next(iter(peer), None))
            row(f"workflows, {name}, warm", again, "zizmor", next(iter(peer), None))
    for gate, chained in (("alls-green", False), ("alls-green", True), ("jq", False)):
        for jobs in (41, 410, 4100):
            with tempfile.TemporaryDirectory() as folder:
                generate(Path(folder), jobs, gate, chained)
                [timing] = side_by_side(cold(Path(folder), (0,)), rounds=3)
                row(f"required check, {jobs} jobs{' in a chain' * chained}, {gate}, no cache", timing)


if __name__ == "__main__":
    main()
