"""The commands of the GitLab scripts that can start a container."""

import posixpath
import re
import sys
from collections import defaultdict
from collections.abc import Iterator

from msgspec import Struct

from greenproof.core.cache import cached_map
from greenproof.core.finding import Problem
from greenproof.core.project import Project, once
from greenproof.formats.containers.gitlab import PROXIES, Pipeline, Variables
from greenproof.formats.containers.reference import HUB
from greenproof.formats.shell.glance import may_run_watched
from greenproof.formats.shell.results import Command
from greenproof.formats.shell.script import Script, written
from greenproof.formats.shell.step import follow
from greenproof.formats.shell.text import caused_by, cut, join, unknown
from greenproof.formats.shell.tree import WORKSPACE, unchanged
from greenproof.formats.traced import Traced
from greenproof.formats.yaml_tree import Node
from greenproof.guards.images.sources.commands import unread

_CONTAINER_TOOL = re.compile(r"(?<![\w.-])(?:docker|podman|nerdctl)(?![\w./:-]| compose)")
_MAY_BE_SCRIPT = re.compile(r"[^.]+|.*\.(?:sh|bash|mk|env)|tox\.ini")
_READ_BY = {"make": "Makefile", "tox": "tox.ini"}
_RUNNER = {"CI_PROJECT_DIR": WORKSPACE, **dict.fromkeys(PROXIES, HUB)}
_INPUT = re.compile(r"\$\[\[.*?\]\]")


class Followed(Struct):
    commands: list[Command] = []
    problems: list[Problem] = []
    reads: list[dict[str, str]] = []  # the files that each script depends on, with their stamps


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


def _followed(project: Project, scripts: list[Script]) -> Followed:
    found = Followed()
    for script in scripts:
        outcome = follow(project, script, ())
        found.commands += outcome.commands
        found.problems += unread(script.text, outcome.problem)
        found.reads.append(outcome.reads)
    return found


def follow_jobs(project: Project, pipelines: list[Pipeline]) -> dict[tuple[Pipeline, str], Followed]:
    scripts = {
        (pipeline, job): found
        for pipeline in pipelines
        for job in pipeline.jobs()
        if (found := [script for script in _scripts(pipeline, job) if _may_start_container(project, script)])
    }
    files = {path: project.data(path) for pipeline in pipelines for path in pipeline.inputs}
    results = cached_map(
        project.root,
        "gitlab-commands",
        lambda number, job, _: _followed(project, scripts[pipelines[number], job]),
        [(pipelines.index(pipeline), job, len(each)) for (pipeline, job), each in scripts.items()],
        Followed,
        salt=repr(files),
        pool_bytes=sys.maxsize,
        fresh=lambda kept: all(unchanged(project, reads) for reads in kept.reads),
    )
    followed = (Followed(problems=[each]) if isinstance(each, Problem) else each for each in results)
    return dict(zip(scripts, followed, strict=True))
