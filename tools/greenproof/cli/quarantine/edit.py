"""`greenproof quarantine add`, `renew` and `release`."""

import argparse
import os
import posixpath

from greenproof.cli.quarantine import DEFAULT_DAYS
from greenproof.cli.quarantine.progress import Progress
from greenproof.core.finding import Place, Problem, Unjudged, counted
from greenproof.core.outcomes import UNMASK_VARIABLE
from greenproof.core.project import Project
from greenproof.core.suggest import did_you_mean
from greenproof.formats.register import Entry, Evidence, covers, load_register
from greenproof.guards.quarantine import editing
from greenproof.guards.quarantine.defaults import (
    Known,
    default_owner,
    forget_diagnosis,
    known_about,
    repro_command,
    short_commit,
)
from greenproof.guards.quarantine.history import recent_sessions
from greenproof.guards.quarantine.ids import known_ids, missing_tests, nearest_id
from greenproof.guards.quarantine.reruns import collected_ids, repeats
from greenproof.report.terminal import printable


def project_id(project: Project, typed: str) -> str:
    """The register's spelling of an id whose path is from the current folder, or from the project's root."""
    path, separator, name = typed.partition("::")
    path = project.relative(os.path.abspath(path)) if os.path.exists(path) else path
    return posixpath.normpath(path) + separator + name


def unknown_test(project: Project, test: str, why: str, hint: str = "") -> Unjudged:
    path = test.partition("::")[0]
    place = Place(path) if project.is_file(path) else None
    return Unjudged(f"unknown test {test}: {why}", place, hint or nearest_id(project, test))


def refuse_missing(project: Project, test: str) -> None:
    if "::" not in test:
        raise unknown_test(project, test, "an id names one test, as in tests/test_api.py::test_login")
    why = missing_tests(project, [test]).get(test)
    if isinstance(why, Problem):
        raise Unjudged(why.cause, why.place, why.fix)
    if why:
        raise unknown_test(project, test, why)


def _refuse_unknown(project: Project, test: str) -> None:
    """Only pytest knows parameters and generated tests, so it is asked when no recorded run has said."""
    refuse_missing(project, test)
    path = test.partition("::")[0]
    if path.endswith(".py") and test in known_ids(project, [path]):
        return
    if any(covers(test, ran) for session in recent_sessions(project) for ran in session.outcomes):
        return
    ids = collected_ids(project, path)
    if ids and not any(covers(test, other) for other in ids):
        raise unknown_test(project, test, "pytest does not collect it", did_you_mean(test, ids))


def new_entry(project: Project, test: str, reason: str, known: Known, args: argparse.Namespace) -> Entry:
    """What the options say, and otherwise what is known."""
    seed, cassette, trace, repro, cause = map(vars(args).get, ("seed", "cassette", "trace", "repro", "cause"))
    if seed is None and known.seed is None and not (cassette or trace or known.trace):
        fix = "pass --seed, --cassette or --trace, or let it fail under `greenproof run` first"
        raise Unjudged(f"no failure of {test} is recorded, so there is no evidence", fix=fix)
    days = min(DEFAULT_DAYS, project.settings.quarantine.max_days) if args.days is None else args.days
    return Entry(
        id=test,
        owner=args.owner or default_owner(project, test),
        reason=reason,
        cause=cause or known.cause,
        issue=args.issue,
        first_seen=short_commit(project, known.commit),
        evidence=Evidence(known.seed if seed is None else seed, cassette, trace or known.trace),
        repro=repro or (seed in (None, known.seed) and known.repro) or repro_command([test], seed, seed),
        added=project.today,
        expires=editing.expiry(project, days),
    )


def add_entry(project: Project, entry: Entry) -> str:
    editing.add(project, entry)
    forget_diagnosis(project, entry.id)
    return printable(
        f"added {entry.id} to {project.settings.quarantine.register}: {entry.owner}, until {entry.expires}"
    )


def run_add(args: argparse.Namespace) -> int:
    project = Project()
    test = project_id(project, args.id)
    load_register(project)  # a damaged register is the first thing to say
    _refuse_unknown(project, test)
    print(add_entry(project, new_entry(project, test, args.reason, known_about(project, test), args)))
    if project.settings_file.text is None:
        print("Plain pytest applies the register only in a project with settings: run `greenproof init`.")
    return 0


def _listed_id(project: Project, typed: str) -> str:
    is_listed = any(row.id == typed for row in load_register(project).rows)
    return typed if is_listed else project_id(project, typed)


def run_renew(args: argparse.Namespace) -> int:
    project = Project()
    test = _listed_id(project, args.id)
    expires = editing.expiry(
        project, project.settings.quarantine.max_days if args.days is None else args.days
    )
    editing.renew(project, test, args.reason, expires)
    print(printable(f"renewed {test} until {expires}"))
    return 0


def _repeats_cleanly(project: Project, test: str, repro: str, count: int) -> bool:
    with Progress(count, "repeats") as progress:
        for number, (rerun, outcome, output) in enumerate(repeats(project, test, repro, count), 1):
            if outcome != "passed":
                what = {"absent": "did not run", "skipped": "was skipped"}.get(outcome, outcome)
                lines = [
                    *output.splitlines()[-30:],
                    f"{test} {what} in repeat {number} of {count}, so it stays listed",
                ]
                print("\n".join(map(printable, [*lines, f"repro: {UNMASK_VARIABLE}=1 {rerun}"])))
                return False
            progress.show(number)
    print(counted(count, "clean repeat"))
    return True


def run_release(args: argparse.Namespace) -> int:
    project = Project()
    test, register = _listed_id(project, args.id), load_register(project)
    row = register.rows[editing.index_of(register, test)]
    if args.verify:
        refuse_missing(project, test)
        if not _repeats_cleanly(project, test, row.entry.repro if row.entry else "", args.verify):
            return 1
    editing.release(project, test)
    print(printable(f"released {test}: its failures block again"))
    return 0
