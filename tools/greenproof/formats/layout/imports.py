"""Which of the files that look like tests or scripts are imported by the product."""

import ast
import posixpath
import re
from collections.abc import Iterable, Iterator

from greenproof.core.finding import Unjudged
from greenproof.core.project import Project, once
from greenproof.formats.python.source import parse_python

_IMPORT = re.compile(rb"[\n;:][ \t]*(?:lazy +)?(?:from|import) [^\n(\\]*(?:\([^)]{0,9999}|\\\s*.*)?")


@once
def _import_text(project: Project, path: str) -> bytes:
    return b"".join(_IMPORT.findall(b"\n" + project.data(path).removeprefix(b"\xef\xbb\xbf")))


def _imported_modules(project: Project, path: str) -> Iterator[str]:
    """Each as a path with no suffix, such as `app/tests/fakes`."""
    try:
        tree = parse_python(path, project.data(path), any_version=True)
    except Unjudged:
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name.replace(".", "/") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            parts = path.split("/")[: -node.level] + (node.module.split(".") if node.module else [])
            yield "/".join(parts)
            yield from ("/".join([*parts, alias.name]) for alias in node.names)


def _module_names(path: str, holder: str) -> Iterator[str]:
    """Any folder above `holder` may be the one on `sys.path`."""
    parts = posixpath.splitext(path)[0].removesuffix("/__init__").split("/")
    return ("/".join(parts[start:]) for start in range(holder.count("/") + 1))


def imported_by(project: Project, product: Iterable[str], outsiders: dict[str, str]) -> set[str]:
    """Those of `outsiders` that the product imports, directly or through each other.

    Each comes with the folder or file whose name made it an outsider, which an import must spell out.
    """
    if not outsiders:
        return set()
    by_name: dict[str, list[str]] = {}
    for path, holder in outsiders.items():
        for name in _module_names(path, holder):
            by_name.setdefault(name, []).append(path)
    words = {
        posixpath.basename(holder).removesuffix(".py").encode(errors="replace")
        for holder in outsiders.values()
    }
    pending = [
        path
        for path in product
        if not words.isdisjoint(re.split(rb"[\s.,;()]+", _import_text(project, path)))
    ]
    found: set[str] = set()
    for path in pending:
        new = {other for name in _imported_modules(project, path) for other in by_name.pop(name, ())} - found
        found |= new
        pending += new
    return found
