"""The images commands: `check` and `list` beside Compose, `pin` and `verify` beside crane."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from timing import Command, corpus, drop_cache, row, side_by_side

CHECK = "greenproof check images --static"
LIST = "greenproof images list"
DIGEST = "sha256:" + "a1" * 32
TOP = Path(__file__).parents[1]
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


def compose_file(images: list[str]) -> str:
    return "services:\n" + "".join(f"  s{n}:\n    image: {image}\n" for n, image in enumerate(images))


def write(root: Path, files: dict[str, str]) -> Path:
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    subprocess.run("git init -q && git add -A", shell=True, cwd=root, check=True)
    return root


def python_project(root: Path, modules: int) -> Path:
    files = {
        "compose.yaml": compose_file([f"postgres:17@{DIGEST}", *(f"app{n}:1@{DIGEST}" for n in range(4))]),
        "Dockerfile": f"FROM python:3.12@{DIGEST}\n",
        "tests/conftest.py": CONFTEST,
        **{f".github/workflows/w{n}.yml": WORKFLOW for n in range(6)},
    }
    (root / "app").mkdir(parents=True)
    for n in range(modules):  # one by one, as a command's peak memory starts from this process's
        (root / "app" / f"m{n}.py").write_text(f"{MODULE}NUMBER = {n}\n")
    return write(root, files)


def program(name: str) -> str | None:
    path = shutil.which(name, path=f"{TOP / '.tools' / 'bin'}{os.pathsep}{os.environ['PATH']}")
    if not path:
        print(f"not measured: {name} is missing")
    return path


def beside_compose(what: str, root: Path, line: str = "{}") -> None:
    """Compose only lists the images of compose files. We also read any other files, and judge."""
    if compose := program("docker-compose"):
        theirs = Command(line.format(f"{compose} --profile '*' config --no-env-resolution --images"), root)
        check, listing, peer = side_by_side(Command(CHECK, root), Command(LIST, root), theirs, rounds=3)
        row(f"check images, {what}", check, "docker-compose config", peer)
        row(f"images list, {what}", listing, "docker-compose config", peer)


def beside_crane(root: Path, images: list[str]) -> None:
    """crane resolves one tag a run, so four run at a time, as our requests do. It writes no file."""
    write(root, {"tags": "\n".join(images), "compose.yaml": compose_file(images)})

    def unpin() -> None:
        (root / "compose.yaml").write_text(compose_file(images))

    commands = [
        Command("greenproof images pin", root, before=unpin, codes=(0,)),
        Command("greenproof images verify", root, codes=(0,)),
    ]
    if crane := program("crane"):
        commands.append(Command(f"xargs -a tags -P4 -n1 {crane} digest", root, codes=(0,)))
    pin, verify, *peer = side_by_side(*commands, rounds=3)
    for name, timing in (("pin", pin), ("verify", verify)):
        row(f"images {name}, {len(images)} images", timing, "crane digest", *peer)


def with_registry(folder: Path) -> None:
    """A real registry on 127.0.0.1, which every reference names."""
    sys.path.append(str(TOP / "tests"))
    from support.images_registry import push, real_registry

    with real_registry(folder) as host:
        for number in range(200):
            push(host, f"app{number}", "1", number)
        for count in (10, 200):
            beside_crane(folder / f"pin-{count}", [f"{host}/app{number}:1" for number in range(count)])


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for modules in (200, 5_000):
            root = python_project(folder / f"python-{modules}", modules)
            cold = Command(CHECK, root, before=lambda root=root: drop_cache(root), codes=(0,))
            for state, timing in zip(("cold", "warm"), side_by_side(cold, Command(CHECK, root)), strict=True):
                row(f"check images, {modules:,} Python files, {state}", timing)
        for services in (10, 1_000):
            images = [f"app{number}:${{TAG:-1}}@{DIGEST}" for number in range(services)]
            root = write(folder / f"compose-{services}", {"compose.yaml": compose_file(images)})
            beside_compose(f"{services:,} services", root)
        if program("docker-registry"):
            with_registry(folder)
    if root := corpus("awesome-compose"):
        beside_compose("awesome-compose", root, "for f in */compose.y*ml; do (cd ${{f%/*}}; {}); done")


if __name__ == "__main__":
    main()
