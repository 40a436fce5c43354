"""`quarantine diagnose` beside detect-test-pollution, on a suite with one polluter."""

import shutil
import tempfile
from pathlib import Path

from timing import ENV, Command, row, side_by_side

PEER = "detect-test-pollution"


def polluted_suite(root: Path, count: int) -> str:
    """Files of 50 tests, with the polluter in the middle and the victim last. Returns the victim's id."""
    (root / "tests").mkdir(parents=True)
    (root / "state.py").write_text("seen = []\n")
    (root / "pytest.ini").write_text("[pytest]\npythonpath = .\n")
    bodies = {count // 2 + 7: "state.seen.append(1)", count - 1: "assert not state.seen"}
    for start in range(0, count, 50):
        tests = (f"def test_{n}():\n    {bodies.get(n, 'assert state')}\n" for n in range(start, start + 50))
        (root / f"tests/test_{start:05}.py").write_text("import state\n" + "".join(tests))
    return f"tests/test_{count - 50:05}.py::test_{count - 1}"


def diagnose(root: Path, count: int, rounds: int) -> None:
    # The project has no settings, so the peer's runs of pytest do not pay for our guard.
    victim, what = polluted_suite(root, count), f"diagnose, {count:,} tests"
    ours = Command(f"greenproof quarantine diagnose {victim}", root, codes=(0,))
    if shutil.which(PEER, path=ENV["PATH"]):
        theirs = Command(f"{PEER} --failing-test {victim} --tests tests", root, codes=(0,))
        mine, other = side_by_side(ours, theirs, rounds=rounds)
        row(what, mine, PEER, other)
    else:
        row(f"{what} ({PEER}: not measured)", *side_by_side(ours, rounds=rounds))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        diagnose(Path(folder, "small"), 500, rounds=2)
        diagnose(Path(folder, "large"), 5000, rounds=1)
