"""Keeping one process's measurement whole: beside other measurements, and however the process ends."""

import contextlib
import functools
import os
import sys
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

from coverage import Coverage, CoverageData, CoveragePlugin

from greenproof.core.measuring import (
    CONFIG_VARIABLE,
    THEIR_CONFIG_VARIABLE,
    scope,
    sigterm,
    without_overrides,
)
from greenproof.core.measuring.guest import Guest
from greenproof.core.measuring.patterns import literal

# A guest's own tracer sees nothing, so it would give these wrongly.
EMPTY_WARNINGS = ["no-data-collected", "module-not-measured", "module-not-imported", "module-not-python"]


def _concurrency() -> list[str]:
    """Greenlets, as under SQLAlchemy's asyncio layer, confuse a tracer that is not told of them."""
    return ["thread", "greenlet"] if find_spec("greenlet") else ["thread"]


def _their_process_config() -> str | None:
    """What coverage.py would have started in this process, had our variable not come first."""
    serialized = os.environ.get(THEIR_CONFIG_VARIABLE)
    return f":data:{serialized}" if serialized else os.environ.get("COVERAGE_PROCESS_START")


def _wrap(owner: object, name: str, around: Callable[..., Any]) -> None:
    original = getattr(owner, name)
    setattr(owner, name, functools.wraps(original)(lambda *args, **kwargs: around(original, *args, **kwargs)))


class Measurement(CoveragePlugin):
    def __init__(self) -> None:
        self.ours: list[Coverage] = []  # the one that start-up began, then a stand-in for each guest
        self.guests: dict[Coverage, tuple[Guest, Coverage]] = {}
        self.inherited: Guest | None = None

    def configure(self, config: Any) -> None:
        if sys.version_info < (3, 14):  # from then on the default tracer needs no telling
            config.set_option("run:concurrency", _concurrency())

    def install(self) -> "Measurement":
        if their_config := _their_process_config():
            with contextlib.suppress(Exception):  # their fault must not end our measurement
                self.inherited = Guest(Coverage(config_file=their_config))
        _wrap(Coverage, "start", self._start)
        _wrap(Coverage, "stop", self._stop)
        _wrap(Coverage, "save", self._save)
        _wrap(Coverage, "switch_context", self._switch_context)
        _wrap(Coverage, "current", self._current)
        for name in ("_exit", "execv", "execve"):
            _wrap(os, name, self._leave)
        sigterm.call_first(self.save)
        return self

    def _find_ours(self) -> list[Coverage]:
        """The start-up measurement, which had not begun when we were loaded."""
        if not self.ours and (current := Coverage.current()):
            self.ours.append(current)
        return self.ours

    def _stand_in(self, guest: Guest) -> Coverage:
        folders = [guest.cwd, *scope["folders"], *guest.folders]
        with without_overrides():
            stand_in = Coverage(
                os.path.join(scope["data"], "data"),
                data_suffix=True,
                config_file=False,
                branch=True,
                source_dirs=[folder for folder in dict.fromkeys(folders) if os.path.isdir(folder)],
                source_pkgs=[*scope["packages"], *guest.packages],
                concurrency=_concurrency(),
            )
        stand_in.set_option("run:core", "ctrace")  # the one that keeps contexts
        stand_in.set_option("run:dynamic_context", guest.option("dynamic_context"))
        stand_in.set_option("run:disable_warnings", [*EMPTY_WARNINGS, "no-ctracer", "trace-changed"])
        return stand_in

    def _start(self, start: Callable[[Coverage], None], coverage: Coverage) -> None:
        if coverage in self._find_ours() or coverage in self.guests:
            return start(coverage)
        env, config = os.environ, os.environ.get(CONFIG_VARIABLE)
        omit: Any = coverage.get_option("run:omit")  # its tracer runs for a moment, in this file
        coverage.set_option("run:omit", [*(omit or ()), f"{literal(os.path.dirname(__file__))}/*"])
        start(coverage)
        if config and env[CONFIG_VARIABLE] != config:  # `patch = subprocess`
            env[THEIR_CONFIG_VARIABLE], env[CONFIG_VARIABLE] = env[CONFIG_VARIABLE], config
        guest = Guest(coverage)
        coverage.set_option("run:disable_warnings", [*guest.option("disable_warnings"), *EMPTY_WARNINGS])
        with sigterm.put_off():
            stand_in = self._stand_in(guest)
            self.guests[coverage] = (guest, stand_in)
            self.ours.append(stand_in)
            return start(stand_in)

    @sigterm.put_off()
    def _stop(self, stop: Callable[[Coverage], None], coverage: Coverage) -> None:
        ours = self._find_ours()
        if pair := self.guests.pop(coverage, None):
            guest, stand_in = pair
            stop(stand_in)
            stop(coverage)
            guest.feed(stand_in.get_data(), coverage.get_data())
            return
        stop(coverage)
        if coverage in ours[:1]:
            self.save()  # coverage.py does not, once the process has made any other `Coverage`

    @sigterm.put_off()
    def _save(self, save: Callable[[Coverage], None], coverage: Coverage) -> None:
        if pair := self.guests.get(coverage):
            pair[0].feed(pair[1].get_data(), coverage.get_data())
        save(coverage)

    def _current(self, current: Callable[[], Coverage | None], *_: object) -> Coverage | None:
        top = current()
        return next((guest for guest, (_, stand_in) in self.guests.items() if stand_in is top), top)

    def _switch_context(self, switch: Callable[[Coverage, str], Any], coverage: Coverage, name: str) -> Any:
        return switch(self.guests[coverage][1] if coverage in self.guests else coverage, name)

    def _write(self, coverage: Coverage) -> None:
        data = coverage.get_data()
        if guest := self.inherited:
            guest.feed(data, CoverageData(os.path.join(guest.cwd, guest.option("data_file")), suffix=True))

    @sigterm.put_off()
    def save(self) -> None:
        for coverage in self._find_ours():
            with contextlib.suppress(Exception):  # the run may be over, and its folder gone
                self._write(coverage)

    def _leave(self, leave: Callable[..., None], *args: Any, **kwargs: Any) -> None:
        self.save()
        leave(*args, **kwargs)
