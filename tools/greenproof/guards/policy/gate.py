"""The gate as a commit has it, or the working tree: settings, register and baseline."""

import contextlib
import posixpath

from msgspec import Struct

from greenproof.core.base import Base
from greenproof.core.baseline import BASELINE_FILE, Baseline, load_baseline, parse_baseline
from greenproof.core.finding import Problem, Unjudged
from greenproof.core.git import git_objects, git_paths
from greenproof.core.locate import PYPROJECT, SETTINGS_FILE, declares_settings, settings_files
from greenproof.core.project import Project
from greenproof.core.settings import Settings
from greenproof.core.settings.load import parse_settings
from greenproof.formats.register import Register, load_register, parse_register

SETTINGS_PATHSPECS = tuple(f":(top,glob)**/{name}" for name in (SETTINGS_FILE, PYPROJECT))


class Gate(Struct):
    settings: Settings | Problem | None  # None when there are none
    register: Register
    baseline: Baseline
    # For each watched folder below the root that exists, whether it has settings of its own.
    nested: dict[str, bool]


def _join(folder: str, name: str) -> str:
    return posixpath.normpath(posixpath.join(folder, name))


def _settings_file(folder: str, objects: dict[str, bytes]) -> tuple[str, bytes] | None:
    if (data := objects.get(_join(folder, SETTINGS_FILE))) is not None:
        return SETTINGS_FILE, data
    data = objects.get(_join(folder, PYPROJECT), b"")
    return (PYPROJECT, data) if declares_settings(data) else None


class Gates:
    """Folders here count from the top of the checkout."""

    def __init__(self, project: Project, base: Base) -> None:
        self.project = project
        self.root = project.root.relative_to(project.top).as_posix()
        options = ("--name-only", "--no-renames", "--no-relative", "-z")
        changed = git_paths(project.top, "diff", *options, base.commit, "--", *SETTINGS_PATHSPECS)
        touched = sorted({posixpath.dirname(path) or "." for path in changed} - {self.root})
        # Where the settings may have been before the project moved.
        self._vacated = [folder for folder in touched if not settings_files(f"{project.top}/{folder}")]
        below = [project.relative(project.top / folder) for folder in touched]
        self._watched = sorted({*project.nested_projects, *(f for f in below if not f.startswith(".."))})
        self._read: dict[str, Gate] = {}

    def working_tree(self) -> Gate:
        project = self.project
        existing = [folder for folder in self._watched if (project.root / folder).is_dir()]
        return Gate(
            None if project.settings_file.text is None else project.settings,
            load_register(project),
            load_baseline(project) or Baseline(1),
            {folder: bool(settings_files(f"{project.root}/{folder}")) for folder in existing},
        )

    def at(self, commit: str) -> Gate:
        if commit not in self._read:
            self._read[commit] = self._read_commit(commit)
        return self._read[commit]

    def _read_commit(self, commit: str) -> Gate:
        watched = {name: _join(self.root, name) for name in self._watched}
        folders = [self.root, *self._vacated, *watched.values()]
        paths = [_join(folder, name) for folder in folders for name in (SETTINGS_FILE, PYPROJECT)]
        objects = git_objects(self.project.top, commit, [*paths, *watched.values()])
        nested = {
            name: bool(_settings_file(path, objects)) for name, path in watched.items() if path in objects
        }
        gate = Gate(None, Register(""), Baseline(1), nested)
        for folder in (self.root, *self._vacated):
            if found := _settings_file(folder, objects):
                self._fill(gate, commit, folder, found)
                break
        return gate

    def _fill(self, gate: Gate, commit: str, folder: str, settings_file: tuple[str, bytes]) -> None:
        try:
            settings = gate.settings = parse_settings(*settings_file).settings
        except Unjudged as error:
            settings, gate.settings = self.project.settings, error.problem
        register, baseline = _join(folder, settings.quarantine.register), _join(folder, BASELINE_FILE)
        objects = git_objects(self.project.top, commit, [register, baseline])
        # What cannot be read allowed nothing, so all that replaces it counts as new.
        with contextlib.suppress(KeyError, Unjudged):
            same = self.project.is_file(path := settings.quarantine.register) and self.project.data(path)
            current = load_register(self.project)
            is_current = objects[register] == same and current.path == path
            gate.register = current if is_current else parse_register(path, objects[register])
        with contextlib.suppress(KeyError, Unjudged):
            gate.baseline = parse_baseline(objects[baseline])
