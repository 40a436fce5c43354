"""The variables that the hidden `.env*` files would set. Only the standard library is needed."""

import os
import re
from collections.abc import Iterable, Iterator
from io import FileIO

from greenproof.sandbox.credentials.variables import is_kept
from greenproof.sandbox.plan import Plan

_ASSIGNMENT = re.compile(r"^[ \t]*(?:export[ \t]+)?'?([A-Za-z_]\w*)'?[ \t]*=[ \t]*(.*)", re.MULTILINE)
_EMPTY = ("", '""', "''")


def assignments(paths: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Each name that has a value, with the rest of its line."""
    for path in filter(os.path.isfile, paths):  # a password manager may serve it through a pipe
        try:
            with FileIO(path) as file:  # `open` may be the Python layer's, which hides the file
                text = file.read(1 << 20).decode("utf-8-sig", errors="replace").replace("\r", "\n")
        except OSError:
            continue
        yield from ((name, rest) for name, rest in _ASSIGNMENT.findall(text) if rest.strip() not in _EMPTY)


def drop_refilled_variables(plan: Plan) -> None:
    """make's `include .env` and `uv run --env-file` read the file where the Python layer cannot."""
    for name, line in assignments(plan.hidden_files):
        value = os.environ.get(name, "")
        is_computed = "$" in line or "\\" in line
        if (
            value
            and (is_computed or value.splitlines()[0] in line)
            and not is_kept(name, value, plan.keep_env)
        ):
            del os.environ[name]
