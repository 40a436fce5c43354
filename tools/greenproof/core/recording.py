"""Keeping the record of one run: which earlier runs it replaces, and what it wrote."""

import contextlib
import hashlib
import os
import platform
import posixpath
import shutil
import sys
from collections.abc import Iterable

from greenproof.core.evidence import Mode, Receipt, read_receipt, receipt_paths, run_folder, staleness
from greenproof.core.files import STATE_FOLDER
from greenproof.core.finding import Unjudged
from greenproof.core.project import Project

Stamps = dict[str, tuple[int, int, int]]
_REMEMBERED_RUNS = 100


def this_platform() -> str:
    python = "{} {}.{}".format(platform.python_implementation(), *sys.version_info)
    return f"{python} on {sys.platform} {platform.machine()}"


def ci_job() -> str | None:
    env = os.environ
    if job := env.get("GITHUB_JOB"):
        workflow = posixpath.basename(env.get("GITHUB_WORKFLOW_REF", "").partition("@")[0])
        return f"{workflow}:{job}" if workflow else job
    return (
        env.get("CI_JOB_NAME") or env.get("CIRCLE_JOB") or env.get("JOB_NAME" if "JENKINS_URL" in env else "")
    )


def command_key(project: Project, command: list[str], mode: Mode, shard: tuple[int, int] | None) -> str:
    """Equal for two runs only if the later can stand in for the earlier."""
    program = os.path.abspath(shutil.which(command[0]) or command[0]).removeprefix(str(project.root))
    where = (project.relative(os.getcwd()), this_platform(), os.environ.get("PYTEST_ADDOPTS", ""))
    return hashlib.sha256(ascii((program, command[1:], mode, shard, where)).encode()).hexdigest()[:16]


def clear_other_trees(project: Project, fresh: bool) -> list[Receipt]:
    """Remove the runs that are not about this tree, or all of them, and return the rest."""
    if fresh:
        shutil.rmtree(project.root / STATE_FOLDER / "runs", ignore_errors=True)
    runs = []
    for path in receipt_paths(project.root):
        try:
            runs.append(read_receipt(project, path))
        except Unjudged:
            shutil.rmtree(path.parent, ignore_errors=True)
    stale = [run for run in runs if run.rewritten or staleness(project, run, runs)]
    remove_runs(project, stale)
    return [run for run in runs if run not in stale]


def remove_runs(project: Project, runs: Iterable[Receipt]) -> None:
    for run in runs:
        shutil.rmtree(run_folder(project.root, run), ignore_errors=True)


def lineage(replaced: list[Receipt]) -> list[str]:
    return [name for run in replaced for name in (run.id, *run.replaces[:_REMEMBERED_RUNS])]


def stamps(project: Project, paths: Iterable[str]) -> Stamps:
    """What changes when a file is written, even with the content that it had."""
    found = {}
    for path in paths:
        with contextlib.suppress(OSError):
            status = os.stat(f"{project.root}/{path}")
            found[path] = (status.st_mtime_ns, status.st_ino, status.st_size)
    return found


def written(before: Stamps, after: Stamps) -> list[str]:
    return sorted(path for path in before.keys() | after.keys() if before.get(path) != after.get(path))
