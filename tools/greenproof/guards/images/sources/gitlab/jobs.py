"""The `image`, `services` and scripts of each GitLab job."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator

from greenproof.core.finding import Place, Unjudged
from greenproof.core.project import Project, once
from greenproof.formats.containers.gitlab import PROXIES, Inclusion, Pipeline, Variables
from greenproof.formats.containers.reference import HUB
from greenproof.formats.shell.glance import may_run_watched
from greenproof.formats.shell.script import Script, written
from greenproof.formats.shell.step import follow
from greenproof.formats.shell.text import caused_by, cut, join, unknown
from greenproof.formats.shell.tree import WORKSPACE
from greenproof.formats.traced import Traced
from greenproof.formats.yaml_tree import Node
from greenproof.guards.images.found import Found, Use
from greenproof.guards.images.sources.commands import JobImages, unread

MAX_PIPELINES = 1_000
_CONTAINER_TOOL = re.compile(r"(?<![\w.-])(?:docker|podman|nerdctl)(?![\w./:-]| compose)")
_MAY_BE_SCRIPT = re.compile(r"[^.]+|.*\.(?:sh|bash|mk|env)|tox\.ini")
_READ_BY = {"make": "Makefile", "tox": "tox.ini"}
_RUNNER = {"CI_PROJECT_DIR": WORKSPACE, **dict.fromkeys(PROXIES, HUB)}
_INPUT = re.compile(r"\$\[\[.*?\]\]")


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


def _for_shell(project: Project, node: Node, value: Traced) -> str:
    source = written(project, node)
    gaps = value.gaps
    if value.text == source and not gaps:
        return source
    return caused_by("".join(unknown(p.text) if p in gaps else p.text for p in value.pieces), source)


def _line(pipeline: Pipeline, node: Node) -> str:
    source, parts, done = written(pipeline.project, node), [], 0
    for field in _INPUT.finditer(source):
        value = pipeline.with_inputs(Traced.at(field[0], node.path, node.start))
        parts += [cut(source, done, field.start()), _for_shell(pipeline.project, node, value)]
        done = field.end()
    return join([*parts, cut(source, done)])


def _environment(pipeline: Pipeline, variables: Variables) -> dict[str, str]:
    values = ((name, node, pipeline.expanded(node, variables)) for name, node in variables.items())
    return _RUNNER | {name: _for_shell(pipeline.project, node, value) for name, node, value in values}


def _scripts(pipeline: Pipeline, job: str) -> Iterator[Script]:
    """`before_script` and `script` share a shell, and `after_script` gets a new one."""
    on_windows = any("windows" in (tag.text or "").lower() for tag in pipeline.setting(job, "tags"))
    shell = "pwsh" if on_windows else "bash"
    for keys in (("before_script", "script"), ("after_script",)):
        if lines := [node for key in keys for node in pipeline.setting(job, key) if node.text]:
            text = join((_line(pipeline, node) for node in lines), "\n")
            for variables in pipeline.variables(job):
                env = _environment(pipeline, variables)
                yield Script(text, lines[0].place, shell, on_windows, "", env, only_lists=True)


@once
def _leads_to_docker(project: Project, text: str) -> bool:
    """Whether the text names a container tool, or a file that does, however indirectly."""
    texts, seen = [text], set[str]()
    for each in texts:
        if _CONTAINER_TOOL.search(each):
            return True
        names = {_READ_BY.get(word, word) for word in re.findall(r"[\w.-]+", each)} - seen
        seen |= names
        for path in (path for name in names for path in _scripts_by_name(project).get(name, ())):
            texts.append(project.data(path).decode(errors="replace"))
    return False


@once
def _scripts_by_name(project: Project) -> dict[str, list[str]]:
    found = defaultdict(list)
    for path in project.all_files:
        if _MAY_BE_SCRIPT.fullmatch(name := posixpath.basename(path)):
            found[name].append(path)
    return found


def _may_start_container(project: Project, script: Script) -> bool:
    """Following a script is slow, and a pipeline can have hundreds."""
    texts = (script.text, *script.env.values())
    return any(_leads_to_docker(project, str(text)) for text in texts) and may_run_watched(script)


def _declared(pipeline: Pipeline, job: str) -> Iterator[Use]:
    for each in pipeline.images(job):
        names = (each.alias, f"{job}.{each.alias}") if each.alias else (job,)
        site = Place(each.node.path, each.node.line, each.node.column)
        yield Use(each.image, site, f"job `{job}`", names, always_pulled=True)


def _read_job(pipeline: Pipeline, job: str, images: JobImages, found: Found) -> None:
    for use in _declared(pipeline, job):
        images.add(use)
    for script in _scripts(pipeline, job):
        if _may_start_container(pipeline.project, script):
            outcome = follow(pipeline.project, script, ())
            found.problems += unread(script.text, outcome.problem)
            for command in outcome.commands:
                images.read_command(command)
    images.report(found)


def read_pipelines(project: Project, found: Found, paths: list[str]) -> None:
    pipelines, loading = _pipelines(project, tuple(paths))
    found.add(loading)
    for pipeline in pipelines:
        with found.reading():
            before = JobImages(project, [])
            for jobs in pipeline.jobs_by_stage():
                stage = {job: JobImages(project, [before]) for job in jobs}
                for job, images in stage.items():
                    _read_job(pipeline, job, images, found)
                before = JobImages(project, list(stage.values()))
            spare = (use for job in pipeline.templates() for use in _declared(pipeline, job))
            found.uses += [use for use in spare if not use.image.gaps]


def variable_values(project: Project, paths: list[str], name: str) -> Iterator[Traced]:
    for pipeline in _pipelines(project, tuple(paths))[0]:
        for job in pipeline.jobs():
            yield from (
                pipeline.expanded(each[name], each) for each in pipeline.variables(job) if name in each
            )
