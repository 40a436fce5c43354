"""The hygiene area's judgement."""

from collections.abc import Iterator

from greenproof.core.finding import Finding, Judgement, Unjudged, counted
from greenproof.core.project import Project
from greenproof.guards.hygiene.silence import silent_tests
from greenproof.guards.hygiene.suite import Suite


def _borrowed_waits(suite: Suite) -> Iterator[Finding]:
    """Sleeps of a constant that another file of test code defines."""
    delays = {
        (path.removesuffix(".py").removesuffix("/__init__").rpartition("/")[2], name)
        for path in suite.shared
        for name in suite.scans[path].delays
    }
    for scan in suite.scans.values():
        yield from (finding for finding, name in scan.borrowed_waits if tuple(name.split(".")[-2:]) in delays)


def _judge_test_code(suite: Suite, judgement: Judgement) -> Iterator[str]:
    judgement.findings += [finding for scan in suite.scans.values() for finding in scan.findings]
    judgement.findings += [*_borrowed_waits(suite), *silent_tests(suite)]
    judgement.problems += suite.problems
    if suite.samples:
        more = f", and {len(suite.samples) - 1:,} more" if suite.samples[1:] else ""
        judgement.notes.append(f"taken for sample data and not read: {suite.samples[0]}{more}")
    if suite.scans:
        tests = sum(len(scan.tests) + scan.inherited for scan in suite.scans.values())
        judgement.facts.update(files=len(suite.scans), tests=tests)
        yield f"{counted(tests, 'test')} in {counted(len(suite.scans), 'file')}"


def _judge_runs(project: Project, suite: Suite, judgement: Judgement) -> Iterator[str]:
    from greenproof.core.evidence import current_runs
    from greenproof.guards.hygiene.metrics import judge_metrics
    from greenproof.guards.hygiene.must_pass import judge_rows

    try:
        if not (runs := current_runs(project)):
            cause = "`must-pass` and `metric` need a recorded run, and there is none"
            raise Unjudged(cause, fix="greenproof run -- pytest")
        if project.settings.hygiene.metric:
            yield judge_metrics(project, runs, judgement)
        if project.settings.hygiene.must_pass:
            yield judge_rows(project, runs, suite, judgement)
    except Unjudged as error:
        judgement.problems.append(error.problem)


def judge(project: Project) -> Judgement:
    settings, suite, judgement = project.settings.hygiene, Suite(project), Judgement()
    needs_run = bool(settings.must_pass or settings.metric)
    measured = list(_judge_test_code(suite, judgement))
    if settings.ban:
        from greenproof.guards.hygiene.bans import judge_bans

        measured.append(judge_bans(project, judgement))
    if needs_run and not project.static:
        measured += _judge_runs(project, suite, judgement)
    judgement.applicable = bool(measured or judgement.problems)
    if not judgement.applicable:
        measured.append("no tests found")
    if needs_run and project.static:
        measured.append("must-pass and metric need a run")
    judgement.summary = "; ".join(measured)
    # A file can be both a test and under a ban.
    by_file = {
        p.place.path if p.place and p.place.line and "parse" in p.cause else p: p for p in judgement.problems
    }
    judgement.problems = list(by_file.values())
    return judgement
