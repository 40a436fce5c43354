"""A step's script with its `${{ }}` filled in, which is all that the shell gets to see."""

import functools
import re
from collections.abc import Callable

from msgspec import Struct

from greenproof.core.finding import Place
from greenproof.core.project import Project, once
from greenproof.formats.actions.expressions.values import UNKNOWN
from greenproof.formats.shell.text import File, caused_by, cut, join, scalar_text, unknown
from greenproof.formats.shell.tree import WORKSPACE
from greenproof.formats.yaml_tree import Node

Fill = Callable[[str], str | None]
EXPRESSION = re.compile(r"\$\{\{((?:'[^']*+'?|[^'}]|\}(?!\}))*+)(?:\}\}|\Z)")


class Script(Struct, frozen=True):
    text: str
    place: Place
    shell: str
    windows: bool
    cwd: str
    env: dict[str, str]
    only_lists: bool = False  # the commands matter, and the ways to end need not be exact


@once
def _file(project: Project, path: str) -> File:
    return File(path, project.text(path))


@once
def written(project: Project, node: Node) -> str:
    """A scalar's value, traced to its file."""
    return scalar_text(_file(project, node.path), node)


def with_gaps(value: str | None, name: str) -> str:
    """The value, with a character of ours for each part that is unknown."""
    if value is not None and UNKNOWN not in value:
        return value
    first, *rest = (UNKNOWN if value is None else value).split(UNKNOWN)
    return join(
        [first, *(each for index, part in enumerate(rest) for each in (unknown(name, identity=index), part))]
    )


@functools.lru_cache(maxsize=4096)
def expressions_in(text: str) -> list[tuple[str, int, int]]:
    """Each with its start and end."""
    return [(found[1].strip(), *found.span()) for found in EXPRESSION.finditer(text)] if "${{" in text else []


def filled(text: str, fill: Fill) -> str:
    parts, position = [], 0
    for expression, start, end in expressions_in(text):
        value, source = (
            WORKSPACE if expression == "github.workspace" else fill(expression),
            cut(text, start, end),
        )
        parts += [cut(text, position, start), caused_by(with_gaps(value, source), source)]
        position = end
    return join([*parts, cut(text, position)]) if parts else text
