"""`greenproof run`."""

import argparse
import hashlib
import os

from greenproof.core.evidence import Mode, Receipt, save_receipt
from greenproof.core.files import state_folder
from greenproof.core.outcomes import take_sessions
from greenproof.core.project import Project
from greenproof.core.run_context import FOLDER_VARIABLE, MODE_VARIABLE, ROOT_VARIABLE
from greenproof.sandbox.launch import launch


def configure(parser: argparse.ArgumentParser) -> None:
    modes = parser.add_mutually_exclusive_group()
    modes.add_argument(
        "--live", action="store_true", help="run only live tests, with network and credentials"
    )
    modes.add_argument("--unguarded", action="store_true", help="measure and record without isolating")
    parser.add_argument("command", nargs="+", metavar="COMMAND", help="the test command, after --")


def run(args: argparse.Namespace) -> int:
    project = Project()
    mode: Mode = "live" if args.live else "unguarded" if args.unguarded else "guarded"
    name = hashlib.sha256(ascii((mode, args.command)).encode()).hexdigest()[:16]
    folder = state_folder(project.root, "runs", name)
    variables = {ROOT_VARIABLE: str(project.root), FOLDER_VARIABLE: str(folder), MODE_VARIABLE: mode}
    ended = launch(project, args.command, mode, variables)
    receipt = Receipt(
        id=name,
        command=os.path.basename(args.command[0]),
        mode=mode,
        isolation=ended.isolation,
        exit_code=ended.exit_code,
        sessions=take_sessions(folder),
    )
    save_receipt(project, receipt)
    return ended.exit_code
