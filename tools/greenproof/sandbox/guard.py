"""One guarded run, as the process that sets it up and gives the verdict sees it."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping

from greenproof.core.finding import Unjudged
from greenproof.core.project import Project
from greenproof.core.settings.offline import parse_allowed_host
from greenproof.sandbox import ledger, processes
from greenproof.sandbox.credentials import env_files
from greenproof.sandbox.credentials.assignments import assignments
from greenproof.sandbox.credentials.home import make_home
from greenproof.sandbox.credentials.variables import kept_variables
from greenproof.sandbox.messages import FIXES, printable, say, shortened
from greenproof.sandbox.network import nearby
from greenproof.sandbox.plan import FOLDERS_FILE, GUARD_VARIABLE, PERIODS_FOLDER, Plan
from greenproof.sandbox.writes import compare
from greenproof.sandbox.writes.allowed import within

STARTUP_FOLDER = os.path.join(os.path.dirname(__file__), "startup")
_CACHE_VARIABLES = ("PYTHONPYCACHEPREFIX", "UV_CACHE_DIR", "TOX_WORK_DIR")


def with_startup(variables: Mapping[str, str]) -> dict[str, str]:
    """The environment in which each Python runs our `sitecustomize`."""
    paths = [STARTUP_FOLDER, *variables.get("PYTHONPATH", "").split(os.pathsep)]
    return {**variables, "PYTHONPATH": os.pathsep.join(dict.fromkeys(filter(None, paths)))}


def _writable(project: Project, root: str, top: str) -> Iterator[str]:
    paths = list(project.settings.offline.allow_writes)
    for metric in project.settings.hygiene.metric:  # with the drafts that are renamed onto it
        drafts = (os.path.join(os.path.dirname(metric.file), name) for name in ("*.tmp", "tmp????????"))
        paths += [metric.file, *drafts]
    for path in paths:
        absolute = os.path.normpath(os.path.join(root, path))
        yield "**" if absolute == top else within(top, absolute) or ""
    for folder in filter(None, [tempfile.gettempdir(), *map(os.environ.get, _CACHE_VARIABLES)]):
        yield within(top, os.path.realpath(folder)) or ""


def _is_ci() -> bool:
    return os.environ.get("CI", "").lower() not in ("", "0", "false")


class Guard:
    def __init__(self, project: Project, variables: Mapping[str, str]) -> None:
        root = os.path.realpath(project.root)
        top = os.path.realpath(project.top) if project.in_git else root
        writable = list(filter(None, _writable(project, root, top)))
        self._before: compare.Snapshot | None = None
        with contextlib.suppress(compare.TooManyFiles):
            self._before = compare.take_snapshot(top, writable)
        offline = project.settings.offline
        listed = list(self._before or ())
        if self._before is None or offline.allow_writes:  # some folders were left out
            listed += env_files.near_the_top(top, root)
        hidden = env_files.untracked_env_files(top, listed)
        kept = kept_variables(os.environ, offline.keep_env)
        offered = {name for name, value in (*os.environ.items(), *assignments(hidden)) if value}
        try:
            folder = os.path.realpath(tempfile.mkdtemp(prefix="greenproof-"))
            self.environment: dict[str, str] = (
                kept | make_home(os.path.join(folder, "home"), offline.keep_home) | {**variables}
            )
            self.plan = Plan(
                folder=folder,
                root=root,
                tree=top,
                hosts=[*map(parse_allowed_host, offline.allow_hosts), *nearby.docker_hosts(kept)],
                proxy_ports=nearby.proxy_ports(os.environ),
                keep_env=offline.keep_env,
                removed=sorted(offered - self.environment.keys()),
                hidden_files=hidden,
                writable=list(filter(None, [*writable, within(top, folder)])),
                is_alone=_is_ci() and not processes.others_work_in(top),
            )
            self._lay_out()
        except OSError as error:
            raise Unjudged(f"the guard's temporary folder cannot be set up: {error}") from None

    def _lay_out(self) -> None:
        self.plan.save()
        os.mkdir(self.plan.path(PERIODS_FOLDER))
        open(ledger.ledger_path(self.plan), "xb").close()
        self._reader = ledger.Reader(self.plan)
        self._entries: list[ledger.Entry] = []
        with open(self.plan.path(FOLDERS_FILE), "wb") as file:
            file.write(os.fsencode("\0".join(compare.folders(self.plan.tree, self._before or {}))))
        self.environment = with_startup(self.environment) | {GUARD_VARIABLE: self.plan.folder}

    def announce(self, obstacle: str | None) -> None:
        """Say which level the run got. `obstacle` kept the kernel layer from starting."""
        if obstacle is None:
            say("isolation: kernel")
        else:
            say(
                f"isolation: python (no kernel layer: {obstacle}). Connections made by C extensions, "
                "or by child programs other than Python, are neither blocked nor seen"
            )

    def _changes(self) -> list[compare.Change]:
        if self._before is not None:
            with contextlib.suppress(compare.TooManyFiles):
                return compare.find_changes(self.plan, self._before, self._entries)
        say(
            f"warning: the tree has over {compare.MAX_FILES:,} files, so writes by child programs were not "
            "looked for; list its large folders in allow-writes"
        )
        return []

    def _relative(self, path: str) -> str:
        return os.path.relpath(os.path.join(self.plan.tree, path), self.plan.root).replace(os.sep, "/")

    def _findings(self) -> list[tuple[str, str]]:
        """The kind and the text of each breach."""
        self._entries += self._reader.take()
        tests = {entry.offset: entry.subject for entry in self._entries if entry.kind == "blamed"}
        outside = "outside any test: " if "pytest" in ledger.subjects(self._entries, "session") else ""
        found: list[tuple[str, str]] = [
            (
                entry.kind,
                f"{tests[entry.offset]}: {entry.text}" if entry.offset in tests else outside + entry.text,
            )
            for entry in ledger.open_breaches(self._entries)
        ]
        changes = self._changes()
        for line in shortened([f"{self._relative(c.path)} was {c.verb}" for c in changes if not c.suspect]):
            say(f"warning: {line} during the run, by another program or by C code")
        return found + [
            ("write", f"{c.suspect} {c.verb} {self._relative(c.path)}") for c in changes if c.suspect
        ]

    def conclude(self) -> list[str]:
        """Print and return what broke isolation."""
        try:
            findings = self._findings()
        except FileNotFoundError:
            findings = [("write", "the run deleted the guard's temporary folder, so nothing is known")]
        lines = shortened([printable(text) for _, text in findings])
        for line in lines:
            say(f"error: {line}")
        for kind in dict(findings):
            say(f"the run broke isolation and fails; {FIXES[kind]}")
        return lines

    def close(self) -> None:
        self._reader.close()
        shutil.rmtree(self.plan.folder, ignore_errors=True)
