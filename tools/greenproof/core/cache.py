"""Per-file results kept between runs, and worked out on all cores when there are many."""

import contextlib
import functools
import gc
import hashlib
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import msgspec

import greenproof
from greenproof.core.files import STATE_FOLDER, state_folder, write_atomically
from greenproof.core.finding import Problem, Unjudged

R = TypeVar("R")
Job = tuple[Any, ...]


def _digest(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()[:16]


@functools.cache
def _code_stamp() -> bytes:
    """Changes with our code, as installs from a git URL differ under one version number."""
    walk = os.walk(os.path.dirname(greenproof.__file__))
    stats = (
        os.stat(f"{folder}/{name}") for folder, _, names in walk for name in names if name.endswith(".py")
    )
    return repr((sys.version, sorted((s.st_mtime_ns, s.st_size) for s in stats))).encode()


def _load(path: Path, salt: bytes, result_type: Any) -> dict[bytes, Any]:
    with contextlib.suppress(OSError, msgspec.MsgspecError):
        data = path.read_bytes()
        if data[:16] == _digest(salt + data[16:]):
            return msgspec.msgpack.decode(data[16:], type=dict[bytes, result_type])
    return {}


def _store(root: Path, name: str, salt: bytes, results: dict[bytes, Any]) -> None:
    # A read-only checkout, or a result that is not valid Unicode, only goes without a cache.
    with contextlib.suppress(Unjudged, UnicodeEncodeError):
        data = msgspec.msgpack.encode(results)
        write_atomically(state_folder(root, "cache") / name, _digest(salt + data) + data)


def _attempt(compute: Callable[..., R], job: Job) -> R | Problem:
    try:
        return compute(*job)
    except Unjudged as error:
        return error.problem


def _compute_all(compute: Callable[..., R], jobs: list[Job], parallel: bool) -> Iterator[R | Problem]:
    attempt = functools.partial(_attempt, compute)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if not parallel or min(cores, len(jobs)) < 2:
        yield from map(attempt, jobs)
        return
    import multiprocessing
    from concurrent.futures import ProcessPoolExecutor

    context = multiprocessing.get_context("fork" if sys.platform == "linux" else None)
    with ProcessPoolExecutor(min(cores, len(jobs), 8), context, initializer=gc.freeze) as pool:
        yield from pool.map(attempt, jobs, chunksize=max(1, len(jobs) // (cores * 16)))


def cached_map(
    root: Path,
    name: str,
    compute: Callable[..., R],
    jobs: Iterable[Job],
    result_type: Any,
    *,
    salt: str = "",
    pool_bytes: int = 400_000,
    fresh: Callable[[R], bool] = lambda _: True,
) -> list[R | Problem]:
    """`compute(*job)` for each job, such as `(path, data)`, or the problem that it raised.

    A result may depend only on its job and on `salt`, or `fresh` must say whether a kept one still
    holds. A process pool starts when the `bytes` in the jobs that missed the cache add up to
    `pool_bytes`. A damaged cache is dropped.
    """
    stamp = _code_stamp() + ascii(salt).encode()
    known = _load(root / STATE_FOLDER / "cache" / name, stamp, result_type)
    keys, missed, size = [], {}, 0
    for job in jobs:
        parts = [part if isinstance(part, bytes) else ascii(part).encode() for part in job]
        keys.append(key := b"".join(map(_digest, parts)))
        if key not in known or not fresh(known[key]):
            missed[key] = job
            size += sum(len(part) for part in job if isinstance(part, bytes))
    known.update(zip(missed, _compute_all(compute, list(missed.values()), size >= pool_bytes), strict=True))
    if any(not isinstance(known[key], Problem) for key in missed):
        _store(root, name, stamp, {key: known[key] for key in keys if not isinstance(known[key], Problem)})
    return [known[key] for key in keys]
