"""`greenproof quarantine detect`."""

import argparse
import json
import shlex
import sys
from collections.abc import Iterator

from greenproof.cli.quarantine.edit import add_entry, new_entry, refuse_missing
from greenproof.core.files import STATE_FOLDER
from greenproof.core.finding import Unjudged, counted
from greenproof.core.project import Project
from greenproof.formats.register import covers, load_register
from greenproof.guards.quarantine.detect import Tally, Verdict, read_runs, report_files
from greenproof.report.terminal import printable


def _reason(verdict: Verdict) -> str:
    commits = "one commit" if len(verdict.commits) == 1 else counted(len(verdict.commits), "commit")
    return f"Failed {verdict.failed} of {verdict.failed + verdict.passed} runs on {commits}"


def _is_listed(project: Project, verdict: Verdict) -> bool:
    return any(covers(row.id, verdict.id) for row in load_register(project).rows)


def _next_step(project: Project, verdict: Verdict) -> str:
    if _is_listed(project, verdict):
        return "already in quarantine"
    if not verdict.is_found:
        return "no file of this project fits that name"
    known = verdict.known
    evidence = ["--trace", known.trace or ""] if known.seed is None else ["--seed", str(known.seed)]
    return shlex.join(
        ["greenproof", "quarantine", "add", verdict.id, "--reason", _reason(verdict), *evidence]
    )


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
            "listed": _is_listed(project, v),
        }

    lists = {"flaky": [row(v) for v in flaky], "broken": [row(v) for v in broken]}
    return json.dumps({"version": 1, "runs": tally.runs, **lists}, indent=2)


def _add_all(project: Project, flaky: list[Verdict], args: argparse.Namespace) -> int:
    code = 0
    for verdict in (verdict for verdict in flaky if not _is_listed(project, verdict)):
        try:
            refuse_missing(project, verdict.id)
            entry = new_entry(project, verdict.id, args.reason or _reason(verdict), verdict.known, args)
            print(add_entry(project, entry), file=sys.stderr if args.format == "json" else sys.stdout)
        except Unjudged as error:
            print(printable(f"greenproof: {verdict.id} was not added: {error}"), file=sys.stderr)
            code = 2
    return code


def run_detect(args: argparse.Namespace) -> int:
    project = Project()
    load_register(project)
    state = project.root / STATE_FOLDER
    tally = Tally(project)
    for run in read_runs(dict.fromkeys(report_files(args.files or [state] * state.is_dir()))):
        tally.add(run)
    if not (tally.numbers or tally.failed):
        raise Unjudged(
            "found no test results", fix="name JUnit reports, or run `greenproof run -- pytest` a few times"
        )
    flaky, broken = tally.verdicts()
    if args.format == "json":
        print(_as_json(project, tally, flaky, broken))
    else:
        print("\n".join(map(printable, _as_text(project, tally, flaky, broken))))
    return _add_all(project, flaky, args) if args.add else 0
