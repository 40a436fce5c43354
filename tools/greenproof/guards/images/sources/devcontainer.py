"""The image of a development container."""

import re
from collections.abc import Iterator

from greenproof.core.project import Project
from greenproof.formats.containers.variables import expand_or_unknown
from greenproof.formats.containers.yaml_files import is_template
from greenproof.formats.traced import Traced, place_at, source_of
from greenproof.guards.images.found import Found, Use

_PATH = re.compile(r"(?:^|/)(?:\.devcontainer/(?:[^/]+/)?|\.)devcontainer\.json$")
# JSON with comments: a member whose value is a string, another string, a comment or a brace.
_TOKEN = re.compile(r'"image"\s*:\s*"([^"]*)"|"(?:\\.|[^"\\])*+"?|//[^\n]*|/\*.*?(?:\*/|\Z)|[{}]', re.DOTALL)


def _images(project: Project, path: str) -> Iterator[Traced]:
    depth = 0
    for token in _TOKEN.finditer(source_of(project, path)):
        depth += {"{": 1, "}": -1}.get(token[0], 0)
        if token[1] and depth == 1:
            yield Traced.at(token[1], path, token.start(1))


def find(project: Project, found: Found) -> None:
    named = (path for path in project.files if path.endswith("devcontainer.json"))
    for path in (path for path in named if _PATH.search(path) and not is_template(project, path)):
        with found.reading():
            for written in _images(project, path):
                image, site = expand_or_unknown(written, lambda _: None), place_at(project, written.pieces[0])
                found.uses.append(Use(image, site, "the dev container", ("image",)))
