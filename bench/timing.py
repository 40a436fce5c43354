"""Timing commands side by side. Each script in this folder prints its rows with these."""

import os
import resource
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

ENV = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
ENV["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{ENV['PATH']}"


@dataclass
class Command:
    line: str  # for a shell
    cwd: Path
    before: Callable[[], object] = lambda: None  # untimed, such as dropping a cache
    codes: tuple[int, ...] = (0, 1)  # any other exit code means that the work was not done


@dataclass
class Timing:
    seconds: float  # median wall time
    megabytes: float  # peak resident size of the largest process

    def __str__(self) -> str:
        return f"{self.seconds:.3f} s, {self.megabytes:.0f} MB"


def _once(command: Command) -> tuple[float, resource.struct_rusage]:
    command.before()
    quiet = subprocess.DEVNULL
    started = time.perf_counter()
    process = subprocess.Popen(command.line, shell=True, cwd=command.cwd, env=ENV, stdout=quiet, stderr=quiet)
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - started
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode not in command.codes:
        sys.exit(f"`{command.line}` exited {process.returncode} in {command.cwd}")
    return seconds, usage


def side_by_side(*commands: Command, rounds: int = 5) -> list[Timing]:
    """Take turns, after one round to warm up, so that a busy machine slows all alike."""
    samples = [[_once(command) for command in commands] for _ in range(rounds + 1)][1:]
    return [
        Timing(statistics.median(s for s, _ in column), max(usage.ru_maxrss for _, usage in column) / 1024)
        for column in zip(*samples, strict=True)
    ]


def row(what: str, ours: Timing, peer: str = "", theirs: Timing | None = None) -> None:
    versus = f" | {peer}: {theirs} | ours/theirs {ours.seconds / theirs.seconds:.2f}" if theirs else ""
    print(f"{what}: {ours}{versus}", flush=True)


def drop_cache(root: Path) -> None:
    shutil.rmtree(root / ".greenproof" / "cache", ignore_errors=True)


def corpus(name: str) -> Path | None:
    """A public checkout under $BENCH_CORPUS. docs/benchmarks.md lists them."""
    folder = Path(os.environ.get("BENCH_CORPUS", ".tools/corpus"), name).resolve()
    if not folder.is_dir():
        print(f"not measured: {folder} is missing")
        return None
    return folder
