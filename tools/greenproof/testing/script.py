"""A fake whose calls follow a script, and which fails the test when they do not."""

import contextlib
import copy
import inspect
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, NoReturn, Self, TypeAlias, TypeVar, cast

import pytest

from greenproof.testing.steps import Raises, Returns, Streams

if TYPE_CHECKING:
    import typing_extensions

    T = typing_extensions.TypeVar("T", default=Any)  # so that `Script(KeyError)` needs no annotation
else:
    T = TypeVar("T")
Step: TypeAlias = T | Returns[T] | Streams[Any] | Raises | BaseException | type[BaseException]
_Playable: TypeAlias = Returns[Any] | Streams[Any] | Raises
# With a fake clock, a loop that retries on any Exception would never end.
MAX_UNEXPECTED_CALLS = 100

# The scripts that the running test has made, added to or called. A dict keeps their order.
_in_use: dict["BaseScript[Any]", None] = {}


class UnexpectedCall(AssertionError):
    """A call for which the script had no step. Catching it does not save the test."""


@dataclass(frozen=True)
class Call:
    index: int  # from 0
    args: tuple[Any, ...]
    kwargs: dict[str, Any]

    def __str__(self) -> str:
        # Arguments can hold keys, so only their shape is shown.
        parts = [type(value).__name__ for value in self.args] + [f"{name}=..." for name in self.kwargs]
        return f"call {self.index + 1} ({', '.join(parts)})"


def _snapshot(argument: T) -> T:
    """A value as it is now, so that a list of messages can grow later. Other objects stay themselves."""
    with contextlib.suppress(Exception):
        if type(argument).__eq__ is not object.__eq__ and (twin := copy.deepcopy(argument)) == argument:
            return twin
    return argument


def _playable(step: object) -> _Playable:
    if isinstance(step, Returns | Streams | Raises):
        return step
    if isinstance(step, BaseException) or (isinstance(step, type) and issubclass(step, BaseException)):
        return Raises(step)
    return Returns(step)


class BaseScript(Generic[T]):
    def __init__(
        self, *steps: Step[T], name: str = "script", on_call: Callable[[Call], object] | None = None
    ) -> None:
        self.name = name
        self.on_call = on_call  # runs once the call has its step, and before the step is played
        self.calls: list[Call] = []
        self._steps: deque[_Playable] = deque()
        self._faults: list[str] = []
        self._lock = threading.Lock()
        self.add(*steps)

    def add(self, *steps: Step[T]) -> Self:
        self._steps += map(_playable, steps)
        _in_use[self] = None
        return self

    def verify(self) -> None:
        """Fail on unexpected calls and unused steps. The pytest plugin does this after each test."""
        __tracebackhide__ = True
        if faults := self._take_faults(unused=True):
            raise AssertionError("\n".join(faults))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        __tracebackhide__ = True
        if error_type is None:
            self.verify()

    def __deepcopy__(self, memo: object) -> Self:
        return self  # a copy would take calls that nobody checks

    def _take_faults(self, *, unused: bool) -> list[str]:
        with self._lock:
            faults, self._faults = self._faults[:10], []
            if unused and self._steps:
                faults.append(f"{self.name}: steps left unused: {', '.join(map(repr, self._steps))}")
                self._steps.clear()
        return faults

    def _refuse(self, fault: str) -> NoReturn:
        __tracebackhide__ = True
        self._faults.append(message := f"{self.name}: {fault}")
        if len(self._faults) > MAX_UNEXPECTED_CALLS:
            pytest.fail(message)
        raise UnexpectedCall(message)

    def _begin(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[_Playable, object]:
        """Record the call. Returns its step, and what the hook returned."""
        __tracebackhide__ = True
        args, kwargs = tuple(map(_snapshot, args)), {key: _snapshot(value) for key, value in kwargs.items()}
        with self._lock:
            _in_use[self] = None
            self.calls.append(call := Call(len(self.calls), args, kwargs))
            if not self._steps:
                self._refuse(f"unexpected {call}: no step is left")
            step = self._steps.popleft()
        with self._keeping_failed_assertions():
            return step, self.on_call(call) if self.on_call else None

    @contextlib.contextmanager
    def _keeping_failed_assertions(self) -> Iterator[None]:
        try:
            yield
        except AssertionError as error:
            self._faults.append(f"{self.name}: an assertion in on_call failed: {error}")
            raise

    def _play(self, /, *args: Any, **kwargs: Any) -> T:
        __tracebackhide__ = True
        step, waiting = self._begin(args, kwargs)
        if inspect.iscoroutine(waiting):
            waiting.close()
            self._refuse("an async on_call cannot hold back a call that is not awaited")
        return cast(T, step.play())

    async def _play_async(self, /, *args: Any, **kwargs: Any) -> T:
        __tracebackhide__ = True
        step, waiting = self._begin(args, kwargs)
        if inspect.isawaitable(waiting):
            with self._keeping_failed_assertions():
                await waiting
        return cast(T, step.play())


class Script(BaseScript[T]):
    """Each call returns, streams or raises the next step, as a deep copy."""

    def __call__(self, /, *args: Any, **kwargs: Any) -> T:
        __tracebackhide__ = True
        return self._play(*args, **kwargs)


class AsyncScript(BaseScript[T]):
    """A `Script` whose calls are awaited, and whose `on_call` may be async."""

    async def __call__(self, /, *args: Any, **kwargs: Any) -> T:
        __tracebackhide__ = True
        return await self._play_async(*args, **kwargs)


def settle(*, unused: bool, given: Iterable[object] = ()) -> list[str]:
    """The faults of the scripts in use, and of any among `given`. Each fault is told once."""
    scripts = dict.fromkeys([*_in_use, *(value for value in given if issubclass(type(value), BaseScript))])
    _in_use.clear()
    return [fault for script in scripts for fault in cast(Any, script)._take_faults(unused=unused)]
