"""The entry point, and the one place where an error becomes an exit code."""

import os
import sys
from importlib import import_module

import greenproof

COMMANDS = {
    "check": "judge the project",
    "run": "run the tests offline, measured and recorded",
    "init": "write settings, a register and a baseline",
    "baseline": "record today's findings and coverage as known debt",
    "explain": "describe a rule, or list them all",
    "prove": "show that your own gate can fail",
    "quarantine": "detect, diagnose and manage flaky tests",
    "images": "list, pin and verify container images",
    "workflows": "draw or simulate a GitHub workflow",
    "cassettes": "scrub or review recorded traffic",
}
VERSION = f"greenproof {greenproof.__version__}"


def _dispatch(argv: list[str]) -> int:
    import argparse

    parser = argparse.ArgumentParser(
        prog="greenproof",
        description="CI guardrails for Python services: a green run proves something.",
        epilog="Exit codes: 0 pass, 1 errors found, 2 could not judge, 3 a bug in greenproof.",
    )
    parser.add_argument("--version", action="version", version=VERSION)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        if argv[:1] == [name]:  # only the chosen command pays for its imports
            module = import_module(f"greenproof.cli.{name}")
            module.configure(command)
            command.set_defaults(entry=module.run)
    args = parser.parse_args(argv)
    code: int = args.entry(args)
    sys.stdout.flush()
    return code


def _report(error: Exception) -> int:
    from greenproof.core.finding import Unjudged
    from greenproof.report.terminal import printable

    if isinstance(error, Unjudged):
        print(f"greenproof: {printable(str(error))}", file=sys.stderr)
        if error.problem.fix:
            print(f"   = fix: {printable(error.problem.fix)}", file=sys.stderr)
        return 2
    import traceback

    traceback.print_exception(error)
    print(f"{VERSION}: this is a bug in greenproof, and nothing was judged", file=sys.stderr)
    return 3


def main(argv: list[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    if argv == ["--version"]:
        print(VERSION)
        return 0
    if reconfigure := getattr(sys.stdout, "reconfigure", None):
        reconfigure(errors="backslashreplace")
    try:
        return _dispatch(argv)
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the flush at exit fails too
        return 141
    except Exception as error:
        return _report(error)
