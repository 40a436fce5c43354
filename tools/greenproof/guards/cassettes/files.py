"""Which files are cassettes, and going through them."""

import contextlib
import posixpath
import re
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from greenproof.core.cache import Job, cached_map
from greenproof.core.finding import Problem, Unjudged
from greenproof.core.globs import path_matches
from greenproof.core.project import Project
from greenproof.core.settings.cassettes import DEFAULT_PATH
from greenproof.guards.cassettes import HEADER, PERSONAL, SECRET

R = TypeVar("R")

REVIEW_SUFFIX = ".review"
# A package or a docs folder can be called `cassettes` too.
_NOT_RECORDED = (".py", ".pyc", ".pyi", ".md", ".rst", REVIEW_SUFFIX)
_MARKERS = (".gitkeep", ".keep", ".gitignore", ".gitattributes", ".DS_Store", "README", "py.typed")
_NEAR_TESTS = re.compile("test|fixture|record|vcr|cassette|e2e")
_VCR_START = re.compile(rb"(?:\xef\xbb\xbf)?(?:---\s+)?(?:http_)?interactions:\s+- re(?:quest|sponse):")


def may_be_cassette(path: str) -> bool:
    return not path.endswith(_NOT_RECORDED) and posixpath.basename(path) not in _MARKERS


def _is_recording_elsewhere(project: Project, path: str) -> bool:
    """vcrpy has no default folder, and its own examples use `fixtures/vcr_cassettes`."""
    if not _NEAR_TESTS.search(path):
        return False
    if path.endswith(".har") or "_cassettes/" in path:
        return True
    if path.endswith((".yaml", ".yml")):
        with contextlib.suppress(OSError), open(project.root / path, "rb") as file:
            return _VCR_START.match(file.read(100)) is not None
    return False


def cassette_paths(project: Project) -> list[str]:
    settings = project.settings.cassettes
    patterns, schemas = tuple(settings.paths), {posixpath.normpath(schema.file) for schema in settings.schema}
    return [
        path
        for path in project.files
        if path_matches(path, patterns)
        or (DEFAULT_PATH in patterns and _is_recording_elsewhere(project, path))
        if may_be_cassette(path) and path not in schemas
    ]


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
