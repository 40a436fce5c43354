"""The static check, `detect`, `list` and the register's edits. diagnose_bench.py has `diagnose`."""

import datetime
import tempfile
from pathlib import Path

from timing import Command, drop_cache, row, side_by_side

TEST = "tests/test_0.py::test_1"
ENTRY = """\
  - id: tests/test_{number}.py::test_2
    owner: "@team"
    reason: Races
    cause: order
    first-seen: 3f2a9c1
    evidence: {{seed: 1}}
    repro: pytest tests/test_{number}.py::test_2
    added: {today}
    expires: {today}
"""


def project(root: Path, files: int) -> str:
    """One file in four has a mark, and one in ten an entry. Returns the register's text."""
    (root / "tests").mkdir(parents=True)
    (root / "greenproof.toml").write_text("quarantine.max-entries = 1000\n")
    mark = "@pytest.mark.skipif(sys.platform == 'win32', reason='fork')\n"
    for number in range(files):
        tests = (f"{mark * (n == number % 4 == 0)}def test_{n}():\n    assert sys.path\n" for n in range(20))
        (root / f"tests/test_{number}.py").write_text("import sys, pytest\n" + "".join(tests))
    today = datetime.datetime.now(datetime.UTC).date()
    return "version: 1\ntests:\n" + "".join(ENTRY.format(number=n, today=today) for n in range(files // 10))


def check_and_edit(root: Path, files: int) -> None:
    register, listed = project(root, files), "tests/test_0.py::test_2"

    def restore() -> None:
        (root / "quarantine.yaml").write_text(register)

    def command(words: str) -> Command:
        return Command(f"greenproof {words}", root, restore, codes=(0,))

    restore()
    warm = command("check quarantine --static")
    commands = {
        "check quarantine --static, cold": Command(warm.line, root, lambda: drop_cache(root), codes=(0,)),
        "check quarantine --static, warm": warm,
        "quarantine list": command("quarantine list"),
        "quarantine add": command(f"quarantine add {TEST} --owner @team --reason Races --seed 1"),
        "quarantine renew": command(f"quarantine renew {listed} --reason Soon"),
        "quarantine release": command(f"quarantine release {listed}"),
    }
    size = f"{files:,} test files, {files // 10} entries"
    for name, each in commands.items():
        row(f"{name}, {size}", *side_by_side(each, rounds=3))
    by_hand = Command(
        f"for seed in 1 2 3 4 5; do PYTHONHASHSEED=$seed pytest {listed} || exit; done",
        root,
        restore,
        codes=(0,),
    )
    ours, theirs = side_by_side(command(f"quarantine release {listed} --verify 5"), by_hand, rounds=2)
    row(f"quarantine release --verify 5, {size}", ours, "a shell loop of pytest", theirs)


def detect(root: Path, reports: int) -> None:
    root.mkdir()
    cases = [
        f'<testcase classname="tests.test_{n // 50}" name="test_{n}" time="0.001"/>' for n in range(1000)
    ]
    for number in range(reports):
        failing = cases[number % 7]
        body = "".join(cases).replace(failing, f"{failing[:-2]}><failure>boom</failure></testcase>")
        commit = f'<properties><property name="commit" value="{number // 10:040x}"/></properties>'
        (root / f"{number}.xml").write_text(f"<testsuites><testsuite>{commit}{body}</testsuite></testsuites>")
    command = Command("greenproof quarantine detect .", root, codes=(0,))
    row(f"quarantine detect, {reports:,} reports of 1,000 tests", *side_by_side(command, rounds=2))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for measure, sizes in ((check_and_edit, (200, 2000)), (detect, (100, 1000))):
            for size in sizes:
                measure(Path(folder, f"{measure.__name__}-{size}"), size)
