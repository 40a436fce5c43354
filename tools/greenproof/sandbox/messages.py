"""How the guard speaks."""

import contextlib
import os

MAX_LINES = 20
FIXES = {
    "network": "use a fake, mark the test `live` or `expects_block`, or add to allow-hosts under [offline]",
    "write": "write under tmp_path, or add the path to allow-writes under [offline]",
    "variable": "add the variable to keep-env under [offline], or unset it",
}


def printable(text: str) -> str:
    """One line, with nothing that a terminal or a CI runner takes for a command."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text).replace("##[", "## [")


def shortened(lines: list[str]) -> list[str]:
    lines = list(dict.fromkeys(lines))
    rest = len(lines) - MAX_LINES + 1
    return lines if rest <= 1 else [*lines[: MAX_LINES - 1], f"and {rest:,} more"]


def say(text: str) -> None:
    """Unbuffered, so that it neither repeats after a fork nor goes missing at `os._exit`."""
    with contextlib.suppress(OSError):
        os.write(2, f"greenproof: {printable(text)}\n".encode())
