"""`greenproof quarantine release`."""

import argparse

from greenproof.cli.quarantine.progress import Progress
from greenproof.core.finding import counted
from greenproof.core.project import Project
from greenproof.formats.register import Row
from greenproof.guards.quarantine import editing
from greenproof.report.terminal import printable

_WORDS = {"absent": "did not run", "skipped": "was skipped", "failed": "failed"}


def _repeats_cleanly(project: Project, row: Row, count: int) -> bool:
    from greenproof.guards.quarantine.ids import refuse_missing  # only --verify pays for these
    from greenproof.guards.quarantine.reruns import repeats

    refuse_missing(project, row.id)
    with Progress(count, "repeats") as progress:
        results = repeats(project, row.id, row.entry.repro if row.entry else "", count)
        for number, (rerun, outcome, output) in enumerate(results, 1):
            if outcome != "passed":
                verdict = f"{row.id} {_WORDS[outcome]} in repeat {number} of {count}, so it stays listed"
                lines = [*output.splitlines()[-30:], verdict, f"repro: {rerun.unmasked()}"]
                print("\n".join(map(printable, lines)))
                return False
            progress.show(number)
    print(counted(count, "clean repeat"))
    return True


def run(args: argparse.Namespace) -> int:
    project = Project()
    row = editing.listed_row(project, args.id)
    if args.verify and not _repeats_cleanly(project, row, args.verify):
        return 1
    editing.release(project, row.id)
    print(printable(f"released {row.id}: its failures block again"))
    return 0
