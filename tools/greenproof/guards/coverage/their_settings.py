"""The project's own settings for coverage.py. They explain its own figure, and never move ours."""

import contextlib
import os
import re
import warnings
from typing import Any

from msgspec import Struct

from greenproof.core.cache import cached_map
from greenproof.core.finding import Place, Problem, Unjudged
from greenproof.core.measuring import import_coverage, without_overrides
from greenproof.core.project import Project, once
from greenproof.guards.coverage.coverage_py import Patterns, library_stamp

CONFIG_FILES = (".coveragerc", ".coveragerc.toml", "setup.cfg", "tox.ini", "pyproject.toml")
_NAMING_VARIABLES = ("COVERAGE_FORCE_CONFIG", "COVERAGE_RCFILE")


class TheirSettings(Struct, frozen=True):
    patterns: Patterns = Patterns()
    data_file: str = ".coverage"
    source: list[str] = []
    run_omit: list[str] = []
    report_omit: list[str] = []
    includes: list[list[str]] = []  # a file must match each
    namespace_packages: bool = False
    fault: str = ""  # why they cannot be read


def _config_files(project: Project) -> list[str]:
    named = [project.relative(project.root / os.environ[n]) for n in _NAMING_VARIABLES if os.environ.get(n)]
    return list(filter(project.is_file, [*named, *CONFIG_FILES]))


def _read(root: str, *_: object) -> TheirSettings:
    """Making a `Coverage` loads none of its plugins, so none of the project's code runs."""
    import_coverage()
    from coverage import Coverage

    try:
        with contextlib.chdir(root), warnings.catch_warnings(action="ignore"):
            option: Any = Coverage(data_file=None).get_option
        with without_overrides():
            usual: Any = Coverage(data_file=None, config_file=False).get_option
        partial, always = option("report:partial_branches"), option("report:partial_branches_always")
        added = [pattern for pattern in always if pattern not in usual("report:partial_branches_always")]
        # With no pattern at all, coverage.py takes every branch for covered.
        patterns = Patterns(
            tuple(option("report:exclude_lines")), (*partial, *added) if partial or always else ("^",)
        )
        for pattern in (*patterns.exclude, *patterns.partial):
            re.compile(pattern)
    except Exception as error:  # a file that is not text, or a value of the wrong type, raises anything
        return TheirSettings(fault=str(error).partition("\n")[0])
    source = [*(option("run:source") or ()), *option("run:source_pkgs"), *option("run:source_dirs")]
    includes: list[list[str]] = [[] if source else option("run:include"), option("report:include")]
    return TheirSettings(
        patterns,
        option("run:data_file"),
        source,
        option("run:omit") or [],
        option("report:omit") or [],
        list(filter(None, includes)),
        option("report:include_namespace_packages"),
    )


@once
def their_settings(project: Project) -> TheirSettings:
    try:
        files = {path: project.data(path) for path in _config_files(project)}
    except Unjudged as error:
        return TheirSettings(fault=str(error))
    mentioned = re.findall(r"\$\{?(\w+)", b"".join(files.values()).decode(errors="replace"))
    variables = [os.environ.get(name) for name in (*_NAMING_VARIABLES, "COVERAGE_FILE", *mentioned)]
    job = (str(project.root), list(files), variables, *files.values())
    [found] = cached_map(project.root, "coverage-settings", _read, [job], TheirSettings, salt=library_stamp())
    assert not isinstance(found, Problem)
    return found


def place_in_settings(project: Project, text: str) -> Place | None:
    """Where a pattern is written."""
    forms = [form.encode() for form in (text, text.replace("\\", "\\\\"))]
    for path in _config_files(project):
        lines = project.data(path).splitlines()
        ours = path not in CONFIG_FILES[2:]
        for number, line in enumerate(lines, 1):
            if path in CONFIG_FILES[2:] and re.match(rb"\W*\[[\w.:-]+\]\s*$", line):
                ours = b"coverage" in line
            if ours and any(form in line for form in forms) and not line.lstrip().startswith(b"["):
                return Place(path, number)
    return None
