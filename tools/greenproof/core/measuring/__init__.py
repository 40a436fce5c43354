"""Measuring coverage in every Python process of a run.

coverage.py's start-up hook reads our settings from the environment, and they name this package as a
coverage.py plugin. So every child imports it, and it imports next to nothing.
"""

import contextlib
import os
import sys
from collections.abc import Iterator
from typing import Any

CONFIG_VARIABLE = "COVERAGE_PROCESS_CONFIG"  # coverage.py prefers it to COVERAGE_PROCESS_START
THEIR_CONFIG_VARIABLE = "COVERAGE_PROCESS_GREENPROOF_GUEST"  # what the project's own tool put there
CONFIG_FILE = "measuring"  # in the run's folder, for a pytest that did not inherit the variable
_OVERRIDES = ("COVERAGE_FORCE_CONFIG", "COVERAGE_FILE", "COVERAGE_CORE", "COVERAGE_DEBUG")

# What this process measures for: the plugin's options. Empty outside a run.
scope: dict[str, Any] = {}


@contextlib.contextmanager
def without_overrides() -> Iterator[None]:
    """These variables apply to a `Coverage` even with `config_file=False`."""
    hidden = {name: os.environ.pop(name) for name in _OVERRIDES if name in os.environ}
    try:
        yield
    finally:
        os.environ.update(hidden)


def import_coverage() -> None:
    """Load the library, even if a project's own `coverage.py` comes first on the path."""

    def shadows(folder: str) -> bool:
        module = os.path.join(folder, "coverage")
        is_there = os.path.exists(f"{module}.py") or os.path.exists(f"{module}/__init__.py")
        return is_there and not os.path.exists(f"{module}/sqldata.py")

    if "coverage" not in sys.modules:
        path, sys.path = sys.path, [folder for folder in sys.path if not shadows(folder)]
        try:
            import coverage  # noqa: F401
        finally:
            sys.path = path


def coverage_init(registry: Any, options: dict[str, Any]) -> None:
    if not scope:
        from greenproof.core.measuring.process import Measurement

        scope.update(options)
        registry.add_configurer(Measurement().install())
