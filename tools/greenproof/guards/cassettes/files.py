"""Which files are cassettes, and going through them."""

import posixpath
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from greenproof.core.cache import Job, cached_map
from greenproof.core.finding import Problem, Unjudged
from greenproof.core.globs import path_matches
from greenproof.core.project import Project
from greenproof.guards.cassettes import HEADER, PERSONAL, SECRET

R = TypeVar("R")

REVIEW_SUFFIX = ".review"
# A package or a docs folder can be called `cassettes` too.
_NOT_RECORDED = (".py", ".pyc", ".pyi", ".md", ".rst", REVIEW_SUFFIX)
_MARKERS = (".gitkeep", ".keep", ".gitignore", ".gitattributes", ".DS_Store", "README", "py.typed")


def may_be_cassette(path: str) -> bool:
    return not path.endswith(_NOT_RECORDED) and posixpath.basename(path) not in _MARKERS


def cassette_paths(project: Project) -> list[str]:
    settings = project.settings.cassettes
    patterns, schemas = tuple(settings.paths), {posixpath.normpath(schema.file) for schema in settings.schema}
    matching = (path for path in project.files if path_matches(path, patterns))
    return [path for path in matching if may_be_cassette(path) and path not in schemas]


def is_excused(project: Project, rule: str, path: str) -> bool:
    """Whether the rule is off, or waived for this file."""
    return project.settings.rules.get(rule) == "off" or any(
        waiver.rule == rule
        and (waiver.path is None or path_matches(path, waiver.path))
        and (waiver.expires is None or waiver.expires >= project.today)
        for waiver in project.settings.waiver
    )


def excused_rules(project: Project, path: str) -> list[str]:
    """Of those that a scrub serves."""
    return [rule for rule in (SECRET, PERSONAL, HEADER) if is_excused(project, rule, path)]


def map_cassettes(
    project: Project,
    paths: list[str],
    compute: Callable[..., R],
    result_type: Any,
    more: Callable[[str], Job],
    fresh: Callable[[R], bool] = lambda _: True,
) -> dict[str, R | Problem]:
    """`compute(path, data, allowed headers, *more(path))` for each file, kept between runs."""
    allowed, unread = tuple(project.settings.cassettes.allow_headers), {}

    def jobs() -> Iterator[Job]:
        for path in paths:
            try:
                yield path, project.data(path), allowed, *more(path)
            except Unjudged as error:
                unread[path] = error.problem

    name = f"cassettes-{compute.__name__}"
    results = iter(
        cached_map(project.root, name, compute, jobs(), result_type, pool_bytes=2_000_000, fresh=fresh)
    )
    return {path: unread.get(path) or next(results) for path in paths}
