"""Seeding and a shifted clock, inside a pytest process that `diagnose` or a repro command started."""

import datetime
import gc
import os
import random
import sys
import time
from collections.abc import Callable
from types import ModuleType
from typing import Any

_MONOTONIC_NS = time.monotonic_ns


def _replace_everywhere(old: object, new: object) -> None:
    """Also where `from time import time` has bound it. pytest keeps the real one for its durations."""
    for name, module in list(sys.modules.items()):
        if issubclass(type(module), ModuleType) and not name.startswith(("_pytest", "greenproof")):
            namespace = object.__getattribute__(module, "__dict__")  # without waking a lazy module
            namespace.update({key: new for key, value in list(namespace.items()) if value is old})


def _replace_class_method(cls: type, name: str, function: Callable[..., object]) -> None:
    """In the built-in class itself, so that no subclass upsets `isinstance`, pickling or C extensions."""
    import ctypes

    gc.get_referents(vars(cls))[0][name] = classmethod(function)
    ctypes.pythonapi.PyType_Modified(ctypes.py_object(cls))


class Clock:
    """The first reading is exactly the chosen instant, and from then on it ticks as usual."""

    def __init__(self, on_read: Callable[[], None]) -> None:
        self.start_ns, self.on_read = 0, on_read
        self.first_read: int | None = None

    def time_ns(self) -> int:
        self.on_read()
        if self.first_read is None:
            self.first_read = _MONOTONIC_NS()
            return self.start_ns
        return self.start_ns + _MONOTONIC_NS() - self.first_read

    def time(self) -> float:
        return self.time_ns() / 1e9

    def install(self) -> None:
        localtime, gmtime, strftime, ctime = time.localtime, time.gmtime, time.strftime, time.ctime

        def at(seconds: float | None) -> float:
            return self.time() if seconds is None else seconds

        replacements: dict[Any, Callable[..., object]] = {
            time.time: self.time,
            time.time_ns: self.time_ns,
            localtime: lambda seconds=None: localtime(at(seconds)),
            gmtime: lambda seconds=None: gmtime(at(seconds)),
            ctime: lambda seconds=None: ctime(at(seconds)),
            strftime: lambda text, moment=None: strftime(text, moment or localtime(self.time())),
        }
        for old, new in replacements.items():
            _replace_everywhere(old, staticmethod(new))  # like a built-in, it does not bind in a class
        _replace_class_method(datetime.date, "today", lambda cls: cls.fromtimestamp(self.time()))
        _replace_class_method(
            datetime.datetime, "now", lambda cls, tz=None: cls.fromtimestamp(self.time(), tz)
        )
        _replace_class_method(
            datetime.datetime,
            "utcnow",
            lambda cls: cls.fromtimestamp(self.time(), datetime.UTC).replace(tzinfo=None),
        )


def _random_state() -> object:
    numpy = sys.modules.get("numpy.random")
    return random.getstate(), numpy and repr([list(numpy.get_state()[1][:4]), numpy.get_state()[2]])


class Knobs:
    def __init__(self, processes: int, threads: int) -> None:
        self.processes, self.threads = processes, threads
        self._used: set[str] = set()
        self._clock: Clock | None = None
        self._seeds: random.Random | None = None
        self._state: object = None

    def used(self) -> list[str]:
        """Which of `random` and `clock` were read since they were last set."""
        return sorted(self._used | ({"random"} if _random_state() != self._state else set()))

    def _seed_new_generators(self) -> None:
        """`random.Random()` takes its seed from the system, where no repro command could reach it."""
        seed = random.Random.seed

        def seed_from_ours(generator: random.Random, a: Any = None, version: int = 2) -> None:
            caller = sys._getframe(2).f_globals.get("__name__") if a is None else None
            if a is None and self._seeds and caller != "tempfile":
                self._used.add("random")
                a = self._seeds.getrandbits(64)
            seed(generator, a, version)

        setattr(random.Random, "seed", seed_from_ours)  # noqa: B010

    def seed(self, seed: int | None) -> None:
        if seed is None:
            return
        if self._seeds is None:
            self._seed_new_generators()
        self._seeds = random.Random(seed)
        random.seed(seed)
        if numpy := sys.modules.get("numpy.random"):
            numpy.seed(seed % 2**32)
        self._state = _random_state()
        self._used.clear()

    def set_clock(self, instant: str | None) -> None:
        if not instant:
            return
        if self._clock is None:
            self._clock = Clock(lambda: self._used.add("clock"))
            self._clock.install()
        moment = datetime.datetime.fromisoformat(instant)
        self._clock.start_ns, self._clock.first_read = round(moment.timestamp() * 1e6) * 1000, None

    def set_zone(self, zone: str) -> None:
        if zone:
            os.environ["TZ"] = zone
            time.tzset()
