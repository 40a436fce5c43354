"""The `image`, `services` and scripts of each GitLab job."""

from collections.abc import Iterator

from greenproof.core.finding import Place, Unjudged
from greenproof.core.project import Project, once
from greenproof.formats.containers.gitlab import Inclusion, Pipeline
from greenproof.formats.traced import Traced
from greenproof.guards.images.found import Found, Use
from greenproof.guards.images.sources.commands import JobImages
from greenproof.guards.images.sources.gitlab.scripts import Followed, follow_jobs

MAX_PIPELINES = 1_000


@once
def _pipelines(project: Project, paths: tuple[str, ...]) -> tuple[list[Pipeline], Found]:
    """With their children. A file that another includes is no pipeline of its own."""
    pipelines, found, started = [], Found(), set()
    for path in paths:
        pending: list[Inclusion] = [] if path in found.files else [Inclusion(path)]
        for start in pending:
            if (
                key := (start.path, frozenset(start.inputs.values()), frozenset(start.variables.values()))
            ) not in started:
                started.add(key)
                with found.reading():
                    if len(started) > MAX_PIPELINES:
                        raise Unjudged(
                            f"starts more pipelines than the limit of {MAX_PIPELINES:,}", Place(path)
                        )
                    first = Pipeline(project, start)
                    found.files.update(first.inputs)
                    pipelines += [first, *(Pipeline(project, start, repeat) for repeat in first.repeats)]
                    pending += first.children()
    return pipelines, found


def _declared(pipeline: Pipeline, job: str) -> Iterator[Use]:
    for each in pipeline.images(job):
        names = (each.alias, f"{job}.{each.alias}") if each.alias else (job,)
        site = Place(each.node.path, each.node.line, each.node.column)
        yield Use(each.image, site, f"job `{job}`", names, always_pulled=True)


def _read_pipeline(pipeline: Pipeline, scripts: dict[tuple[Pipeline, str], Followed], found: Found) -> None:
    before = JobImages(pipeline.project, [])
    for jobs in pipeline.jobs_by_stage():
        stage = {job: JobImages(pipeline.project, [before]) for job in jobs}
        for job, images in stage.items():
            for use in _declared(pipeline, job):
                images.add(use)
            followed = scripts.get((pipeline, job), Followed())
            found.problems += followed.problems
            for command in followed.commands:
                images.read_command(command)
            images.report(found)
        before = JobImages(pipeline.project, list(stage.values()))
    spare = (use for job in pipeline.templates() for use in _declared(pipeline, job))
    found.uses += [use for use in spare if not use.image.gaps]


def read_pipelines(project: Project, found: Found, paths: list[str]) -> None:
    pipelines, loading = _pipelines(project, tuple(paths))
    found.add(loading)
    scripts: dict[tuple[Pipeline, str], Followed] = {}
    with found.reading():
        scripts = follow_jobs(project, pipelines)
    for pipeline in pipelines:
        with found.reading():
            _read_pipeline(pipeline, scripts, found)


def variable_values(project: Project, paths: list[str], name: str) -> Iterator[Traced]:
    for pipeline in _pipelines(project, tuple(paths))[0]:
        for job in pipeline.jobs():
            yield from (
                pipeline.expanded(each[name], each) for each in pipeline.variables(job) if name in each
            )
