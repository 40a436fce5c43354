"""What ran: from `greenproof run`, or else from the project's own data."""

from msgspec import Struct

from greenproof.core.arcs import Arcs, load_arcs, merge
from greenproof.core.evidence import RUN_AFRESH, Receipt, current_runs
from greenproof.core.finding import Unjudged, counted
from greenproof.core.project import Project
from greenproof.guards.coverage.own_data import data_files, own_arcs


class Evidence(Struct, frozen=True):
    arcs: Arcs
    origin: str  # in words
    own_files: list[str] = []  # empty when it is from `greenproof run`


def _refuse_failed(run: Receipt) -> None:
    fix = f"make it pass and run the same command again, or {RUN_AFRESH}"
    if run.exit_code:
        raise Unjudged(f"the run of {run.label} failed with exit code {run.exit_code}", fix=fix)
    outcomes = {test: outcome for session in run.sessions for test, outcome in session.outcomes.items()}
    if failed := [test for test, outcome in outcomes.items() if outcome == "failed"]:
        raise Unjudged(f"{failed[0]} failed in the run of {run.label}, which exited with 0", fix=fix)


def _from_runs(project: Project, runs: list[Receipt]) -> Evidence:
    for run in runs:
        _refuse_failed(run)
    measured = [run for run in runs if run.arcs_digest]
    if not measured:
        fix = "run the tests with a Python that has greenproof, and let COVERAGE_PROCESS_* reach it"
        raise Unjudged(f"no Python process was measured in the run of {runs[0].label}", fix=fix)
    unguarded = sum(run.mode == "unguarded" for run in measured)
    origin = counted(len(measured), "run") + (f" ({unguarded} unguarded)" if unguarded else "")
    return Evidence(merge(item for run in measured for item in load_arcs(project, run).items()), origin)


def find_evidence(project: Project, source: list[str]) -> Evidence:
    runs = current_runs(project)
    if offline := [run for run in runs if run.mode != "live"]:
        return _from_runs(project, offline)
    if files := data_files(project):
        origin = files[0] + (f" and {counted(len(files) - 1, 'more file')}" if files[1:] else "")
        return Evidence(own_arcs(project, files, source), origin, files)
    cause = "there is no coverage data" + (", as live runs add none" if runs else "")
    raise Unjudged(cause, fix="greenproof run -- pytest")
