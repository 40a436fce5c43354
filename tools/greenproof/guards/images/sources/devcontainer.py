"""The image of a development container."""

import re

from greenproof.core.project import Project
from greenproof.formats.containers.variables import expand_or_unknown
from greenproof.formats.traced import Traced, place_at, source_of
from greenproof.guards.images.found import Found, Use

_PATH = re.compile(r"(?:^|/)(?:\.devcontainer/(?:[^/]+/)?|\.)devcontainer\.json$")
# JSON with comments: a member whose value is a string, another string, a comment or a brace.
_TOKEN = re.compile(r'"image"\s*:\s*"([^"]*)"|"(?:\\.|[^"\\])*+"|//[^\n]*|/\*.*?(?:\*/|\Z)|[{}]', re.DOTALL)


def find(project: Project, found: Found) -> None:
    for path in (
        p for p in project.files if p.endswith("devcontainer.json") and _PATH.search(p) and "{{" not in p
    ):
        depth = 0
        with found.reading():
            for token in _TOKEN.finditer(source_of(project, path)):
                depth += {"{": 1, "}": -1}.get(token[0], 0)
                if token[1] and depth == 1:
                    written = Traced.at(token[1], path, token.start(1))
                    image = expand_or_unknown(written, lambda _: None)
                    found.uses.append(
                        Use(image, place_at(project, written.pieces[0]), "the dev container", ("image",))
                    )
