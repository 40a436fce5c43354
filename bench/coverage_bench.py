"""`greenproof check coverage` beside `coverage xml` and diff-cover.

The large input is $BENCH_CORPUS/django: the unpacked sdist, with a `.coverage` that was made there by
`PYTHONPATH=. coverage run --branch --source=django tests/runtests.py --parallel 1 ...`.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from timing import ENV, Command, corpus, drop_cache, row, side_by_side

CHECK = "greenproof check coverage --base main"
PEER = "coverage xml -q && diff-cover coverage.xml --compare-branch main"
CHANGED_FILES = 50


def sh(root: Path, line: str) -> str:
    return subprocess.run(line, shell=True, cwd=root, env=ENV, capture_output=True, text=True).stdout


def edit(root: Path, path: Path) -> None:
    """Add a statement that leaves the data valid, and make the data look newer."""
    with path.open("a") as file:
        file.write(f"EDITED = '{os.urandom(4).hex()}'\n")
    (root / ".coverage").touch()


def compare(what: str, root: Path, package: str, rounds: int) -> None:
    (root / "greenproof.toml").write_text(f'[coverage]\nsource = ["{package}"]\n')
    (root / ".gitignore").write_text(".coverage\ncoverage.xml\n__pycache__\n")
    sh(root, "git init -qb main; git add -A; git -c user.name=b -c user.email=b@example.invalid commit -qm b")
    sh(root, "git checkout -qb change")
    files = sorted(path for path in (root / package).rglob("*.py") if path.stat().st_size > 2000)
    changed = files[:: max(1, len(files) // CHANGED_FILES)][:CHANGED_FILES]
    for path in changed:
        edit(root, path)
    commands = [
        Command(CHECK, root, lambda: drop_cache(root)),
        Command(CHECK, root, lambda: edit(root, changed[len(changed) // 2])),
    ]
    if shutil.which("diff-cover", path=ENV["PATH"]):
        commands.append(Command(PEER, root, codes=(0,)))
    else:
        print("not measured: diff-cover is not on PATH")
    cold, warm, *peer = side_by_side(*commands, rounds=rounds)
    row(f"check coverage, {what}, cold", cold, "coverage xml + diff-cover", *peer)
    row(f"check coverage, {what}, one file changed", warm, "coverage xml + diff-cover", *peer)


def forget(root: Path, report: str) -> None:
    drop_cache(root)
    shutil.rmtree(root / report, ignore_errors=True)


def small_project(root: Path) -> None:
    (root / "app").mkdir(parents=True)
    body = "".join(f"def f{i}(x):\n    if x > {i}:\n        x -= {i}\n    return x\n\n\n" for i in range(40))
    test = "def test_m{0}():\n    from app import m{0}\n    assert sum(map(m{0}.f1, range(20_000)))\n"
    for index in range(20):
        (root / f"app/m{index}.py").write_text(body)
    (root / "test_app.py").write_text("".join(map(test.format, range(20))))
    sh(root, "coverage run --branch --source=app -m pytest")
    compare("20 files", root, "app", rounds=5)
    ours, theirs = side_by_side(
        Command(f"{CHECK} --html ../ours", root, lambda: forget(root, "../ours")),
        Command("coverage html -q -d ../theirs", root, lambda: forget(root, "../theirs"), codes=(0,)),
        rounds=3,
    )
    row("check coverage --html, 20 files, cold", ours, "coverage html", theirs)


def django(root: Path, original: Path) -> None:
    shutil.copytree(original, root, ignore=shutil.ignore_patterns(".git", ".greenproof", "__pycache__"))
    (root / "paths.ini").write_text("[paths]\nsource =\n  django\n  */django/django\n")
    sh(root, "mv .coverage old.db; coverage combine --rcfile paths.ini old.db")
    compare("Django", root, "django", rounds=5)
    report = json.loads(sh(root, f"{CHECK} --format json"))["areas"]["coverage"]
    if report["status"] == "unjudged":
        sys.exit(f"Django was not judged: {report}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        small_project(Path(folder, "project"))
    if sdist := corpus("django"):
        with tempfile.TemporaryDirectory() as folder:
            django(Path(folder, "django"), sdist)
