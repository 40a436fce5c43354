"""A clock to inject in place of `time`, `datetime` and `asyncio.sleep`."""

import heapq
import math
import sys
import threading
from datetime import UTC, datetime, timedelta, tzinfo
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop, Future

START = datetime(2030, 1, 1, tzinfo=UTC)
# How many turns of the event loop other tasks get, to reach their own sleeps, before time jumps.
SETTLING_TURNS = 20


def _nanoseconds(duration: float | timedelta) -> int:
    seconds = duration.total_seconds() if isinstance(duration, timedelta) else duration
    if not 0 <= seconds < math.inf:
        raise ValueError(f"a duration must be finite and not negative, but this one is {duration!r}")
    return round(seconds * 1e9)


def _in_event_loop() -> bool:
    try:
        sys.modules["asyncio"].get_running_loop()
    except (KeyError, RuntimeError):
        return False
    return True


class FakeClock:
    """Moves only through `advance` and the sleeps, which take no real time and are listed in `sleeps`."""

    def __init__(self, start: datetime = START) -> None:
        if start.utcoffset() is None:
            raise ValueError("`start` needs a time zone, or the test depends on the machine's")
        self.sleeps: list[float] = []
        self._start = start
        self._elapsed = 0  # whole nanoseconds, so that ten sleeps of 0.1 make exactly 1
        self._lock = threading.Lock()
        self._sleepers: dict[AbstractEventLoop, list[tuple[int, int, Future[None]]]] = {}

    def now(self, tz: tzinfo | None = None) -> datetime:
        moment = self._start.astimezone(UTC) + timedelta(microseconds=self._elapsed // 1000)
        return moment.astimezone(tz or self._start.tzinfo)

    def time(self) -> float:
        return self.now().timestamp()

    def monotonic(self) -> float:
        """Seconds since the clock was made."""
        return self._elapsed / 1e9

    def advance(self, duration: float | timedelta) -> None:
        with self._lock:
            self._elapsed += _nanoseconds(duration)

    def sleep(self, seconds: float) -> Any:
        """`async_sleep` inside a running event loop, and `sync_sleep` elsewhere."""
        if _in_event_loop():
            return self.async_sleep(seconds)
        self.sync_sleep(seconds)
        return None

    def sync_sleep(self, seconds: float) -> None:
        self.advance(seconds)
        self.sleeps.append(seconds)

    async def async_sleep(self, seconds: float) -> None:
        """Concurrent sleeps overlap, and end in the order of their deadlines."""
        import asyncio

        loop = asyncio.get_running_loop()
        deadline = self._elapsed + _nanoseconds(max(seconds, 0))  # asyncio takes a negative delay as 0
        self.sleeps.append(seconds)
        if loop not in self._sleepers:
            self._sleepers[loop] = []
            loop.call_soon(self._wake_next, loop, SETTLING_TURNS)
        alarm = loop.create_future()
        heapq.heappush(self._sleepers[loop], (deadline, len(self.sleeps), alarm))
        await alarm

    def _wake_next(self, loop: "AbstractEventLoop", turns: int) -> None:
        if turns:
            loop.call_soon(self._wake_next, loop, turns - 1)
            return
        sleepers = self._sleepers[loop]
        deadline, _, alarm = heapq.heappop(sleepers)
        if not alarm.cancelled():
            with self._lock:
                self._elapsed = max(self._elapsed, deadline)
            alarm.set_result(None)
        if sleepers:
            loop.call_soon(self._wake_next, loop, SETTLING_TURNS)
        else:
            del self._sleepers[loop]
