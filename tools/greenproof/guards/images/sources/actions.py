"""Images in GitHub workflows and actions: containers, services, `docker://` and steps."""

import contextlib
import functools
import graphlib
import itertools
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator

from greenproof.core.locate import settings_root
from greenproof.core.project import Project
from greenproof.formats.actions.model import Action, Job, Step, load_workflows
from greenproof.formats.containers.yaml_files import is_template, yaml_files
from greenproof.formats.steps import StepRun, action_of, all_steps
from greenproof.formats.traced import Traced, scalar
from greenproof.formats.yaml_tree import Node, load_yaml
from greenproof.guards.images.found import Build, Found, Use
from greenproof.guards.images.sources.commands import JobImages, assignments, unread

SCHEME = "docker://"
_BUILD_ACTIONS = ("docker/build-push-action", "depot/build-push-action")
_MAY_NAME_IMAGES = re.compile(rb"container|services|docker|podman|image")


def possible_texts(
    project: Project, template: Traced, job: Job | None, step: Step | None = None
) -> list[Traced]:
    """Over the job's matrix, inputs and `env`."""
    if "${{" not in template.text or not job:
        return [template] if template.text else []
    from greenproof.formats.steps.texts import possible

    return possible(project, template, job, step)


def is_for_another_project(project: Project, job: Job) -> bool:
    """In a monorepo, a job that works only in other projects' folders is theirs to judge."""
    folders = {node.text or "" for step in job.steps if (node := step.run_setting("working-directory"))}
    owners = {settings_root(str(project.top / folder)) for folder in folders if "${{" not in folder}
    return (
        bool(owners) and owners.isdisjoint({None, str(project.root)}) and not any("${{" in f for f in folders)
    )


def _container_images(project: Project, template: Traced, job: Job) -> list[Traced]:
    """A matrix can give the whole mapping in the place of the image's name."""
    images = possible_texts(project, template, job)
    whole = re.fullmatch(r"\$\{\{\s*(matrix\.[\w.-]+)\s*\}\}", template.text)
    if whole and all(image.gaps for image in images):
        inner = possible_texts(project, template.stand_in(f"${{{{ {whole[1]}.image }}}}", "implied"), job)
        return inner if inner and not any(image.gaps for image in inner) else images
    return images


def _job_uses(project: Project, job: Job) -> Iterator[Use]:
    services = job.node.get("services")
    holders = {"container": job.node.get("container"), **(services.entries if services else {})}
    if services and services.text:
        holders["services"] = services  # computed
    for name, holder in holders.items():
        node = holder.get("image") if holder and holder.entries else holder
        what = f"the container of `{job.id}`" if name == "container" else f"service `{name}`"
        names = (name, f"{job.id}.{name}", f"{job.id}.services.{name}", f"jobs.{job.id}.services.{name}")
        for image in _container_images(project, scalar(project, node), job):
            assert node
            image = image.cut(len(SCHEME)) if image.text.startswith(SCHEME) else image
            yield Use(image, node.place, what, names, always_pulled=True)


def _scheme_uses(project: Project, node: Node | None, what: str) -> Iterator[Use]:
    if node and (node.text or "").startswith(SCHEME):
        yield Use(scalar(project, node).cut(len(SCHEME)), node.place, what, always_pulled=True)


def _step_uses(project: Project, steps: list[Step]) -> Iterator[Use]:
    for step in steps:
        yield from _scheme_uses(project, step.node.get("uses"), "the step")


def _add_action(project: Project, found: Found, action: Action) -> None:
    image = action.node.get("runs", "image")
    found.uses += [*_scheme_uses(project, image, "the action"), *_step_uses(project, action.steps)]
    if image and image.text and not image.text.startswith(SCHEME):
        found.builds.append(
            Build(dockerfile=posixpath.normpath(posixpath.join(action.path, "..", image.text)))
        )


def _own_actions(project: Project, found: Found) -> Iterator[Action]:
    for path in yaml_files(project):
        if posixpath.basename(path) in ("action.yml", "action.yaml") and not is_template(project, path):
            with found.reading():
                documents = load_yaml(project, path) if _MAY_NAME_IMAGES.search(project.data(path)) else []
                yield from (Action(document) for document in documents if document.get("runs"))


def _read_build_action(project: Project, images: JobImages, job: Job | None, step: Step) -> None:
    def lines(name: str, separators: str = "\n") -> list[Traced]:
        whole = scalar(project, step.input(name))
        spans = re.finditer(rf"(?:\$\{{\{{.*?\}}\}}|[^{separators}])+", whole.text)
        return [
            text for s in spans for text in possible_texts(project, whole.cut(*s.span()).strip(), job, step)
        ]

    images.loads |= step.action == "docker/bake-action"
    if step.action not in _BUILD_ACTIONS:
        return
    images.pushes |= any(line.text != "false" for line in lines("push"))
    files = [line.text for line in lines("file")] or [f"{line.text}/Dockerfile" for line in lines("context")]
    tags, arguments = tuple(tag.text for tag in lines("tags", "\n,")), lines("build-args")
    contexts = assignments(lines("build-contexts"))
    images.add_contexts(contexts, step.place, "the build")
    images.add_caches(lines("cache-from"))
    # One build for each value that the matrix gives an argument.
    variants = [assignments([*arguments, argument]) for argument in arguments] or [{}]
    for path, given in itertools.product(files or ["Dockerfile"], variants):
        images.add_build(Build(tags, images.path_from_top(path), given, tuple(contexts)))


def _jobs_before(runs: dict[Job, list[StepRun]]) -> dict[Job, list[Job]]:
    """What each job waits for, in an order in which they can run. A called workflow stands for its jobs."""
    called = defaultdict(list)
    for run in (run for listed in runs.values() for run in listed):
        for caller in run.callers:
            called[caller].append(run.job)
    before = {}
    for job, listed in runs.items():
        waiting = {job, *(caller for run in listed for caller in run.callers)}
        needs = [need for each in waiting for need in each.needs]
        before[job] = list({*needs, *(inner for need in needs for inner in called[need])} - {job})
    with contextlib.suppress(graphlib.CycleError):  # as when one workflow is called twice in a row
        return {
            job: before[job] for job in graphlib.TopologicalSorter(before).static_order() if job in before
        }
    return before


def _add_jobs(project: Project, found: Found, jobs: list[Job]) -> None:
    runs: dict[Job, list[StepRun]] = {job: [] for job in jobs}
    for run in all_steps(project):
        runs.get(run.job, []).append(run)
    done: dict[Job, JobImages] = {}
    for job, before in _jobs_before(runs).items():
        done[job] = images = JobImages(project, [done[other] for other in before if other in done])
        with found.reading():
            for use in _job_uses(project, job):
                images.add(use)
            for run in runs[job]:
                found.problems += unread(run.step.run or "", run.problem)
                _read_build_action(project, images, job, run.step)
                for command in run.commands:
                    images.read_command(
                        command, functools.partial(possible_texts, project, job=job, step=run.step)
                    )
        found.uses += _step_uses(project, job.steps)
        images.report(found)


def _add_unused_action(project: Project, found: Found, action: Action) -> None:
    """What its inputs decide is up to those who use it."""
    from greenproof.formats.shell import run_step

    images = JobImages(project, [])
    for step in action.steps:
        _read_build_action(project, images, None, step)
        if (script := step.node.get("run")) and re.search("docker|podman", step.run or ""):
            outcome = run_step(project, script, shell=step.node.text_at("shell"))
            found.problems += unread(step.run or "", outcome.problem)
            for command in outcome.commands:
                images.read_command(command)
    images.uses = [use for use in images.uses if not use.image.gaps]
    images.report(found)


def find(project: Project, found: Found) -> None:
    workflows, problems = load_workflows(project)
    for problem in problems:
        with found.reading():
            if not problem.place or _MAY_NAME_IMAGES.search(project.data(problem.place.path)):
                found.problems.append(problem)
    jobs = [
        job
        for workflow in workflows
        for job in workflow.jobs.values()
        if not is_for_another_project(project, job)
    ]
    _add_jobs(project, found, jobs)
    steps = [run.step for run in all_steps(project) if run.step.uses]
    used = {action.path: action for step in steps if (action := action_of(project, step))}
    unused = [action for action in _own_actions(project, found) if action.path not in used]
    for action in (*used.values(), *unused):
        _add_action(project, found, action)
    for action in unused:
        _add_unused_action(project, found, action)
