"""`check images` on an ordinary and on a large repository, and compose resolution beside Compose."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from timing import Command, corpus, drop_cache, row, side_by_side

CHECK = "greenproof check images --static"
DIGEST = "sha256:" + "a1" * 32
TOOLS = Path(__file__).parents[1] / ".tools" / "bin"
# About 7 KB, with the words that a careless search would take for a sign of an image.
MODULE = '"""Resizes an image. Runs in docker containers."""\nIMAGE_SIZE = 512\n' + "".join(
    f"def scale_{n}(image, factor={n}):\n    return [pixel * factor for pixel in image if pixel]\n\n\n"
    for n in range(80)
)
CONFTEST = f"""from testcontainers.postgres import PostgresContainer
DB_IMAGE = "postgres:17@{DIGEST}"
def start():
    return PostgresContainer(DB_IMAGE)
"""
WORKFLOW = f"""on: push
jobs:
  test:
    runs-on: ubuntu-24.04
    services:
      db:
        image: postgres:17@{DIGEST}
    steps:
      - run: docker run -d redis:7@{DIGEST}
      - run: pytest
"""


def make(root: Path, modules: int, services: int) -> Path:
    images = "".join(f"  s{n}:\n    image: app{n}:${{TAG:-1}}@{DIGEST}\n" for n in range(services))
    files = {
        "compose.yaml": f"services:\n  db:\n    image: postgres:17@{DIGEST}\n{images}",
        "Dockerfile": f"FROM python:3.12@{DIGEST}\n",
        "tests/conftest.py": CONFTEST,
        **{f".github/workflows/w{n}.yml": WORKFLOW for n in range(6)},
        **{f"app/p{n // 50}/m{n}.py": f"{MODULE}NUMBER = {n}\n" for n in range(modules)},
    }
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    subprocess.run("git init -q && git add -A", shell=True, cwd=root, check=True)
    return root


def beside_compose(what: str, root: Path, line: str) -> None:
    """Compose only lists the images of compose files. We also read the other files, and judge."""
    program = shutil.which("docker-compose", path=f"{TOOLS}{os.pathsep}{os.environ['PATH']}")
    if not program:
        print(f"not measured: docker-compose is missing, for {what}")
        return
    theirs = Command(line.format(f"{program} --profile '*' config --no-env-resolution --images"), root)
    ours, peer = side_by_side(Command(CHECK, root), theirs)
    row(what, ours, "docker-compose config", peer)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        for modules in (200, 5_000):
            root = make(Path(folder, f"python-{modules}"), modules, 4)
            cold = Command(CHECK, root, before=lambda root=root: drop_cache(root), codes=(0,))
            for state, timing in zip(("cold", "warm"), side_by_side(cold, Command(CHECK, root)), strict=True):
                row(f"check images, {modules:,} Python files, {state}", timing)
        for services in (10, 1_000):
            root = make(Path(folder, f"compose-{services}"), 0, services)
            beside_compose(f"check images, {services:,} services", root, "{}")
    if root := corpus("awesome-compose"):
        beside_compose(
            "check images, awesome-compose", root, "for f in */compose.y*ml; do (cd ${{f%/*}}; {}); done"
        )


if __name__ == "__main__":
    main()
