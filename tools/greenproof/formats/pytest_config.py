"""A project's pytest settings, and which of its files are tests."""

import contextlib
import fnmatch
import functools
import posixpath
import re
import shlex
from typing import Any

import tomli
from msgspec import Struct

from greenproof.core.finding import Place, Unjudged
from greenproof.core.globs import path_matches
from greenproof.core.project import Project, once

# In pytest's order. The first four count even when they are empty.
CONFIG_FILES = (
    "pytest.toml",
    ".pytest.toml",
    "pytest.ini",
    ".pytest.ini",
    "pyproject.toml",
    "tox.ini",
    "setup.cfg",
)
_NOT_ENTERED = ("*.egg", ".*", "_darcs", "build", "CVS", "dist", "node_modules", "venv", "{arch}")


class Naming(Struct, frozen=True):
    """pytest's `python_classes` and `python_functions`."""

    classes: tuple[str, ...] = ("Test",)
    functions: tuple[str, ...] = ("test",)


def is_named(name: str, patterns: tuple[str, ...]) -> bool:
    if name.startswith(patterns):
        return True
    return any(fnmatch.fnmatchcase(name, pattern) for pattern in patterns if not pattern.isidentifier())


class PytestConfig(Struct, dict=True):
    path: str | None = None
    options: dict[str, Any] = {}

    def words(self, key: str, *default: str) -> list[str]:
        value = self.options.get(key, default)
        try:
            return list(map(str, value)) if isinstance(value, list | tuple) else shlex.split(str(value))
        except ValueError as error:
            raise Unjudged(f"`{key}` cannot be split into words: {error}", Place(self.path or "")) from None

    @functools.cached_property
    def naming(self) -> Naming:
        classes, functions = self.words("python_classes", "Test"), self.words("python_functions", "test")
        return Naming(tuple(classes), tuple(functions))


def _toml_options(path: str, text: str) -> dict[str, Any] | None:
    try:
        document = tomli.loads(text)
    except tomli.TOMLDecodeError as error:
        raise Unjudged(f"invalid TOML: {error.msg}", Place(path, error.lineno, error.colno)) from None
    except RecursionError:
        raise Unjudged("is nested too deeply", Place(path)) from None
    match document.get("tool") if path.endswith("pyproject.toml") else document:
        case {"pytest": {"ini_options": dict() as options}} | {"pytest": dict() as options}:
            return options
    return None


def _ini_options(path: str, text: str) -> dict[str, Any] | None:
    import configparser

    parser = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        parser.read_file(text.splitlines(), path)
    except configparser.Error as error:
        line = re.search(r"line:? +(\d+)", str(error))
        raise Unjudged("is not a valid ini file", Place(path, int(line[1]) if line else 0)) from None
    section = "tool:pytest" if path.endswith("setup.cfg") else "pytest"
    return dict(parser[section]) if parser.has_section(section) else None


@once
def pytest_config(project: Project, folder: str = "") -> PytestConfig:
    for rank, name in enumerate(CONFIG_FILES):
        if project.is_file(path := posixpath.join(folder, name)):
            options = (_toml_options if name.endswith(".toml") else _ini_options)(path, project.text(path))
            if options is not None or rank < 4:
                return PytestConfig(path, options or {})
    return PytestConfig()


def folders_of(path: str) -> list[str]:
    """`a/b` and `a` for `a/b/c.py`."""
    parts = path.split("/")
    return ["/".join(parts[:end]) for end in range(len(parts) - 1, 0, -1)]


def folders_with(project: Project, names: tuple[str, ...]) -> set[str]:
    """Those below the root."""
    ends = tuple(f"/{name}" for name in names)
    return {posixpath.dirname(path) for path in project.files if path.endswith(ends)}


@once
def pytest_configs(project: Project) -> dict[str, PytestConfig]:
    """By folder: the project's, and those of the packages in it."""
    configs = {"": pytest_config(project)}
    for folder in sorted(folders_with(project, CONFIG_FILES)):
        # Test data can be broken on purpose. pytest refuses to start with it, so it hides nothing.
        with contextlib.suppress(Unjudged):
            if (config := pytest_config(project, folder)).path:
                configs[folder] = config
    return configs


def config_for(project: Project, path: str) -> PytestConfig:
    configs = pytest_configs(project)
    return next(configs[folder] for folder in [*folders_of(path), ""] if folder in configs)


def is_test_module(project: Project, path: str) -> bool:
    """Whether pytest would collect tests from a file of this name."""
    return path.endswith(".py") and _module_pattern(project).match(f"/{path}") is not None


@once
def _module_pattern(project: Project) -> re.Pattern[str]:
    def translate(pattern: str) -> str:
        return (
            fnmatch.translate(f"*/{pattern}") if "/" in pattern else f".*/(?!.*/){fnmatch.translate(pattern)}"
        )

    patterns = pytest_config(project).words("python_files", "test_*.py", "*_test.py")
    return re.compile("|".join(map(translate, patterns)) or "(?!)")


@once
def is_entered(project: Project, folder: str) -> bool:
    """Whether `norecursedirs` lets pytest into the folder."""
    config = pytest_config(project)
    if not folder or folder in map(posixpath.normpath, config.words("testpaths")):
        return True
    parent, name = posixpath.split(folder)
    patterns = (pattern.rstrip("/") for pattern in config.words("norecursedirs", *_NOT_ENTERED))
    matches = (
        fnmatch.fnmatch(f"/{folder}", f"*/{p}") if "/" in p else fnmatch.fnmatch(name, p) for p in patterns
    )
    return not any(matches) and is_entered(project, parent)


@once
def test_modules(project: Project) -> list[str]:
    """The files that a bare `pytest` collects: those under `testpaths`, when it is set."""
    folders = pytest_config(project).words("testpaths") or ["."]
    return [path for path in project.files if is_test_module(project, path) and path_matches(path, folders)]
