"""Images in Dockerfiles: with their own defaults, and with the arguments of each build that is known."""

from collections import defaultdict

from greenproof.core.finding import Unjudged
from greenproof.core.project import Project
from greenproof.formats.containers.dockerfile import (
    BadDockerfile,
    parse_dockerfile,
    pulls,
    starts_like_dockerfile,
)
from greenproof.formats.containers.names import has_dockerfile_name, may_be_dockerfile
from greenproof.formats.containers.yaml_files import is_template, searchable_data
from greenproof.formats.traced import Traced, place_at, source_of
from greenproof.guards.images.found import Build, Found, Use, local_name, settled


def _add_file(project: Project, found: Found, source: Traced, builds: list[Build]) -> None:
    try:
        dockerfile = parse_dockerfile(source)
    except BadDockerfile as error:
        raise Unjudged(str(error), place_at(project, error.where.pieces[0])) from None
    if frontend := dockerfile.frontend:
        found.uses.append(
            Use(frontend, place_at(project, frontend.pieces[0]), "`# syntax`", is_frontend=True)
        )
    own_tags = {local_name(tag) for build in builds for tag in build.tags}
    any_context = tuple(name for build in builds for name in build.contexts)
    by_default = Build(contexts=any_context)
    distinct = {(tuple(b.arguments.items()), b.contexts): b for b in builds}
    for build in (by_default, *distinct.values()):
        contexts = set(map(local_name, build.contexts))
        for pull in pulls(dockerfile, build.arguments):
            image, name = settled(pull.image), local_name(pull.image.text)
            is_supplied = build is by_default and builds and image.gaps
            if is_supplied or name in contexts or "{{" in image.text:
                continue
            site = place_at(project, pull.written.pieces[0])
            names = (*pull.variables, pull.stage) if pull.stage else pull.variables
            found.uses.append(Use(image, site, pull.keyword, names, always_pulled=name in own_tags))


def _is_dockerfile(project: Project, path: str) -> bool:
    if is_template(project, path):
        return False
    if may_be_dockerfile(path):
        return starts_like_dockerfile(searchable_data(project, path))
    return has_dockerfile_name(path)


def find(project: Project, found: Found) -> None:
    """Runs last, as it needs the builds."""
    files: dict[str | Traced, list[Build]] = defaultdict(list)
    for build in found.builds:
        if isinstance(build.dockerfile, Traced) or (build.dockerfile and project.is_file(build.dockerfile)):
            files[build.dockerfile].append(build)
    named = (path for path in project.files if "erfile" in path.lower() and _is_dockerfile(project, path))
    for file in dict.fromkeys((*named, *files)):
        with found.reading():
            source = file if isinstance(file, Traced) else Traced.at(source_of(project, file), file, 0)
            found.files.update(piece.path for piece in source.pieces[:1])
            _add_file(project, found, source, files[file])
