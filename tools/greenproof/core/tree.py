"""What a test run depends on, as digests: the source, the tests and the test settings."""

import hashlib
import os
import re
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

import tomli
from msgspec import Struct

from greenproof.core.cache import cached_map
from greenproof.core.finding import Place, Unjudged
from greenproof.core.globs import path_matches
from greenproof.core.locate import PYPROJECT
from greenproof.core.project import Project, once

TEST_SETTINGS = ("pytest.toml", ".pytest.toml", "pytest.ini", ".pytest.ini", "tox.ini", "setup.cfg")
_PYTHON = (".py", ".pyw")
_PROSE_FOLDERS = ("doc/", "docs/", "examples/")
_IN_TEST_FOLDER = re.compile(r"(?:^|/)(?:tests?|testdata|fixtures|cassettes)/")
_NEVER_READ = re.compile(
    r"(?:^|/)(?:(?:README|CHANGELOG|LICENSE)[^/]*|\.coverage(?:\.[^/]*)?|\.DS_Store|[^/]*\.review|[^/]*\.egg-info/.*)$",
    re.I,
)
# A file this fresh could change again without a change in its times.
_SETTLED_NS = 2_000_000_000


class Tree(Struct, frozen=True):
    folders: tuple[str, ...] = ()  # all files in these count, beside Python files and test folders
    files: dict[str, str] = {}
    unlisted: dict[str, str] = {}  # source that git does not list, so another checkout may lack it
    settings: dict[str, str] = {}


def is_python(path: str) -> bool:
    return path.endswith(_PYTHON)


def _digest(data: bytes) -> str:
    """The same for a checkout with Windows line ends."""
    return hashlib.sha256(data.replace(b"\r\n", b"\n")).hexdigest()[:20]


def _file_digest(root: str, path: str) -> str:
    try:
        with open(f"{root}/{path}", "rb") as file:
            if os.fstat(file.fileno()).st_size > 64 << 20:
                return hashlib.file_digest(file, "sha256").hexdigest()[:20]
            return _digest(file.read())
    except OSError as error:
        raise Unjudged(f"cannot be read: {error.strerror}", Place(path)) from None


def _settled_digest(job: tuple[str, str, int, int, int, int]) -> str:
    return _file_digest(*job[:2])


def _digests(root: Path, paths: Iterable[str]) -> dict[str, str]:
    folder, now = str(root), time.time_ns()
    digests, jobs = {}, {}
    for path in paths:
        try:
            s = os.stat(f"{folder}/{path}")
        except OSError:
            continue
        if now - max(s.st_ctime_ns, s.st_mtime_ns) < _SETTLED_NS:
            digests[path] = _file_digest(folder, path)
        else:
            jobs[path] = ((folder, path, s.st_ino, s.st_size, s.st_mtime_ns, s.st_ctime_ns),)
    for path, found in zip(jobs, cached_map(root, "tree", _settled_digest, jobs.values(), str), strict=True):
        digests[path] = found if isinstance(found, str) else _file_digest(folder, path)
    return digests


def input_files(project: Project, folders: Iterable[str]) -> list[str]:
    """Python files, and the data beside source and tests that no run is allowed to write."""
    inside = tuple(f"{folder}/" for folder in folders)
    own = set(project.files)
    written = [*project.settings.offline.allow_writes, *(m.file for m in project.settings.hygiene.metric)]
    written.append(project.settings.quarantine.register)

    def counts(path: str) -> bool:
        watched = path.startswith(inside) or (path in own and _IN_TEST_FOLDER.search(path) is not None)
        if is_python(path):
            is_prose = path.startswith(_PROSE_FOLDERS) and "test" not in path.rpartition("/")[2]
            return watched or (path in own and not is_prose)
        if watched:
            return not _NEVER_READ.search(path) and not path_matches(path, written)
        return path in TEST_SETTINGS

    return [path for path in project.all_files if counts(path)]


def _settings(project: Project) -> dict[str, str]:
    """Only what bears on a run, so that a new floor or version number does not ask for another."""
    offline = project.settings.offline
    values: dict[str, object] = {
        "`coverage.source`": project.settings.coverage.source,
        "`[offline]`": (offline.allow_hosts, offline.keep_env, offline.keep_home, offline.allow_writes),
    }
    if project.is_file(PYPROJECT) and "pytest" in (text := project.text(PYPROJECT)):
        try:
            table = tomli.loads(text).get("tool", {}).get("pytest")
        except (ValueError, RecursionError, AttributeError):
            table = text
        if table is not None:
            values[f"`[tool.pytest]` in {PYPROJECT}"] = table
    return {name: _digest(ascii(value).encode()) for name, value in values.items()}


@once
def snapshot(project: Project, folders: tuple[str, ...] = ()) -> Tree:
    return Tree(folders, _digests(project.root, input_files(project, folders)), {}, _settings(project))


def unlisted_digests(project: Project, source: list[str]) -> dict[str, str]:
    unlisted = sorted(set(source).difference(project.all_files))
    return {path: _file_digest(str(project.root), path) for path in unlisted}


def differences(project: Project, then: Tree, outputs: set[str]) -> Iterator[str]:
    """What is not as it was, in words. `outputs` are data files that a run itself wrote."""
    now = snapshot(project, then.folders)
    if now.files != then.files:
        for path in sorted((now.files.keys() | then.files.keys()) - outputs):
            old, new = then.files.get(path) or then.unlisted.get(path), now.files.get(path)
            if old != new:
                yield f"{path} {'was added' if not old else 'changed' if new else 'was removed'}"
    for path, digest in then.unlisted.items():
        if (
            path not in now.files
            and project.is_file(path)
            and _file_digest(str(project.root), path) != digest
        ):
            yield f"{path} changed"
    for name in sorted(now.settings.keys() | then.settings.keys()):
        if now.settings.get(name) != then.settings.get(name):
            yield f"{name} changed"
