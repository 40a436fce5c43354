"""Images in compose files."""

import posixpath

from greenproof.core.finding import Problem, Unjudged
from greenproof.core.project import Project
from greenproof.formats.compose.files import (
    DEFAULT_NAMES,
    Stack,
    beside,
    canonical_stacks,
    has_compose_name,
    own_stacks,
)
from greenproof.formats.compose.services import Resolved, Service, is_remote, resolve
from greenproof.formats.traced import Traced, place_at
from greenproof.guards.images.found import Build, Found, Use, settled

IMAGE_CONTEXT = "docker-image://"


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
        if isinstance(result, Resolved) and posixpath.basename(path) not in DEFAULT_NAMES:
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


def _add_service(project: Project, found: Found, service: Service, *, is_canonical: bool) -> None:
    def add(image: Traced, *, runs: bool, pulled: bool = False, is_own: bool = False) -> None:
        if image.text:
            site = service.place if is_own else place_at(project, image.pieces[0])
            names = (service.name,) if is_own else ()
            canonical = (service.name if is_own else f"{service.name} (beside)") * (is_canonical and runs)
            found.uses.append(
                Use(settled(image), site, f"service `{service.name}`", names, canonical, pulled)
            )

    fields = service.fields
    policy = fields.get("pull_policy", Traced()).text
    if (
        "image" in fields
        and policy not in ("never", "build")
        and (policy == "always" or "build" not in fields)
    ):
        add(fields["image"], runs=True, pulled=policy == "always", is_own=True)
    for image in (*fields.get("pre_start", {}).values(), *fields.get("volumes", {}).values()):
        add(image, runs=True)
    for context in fields.get("build", {}).get("additional_contexts", {}).values():
        if context.text.startswith(IMAGE_CONTEXT):
            add(context.cut(len(IMAGE_CONTEXT)), runs=False)


def _missing(project: Project, index: int, path: str) -> Problem:
    place = project.setting_place("images", "compose", index)
    return Problem(
        f"the canonical compose file {path} is missing", place, "check it out, or correct the path"
    )


def find(project: Project, found: Found) -> None:
    setting = project.settings.images.compose
    missing = [
        _missing(project, i, path) for i, path in enumerate(setting or ()) if not project.is_file(path)
    ]
    found.problems += missing
    found.compose_is_known = not missing
    listed = [] if missing else canonical_stacks(project, setting)
    own = _without_fragments({stack: _attempt(project, stack) for stack in own_stacks(project)})
    results = own if setting is None else own | {stack: _attempt(project, stack) for stack in listed}
    canonical = set(listed)
    for stack, result in results.items():
        found.files.update(stack)
        if isinstance(result, Problem):
            found.problems.append(result)
            found.compose_is_known &= stack not in canonical
            continue
        name = result.name or (project.root / stack[0]).resolve().parent.name.lower()
        for service in result.services:
            _add_service(project, found, service, is_canonical=stack in canonical)
            if "build" in service.fields:
                build = _build(service, name)
                found.builds.append(build if stack in own else Build(build.tags))
