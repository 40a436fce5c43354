"""The child process that runs jq filters: a request a line on standard input, and an answer a line."""

import contextlib
import functools
import json
import sys
from typing import Any

MAX_RESULTS = 100_000
MAX_MEMORY = 1 << 30


def main() -> None:
    sys.path.append(sys.argv[1])
    import jq

    with contextlib.suppress(ImportError, ValueError, OSError):
        import resource

        resource.setrlimit(resource.RLIMIT_AS, (MAX_MEMORY, MAX_MEMORY))
    compiled = functools.cache(jq.compile)
    for line in sys.stdin:
        program, value = json.loads(line)
        results: list[Any] = []
        try:
            for result in compiled(program).input_text(json.dumps(value)):
                results.append(result)
                if len(results) > MAX_RESULTS:
                    raise ValueError
        except ValueError:
            print("null", flush=True)
        else:
            print(json.dumps(results), flush=True)


if __name__ == "__main__":
    main()
