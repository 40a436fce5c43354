"""`greenproof quarantine`: its options. Each action is in a module of its own."""

import argparse
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

from greenproof.formats.register import CAUSES, DEFAULT_DAYS


class _Parser(argparse.ArgumentParser):
    """Before Python 3.12, argparse loses a list of operands that an option splits from the first."""

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        if self.get_default("pytest_args") is None or "--" not in args:
            return super().parse_known_args(args, namespace)
        parsed, unknown = super().parse_known_args(args[: args.index("--")], namespace)
        parsed.pytest_args = args[args.index("--") + 1 :]
        return parsed, unknown


def _at_least(least: int) -> Callable[[str], int]:
    def number(text: str) -> int:
        if not text.isdecimal() or int(text) < least:
            raise argparse.ArgumentTypeError(f"`{text}` is not a whole number of at least {least}")
        return int(text)

    return number


def _text(text: str) -> str:
    if not text.strip():
        raise argparse.ArgumentTypeError("must not be empty")
    return text.strip().encode(errors="backslashreplace").decode()


def _entry_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--owner", type=_text, help="who will mend it (default: from CODEOWNERS, then git)")
    add("--days", type=_at_least(0), help=f"how long it holds (default: {DEFAULT_DAYS}, or max-days if less)")
    add("--issue", type=_text, help="where the work is tracked")


def configure(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(required=True, metavar="ACTION", dest="action", parser_class=_Parser)

    def action(name: str, summary: str, *, takes_id: bool = True) -> argparse.ArgumentParser:
        command = actions.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        if takes_id:
            command.add_argument("id", metavar="ID", type=_text, help="the test's id, as pytest prints it")
        return command

    detect = action("detect", "list the tests that both passed and failed on one commit", takes_id=False)
    files = "JUnit reports, receipts or folders of them (default: the runs recorded here)"
    detect.add_argument("files", nargs="*", type=Path, metavar="FILE", help=files)
    detect.add_argument("--add", action="store_true", help="add the flaky tests to the register")
    detect.add_argument("--reason", type=_text, help="for --add (default: the counts)")
    detect.add_argument("--format", choices=("text", "json"), default="text")
    _entry_options(detect)

    diagnose = action("diagnose", "rerun a test under controlled changes, and name the cause")
    diagnose.add_argument("--budget", type=_at_least(1), default=300, metavar="SECONDS", help="default: 300")
    diagnose.add_argument(
        "pytest_args", nargs="*", default=[], metavar="PYTEST_ARG", help="how the suite is run, after --"
    )

    add = action("add", "list a flaky test, so that it runs without blocking")
    add.add_argument("--reason", type=_text, required=True, help="what goes wrong")
    add.add_argument("--cause", choices=CAUSES, help="default: what `diagnose` found, or unknown")
    add.add_argument("--seed", type=_at_least(0), help="evidence (default: from the last recorded failure)")
    add.add_argument("--cassette", type=_text, help="evidence: recorded traffic")
    add.add_argument("--trace", type=_text, help="evidence: a log, or a link to one")
    add.add_argument("--repro", type=_text, help="a command that shows the failure")
    _entry_options(add)

    renew = action("renew", "give an entry a new term, counted from today")
    renew.add_argument("--reason", type=_text, required=True, help="why it needs more time")
    renew.add_argument("--days", type=_at_least(0), help="default: max-days")

    release = action("release", "remove an entry")
    release.add_argument("--verify", type=_at_least(1), metavar="N", help="only after N clean repeats")

    listing = action("list", "show the entries, their days left and recent results", takes_id=False)
    listing.add_argument("--format", choices=("text", "json", "markdown"), default="text")


def run(args: argparse.Namespace) -> int:
    module = "listing" if args.action == "list" else args.action  # a module `list` would hide the builtin
    code: int = import_module(f"{__name__}.{module}").run(args)
    return code
