"""`greenproof quarantine add`."""

import argparse

from greenproof.core.project import Project
from greenproof.formats.register import Entry, load_register, project_id
from greenproof.guards.quarantine.adding import Given, add_test, known_about
from greenproof.guards.quarantine.ids import refuse_uncollected
from greenproof.report.terminal import printable


def given_in(args: argparse.Namespace) -> Given:
    return Given(*map(vars(args).get, Given._fields))


def announcement(project: Project, entry: Entry) -> str:
    register = project.settings.quarantine.register
    return printable(f"added {entry.id} to {register}: {entry.owner}, until {entry.expires}")


def run(args: argparse.Namespace) -> int:
    project = Project()
    test = project_id(project, args.id)
    load_register(project)  # a damaged register is the first thing to say
    refuse_uncollected(project, test)
    entry = add_test(project, test, args.reason, known_about(project, test), given_in(args))
    print(announcement(project, entry))
    if project.settings_file.text is None:
        print("Plain pytest applies the register only in a project with settings: run `greenproof init`.")
    return 0
