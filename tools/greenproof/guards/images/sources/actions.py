"""Images in GitHub workflows and actions: containers, services, `docker://` and steps."""

import posixpath
import re
from collections.abc import Iterator

from greenproof.core.finding import Problem
from greenproof.core.locate import settings_root
from greenproof.core.project import Project
from greenproof.formats.actions.model import Action, Job, Step, load_workflows
from greenproof.formats.containers.yaml_files import is_template, yaml_files
from greenproof.formats.shell import run_step
from greenproof.formats.steps import StepRun, action_of, all_steps
from greenproof.formats.traced import scalar
from greenproof.formats.yaml_tree import Node, load_yaml
from greenproof.guards.images.found import Build, Found, Use
from greenproof.guards.images.sources.steps import JobImages, possible_texts

SCHEME = "docker://"
_MAY_NAME_IMAGES = re.compile(rb"container|services|docker|podman|image")


def _is_anothers(project: Project, job: Job) -> bool:
    """In a monorepo, a job that works only in other projects' folders is theirs to judge."""
    folders = {node.text or "" for step in job.steps if (node := step.run_setting("working-directory"))}
    owners = {settings_root(str(project.top / folder)) for folder in folders if "${{" not in folder}
    return (
        bool(owners) and owners.isdisjoint({None, str(project.root)}) and not any("${{" in f for f in folders)
    )


def _job_uses(project: Project, job: Job) -> Iterator[Use]:
    services = job.node.get("services")
    holders = {"container": job.node.get("container"), **(services.entries if services else {})}
    if services and services.text:
        holders["services"] = services  # computed
    for name, holder in holders.items():
        node = holder.get("image") if holder and holder.entries else holder
        what = f"the container of `{job.id}`" if name == "container" else f"service `{name}`"
        names = (name, f"{job.id}.{name}", f"{job.id}.services.{name}", f"jobs.{job.id}.services.{name}")
        for image in possible_texts(project, scalar(project, node), job):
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


def _unread(step: Step, problem: Problem | None) -> list[Problem]:
    return [problem] if problem and re.search("docker|podman", step.run or "") else []


def _add_jobs(project: Project, found: Found, jobs: list[Job]) -> None:
    runs: dict[Job, list[StepRun]] = {job: [] for job in jobs}
    for run in all_steps(project):
        runs.get(run.job, []).append(run)
    readers = {job: JobImages(project, job) for job in jobs}
    for job, reader in readers.items():
        callers = {caller for run in runs[job] for caller in run.callers}
        needed = dict.fromkeys(need for each in (job, *callers) for need in each.needs)
        before = [readers[need] for need in needed if need in readers]
        reader.earlier = list(
            {id(b): b for other in before for b in (*other.earlier, *other.builds)}.values()
        )
        with found.reading():
            for use in _job_uses(project, job):
                reader.add(use)
            for run in runs[job]:
                found.problems += _unread(run.step, run.problem)
                reader.read_action(run.step)
                for command in run.commands:
                    reader.read_command(command, run.step)
        found.uses += _step_uses(project, job.steps)
        _collect(found, reader)


def _add_unused_action(project: Project, found: Found, action: Action) -> None:
    """What its inputs decide is up to those who use it."""
    reader = JobImages(project, None)
    for step in action.steps:
        reader.read_action(step)
        if (script := step.node.get("run")) and re.search("docker|podman", step.run or ""):
            outcome = run_step(project, script, shell=step.node.text_at("shell"))
            found.problems += _unread(step, outcome.problem)
            for command in outcome.commands:
                reader.read_command(command, step)
    reader.uses = [use for use in reader.uses if not use.image.gaps]
    _collect(found, reader)


def _collect(found: Found, reader: JobImages) -> None:
    found.uses += reader.uses
    found.own += reader.own
    found.builds += reader.shared_builds()


def find(project: Project, found: Found) -> None:
    workflows, problems = load_workflows(project)
    for problem in problems:
        with found.reading():
            if not problem.place or _MAY_NAME_IMAGES.search(project.data(problem.place.path)):
                found.problems.append(problem)
    jobs = [job for workflow in workflows for job in workflow.jobs.values() if not _is_anothers(project, job)]
    _add_jobs(project, found, jobs)
    steps = [run.step for run in all_steps(project) if run.step.uses]
    used = {action.path: action for step in steps if (action := action_of(project, step))}
    unused = [action for action in _own_actions(project, found) if action.path not in used]
    for action in (*used.values(), *unused):
        _add_action(project, found, action)
    for action in unused:
        _add_unused_action(project, found, action)
