"""`check hygiene` beside the linters that have rules of the same kind, and what the fixtures cost pytest."""

import shutil
import tempfile
from pathlib import Path

from timing import ENV, Command, drop_cache, row, side_by_side

TEST = """
def test_case_{n}(client, clock):
    order = client.post("/orders", json={{"items": [{n}, 2, 3], "note": "gift"}})
    clock.advance({n})
    with pytest.raises(KeyError):
        client.cancel(order.id + 1)
    assert order.status == "placed", order.text
    assert [item.id for item in order.items] == [{n}, 2, 3]
"""
SOURCE = "import uuid\n\n\ndef step_{n}(clock):\n    return clock.now(), uuid.UUID(int={n})\n"
BANS = """[hygiene]
ban = [{ path = "app/**", api = "uuid.uuid4", reason = "a" },
       { path = "app/**", api = "datetime.datetime.now", reason = "b" },
       { path = "**", text = "gpt-[0-9]", reason = "c" }]
"""
PEERS = {
    "ruff": "ruff check --isolated --no-cache --select F631,PLW0129,PLR0124,PGH005,S110,PT017 tests",
    "flake8": "flake8 --isolated --select F631,B011,B015,B017 tests",
    "pylint": "pylint --disable=all --enable=assert-on-tuple,assert-on-string-literal tests",
}


def project(root: Path, files: int, settings: str) -> Path:
    for folder in ("app", "tests"):
        (root / folder).mkdir(parents=True)
    for index in range(files // 2):
        tests = "".join(TEST.format(n=index + n) for n in range(15))
        (root / f"tests/test_{index}.py").write_text(f"import pytest\n{tests}")
        (root / f"app/part_{index}.py").write_text(SOURCE.format(n=index))
    (root / "greenproof.toml").write_text(settings)
    return root


def time_checks(scratch: Path, files: int) -> None:
    check = "greenproof check hygiene --static"
    plain, banning = project(scratch / "plain", files, ""), project(scratch / "bans", files, BANS)
    cold = Command(check, plain, lambda: drop_cache(plain))
    others = [
        Command(check, plain),
        Command(check, banning, lambda: drop_cache(banning)),
        Command(check, banning),
    ]
    names = ("warm", "with three bans, cold", "with three bans, warm")
    for name, timing in zip(names, side_by_side(*others, rounds=3), strict=True):
        row(f"hygiene, {files} files, {name}", timing)
    for peer, line in PEERS.items():
        if files > 200 and peer != "ruff":
            continue  # they take minutes
        if shutil.which(peer, path=ENV["PATH"]):
            ours, theirs = side_by_side(cold, Command(line, plain), rounds=2)
            row(f"hygiene, {files} files, cold", ours, peer, theirs)
        else:
            print(f"not measured: {peer} is not on PATH")


def time_fixtures(root: Path) -> None:
    root.mkdir()
    (root / "test_a.py").write_text(
        "import pytest\n@pytest.mark.parametrize('n', range(2000))\ndef test_a(n): ..."
    )
    ours, bare = side_by_side(
        *(Command(f"pytest -q {x}", root) for x in ("-p greenproof.plugin.fixtures", "")), rounds=3
    )
    row("2,000 empty tests with the fixtures", ours, "without", bare)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for size in (200, 2000):
            time_checks(Path(folder, str(size)), size)
        time_fixtures(Path(folder, "fixtures"))
