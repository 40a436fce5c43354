"""The commands and their arguments."""

import argparse
from importlib import import_module

import greenproof

COMMANDS = {
    "check": "judge the project",
    "run": "run the tests offline, measured and recorded",
    "init": "write settings, a register and a baseline",
    "baseline": "record today's findings and coverage as known debt",
    "explain": "describe a rule, or list them all",
    "schema": "print the JSON Schema of the settings or the register",
    "prove": "show that your own gate can fail",
    "quarantine": "detect, diagnose and manage flaky tests",
    "images": "list, pin and verify container images",
    "workflows": "draw or simulate a GitHub workflow",
    "cassettes": "scrub or review recorded traffic",
}


def _parser_for(argv: list[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="greenproof",
        description="CI guardrails for Python services: a green run proves something.",
        epilog="Exit codes: 0 pass, 1 errors found, 2 could not judge, 3 a bug in greenproof.",
    )
    parser.add_argument("--version", action="version", version=f"greenproof {greenproof.__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        if argv[:1] == [name]:  # only the chosen command pays for its imports
            module = import_module(f"greenproof.cli.{name}")
            module.configure(command)
            command.set_defaults(entry=module.run)
    return parser


def parse(argv: list[str]) -> argparse.Namespace:
    """The result's `entry` runs the command."""
    parser = _parser_for(argv)
    if not argv:
        parser.exit(2, parser.format_help())
    args, unknown = parser.parse_known_args(argv)
    if unknown:
        hint = "; put `--` before the command" if getattr(args, "command", None) and "--" not in argv else ""
        parser.error(f"unrecognized arguments: {' '.join(unknown)}{hint}")
    return args
