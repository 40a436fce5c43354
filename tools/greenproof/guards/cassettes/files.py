"""Which files are cassettes."""

import posixpath

from greenproof.core.globs import path_matches
from greenproof.core.project import Project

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
