"""Seeing a gate pass, and then fail once for each guardrail in use."""

import contextlib
import os
import re
import shlex
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from msgspec import Struct

from greenproof.adoption.plants import PLANTS, Plant
from greenproof.adoption.scratch import Scratch
from greenproof.core.finding import Unjudged
from greenproof.core.git import git
from greenproof.core.project import Project
from greenproof.guards.pipeline import judge_project

# These have something to guard in a project that has tests or settings, whatever today's report says.
_ALWAYS_PLANTED = ("offline", "quarantine", "policy")


class Trial(Struct, frozen=True):
    area: str  # empty for the first run, with nothing planted
    outcome: Literal["green", "red", "red for another reason", "not in use"]
    planted: str = ""
    output: str = ""


def _commit(top: Path, *, as_base: bool) -> None:
    git(top, "add", "--all")
    identity = ("-c", "user.name=greenproof", "-c", "user.email=greenproof@example.invalid")
    tree = git(top, "write-tree").decode().strip()
    parents = () if as_base else ("-p", "HEAD")
    commit = (
        git(top, *identity, "commit-tree", "--no-gpg-sign", *parents, "-m", "Proof", tree).decode().strip()
    )
    git(top, "update-ref", "--no-deref", "HEAD", commit)
    if as_base:  # whichever base the gate names, it now has today's settings
        listed = (
            git(top, "for-each-ref", "--format=%(refname)", "refs/heads", "refs/remotes").decode().split()
        )
        refs = {*listed, "refs/remotes/origin/proof"}
        updates = "".join(f"update {ref} {commit}\n" for ref in refs)
        git(top, "update-ref", "--no-deref", "--stdin", stdin=updates.encode())
        git(top, "symbolic-ref", "refs/remotes/origin/HEAD", "refs/remotes/origin/proof")


@contextlib.contextmanager
def _planted(project: Project, plant: Plant) -> Iterator[None]:
    paths = {project.root / name: data for name, data in plant.files.items()}
    if outside := [path for path in paths if not path.resolve().is_relative_to(project.top)]:
        raise Unjudged(
            f"{project.relative(outside[0])} leads out of the checkout, so nothing is planted there"
        )
    before = {path: path.read_bytes() for path in paths if path.exists()}
    if plant.committed:
        _commit(project.top, as_base=True)
    for path, data in paths.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
    if plant.committed:
        _commit(project.top, as_base=False)
    yield
    for path in paths:
        path.unlink()
    for path, data in before.items():
        path.write_bytes(data)


def trials(original: Project, command: list[str]) -> Iterator[Trial]:
    """Ends after the first when the gate does not pass as it is."""
    with tempfile.TemporaryDirectory(prefix="greenproof-", ignore_cleanup_errors=True) as folder:
        scratch = Scratch(original, Path(folder).resolve())
        cwd, argv = scratch.moved(os.getcwd()), list(map(scratch.moved, command))
        env = scratch.environment(original) | {"PWD": cwd}

        def run_gate() -> tuple[int, str]:
            try:
                done = subprocess.run(
                    argv, cwd=cwd, env=env, input=b"", stdout=subprocess.PIPE, stderr=subprocess.STDOUT
                )
            except OSError as error:
                raise Unjudged(f"cannot start {shlex.quote(command[0])}: {error.strerror}") from None
            return done.returncode, done.stdout.decode(errors="replace")

        code, output = run_gate()
        yield Trial("", "red" if code else "green", output=output)
        if code:
            return
        project = Project(cwd)
        areas = judge_project(project, PLANTS).areas
        in_use = [area for area in PLANTS if area in _ALWAYS_PLANTED or areas[area].judgement.applicable]
        plants = {area: PLANTS[area](project, areas[area].judgement) for area in in_use}
        for area in PLANTS:
            if (plant := plants.get(area)) is None:
                yield Trial(area, "not in use")
                continue
            with _planted(project, plant):
                code, output = run_gate()
            if not code:
                yield Trial(area, "green", plant.what, output)
            else:
                yield Trial(
                    area,
                    "red" if re.search(plant.reason, output) else "red for another reason",
                    plant.what,
                    output,
                )
