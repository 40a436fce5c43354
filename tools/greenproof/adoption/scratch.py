"""A copy of a checkout in which a gate can run without reaching the original."""

import os
import re
import shutil
import sys
from pathlib import Path

from greenproof.core.finding import Unjudged
from greenproof.core.git import HOOK_VARIABLES, git, git_answer
from greenproof.core.listing import GENERATED_FOLDERS, is_environment
from greenproof.core.project import Project

# The files of a Python environment that can spell out where it, or an editable project, lives.
_ENVIRONMENT_FILES = ("pyvenv.cfg", "bin/*", "Scripts/*.bat")
_SITE_FILES = (
    "*.pth",
    "__editable__*.py",
    "_editable_impl_*.py",
    "*.egg-link",
    "*.dist-info/direct_url.json",
)


class Scratch:
    def __init__(self, project: Project, folder: Path) -> None:
        self._original = project.top
        self.top = folder / (project.top.name or "project")
        self._environments: list[Path] = []
        try:
            self._copy(project.top, self.top)
            for sibling in project.top.parent.iterdir():  # settings may name `../back/compose.yaml`
                if sibling != project.top and not folder.is_relative_to(sibling):
                    (folder / sibling.name).symlink_to(sibling)
            for environment in self._environments:
                self._repoint(environment)
        except OSError as error:
            raise Unjudged(f"the scratch copy cannot be made: {error}") from None
        if project.in_git:
            self._copy_history()

    def moved(self, text: str) -> str:
        """The text with each path into the checkout leading into the copy."""
        pattern = rf"{re.escape(str(self._original))}(?![\w.-])"
        return re.sub(pattern, lambda _: str(self.top), text)

    def _copy(self, source: Path, target: Path) -> None:
        target.mkdir()
        if is_environment(source):
            self._environments.append(target)
        for entry in os.scandir(source):
            copy = target / entry.name
            if entry.name in GENERATED_FOLDERS - {"node_modules"} or self.top.is_relative_to(entry.path):
                continue
            if entry.is_symlink():
                copy.symlink_to(self.moved(os.readlink(entry)))
            elif entry.is_dir():
                self._copy(Path(entry), copy)
            elif entry.is_file():
                shutil.copy2(entry, copy)

    def _repoint(self, environment: Path) -> None:
        site_patterns = [
            f"[Ll]ib/{python}site-packages/{name}" for python in ("", "*/") for name in _SITE_FILES
        ]
        for pattern in (*_ENVIRONMENT_FILES, *site_patterns):
            for path in environment.glob(pattern):
                if path.is_file() and not path.is_symlink() and b"\0" not in (data := path.read_bytes()):
                    status = path.stat()
                    path.write_bytes(os.fsencode(self.moved(os.fsdecode(data))))
                    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))  # or make would rebuild

    def _copy_history(self) -> None:
        """A repository of its own, with the same refs and index, and no remote to push to."""
        git(
            self.top,
            "clone",
            "--quiet",
            "--mirror",
            "--no-hardlinks",
            "--template=",
            str(self._original),
            ".git",
        )
        git(self.top, "config", "core.bare", "false")
        git(self.top, "config", "--remove-section", "remote.origin")
        if default := git_answer(self._original, "symbolic-ref", "--quiet", "refs/remotes/origin/HEAD"):
            git(self.top, "symbolic-ref", "refs/remotes/origin/HEAD", default)
        git(self.top, "update-index", "-z", "--index-info", stdin=git(self._original, "ls-files", "-sz"))
        exclude = self._original / (
            git_answer(self._original, "rev-parse", "--git-path", "info/exclude") or ""
        )
        if exclude.is_file():
            (self.top / ".git/info").mkdir(exist_ok=True)
            shutil.copy(exclude, self.top / ".git/info/exclude")

    def environment(self, project: Project) -> dict[str, str]:
        left_out = (*HOOK_VARIABLES, "GITHUB_STEP_SUMMARY", "FORCE_COLOR")
        env = {name: self.moved(value) for name, value in os.environ.items() if name not in left_out}
        if not Path(sys.prefix).is_relative_to(self._original):
            # An environment elsewhere has the original installed as editable, so the copy must come first.
            installed = [path for path in sys.path if path and self.moved(path) != path]
            roots = [*map(self.moved, installed), self.moved(str(project.root))]
            env["PYTHONPATH"] = os.pathsep.join(filter(None, [env.get("PYTHONPATH"), *roots]))
        return env
