"""What surrounds the product, such as docs and scripts, and so is no part of the default source."""

import posixpath
import re
from collections.abc import Iterator

import tomli

from greenproof.core.finding import Unjudged
from greenproof.core.locate import PYPROJECT
from greenproof.core.project import Project, once
from greenproof.formats.layout.imports import imported_by
from greenproof.formats.layout.tests import is_test, tests_among
from greenproof.formats.layout.walk import BUILD_FOLDERS

_FOLDERS = BUILD_FOLDERS | {
    *("alembic", "bench", "benchmark", "benchmarks", "bin", "ci", "demo", "demos", "doc", "docs", "docs_src"),
    *("example", "examples", "migrations", "notebooks", "sample", "samples", "script", "scripts"),
    *("test", "tests"),
}
# As a package, one of these is as likely to be product code, such as an agent's tools.
_LOOSE_FOLDERS = frozenset(
    {"cookbook", "dev", "devtools", "doctests", "fuzz", "hack", "maint", "perf", "performance", "playground"}
    | {"profiling", "tools", "tutorial", "tutorials"}
)
_MODULES = re.compile(
    r"(conf|dodo|fabfile|gunicorn.*conf(ig)?|hatch_build|locustfile|manage|noxfile|run_?tests|setup|toxfile"
    r"|versioneer)\.py"
)
_USES_INVOKE = re.compile(rb"^(?:lazy )?(?:from|import) invoke\b", re.MULTILINE)
_DJANGO_MODULES = ("apps.py", "models.py", "settings.py", "urls.py")
_PACKAGING_KEYS = (
    *("project.name", "project.scripts", "project.gui-scripts", "project.entry-points"),
    *("tool.setuptools.package-dir", "tool.setuptools.packages", "tool.setuptools.py-modules"),
    *("tool.poetry.name", "tool.poetry.packages", "tool.flit.module.name"),
    *("tool.hatch.build.targets.wheel.packages", "tool.hatch.build.targets.wheel.only-include"),
    *("tool.uv.build-backend.module-root", "tool.uv.build-backend.module-name"),
)


def is_package(project: Project, folder: str) -> bool:
    return project.is_file(f"{folder}/__init__.py")


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in [v for k, v in value.items() if k != "exclude"] if isinstance(value, dict) else value:
            yield from _strings(item)


@once
def _packaged(project: Project, top: str) -> set[str]:
    """The folders and modules in `top` that its pyproject.toml ships."""
    try:
        document = tomli.loads(project.text(top + PYPROJECT))
    except (Unjudged, ValueError, RecursionError):
        return set()
    names: set[str] = set()
    for keys in _PACKAGING_KEYS:
        value: object = document
        for key in keys.split("."):
            value = value.get(key) if isinstance(value, dict) else None
        names.update(re.split(r"[/.*:]", name.removeprefix("./"))[0] for name in _strings(value))
    return names - {"test", "tests"}


@once
def _looks_auxiliary(project: Project, top: str, name: str) -> bool:
    """`name` is a folder or a module at the top of a project."""
    path = top + name
    if name in _FOLDERS or (name in _LOOSE_FOLDERS and not is_package(project, path)):
        is_django_app = (
            name not in ("test", "tests")
            and project.is_file(f"{top}manage.py")
            and any(project.is_file(f"{path}/{module}") for module in _DJANGO_MODULES)
        )
        return not is_django_app and name not in _packaged(project, top)
    is_tool = _MODULES.fullmatch(name) or (name == "tasks.py" and _USES_INVOKE.search(project.data(path)))
    return bool(is_tool) and name.removesuffix(".py") not in _packaged(project, top)


def _project_tops(project: Project) -> set[str]:
    """The root, and each folder with packaging of its own, as the start of a path."""
    marks = (path for path in project.all_files if path.endswith((f"/{PYPROJECT}", "/setup.cfg")))
    return {
        "",
        *(f"{folder}/" for folder in map(posixpath.dirname, marks) if not is_package(project, folder)),
    }


def _holder(project: Project, tops: set[str], path: str) -> str | None:
    top = ""
    for name in path.split("/"):
        # A subproject's tests are told by their content, like any others under the source.
        if top in tops and not (top and name in ("test", "tests")) and _looks_auxiliary(project, top, name):
            return top + name
        top += f"{name}/"
    return None


def auxiliary_among(project: Project, paths: list[str]) -> dict[str, str]:
    """Each auxiliary file, with its auxiliary folder or else its own path.

    A folder from which the product imports anything is not auxiliary.
    """
    tops = _project_tops(project)
    found = {path: holder for path in paths if (holder := _holder(project, tops, path))}
    rest = [path for path in paths if path not in found]
    product = set(rest).difference(tests_among(project, rest))
    imported = imported_by(project, product, found)
    used = {found[path] for path in imported if not is_test(project, path)}
    return {path: holder for path, holder in found.items() if holder not in used}
