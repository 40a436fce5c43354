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
from greenproof.formats.containers.names import has_dockerfile_name, may_be_source_code
from greenproof.formats.containers.yaml_files import is_template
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
    for build in (by_default, *builds):
        contexts = set(map(local_name, build.contexts))
        for pull in pulls(dockerfile, build.arguments):
            image, name = settled(pull.image), local_name(pull.image.text)
            is_supplied = build is by_default and builds and image.gaps
            if is_supplied or name in contexts or "{{" in image.text:
                continue
            site = place_at(project, pull.written.pieces[0])
            names = (*pull.variables, pull.stage) if pull.stage else pull.variables
            found.uses.append(Use(image, site, pull.keyword, names, always_pulled=name in own_tags))


def find(project: Project, found: Found) -> None:
    """Runs last, as it needs the builds."""
    files: dict[str | Traced, list[Build]] = defaultdict(list)
    for build in found.builds:
        if isinstance(build.dockerfile, Traced) or (build.dockerfile and project.is_file(build.dockerfile)):
            files[build.dockerfile].append(build)
    named = (path for path in project.files if has_dockerfile_name(path) and not is_template(project, path))
    for file in dict.fromkeys((*named, *files)):
        with found.reading():
            is_doubtful = isinstance(file, str) and file not in files and may_be_source_code(file)
            if is_doubtful and not starts_like_dockerfile(project.data(str(file))):
                continue
            source = file if isinstance(file, Traced) else Traced.at(source_of(project, file), file, 0)
            found.files.update(piece.path for piece in source.pieces[:1])
            _add_file(project, found, source, files[file])
