"""What the guard costs a pytest run, beside pytest-socket, and `greenproof run` beside pytest-cov."""

import subprocess
import tempfile
from importlib.util import find_spec
from pathlib import Path

from timing import Command, row, side_by_side

PYTEST = "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 MADE_UP=1 pytest -q"
BARE = f"{PYTEST} -p colorsys"  # a plugin with no hooks: every run pays for pytest's search of entry points
OURS = f"{PYTEST} -p greenproof"
# Each connection ends with a reset, or the machine would run out of ports for a minute.
CONNECTS = """
import socket, struct
def test_connections():
    with socket.create_server(("127.0.0.1", 0)) as server:
        for _ in range(10_000):
            with socket.create_connection(server.getsockname()) as client, server.accept()[0]:
                client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
                client.close()
"""
MODULE = "".join(f"def f{i}(x):\n    if x > {i}:\n        x -= {i}\n    return x\n\n\n" for i in range(40))
TEST = "def test_{1}():\n    from app import m{0}\n    assert sum(map(m{0}.f{1}, range({2})))\n"


def project(folder: Path, tests: int, *, settings: bool = True, files: dict[str, int] | None = None) -> Path:
    folder.mkdir()
    subprocess.run(["git", "init", "-q"], cwd=folder, check=True)
    (folder / "pytest.ini").write_text("[pytest]\ntestpaths = tests\n")
    (folder / "tests").mkdir()
    for start in range(0, tests, 100):
        names = range(start, min(start + 100, tests))
        (folder / f"tests/test_{start}.py").write_text("".join(f"def test_{n}(): pass\n" for n in names))
    if settings:
        (folder / "greenproof.toml").touch()
    for name, count in (files or {}).items():
        for index in range(count):
            (folder / name / str(index // 50)).mkdir(parents=True, exist_ok=True)
            (folder / name / str(index // 50) / f"{index}.txt").touch()
    return folder


def compare(what: str, folder: Path, rounds: int) -> None:
    lines = {"pytest alone": BARE}
    if find_spec("pytest_socket"):
        lines["pytest-socket"] = f"{PYTEST} -p pytest_socket --allow-hosts=127.0.0.1"
    else:
        print("not measured: pytest-socket is missing")
    commands = (Command(line, folder, codes=(0,)) for line in (OURS, *lines.values()))
    ours, *others = side_by_side(*commands, rounds=rounds)
    for peer, theirs in zip(lines, others, strict=True):
        row(f"{what} ({(ours.seconds - theirs.seconds) * 1000:+.0f} ms)", ours, peer, theirs)


def measured_run(folder: Path, modules: int, tests_each: int, calls: int, rounds: int) -> None:
    (project(folder, 0, settings=False) / "app").mkdir()
    for index in range(modules):
        (folder / f"app/m{index}.py").write_text(MODULE)
        tests = (TEST.format(index, number, calls) for number in range(tests_each))
        (folder / f"tests/test_{index}.py").write_text("".join(tests))
    if find_spec("greenlet"):  # `run` follows greenlets wherever they are installed, so the peer must too
        (folder / ".coveragerc").write_text("[run]\nconcurrency = thread, greenlet\n")
    ours, theirs = side_by_side(
        Command("greenproof run -- python -m pytest -q", folder, codes=(0,)),
        Command("python -m pytest -q --cov=app --cov-branch --cov-report=", folder, codes=(0,)),
        rounds=rounds,
    )
    row(f"run, {modules * tests_each:,} tests of {modules} modules", ours, "pytest-cov", theirs)


def main(top: Path) -> None:
    compare("start-up with no settings", project(top / "idle", 1, settings=False), rounds=7)
    compare("start-up", small := project(top / "small", 1), rounds=11)
    compare("5,000 trivial tests", project(top / "many", 5000), rounds=7)
    compare("a tree of 10,000 files", project(top / "wide", 1, files={"data": 10_000}), rounds=3)
    (project(top / "connects", 0) / "tests/test_a.py").write_text(CONNECTS)
    compare("10,000 loopback connections", top / "connects", rounds=1)
    with_environment = project(top / "venv", 1, files={".venv": 50_000})
    (with_environment / ".venv/pyvenv.cfg").touch()
    ours, theirs = side_by_side(Command(OURS, with_environment), Command(OURS, small), rounds=5)
    row("with a 50,000-file environment", ours, "without", theirs)
    measured_run(top / "run", modules=20, tests_each=1, calls=20_000, rounds=3)
    measured_run(top / "large-run", modules=200, tests_each=5, calls=200, rounds=1)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
