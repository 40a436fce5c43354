"""Judging every cassette of a project."""

from collections.abc import Iterator

from greenproof.core.cache import Job, cached_map
from greenproof.core.finding import Finding, Judgement, Place, Problem, Unjudged, counted
from greenproof.core.globs import path_matches
from greenproof.core.project import Project
from greenproof.core.settings.cassettes import DEFAULT_PATH
from greenproof.guards.cassettes.files import cassette_paths
from greenproof.guards.cassettes.reviews import judge_review, read_review, unreviewed
from greenproof.guards.cassettes.verdict import Verdict, judge_file


def _empty_selections(project: Project, paths: list[str]) -> Iterator[Problem]:
    settings = project.settings.cassettes
    patterns: list[tuple[str, tuple[str | int, ...]]] = [
        (p, ("paths",)) for p in settings.paths if p != DEFAULT_PATH
    ]
    patterns += [(schema.path, ("schema", index)) for index, schema in enumerate(settings.schema)]
    for pattern, keys in patterns:
        if not any(path_matches(path, pattern) for path in paths):
            place = project.setting_place("cassettes", *keys)
            yield Problem(f"`{pattern}` matches no cassette", place, "correct the pattern, or remove it")


def _too_large(project: Project, path: str, size: int) -> Iterator[Finding]:
    limit = project.settings.cassettes.max_kb
    if size > limit * 1024:
        message = f"the cassette has {-(-size // 1024):,} KB, over the limit of {limit:,} KB"
        yield Finding(
            "cassettes/too-large", message, Place(path), "record less, or split the test", key="size"
        )


def _verdicts(project: Project, paths: list[str], judgement: Judgement) -> Iterator[tuple[str, Verdict]]:
    settings, read = project.settings.cassettes, []
    schemas = [(schema.path, (schema.file, project.data(schema.file))) for schema in settings.schema]

    def jobs() -> Iterator[Job]:
        for path in paths:
            try:
                data = project.data(path)
            except Unjudged as error:
                judgement.problems.append(error.problem)
                continue
            read.append(path)
            judgement.findings += _too_large(project, path, len(data))
            own = (schema for pattern, schema in schemas if path_matches(path, pattern))
            yield path, data, tuple(settings.allow_headers), *own

    results = cached_map(project.root, "cassettes", judge_file, jobs(), Verdict, pool_bytes=2_000_000)
    for path, result in zip(read, results, strict=True):
        if isinstance(result, Verdict):
            yield path, result
        elif result not in judgement.problems[-1:]:
            judgement.problems.append(result)


def judge_cassettes(project: Project, paths: list[str]) -> Judgement:
    judgement, without_review, reviewed = Judgement(), {}, 0
    for path, verdict in _verdicts(project, paths, judgement):
        judgement.findings += verdict.findings
        try:
            if (review := read_review(project, path)) is None:
                without_review[path] = verdict.identity
            elif finding := judge_review(review, path, verdict.sha256, project.today):
                judgement.findings.append(finding)
            else:
                reviewed += 1
        except Unjudged as error:
            judgement.problems.append(error.problem)
    judgement.findings += unreviewed(project, without_review)
    judgement.summary = f"{counted(len(paths), 'cassette')}, {reviewed:,} reviewed"
    judgement.facts = {"files": len(paths), "reviewed": reviewed}
    return judgement


def _add_recording(project: Project, judgement: Judgement) -> None:
    from greenproof.guards.cassettes.recording import judge_recording

    try:
        jobs, found = judge_recording(project)
    except Unjudged as error:
        jobs, found = 0, [error.problem]
    judgement.findings += [each for each in found if isinstance(each, Finding)]
    judgement.problems += [each for each in found if isinstance(each, Problem)]
    if jobs:
        judgement.summary += f"; record modes of {counted(jobs, 'offline job')}"


def judge(project: Project) -> Judgement:
    paths = cassette_paths(project)
    judgement = judge_cassettes(project, paths) if paths else Judgement("no cassettes found")
    judgement.problems += _empty_selections(project, paths)
    if (project.top / ".github").is_dir():
        _add_recording(project, judgement)
    judgement.applicable = bool(paths or judgement.problems or judgement.findings)
    return judgement
