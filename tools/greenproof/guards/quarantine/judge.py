"""The quarantine area's answer."""

from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING

from greenproof.core.finding import Finding, Judgement, Problem, Unjudged, counted
from greenproof.core.project import Project
from greenproof.core.suggest import did_you_mean
from greenproof.formats.register import Row, load_register, without_parameters
from greenproof.formats.suite.files import expected_modules
from greenproof.guards.quarantine.entries import WARNING_DAYS, days_left, standings
from greenproof.guards.quarantine.ids import missing_tests, nearest_id
from greenproof.guards.quarantine.retries import retry_findings
from greenproof.guards.quarantine.skips import mark_findings
from greenproof.guards.reading import read_suite

if TYPE_CHECKING:
    from greenproof.guards.quarantine.runs import Runs

Results = Iterable[Finding | Problem]


def _unknown_test(row: Row, why: str, hint: str) -> Finding:
    fix = f"{hint} If the test is gone, remove the entry with `greenproof quarantine release`".lstrip()
    return Finding("quarantine/unknown-test", f"the entry names no test: {why}", row.place(), fix, row.id)


def _register(project: Project, runs: "Runs | None") -> Iterator[Finding | Problem]:
    sound = [
        s.row.id for s in standings(project) if not any(f.rule.endswith("invalid-entry") for f in s.findings)
    ]
    missing = missing_tests(project, sound)
    for standing in standings(project):
        row, why = standing.row, missing.get(standing.row.id)
        if isinstance(why, str) and not (runs and runs.has_run(row.id)):
            yield _unknown_test(row, why, nearest_id(project, row.id))
        elif runs and row.id in sound and (others := runs.ids_beside_absent(row.id)):
            yield _unknown_test(row, f"no run found {row.id}", did_you_mean(row.id, others))
        else:
            yield from standing.findings
            yield from [why] if isinstance(why, Problem) else []
    rows, most = load_register(project).rows, project.settings.quarantine.max_entries
    if len(rows) > most:
        message = f"the register has {counted(len(rows), 'entry', 'entries')}, and max-entries is {most}"
        fix = "mend a listed test and release it before you add another"
        yield Finding("quarantine/too-many-entries", message, rows[most].place(), fix, "entries")


def _recorded_runs(project: Project) -> "Runs | None":
    from greenproof.core.evidence import current_runs
    from greenproof.core.outcomes import refuse_unrecorded
    from greenproof.guards.quarantine.runs import Runs

    runs = current_runs(project)
    refuse_unrecorded([session for run in runs for session in run.sessions])
    if any(run.sessions for run in runs):
        return Runs(project, runs)
    if project.settings.rules.get("quarantine/never-run") == "off" or not expected_modules(project):
        return None
    fix = 'greenproof run -- pytest; with another runner, set "quarantine/never-run" to "off" under [rules]'
    raise Unjudged("no run of pytest or unittest is recorded, so nothing shows that each test runs", fix=fix)


def _in_runs(runs: "Runs", judgement: Judgement) -> Iterator[Finding | Problem]:
    from greenproof.guards.quarantine import never_run
    from greenproof.guards.quarantine import runs as hidden

    for rule in (never_run.unreadable, never_run.left_out, never_run.replaced, never_run.marked_off_by_hooks):
        yield from rule(runs)
    for rule in (hidden.passed_on_retry, hidden.forgiven, hidden.masked_without_entry):
        yield from rule(runs)
    if not any(finding.rule == "quarantine/retry" for finding in judgement.findings):
        yield from hidden.retry_options(runs)


def _describe_register(project: Project, judgement: Judgement) -> str:
    register = load_register(project)
    soon = [entry for entry in register.entries if 0 <= days_left(project, entry) <= WARNING_DAYS]
    judgement.facts["entries"] = len(register.rows)
    judgement.facts["expiring"] = [
        {"id": e.id, "owner": e.owner, "expires": str(e.expires), "days_left": days_left(project, e)}
        for e in sorted(soon, key=lambda entry: entry.expires)
    ]
    return f"{len(register.rows)} of at most {project.settings.quarantine.max_entries} tests in quarantine"


def _collect(judgement: Judgement, rule: Callable[[], Results]) -> None:
    """Bad input for one rule does not silence the others."""
    try:
        results = list(rule())
    except Unjudged as error:
        results = [error.problem]
    judgement.findings += [result for result in results if isinstance(result, Finding)]
    problems = (result for result in results if isinstance(result, Problem))
    judgement.problems = list(dict.fromkeys([*judgement.problems, *problems]))


def judge(project: Project) -> Judgement:
    judgement, measured, runs = Judgement(), [], None
    modules = read_suite(project).modules
    try:
        measured.append(_describe_register(project, judgement))
        runs = None if project.static else _recorded_runs(project)
    except Unjudged as error:
        judgement.problems.append(error.problem)
    _collect(judgement, lambda: _register(project, runs))
    xfailed = runs.with_outcome("xfailed", "xpassed") if runs else ()
    _collect(judgement, lambda: mark_findings(project, set(map(without_parameters, xfailed))))
    _collect(judgement, lambda: retry_findings(project))
    measured.append(f"{counted(len(modules), 'test file')} read for skips and retries")
    if runs:
        _collect(judgement, lambda: _in_runs(runs, judgement))
        measured.append(runs.summary())
    has_register = project.is_file(project.settings.quarantine.register)
    judgement.applicable = bool(modules or has_register or judgement.findings or judgement.problems or runs)
    judgement.summary = "; ".join(measured) if judgement.applicable else "no test files and no register"
    return judgement
