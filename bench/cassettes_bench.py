"""`check cassettes` beside Kingfisher, then `scrub` and `review`, which have no peer, on public cassettes."""

import functools
import random
import shutil
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from timing import ENV, Command, corpus, drop_cache, row, side_by_side

REPOSITORIES = ("llm-gemini", "openllmetry", "pydantic-ai")
ROUNDS = {0.15: 3, 58: 3, 180: 1}  # by megabytes
REWRITTEN = (0.15, 58)
# Public cassettes may hold live keys, so Kingfisher gets no network and must not try them.
KINGFISHER = (
    "unshare --net --map-root-user kingfisher scan cassettes --no-validate --no-update-check --redact"
    " --rule-cache-dir ../rules"
)


def public_cassettes() -> list[Path]:
    found = []
    for folder in filter(None, map(corpus, REPOSITORIES)):
        paths = sorted(folder.glob("**/cassettes/**/*.yaml"))
        random.Random(1).shuffle(paths)
        found += paths
    return found


def copy_up_to(megabytes: float, sources: list[Path], root: Path) -> str:
    shutil.rmtree(root, ignore_errors=True)
    (root / "cassettes").mkdir(parents=True)
    (root / "greenproof.toml").touch()
    size = count = 0
    while size < megabytes * 1e6 and count < len(sources):
        size += Path(shutil.copy(sources[count], root / f"cassettes/{count}.yaml")).stat().st_size
        count += 1
    return f"{count:,} cassettes, {size / 1e6:.1f} MB"


def check(what: str, root: Path, rounds: int) -> None:
    def change_one() -> None:
        with open(root / "cassettes/0.yaml", "a") as file:
            print("#", time.time(), file=file)

    line = "greenproof check cassettes"
    commands = [Command(line, root, lambda: drop_cache(root)), Command(line, root, change_one)]
    if shutil.which("kingfisher", path=ENV["PATH"]) and shutil.which("unshare"):
        commands.append(Command(KINGFISHER, root, codes=(0, 200)))
    else:
        print("not measured: Kingfisher needs `kingfisher` (from kingfisher-bin) and `unshare` on PATH")
    cold, warm, *peer = side_by_side(*commands, rounds=rounds)
    row(f"cassettes, {what}, no cache", cold, "Kingfisher", *peer)
    row(f"cassettes, {what}, one changed", warm, "Kingfisher", *peer)


def scrub_and_review(what: str, root: Path, restore: Callable[[], object]) -> None:
    scrub, review = side_by_side(
        Command("greenproof cassettes scrub", root, restore, codes=(0,)),
        Command("greenproof cassettes review --reviewer A --api-version 1", root, codes=(0,)),
        rounds=1,
    )
    row(f"cassettes scrub, {what}", scrub)
    row(f"cassettes review, {what}", review)


def main() -> None:
    sources = public_cassettes()
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder, "project")
        for megabytes, rounds in ROUNDS.items() if sources else ():
            restore = functools.partial(copy_up_to, megabytes, sources, root)
            check(what := restore(), root, rounds)
            if megabytes in REWRITTEN:
                scrub_and_review(what, root, restore)


if __name__ == "__main__":
    main()
