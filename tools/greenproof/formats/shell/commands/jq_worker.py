"""The child process that runs jq filters: each line is a time limit and a request, and gets an answer."""

import contextlib
import faulthandler
import functools
import itertools
import json
import sys
from typing import Any

MAX_RESULTS = 100_000
MAX_MEMORY = 1 << 30
MAX_CPU_SECONDS = 120  # so that it ends even if its parent is killed


@functools.cache
def _compiled(program: str) -> Any:
    import jq

    return jq.compile(program)


def answer(request: str) -> str:
    """The results as a list, or null for a program that jq refuses or that gives too many."""
    program, value = json.loads(request)
    with contextlib.suppress(ValueError):
        results = list(itertools.islice(_compiled(program).input_text(json.dumps(value)), MAX_RESULTS + 1))
        return json.dumps(results if len(results) <= MAX_RESULTS else None)
    return "null"


if __name__ == "__main__":
    sys.path.append(sys.argv[1])
    with contextlib.suppress(ImportError, ValueError, OSError):
        import resource

        resource.setrlimit(resource.RLIMIT_CPU, (MAX_CPU_SECONDS, MAX_CPU_SECONDS))
        resource.setrlimit(resource.RLIMIT_AS, (MAX_MEMORY, MAX_MEMORY))
    for line in sys.stdin:
        seconds, request = line.split(" ", 1)
        faulthandler.dump_traceback_later(float(seconds), exit=True)  # which works while jq is busy too
        results = answer(request)
        faulthandler.cancel_dump_traceback_later()
        print(results, flush=True)
