"""Telling what a YAML or JSON file is by its content, without parsing those that cannot be."""

import codecs
import os
import re

from greenproof.core.files import MAX_FILE_BYTES
from greenproof.core.finding import Unjudged
from greenproof.core.project import Project, once
from greenproof.formats.yaml_tree import Node, load_yaml

_KEYS = (b"services", b"apiVersion")
_LINE_START = re.compile(rb"(?:\xef\xbb\xbf)?(?:--- )? {0,4}\{? ?[\"']?")


@once
def yaml_files(project: Project) -> list[str]:
    return [path for path in project.files if path.endswith((".yml", ".yaml"))]


def is_template(project: Project, path: str) -> bool:
    """Whether the file is in a Helm chart's templates, or in a project template such as Cookiecutter's."""
    charts = (path[: match.start()] for match in re.finditer(r"(?<![^/])templates/", path))
    return "{{" in path or any(project.is_file(f"{chart}Chart.yaml") for chart in charts)


def has_template_syntax(project: Project, path: str) -> bool:
    return re.search(rb"(?<!\$)\{[{%]|<%", project.data(path)) is not None


def searchable_data(project: Project, path: str, limit: int = MAX_FILE_BYTES) -> bytes:
    """Empty for a template, and for a file so large that it can only be data."""
    is_large = os.path.getsize(os.path.join(project.root, path)) > limit
    return b"" if is_large or is_template(project, path) else project.data(path)


def _has_top_key(data: bytes, key: bytes) -> bool:
    for match in re.finditer(key + rb"[\"']? *:", data):
        before = data[max(match.start() - 16, 0) : match.start()].rpartition(b"\n")[2]
        if _LINE_START.fullmatch(before):
            return True
    return False


@once
def _top_keys(project: Project, path: str) -> list[bytes]:
    data = searchable_data(project, path)
    if data.startswith(codecs.BOM_UTF16_LE):  # as PowerShell saves it. Reading it then names the fault.
        data = data[2:].replace(b"\0", b"")
    may_name_image = b"image" in data or b"build" in data or b"extends" in data
    return [key for key in _KEYS if may_name_image and _has_top_key(data, key)]


def documents_with(project: Project, path: str, top_key: bytes) -> list[Node]:
    """The documents, if a line starts with the key. Invalid YAML is refused, unless it is a template."""
    try:
        return load_yaml(project, path, merge_keys=True) if top_key in _top_keys(project, path) else []
    except Unjudged:
        if has_template_syntax(project, path):
            return []
        raise
