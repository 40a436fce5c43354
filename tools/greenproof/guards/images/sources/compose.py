"""Images in compose files."""

import posixpath
from collections.abc import Iterator

from greenproof.core.finding import Problem, Unjudged
from greenproof.core.project import Project
from greenproof.formats.containers.compose.files import (
    Stack,
    beside,
    canonical_stacks,
    own_stacks,
)
from greenproof.formats.containers.compose.services import Resolved, Service, is_remote, resolve
from greenproof.formats.containers.names import COMPOSE_NAMES, has_compose_name
from greenproof.formats.containers.reference import HUB, reference_or_none
from greenproof.formats.traced import Traced, offset_at
from greenproof.guards.images.found import IMAGE_CONTEXT, Build, Found, Use, local_name, settled


def _attempt(project: Project, stack: Stack) -> Resolved | Problem:
    try:
        return resolve(project, stack)
    except Unjudged as error:
        return error.problem


def _without_fragments(results: dict[Stack, Resolved | Problem]) -> dict[Stack, Resolved | Problem]:
    """What another file includes or extends is judged there, with that file's variables and overrides."""
    resolved = [result for result in results.values() if isinstance(result, Resolved)]
    included = {path for result in resolved for path in result.included}
    extended = {service for result in resolved for service in result.extended}
    unnamed = {path for path, _ in extended if not has_compose_name(path)}
    kept = {stack: result for stack, result in results.items() if stack[0] not in included | unnamed}
    for (path, *_), result in kept.items():
        if isinstance(result, Resolved) and posixpath.basename(path) not in COMPOSE_NAMES:
            result.services = [s for s in result.services if (path, s.name) not in extended]
    return kept


def _build(service: Service, project_name: str) -> Build:
    build = service.fields["build"]
    context = build.get("context", service.folder)
    name = service.fields["image"].text if "image" in service.fields else f"{project_name}-{service.name}"
    file = build["dockerfile"].text if "dockerfile" in build else "Dockerfile"
    return Build(
        (name, *build.get("tags", ())),
        build.get("dockerfile_inline") or (None if is_remote(context) else beside(context, file)),
        build.get("args", {}),
        tuple(build.get("additional_contexts", ())),
    )


def _is_published(image: Traced, built: set[str]) -> bool:
    """On a registry of its own and not built by this stack, so another stack's build does not serve."""
    reference = reference_or_none(image.text)
    return bool(reference and reference.host != HUB and str(reference) not in built)


def _uses(project: Project, service: Service, built: set[str], is_canonical: bool) -> Iterator[Use]:
    fields, what = service.fields, f"service `{service.name}`"
    image, policy = fields.get("image", Traced()), fields.get("pull_policy", Traced()).text
    if policy == "always" or ("build" not in fields and policy not in ("never", "build")):
        if "image" in fields and not image.text:
            image = Traced.at("its `image`", service.place.path, offset_at(project, service.place), "unset")
        is_pulled = policy == "always" or _is_published(image, built)
        yield Use(settled(image), service.place, what, (service.name,), is_canonical, is_pulled)
    for image in (*fields.get("pre_start", {}).values(), *fields.get("volumes", {}).values()):
        yield Use(settled(image), service.place, what, is_canonical=is_canonical)
    for context in fields.get("build", {}).get("additional_contexts", {}).values():
        if context.text.startswith(IMAGE_CONTEXT):
            yield Use(settled(context.cut(len(IMAGE_CONTEXT))), service.place, what)


def _add_stack(project: Project, found: Found, stack: Stack, resolved: Resolved, is_canonical: bool) -> None:
    name = resolved.name or (project.root / stack[0]).resolve().parent.name.lower()
    builds = [_build(service, name) for service in resolved.services if "build" in service.fields]
    built = {local_name(tag) for build in builds for tag in build.tags}
    found.uses += [use for each in resolved.services for use in _uses(project, each, built, is_canonical)]
    if stack[0].startswith("../"):  # its Dockerfiles are not this project's, and what it pushes is pulled
        builds = [Build(tuple(tag for tag in built if "/" not in tag))]
    found.builds += builds


def _missing_files(project: Project) -> Iterator[Problem]:
    for index, path in enumerate(project.settings.images.compose or ()):
        if not project.is_file(path):
            place, fix = (
                project.setting_place("images", "compose", index),
                "check it out, or correct the path",
            )
            yield Problem(f"the canonical compose file {path} is missing", place, fix)


def find(project: Project, found: Found) -> None:
    setting, missing = project.settings.images.compose, list(_missing_files(project))
    found.problems += missing
    found.compose_is_known = not missing
    canonical = dict.fromkeys([] if missing else canonical_stacks(project, setting))
    results = _without_fragments({stack: _attempt(project, stack) for stack in own_stacks(project)})
    if setting is not None:
        results |= {stack: _attempt(project, stack) for stack in canonical}
    for stack, result in results.items():
        found.files.update(stack)
        if isinstance(result, Problem):
            found.problems.append(result)
            found.compose_is_known &= stack not in canonical
        else:
            _add_stack(project, found, stack, result, stack in canonical)
