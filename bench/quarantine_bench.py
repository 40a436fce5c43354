"""`diagnose` beside detect-test-pollution, `detect`'s time and memory, and the static check."""

import shutil
import tempfile
from pathlib import Path

from timing import ENV, Command, drop_cache, row, side_by_side


def polluted_suite(root: Path, count: int) -> str:
    """Files of 50 tests, with the polluter early and the victim last. Returns the victim's id."""
    (root / "tests").mkdir(parents=True)
    (root / "state.py").write_text("seen = []\n")
    (root / "pytest.ini").write_text("[pytest]\npythonpath = .\n")
    bodies = {count // 4: "state.seen.append(1)", count - 1: "assert not state.seen"}
    for start in range(0, count, 50):
        tests = (f"def test_{n}():\n    {bodies.get(n, 'assert state')}\n" for n in range(start, start + 50))
        (root / f"tests/test_{start:05}.py").write_text("import state\n" + "".join(tests))
    return f"tests/test_{count - 50:05}.py::test_{count - 1}"


def diagnose(root: Path, count: int) -> None:
    # The project has no settings, so the peer's runs of pytest do not pay for our guard.
    victim = polluted_suite(root, count)
    ours = Command(f"greenproof quarantine diagnose {victim}", root, codes=(0,))
    what, peer = f"diagnose, {count:,} tests", "detect-test-pollution"
    if shutil.which(peer, path=ENV["PATH"]):
        theirs = Command(f"{peer} --failing-test {victim} --tests tests", root, codes=(0,))
        mine, other = side_by_side(ours, theirs, rounds=3)
        row(what, mine, peer, other)
    else:
        row(f"{what} ({peer}: not measured)", *side_by_side(ours, rounds=3))


def detect(root: Path, reports: int) -> None:
    root.mkdir()
    for number in range(reports):
        cases = "".join(
            f'<testcase classname="tests.test_{n // 50}" name="test_{n}" time="0.001">'
            f"{'<failure>boom</failure>' * (n == number % 7)}</testcase>"
            for n in range(1000)
        )
        commit = f'<properties><property name="commit" value="{number // 10:040x}"/></properties>'
        (root / f"{number}.xml").write_text(
            f"<testsuites><testsuite>{commit}{cases}</testsuite></testsuites>"
        )
    command = Command("greenproof quarantine detect .", root, codes=(0,))
    row(f"detect, {reports:,} reports of 1,000 tests", *side_by_side(command, rounds=3))


def static(root: Path, files: int) -> None:
    (root / "tests").mkdir(parents=True)
    mark = "@pytest.mark.skipif(sys.platform == 'win32', reason='fork')\n"
    for number in range(files):
        tests = (f"{mark * (n == number % 4 == 0)}def test_{n}():\n    assert {number}\n" for n in range(20))
        (root / f"tests/test_{number}.py").write_text("import sys, pytest\n" + "".join(tests))
    line = "greenproof check quarantine --static"
    cold, warm = side_by_side(
        Command(line, root, lambda: drop_cache(root), (0,)), Command(line, root, codes=(0,))
    )
    row(f"check quarantine --static, {files:,} test files, cold", cold)
    row(f"check quarantine --static, {files:,} test files, warm", warm)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        for measure, sizes in ((diagnose, (500, 5000)), (detect, (100, 1000)), (static, (200, 2000))):
            for size in sizes:
                measure(Path(folder, f"{measure.__name__}-{size}"), size)


if __name__ == "__main__":
    main()
