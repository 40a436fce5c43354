"""Names that a Makefile or a script builds, which no workflow needs to run."""

import re

from greenproof.core.project import Project
from greenproof.formats.containers.docker_cli import parse_docker
from greenproof.guards.images.found import Build, Found

_SCRIPTS = ("Makefile", "justfile", "Justfile", "Taskfile.yml", ".mk", ".sh")
_BUILD = re.compile(r"(?m)^[^#\n]*?\b((?:docker|podman) (?:buildx |image )?build [^\n;&|]*)")


def find(project: Project, found: Found) -> None:
    """Only names without a slash count, as the others can be pushed and pulled."""
    for path in (path for path in project.files if path.endswith(_SCRIPTS)):
        with found.reading():
            data = project.data(path)
            text = re.sub(r"\\\r?\n", " ", data.decode(errors="replace")) if b" build " in data else ""
            for words in (re.sub("[\"']", "", line).split() for line in _BUILD.findall(text)):
                tags = (words[index][skip:] for index, skip in parse_docker(words).values("-t", "--tag"))
                found.builds.append(Build(tuple(tag for tag in tags if "/" not in tag and "$" not in tag)))
