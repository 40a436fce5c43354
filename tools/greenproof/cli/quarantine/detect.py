"""`greenproof quarantine detect`."""

import argparse
import json
import shlex
import sys
from collections.abc import Iterator

from greenproof.cli.quarantine.add import announcement, given_in
from greenproof.core.finding import Unjudged, counted
from greenproof.core.project import Project
from greenproof.formats.register import load_register
from greenproof.guards.quarantine.adding import add_test
from greenproof.guards.quarantine.detect import Tally, Verdict, tally_of
from greenproof.report.terminal import printable


def _next_step(project: Project, verdict: Verdict) -> str:
    if load_register(project).lists(verdict.id):
        return "already in quarantine"
    if not verdict.is_found:
        return "no file of this project fits that name"
    known = verdict.known
    evidence = ["--trace", known.trace or ""] if known.seed is None else ["--seed", str(known.seed)]
    return shlex.join(["greenproof", "quarantine", "add", verdict.id, "--reason", verdict.reason, *evidence])


def _as_text(project: Project, tally: Tally, flaky: list[Verdict], broken: list[Verdict]) -> Iterator[str]:
    for verdict in flaky:
        yield f"flaky: {verdict.id}: {verdict.failed} failed, {verdict.passed} passed"
        yield f"  {_next_step(project, verdict)}"
    for verdict in broken:
        yield f"broken: {verdict.id}: {verdict.failed} failed, and none passed on the same commit"
    tests = counted(len(tally.numbers.keys() | tally.failed.keys()), "test")
    yield f"{counted(tally.runs, 'run')} of {tests}: {len(flaky)} flaky, {len(broken)} broken"
    if "" in tally.passed:
        yield "Reports that name no commit were taken to be of one commit."


def _as_json(project: Project, tally: Tally, flaky: list[Verdict], broken: list[Verdict]) -> str:
    def row(v: Verdict) -> dict[str, object]:
        commits = [commit for commit in v.commits if commit]
        return {
            "id": v.id,
            "failed": v.failed,
            "passed": v.passed,
            "commits": commits,
            "listed": load_register(project).lists(v.id),
        }

    lists = {"flaky": [row(v) for v in flaky], "broken": [row(v) for v in broken]}
    return json.dumps({"version": 1, "runs": tally.runs, **lists}, indent=2)


def _add_all(project: Project, flaky: list[Verdict], args: argparse.Namespace) -> int:
    from greenproof.guards.quarantine.ids import refuse_missing  # only --add pays for it

    code = 0
    for verdict in (verdict for verdict in flaky if not load_register(project).lists(verdict.id)):
        try:
            refuse_missing(project, verdict.id)
            entry = add_test(
                project, verdict.id, args.reason or verdict.reason, verdict.known, given_in(args)
            )
            print(announcement(project, entry), file=sys.stderr if args.format == "json" else sys.stdout)
        except Unjudged as error:
            print(printable(f"greenproof: {verdict.id} was not added: {error}"), file=sys.stderr)
            code = 2
    return code


def run(args: argparse.Namespace) -> int:
    project = Project()
    load_register(project)
    tally = tally_of(project, args.files)
    flaky, broken = tally.verdicts()
    if args.format == "json":
        print(_as_json(project, tally, flaky, broken))
    else:
        print("\n".join(map(printable, _as_text(project, tally, flaky, broken))))
    return _add_all(project, flaky, args) if args.add else 0
