"""The hygiene area's judgement."""

from collections.abc import Iterator

from greenproof.core.finding import Finding, Judgement, Unjudged, counted
from greenproof.core.project import Project
from greenproof.formats.pytest_config import config_for
from greenproof.guards.hygiene.silence import silent_tests
from greenproof.guards.reading import facts_by_file, read_suite


def _takes_no_time(project: Project, finding: Finding) -> bool:
    """A file's cached facts cannot know that `addopts` puts its event loops on a virtual clock."""
    path = finding.place.path
    return (
        finding.message.startswith("asyncio.sleep")
        and "--looptime" in config_for(project, path).words("addopts")
        and b"looptime(False" not in project.data(path)
    )


def _judge_test_code(project: Project, judgement: Judgement) -> Iterator[str]:
    suite, files = read_suite(project), facts_by_file(project, "hygiene")
    findings = (finding for facts in files.values() for finding in facts.findings)
    judgement.findings += [finding for finding in findings if not _takes_no_time(project, finding)]
    judgement.findings += silent_tests(files, suite.shared)
    judgement.problems += suite.problems
    if suite.samples:
        more = f", and {len(suite.samples) - 1:,} more" if suite.samples[1:] else ""
        judgement.notes.append(f"taken for sample data and not read: {suite.samples[0]}{more}")
    if files:
        tests = sum(suite.outlines[path].functions for path in suite.modules)
        judgement.facts.update(files=len(files), tests=tests)
        yield f"{counted(tests, 'test')} in {counted(len(files), 'file')}"


def _judge_runs(project: Project, judgement: Judgement) -> Iterator[str]:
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
            yield judge_rows(project, runs, judgement)
    except Unjudged as error:
        judgement.problems.append(error.problem)


def judge(project: Project) -> Judgement:
    settings, judgement = project.settings.hygiene, Judgement()
    needs_run = bool(settings.must_pass or settings.metric)
    measured = list(_judge_test_code(project, judgement))
    if settings.ban:
        from greenproof.guards.hygiene.bans import judge_bans

        measured.append(judge_bans(project, judgement))
    if needs_run and not project.static:
        measured += _judge_runs(project, judgement)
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
