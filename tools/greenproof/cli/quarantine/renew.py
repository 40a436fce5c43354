"""`greenproof quarantine renew`."""

import argparse

from greenproof.core.project import Project
from greenproof.guards.quarantine import editing
from greenproof.report.terminal import printable


def run(args: argparse.Namespace) -> int:
    project = Project()
    test = editing.listed_row(project, args.id).id
    expires = editing.expiry(project, args.days, default=project.settings.quarantine.max_days)
    editing.renew(project, test, args.reason, expires)
    print(printable(f"renewed {test} until {expires}"))
    return 0
