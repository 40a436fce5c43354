"""`greenproof prove`."""

import argparse
import sys

from greenproof.adoption.proof import Trial, trials
from greenproof.core.finding import Unjudged, counted
from greenproof.core.project import Project
from greenproof.formats.secrets import redact
from greenproof.report.terminal import Paint, printable

_WORDS = {
    "red": ("green", "went red"),
    "green": ("red", "STAYED GREEN"),
    "red for another reason": ("red", "FAILED FOR ANOTHER REASON"),
    "not in use": ("dim", "not in use"),
}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "command", nargs="*", metavar="COMMAND", help="the gate, after -- (default: make check)"
    )


def _print_tail(trial: Trial) -> None:
    for line in trial.output.splitlines()[-15:]:
        print(f"    | {printable(redact(line))}", flush=True)


def run(args: argparse.Namespace) -> int:
    paint = Paint(sys.stdout)
    print("Running the gate in a scratch copy, first as it is and then once for each guardrail.", flush=True)
    proved = []
    for trial in trials(Project(), args.command or ["make", "check"]):
        if trial.area:
            style, words = _WORDS[trial.outcome]
            print(
                f"{trial.area:<11} {paint(style, words)}{trial.planted and ': '}{printable(trial.planted)}",
                flush=True,
            )
            proved += [trial.outcome == "red"] if trial.planted else []
            if style == "red":
                _print_tail(trial)
        elif trial.outcome == "green":
            print(f"{'as it is':<11} {paint('green', 'passes')}", flush=True)
        else:
            _print_tail(trial)
            raise Unjudged("the gate fails with nothing planted", fix="make it pass first")
    if not proved:
        raise Unjudged("no guardrail is in use, so nothing was planted", fix="greenproof init")
    print(f"The gate caught {sum(proved)} of {counted(len(proved), 'violation')}.")
    return 0 if all(proved) else 1
