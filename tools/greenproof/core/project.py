"""The project being judged: its root, settings, files and base."""

import copy
import functools
import os
import posixpath
from collections.abc import Callable, Hashable
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar

from greenproof.core import clock, locate
from greenproof.core.base import Base, find_base
from greenproof.core.files import decode, read_bytes
from greenproof.core.finding import Place, Unjudged
from greenproof.core.listing import checkout_files, walk_files
from greenproof.core.settings import Settings
from greenproof.core.settings.load import SettingsFile, load_settings

P = ParamSpec("P")
T = TypeVar("T")


class Project:
    """Paths are relative to `root`, with forward slashes, and may start with `../`."""

    def __init__(
        self,
        start: str | Path = ".",
        *,
        static: bool = False,
        base: str | None = None,
        root: Path | None = None,
    ) -> None:
        self.root = root or Path(locate.project_root(os.fspath(start)))
        top = locate.checkout_top(os.fspath(self.root))
        self.in_git = top is not None
        self.top = Path(top) if top else self._folder_with_workflows()
        self.static = static
        self.today = clock.today()
        self.settings_file: SettingsFile = load_settings(self.root)
        self.settings: Settings = self.settings_file.settings
        self._asked_base = base
        self._remembered: dict[Hashable, Any] = {}

    def _folder_with_workflows(self) -> Path:
        return next((f for f in (self.root, *self.root.parents) if (f / ".github").is_dir()), self.root)

    @functools.cached_property
    def base(self) -> Base | None:
        return find_base(self.top if self.in_git else None, self._asked_base)

    @functools.cached_property
    def all_files(self) -> list[str]:
        """Sorted, nested projects included."""
        return checkout_files(self.root, self.top) if self.in_git else walk_files(self.root)

    @functools.cached_property
    def nested_projects(self) -> list[str]:
        """Folders below the root that have greenproof settings, and so are judged on their own."""
        names = (f"/{locate.SETTINGS_FILE}", f"/{locate.PYPROJECT}")
        folders = {posixpath.dirname(path) for path in self.all_files if path.endswith(names)}
        return sorted(folder for folder in folders if locate.settings_files(f"{self.root}/{folder}"))

    @functools.cached_property
    def files(self) -> list[str]:
        """Sorted, without nested projects."""
        nested = tuple(f"{folder}/" for folder in self.nested_projects)
        return [path for path in self.all_files if not path.startswith(nested)]

    def with_settings(self, settings: Settings) -> "Project":
        """The same files, as other settings would have them judged."""
        other = copy.copy(self)
        other.settings, other._remembered = settings, {}
        return other

    def relative(self, path: str | Path) -> str:
        """The project's name for an absolute path, such as `project.top / ".github"`."""
        return os.path.relpath(path, self.root).replace(os.sep, "/")

    def is_file(self, path: str) -> bool:
        return os.path.isfile(os.path.join(self.root, path))

    def data(self, path: str) -> bytes:
        return read_bytes(self.root, path)

    def text(self, path: str) -> str:
        return decode(path, self.data(path))

    def setting_place(self, *keys: str | int) -> Place:
        """Where a setting is written, as in `setting_place("coverage", "exempt", 0)`."""
        return self.settings_file.place(*keys)


def once(function: Callable[Concatenate[Project, P], T]) -> Callable[Concatenate[Project, P], T]:
    """Remember the result, or the `Unjudged`, for each project, so that a file is parsed once."""

    def remembering(project: Project, /, *args: P.args, **kwargs: P.kwargs) -> T:
        key = (function, args, tuple(kwargs.items()))
        if key not in project._remembered:
            try:
                project._remembered[key] = function(project, *args, **kwargs)
            except Unjudged as error:
                project._remembered[key] = error
        result: T = project._remembered[key]
        if isinstance(result, Unjudged):
            raise result
        return result

    functools.update_wrapper(remembering, function)
    return remembering
