"""Judging every cassette of a project."""

import os
from collections.abc import Iterator

from greenproof.core.cache import Job
from greenproof.core.finding import Finding, Judgement, Place, Problem, Unjudged, counted
from greenproof.core.globs import path_matches
from greenproof.core.project import Project
from greenproof.core.settings.cassettes import DEFAULT_PATH
from greenproof.guards.cassettes.files import cassette_paths, map_cassettes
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


def _too_large(project: Project, path: str) -> Iterator[Finding]:
    size, limit = os.path.getsize(f"{project.root}/{path}"), project.settings.cassettes.max_kb
    if size > limit * 1024:
        message = f"the cassette has {-(-size // 1024):,} KB, over the limit of {limit:,} KB"
        yield Finding(
            "cassettes/too-large", message, Place(path), "record less, or split the test", key="size"
        )


def _verdicts(project: Project, paths: list[str]) -> dict[str, Verdict | Problem]:
    schemas = [(s.path, (s.file, project.data(s.file))) for s in project.settings.cassettes.schema]

    def schemas_of(path: str) -> Job:
        return tuple(schema for pattern, schema in schemas if path_matches(path, pattern))

    return map_cassettes(project, paths, judge_file, Verdict, schemas_of)


def _judge_cassettes(project: Project, paths: list[str]) -> Judgement:
    judgement, without_review, reviewed = Judgement(), {}, 0
    for path, verdict in _verdicts(project, paths).items():
        judgement.findings += _too_large(project, path)
        if isinstance(verdict, Problem):
            if verdict not in judgement.problems[-1:]:  # a broken schema is every file's problem
                judgement.problems.append(verdict)
            continue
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
    judgement = _judge_cassettes(project, paths) if paths else Judgement("no cassettes found")
    judgement.problems += _empty_selections(project, paths)
    if (project.top / ".github").is_dir():
        _add_recording(project, judgement)
    judgement.applicable = bool(paths or judgement.problems or judgement.findings)
    return judgement
